"""Check the hyperparameters of boosting, and turn them into what the rounds take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtrees.base.arguments import as_int, is_traced, non_negative
from jaxtrees.base.context import wide_types
from jaxtrees.base.runtime import platform
from jaxtrees.base.types import AnyArray
from jaxtrees.boosting.gradient import NEVER, GradientBooster, Hyperparameters
from jaxtrees.boosting.losses import Loss, RowLoss
from jaxtrees.engine.depthwise.bins import bin_count
from jaxtrees.engine.depthwise.grow import MAX_CELLS
from jaxtrees.engine.depthwise.search import SplitRules
from jaxtrees.engine.inputs import Traits
from jaxtrees.engine.plan import BOOSTED_DEPTH
from jaxtrees.engine.settings import NodeParams, TreeSettings, check_size
from jaxtrees.engine.split.scoring import MinLeaf

#: A learning rate, or a schedule from the number of earlier rounds to one.
Rate = float | Callable[[Array], ArrayLike]


def learning_rates(rate: Rate, rounds: int) -> Float[AnyArray, " rounds"]:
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


@dataclass(repr=False, eq=False, kw_only=True)
class AdaBoostParams(NodeParams):
    """The parameters that `AdaBoostClassifier` and `fit_adaboost` share, with their defaults."""

    n_estimators: int = 50
    learning_rate: Rate = 1.0
    max_depth: int | None = 1
    max_bins: int | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class GradientParams(NodeParams):
    """The parameters that the gradient-boosting estimators and `fit_boosting` share."""

    n_estimators: int = 100
    learning_rate: Rate = 0.1
    max_depth: int = 3
    min_child_weight: float = 1e-3
    reg_lambda: float = 1.0
    gamma: float = 0.0
    subsample: float = 1.0
    max_bins: int | None = TreeSettings.max_bins
    n_iter_no_change: int | None = None
    tol: float = 1e-4


@dataclass(kw_only=True)
class BoostingSettings(GradientParams):
    """All that says how to boost. `GradientBoostingRegressor` describes the parameters."""

    loss: str | RowLoss | None = None
    alpha: float = 0.9

    def resolve(
        self, rows: int, features: int, n_classes: int | None, traits: Traits, capacity: int
    ) -> tuple[GradientBooster, Hyperparameters]:
        """Check the settings against such data, and turn them into what the rounds take.

        `capacity` is the number of rows with padding. A ValueError names the first wrong setting.
        """
        check_size(rows, features, n_classes)
        if is_traced(self.max_depth):
            raise ValueError("max_depth sets the shape of a boosted tree, so it cannot be traced.")
        names = ("max_features", "min_samples_split", "min_samples_leaf", "max_bins")
        resolved = TreeSettings(**{name: getattr(self, name) for name in names}).resolve(
            rows, features, None
        )
        options = replace(resolved.options, traits=traits)
        depth = as_int("max_depth", self.max_depth, 1, 16)
        # Whole depths cost a histogram per possible node, and the pool a pass per depth and row.
        mostly_empty = 2**depth * min(options.max_bins or rows, rows) > 2 * depth * rows
        too_large = 2**depth * bin_count(options, capacity) * features > MAX_CELLS
        pooled = too_large or (mostly_empty and depth > BOOSTED_DEPTH)
        if (cells := min(2**depth, capacity) * traits.category_levels) > MAX_CELLS // 4:
            raise ValueError(
                f"A tree's leaves times a category's levels could reach {cells:,}, and the limit "
                f"is {MAX_CELLS // 4:,}. Lower max_depth."
            )
        limits = jax.tree.map(lambda a: a[0], resolved.limits)
        subsample, alpha = self._number("subsample", 1, 0), self._number("alpha", 1, 0, 1)
        sides = MinLeaf(limits.min_samples_leaf, self._number("min_child_weight"))
        patience = NEVER if self.n_iter_no_change is None else self.n_iter_no_change
        params = Hyperparameters(
            SplitRules(limits.max_features, limits.min_samples_split, sides, self._number("gamma")),
            self._number("reg_lambda"),
            subsample if is_traced(subsample) or subsample < 1 else None,
            alpha,
            as_int("n_iter_no_change", patience, 1),
            self._number("tol"),
        )
        loss = Loss.of(self.loss, n_classes)
        return GradientBooster(options, loss, depth, platform(), pooled), params

    def _number(self, name: str, most: float = np.inf, *refused: float) -> Any:
        """A setting from 0 to `most` and not among `refused`, as a float64 unless traced."""
        value = non_negative(name, getattr(self, name), most)
        if not is_traced(value) and value in refused:
            raise ValueError(f"{name} must not be {value}.")
        return value if is_traced(value) else np.float64(value)


def check_targets(loss: Loss, y: AnyArray) -> None:
    """Refuse targets for which the loss is not defined."""
    if loss.given == "poisson" and not is_traced(y) and np.min(y) < 0:
        raise ValueError(f"The poisson loss needs y >= 0, and y holds {np.min(y)}.")


def check_finished(failed: ArrayLike, rounds: ArrayLike) -> None:
    """Raise the error of a round that failed, unless a caller's `jit` or `vmap` hides it."""
    if not is_traced(failed) and failed:
        raise ValueError(
            f"The loss or its derivatives are NaN or infinite in round {rounds}. Check that the "
            "loss is defined for every prediction and target, or lower learning_rate."
        )
