"""The variance law of a forest: how the variance of its mean falls with the number of trees."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtrees.base.arguments import is_traced
from jaxtrees.base.types import AnyArray


class VarianceComponents(NamedTuple):
    """The result of `variance_components`.

    Variances are summed over classes and averaged over test points.

    Attributes
    ----------
    rho : float
        ρ = `floor / tree_variance`, the correlation between two trees of one forest. It is NaN if
        no prediction varies.
    tree_variance : float
        An unbiased estimate of σ², the variance of one tree.
    floor : float
        An unbiased estimate of ρσ², the variance of a forest with infinitely many trees.
    rho_se : float
        The jackknife standard error of `rho`. Standard errors are NaN with only two training sets.
    tree_variance_se : float
        The standard error of `tree_variance`.
    floor_se : float
        The standard error of `floor`.

    Examples
    --------
    >>> import numpy as np
    >>> from jaxtrees import analysis
    >>> shared, noise = np.random.default_rng(0).normal(size=(2, 500, 20, 100))
    >>> P = shared[:, :1] + 2 * noise  # Trees share a variance of 1, and each adds 4.
    >>> parts = analysis.variance_components(P)
    >>> round(float(parts.floor), 1), round(float(parts.tree_variance), 1)
    (1.0, 5.0)
    """

    rho: float
    tree_variance: float
    floor: float
    rho_se: float
    tree_variance_se: float
    floor_se: float

    def ensemble_variance(self, n_trees: int | AnyArray) -> float | AnyArray:
        """Give the variance of a forest of B trees, ρσ² + (1 - ρ)σ² / B.

        Parameters
        ----------
        n_trees : int or ndarray
            B, the number of trees.

        Returns
        -------
        float or ndarray
            The variance, for each number of trees.

        Examples
        --------
        >>> import numpy as np
        >>> from jaxtrees import analysis
        >>> shared, noise = np.random.default_rng(0).normal(size=(2, 500, 20, 100))
        >>> P = shared[:, :1] + 2 * noise  # Trees share a variance of 1, and each adds 4.
        >>> round(float(analysis.variance_components(P).ensemble_variance(4)), 1)  # 1 + 4 / 4
        2.0
        """
        return self.floor + (self.tree_variance - self.floor) / n_trees


def variance_components(
    P: Float[AnyArray, "replicates trees points *classes"],
) -> VarianceComponents:
    """Split the variance of a forest into what more trees remove and what they cannot.

    At a fixed test point, over training sets and seeds, the mean of B trees has the variance

        ρσ² + (1 - ρ)σ² / B

    where σ² is the variance of one tree, and ρ the correlation between two trees of one forest. The
    function works under `jit` and `vmap`.

    Parameters
    ----------
    P : array of shape (n_sets, n_trees, n_points[, n_classes])
        `P[r, b, x]` is the prediction at test point x of tree b on training set r: a number, or
        class probabilities. It needs at least two independent training sets, and two trees.

    Returns
    -------
    VarianceComponents
        ρ, σ² and the floor ρσ², with standard errors.

    Examples
    --------
    >>> import numpy as np
    >>> from jaxtrees import analysis
    >>> shared, noise = np.random.default_rng(0).normal(size=(2, 500, 20, 100))
    >>> P = shared[:, :1] + 2 * noise  # Trees share a variance of 1, and each adds 4.
    >>> round(float(analysis.variance_components(P).rho), 1)  # 1 / (1 + 4)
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
