"""Check the hyperparameters of boosting, and turn them into what the rounds take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from jaxtrees.base.arguments import as_int, is_traced, non_negative
from jaxtrees.base.context import wide_types
from jaxtrees.base.runtime import platform
from jaxtrees.boosting.gradient import Booster, Hyperparameters
from jaxtrees.boosting.losses import Loss, RowLoss
from jaxtrees.engine.depthwise.bins import bin_count
from jaxtrees.engine.depthwise.grow import MAX_CELLS, SplitRules
from jaxtrees.engine.inputs import Traits
from jaxtrees.engine.settings import TreeSettings, check_size
from jaxtrees.engine.split.scoring import MinLeaf

Rate = float | Callable[[Any], Any]


def learning_rates(rate: Rate, rounds: int) -> Float[Any, " rounds"]:
    """One rate per round. A schedule is called with the number of earlier rounds."""
    rounds = as_int("n_estimators", rounds, 1)
    if isinstance(rate, jax.core.Tracer):
        return jnp.full(rounds, rate)
    if not callable(rate):
        return np.full(rounds, non_negative("learning_rate", rate))
    with jax.ensure_compile_time_eval(), wide_types():
        rates = jax.vmap(lambda count: jnp.asarray(rate(count), float))(jnp.arange(rounds))
    if is_traced(rates):
        return rates
    for index, value in enumerate(np.asarray(rates), 1):
        non_negative(f"The learning_rate of round {index}", value)
    return np.asarray(rates)


@dataclass(frozen=True, kw_only=True)
class BoostingSettings:
    """How to boost. docs/boosting.md describes each field."""

    loss: str | RowLoss | None = None
    max_depth: int = 3
    max_features: int | float | str | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_child_weight: float = 1e-3
    reg_lambda: float = 1.0
    gamma: float = 0.0
    subsample: float = 1.0
    alpha: float = 0.9
    max_bins: int | None = 256
    n_iter_no_change: int | None = None
    tol: float = 1e-4

    def resolve(
        self, rows: int, features: int, n_classes: int | None, traits: Traits, capacity: int
    ) -> tuple[Booster, Hyperparameters]:
        """Raise a ValueError that names the first setting that is wrong for such data."""
        check_size(rows, features, n_classes)
        if is_traced(self.max_depth):
            raise ValueError("max_depth sets the shape of a boosted tree, so it cannot be traced.")
        names = ("max_features", "min_samples_split", "min_samples_leaf", "max_bins")
        resolved = TreeSettings(**{name: getattr(self, name) for name in names}).resolve(
            rows, features, None
        )
        options, depth = (
            replace(resolved.options, traits=traits),
            as_int("max_depth", self.max_depth, 1, 16),
        )
        if (cells := 2**depth * bin_count(options, capacity) * features) > MAX_CELLS:
            raise ValueError(
                f"2^max_depth × bins × features is {cells:,}, and the limit is {MAX_CELLS:,}. "
                "Lower max_depth or max_bins."
            )
        shares = {
            name: non_negative(name, getattr(self, name), 1) for name in ("subsample", "alpha")
        }
        for name, share in shares.items():
            if not is_traced(share) and share in ((0,) if name == "subsample" else (0, 1)):
                raise ValueError(f"{name} must not be {share}.")
        own = jax.tree.map(lambda a: a[0], resolved.limits)
        numbers: Any = {
            n: non_negative(n, getattr(self, n))
            for n in ("min_child_weight", "gamma", "reg_lambda", "tol")
        }
        numbers = {k: v if is_traced(v) else np.float64(v) for k, v in (numbers | shares).items()}
        sides = MinLeaf(own.min_samples_leaf, numbers["min_child_weight"])
        patience: Any = (
            2**30
            if self.n_iter_no_change is None
            else as_int("n_iter_no_change", self.n_iter_no_change, 1)
        )
        tuning = Hyperparameters(
            SplitRules(own.max_features, own.min_samples_split, sides, numbers["gamma"]),
            numbers["reg_lambda"],
            numbers["subsample"] if is_traced(self.subsample) or self.subsample < 1 else None,
            numbers["alpha"],
            patience,
            numbers["tol"],
        )
        return Booster(options, Loss.of(self.loss, n_classes), depth, platform()), tuning


def check_targets(loss: Loss, y: Any) -> None:
    if loss.given == "poisson" and not is_traced(y) and np.min(y) < 0:
        raise ValueError(f"The poisson loss needs y >= 0, and y holds {np.min(y)}.")


def check_finished(failed: Any, rounds: Any) -> None:
    """Raise the error of a round that failed, unless a caller's `jit` or `vmap` hides it."""
    if not is_traced(failed) and failed:
        raise ValueError(
            f"The loss or its derivatives are NaN or infinite in round {rounds}. Check that the "
            "loss is defined for every prediction and target, or lower learning_rate."
        )
