"""Split criteria: what to sum over a node's rows, and what those sums are worth."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtrees.base.ops import divide
from jaxtrees.information import impurity

Sums = Float[Array, "statistics *batch"]
Weight = Float[Array, " *batch"]
Impurity = Callable[[Float[Array, "*batch classes"]], Float[Array, " *batch"]]


def weighted_mean(sums: Sums, weight: Weight) -> Sums:
    """The mean of each statistic: class proportions, or the mean target."""
    return divide(sums, weight[None])


class Terms(NamedTuple):
    """A score of class counts that depends only on their total and their excess.

    The excess is `term(total) - Σ term(count)`, summed over the classes.
    """

    #: Maps int32 counts of up to 1,024 to int32. In exact search, the named criteria get int64.
    term: Callable[[Int[Array, " *batch"]], Int[Array, " *batch"]]
    #: Maps the excess and the total to the score.
    score: Callable[[Float[Array, " *batch"], Weight], Weight]


@dataclass(frozen=True)
class Criterion:
    """Your own rule for choosing splits and leaf values, to pass as `criterion`.

    The grower sums `weight * statistics(y)` over each side of a candidate split, and takes the
    split with the highest `score(left) + score(right)`. All functions are JAX functions. The S
    statistics lie on the first axis, and any further axes are batches of nodes.

    Parameters
    ----------
    score : callable
        `(sums [S, ...], weight [...]) -> [...]`. Higher is purer, and it grows in proportion to
        the weight, as `-weight * impurity` does.
    statistics : callable or None, default=None
        `y [...] -> [S, ...]`. None stands for one indicator per class, so regression needs a
        function.
    leaf_value : callable, default=weighted_mean
        `(sums [S, ...], weight [...]) -> [outputs, ...]`. The default is `sums / weight`, which
        impurity importance, `ccp_alpha` and `max_leaf_nodes` need.
    standardize : bool, default=False
        Whether `statistics` sees targets that are centred and scaled within their node. That
        keeps precision at any scale and offset. It suits a criterion whose gain is in the
        target's units squared, and whose leaf value is in the target's units.
    terms : Terms or None, default=None
        The same score in a form that small nodes evaluate faster when there are many classes.

    Examples
    --------
    Poisson deviance, for counts:

    >>> from jax.scipy.special import xlogy
    >>> from jaxtrees import Criterion, DecisionTreeRegressor
    >>> poisson = Criterion(
    ...     statistics=lambda y: y[None],
    ...     score=lambda sums, weight: xlogy(sums[0], sums[0] / weight),
    ... )
    >>> tree = DecisionTreeRegressor(criterion=poisson, max_depth=1)
    >>> tree.fit([[0], [1], [2], [3]], [0, 2, 9, 11]).predict([[0], [3]]).round(2).tolist()
    [1.0, 10.0]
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
    return sums[0] * divide(sums[0], weight)


def _gini_score(sums: Sums, weight: Weight) -> Weight:
    """−w Σ p (1 − p) with one division. For whole numbers it has the bits that `_GINI` gives."""
    # `abs` keeps the compiler from fusing a product into the sum in only some programs.
    pairs = impurity.over_classes(jnp.add, jnp.abs(sums * (weight[None] - sums)), 0)
    return divide(-pairs, jnp.where(weight > 0, weight, 1))


def _units(x: Array) -> int:
    """How many units of an entropy term make 1, in numbers as wide as these."""
    return 2**16 if x.dtype.itemsize == 4 else 2**30


def _entropy_term(count: Int[Array, " *batch"]) -> Int[Array, " *batch"]:
    """n log₂ n, as a whole number of units."""
    n = jnp.maximum(count, 1).astype(f"f{count.dtype.itemsize}")
    return jnp.rint(n * jnp.log2(n) * _units(n)).astype(count.dtype)


_GINI = Terms(lambda count: count * count, lambda excess, weight: divide(-excess, weight))
_ENTROPY = Terms(_entropy_term, lambda excess, _: -excess / _units(excess))
CLASSIFICATION = {
    "gini": Criterion(_gini_score, terms=_GINI),
    "entropy": Criterion(ImpurityScore(impurity.entropy), terms=_ENTROPY),
    "log_loss": Criterion(ImpurityScore(impurity.entropy), terms=_ENTROPY),
    "misclassification": Criterion(ImpurityScore(impurity.misclassification)),
}
REGRESSION = {"squared_error": Criterion(_explained_squares, _target, standardize=True)}
#: Squared error about 0 rather than about the node's mean, which is boosting's Newton objective.
NEWTON = Criterion(_explained_squares, _target)


def is_built_in(criterion: Criterion) -> bool:
    """Whether it is a named criterion. Their scores do not change if empty classes are added."""
    return criterion in (*CLASSIFICATION.values(), *REGRESSION.values())
