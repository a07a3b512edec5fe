"""Split the variance of a forest into what more trees remove and what they cannot.

At a fixed test point, over training sets and tree seeds, the mean of B trees has the variance
ρσ² + (1 - ρ)σ² / B. Every quantity here is summed over classes and averaged over test points.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtrees.base.arguments import is_traced
from jaxtrees.base.types import AnyArray


class VarianceComponents(NamedTuple):
    """Unbiased estimates of the floor and σ², their ratio ρ, and jackknife standard errors."""

    #: The correlation between two trees of one forest.
    rho: float
    #: σ², the variance of one tree.
    tree_variance: float
    #: ρσ², the variance of a forest with infinitely many trees.
    floor: float
    rho_se: float
    tree_variance_se: float
    floor_se: float

    def ensemble_variance(self, n_trees: int | AnyArray) -> float | AnyArray:
        """The variance that the law gives for a forest of this many trees."""
        return self.floor + (self.tree_variance - self.floor) / n_trees


def variance_components(
    P: Float[AnyArray, "replicates trees points *classes"],
) -> VarianceComponents:
    """Estimate ρ, σ² and the floor from trees grown on independent training sets.

    Args:
        P: `P[r, b, x]` is the prediction at test point x of tree b on training set r. A last axis
            may hold class probabilities.

    ρ is NaN if no prediction varies. The standard errors need three training sets.

    >>> shared, own = np.random.default_rng(0).normal(size=(2, 500, 20, 100))
    >>> round(float(variance_components(shared[:, :1] + 2 * own).rho), 1)  # 1 / (1 + 4)
    0.2
    """
    if not is_traced(P):
        P = np.asarray(P, np.float64)
        if not np.isfinite(P).all():
            raise ValueError("P holds a value that is not finite.")
    if P.ndim not in (3, 4) or min(P.shape[:2]) < 2 or not P.size:
        raise ValueError(
            "P must be [replicates, trees, points] or [replicates, trees, points, classes], with "
            f"at least 2 replicates and 2 trees, not {P.shape}."
        )
    replicates, trees, points = P.shape[:3]
    means = P.mean(1).reshape(replicates, -1)
    within = P.var(1, ddof=1).reshape(replicates, -1).sum(1) / points
    squares = ((means - means.mean(0, keepdims=True)) ** 2).sum(1) / points
    between = squares.sum() / (replicates - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        # The jackknife: the same estimates without each training set in turn.
        rest = squares.sum() - squares * replicates / (replicates - 1)
        between_without = rest / (replicates - 2) if replicates > 2 else rest * np.nan
        within_without = (within.sum() - within) / (replicates - 1)
        without = _components(between_without, within_without, trees)
        errors = [values.std() * (replicates - 1) ** 0.5 for values in without]
        return VarianceComponents(*_components(between, within.mean(), trees), *errors)


def floor_and_tree_variance[V: (float, np.ndarray)](
    between: V, within: V, trees: int
) -> tuple[V, V]:
    """ρσ² and σ², from the variance between forests of this many trees and that within a forest."""
    # A forest's mean still holds 1 / B of the variance within it. Noise can make the result
    # negative, and clipping it would bias ρ upwards.
    floor = between - within / trees
    return floor, floor + within


def _components(between: Any, within: Any, trees: int) -> tuple[Any, Any, Any]:
    """ρ, σ² and ρσ², from numbers or arrays, which may be traced."""
    floor, tree_variance = floor_and_tree_variance(between, within, trees)
    return floor / tree_variance, tree_variance, floor
