"""Split criteria: what to sum over a node's rows, and what those sums are worth."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtrees.information import impurity

Sums = Float[Array, "statistics *batch"]
Weight = Float[Array, " *batch"]
Impurity = Callable[[Float[Array, "*batch classes"]], Float[Array, " *batch"]]


def weighted_mean(sums: Sums, weight: Weight) -> Sums:
    """The mean of each statistic: class proportions, or the mean target."""
    return sums / weight[None]


class Terms(NamedTuple):
    """A score of class counts that depends only on `term(their sum) - Σ term(count)`."""

    #: From int32 to int32, for counts up to 1,024.
    term: Callable[[Int[Array, " *batch"]], Int[Array, " *batch"]]
    #: From that excess and the summed count.
    score: Callable[[Float[Array, " *batch"], Weight], Weight]


@dataclass(frozen=True)
class Criterion:
    """A rule for choosing splits and leaf values. All of its functions are JAX functions.

    The grower sums `weight * statistics(y)` over each side of a candidate split, and takes the
    split with the highest `score(left) + score(right)`. Statistics lie on the first axis, which
    leaves the last to the nodes, across which kernels vectorise.

    Attributes:
        score: `(sums [S, ...], weight [...]) -> [...]`. Higher is purer, and it grows in proportion
            to the weight, as `-weight * impurity` does.
        statistics: `y [...] -> [S, ...]`. None stands for one indicator per class, which the grower
            sums without building them.
        leaf_value: `(sums [S, ...], weight [...]) -> [outputs, ...]`.
        standardize: Whether `statistics` sees targets that are centred and scaled within their
            node. That keeps precision at any scale and offset. It suits a criterion whose gain is
            in the target's units squared, and whose leaf value is in the target's units.
        terms: The same score in a form that small nodes evaluate faster when there are many
            classes. It is optional.
    """

    score: Callable[[Sums, Weight], Weight]
    statistics: Callable[[Array], Sums] | None = None
    leaf_value: Callable[[Sums, Weight], Float[Array, "outputs *batch"]] = weighted_mean
    standardize: bool = False
    terms: Terms | None = None


@dataclass(frozen=True)
class ImpurityScore:
    """The score of an impurity function. Equal functions compare equal, and compile once."""

    impurity: Impurity

    def __call__(self, sums: Sums, weight: Weight) -> Weight:
        p = weighted_mean(sums, weight)
        # Moving the classes to the last axis costs a transpose, which an `axis` argument saves.
        if "axis" in signature(self.impurity).parameters:
            return -weight * self.impurity(p, axis=0)  # type: ignore[call-arg]
        return -weight * self.impurity(jnp.moveaxis(p, 0, -1))


def _target(y: Float[Array, " *batch"]) -> Sums:
    return y[None]


def _explained_squares(sums: Sums, weight: Weight) -> Weight:
    """Σ w y² is the same for every split, so the squared error falls as (Σ w y)² / Σ w rises."""
    return sums[0] * (sums[0] / weight)


def _entropy_term(count: Int[Array, " *batch"]) -> Int[Array, " *batch"]:
    n = jnp.maximum(count, 1).astype(jnp.float32)
    return jnp.rint(n * jnp.log2(n) * 2**16).astype(jnp.int32)


_GINI = Terms(lambda count: count * count, lambda excess, weight: -excess / weight)
_ENTROPY = Terms(_entropy_term, lambda excess, _: -excess / 2**16)
CLASSIFICATION = {
    "gini": Criterion(ImpurityScore(impurity.gini), terms=_GINI),
    "entropy": Criterion(ImpurityScore(impurity.entropy), terms=_ENTROPY),
    "log_loss": Criterion(ImpurityScore(impurity.entropy), terms=_ENTROPY),
    "misclassification": Criterion(ImpurityScore(impurity.misclassification)),
}
REGRESSION = {"squared_error": Criterion(_explained_squares, _target, standardize=True)}


def is_built_in(criterion: Criterion) -> bool:
    """Whether it is one of ours, which a class that no row has leaves unchanged."""
    return criterion in (*CLASSIFICATION.values(), *REGRESSION.values())
