"""The infinitesimal jackknife of Wager, Hastie and Efron 2014: variance from a single forest."""

import warnings
from math import prod
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtrees.analysis.bags import Bags
from jaxtrees.analysis.forests import FittedForest, output_shape, tree_predictions
from jaxtrees.base.kernels import kernel
from jaxtrees.base.runtime import bucket, device_threads, map_threads
from jaxtrees.base.types import AnyArray, TableLike, VectorLike
from jaxtrees.engine.sampling import Resample, Sampler

PerPoint = Float[np.ndarray, "points *classes"]
#: The most covariances that one thread holds.
_MOST_COVARIANCES = 2**22
#: The trees that enter each matrix product.
_TREES = 32


class Jackknife(NamedTuple):
    """The result of `infinitesimal_jackknife`.

    Attributes
    ----------
    prediction : ndarray of shape (n_points[, n_classes])
        The forest's predicted targets or class probabilities.
    variance : ndarray of shape (n_points[, n_classes])
        `unclipped`, with negative values raised to 0. An average of these overstates `floor`.
    unclipped : ndarray of shape (n_points[, n_classes])
        The variance, over training sets, of a forest with infinitely many trees. Noise can make
        this estimate negative.
    monte_carlo_se : ndarray of shape (n_points[, n_classes])
        Roughly how far `unclipped` moves between seeds of the forest.
    floor : float
        ρσ²: `unclipped`, summed over classes and averaged over points.
    tree_variance : float
        σ², the variance of one tree, summed and averaged likewise.
    rho : float
        ρ = `floor / tree_variance`, the correlation between two trees of one forest.
    trees_needed : int
        The number of training rows. With fewer trees, the estimates are mostly noise.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.infinitesimal_jackknife(forest, X, y, [[2, 0], [9, 1], [17, 1]])
    >>> result.variance.shape, result.trees_needed
    ((3, 2), 20)
    """

    prediction: PerPoint
    variance: PerPoint
    unclipped: PerPoint
    monte_carlo_se: PerPoint
    floor: float
    tree_variance: float
    rho: float
    trees_needed: int


def check_bootstrap(sampler: Sampler, rows: int, trees: int, weighted: bool) -> None:
    """Refuse a forest for which the formula does not hold."""
    if weighted or sampler not in (Resample(True), Resample(True, rows)):
        raise ValueError(
            "The jackknife holds only for the plain bootstrap: bootstrap=True, with no "
            "max_samples, sampler, sample_weight or class_weight."
        )
    if trees < 2:
        raise ValueError(f"The jackknife needs at least 2 trees, and n_estimators is {trees}.")


def infinitesimal_jackknife(
    forest: FittedForest, X: TableLike, y: VectorLike, X_test: TableLike
) -> Jackknife:
    """Estimate from one forest how its predictions would vary over training sets.

    With N the in-bag counts of n rows and t the predictions of B trees at one point (Wager, Hastie
    and Efron 2014):

        V = Σᵢ cov(Nᵢ, t)² - (n - 1) var(t) / B

    It warns if there are fewer trees than training rows; use five times as many to read single
    points. It leaves out bias and the noise in the targets, and understates the variance of fully
    grown trees.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees forest that uses the plain bootstrap: `bootstrap=True`, with no
        `max_samples`, `sampler` or weights.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows that the forest was fitted to, unchanged and in the same order.
    y : array-like of shape (n_rows,)
        The targets that it was fitted to.
    X_test : array-like or DataFrame of shape (n_points, n_features)
        The points at which to estimate the variance.

    Returns
    -------
    Jackknife
        The prediction and its variance at each point, and their summaries.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.infinitesimal_jackknife(forest, X, y, [[2, 0], [9.5, 1]])
    >>> result.variance[:, 1].round(1).tolist()  # The second point lies between the classes.
    [0.0, 0.1]
    """
    bags, voters = Bags.of(forest, X, y), forest.voters()
    rows, trees, points = len(bags.y), len(voters), forest.encode(X_test)
    check_bootstrap(bags.sampler, rows, trees, bags.weight is not None and np.ptp(bags.weight) > 0)
    outputs = prod(output_shape(voters))
    size = int(np.clip(_MOST_COVARIANCES // (max(bucket(rows, 512), trees) * outputs), 1, 128))

    def block(first: int) -> tuple[PerPoint, PerPoint, PerPoint]:
        """For `size` points: the mean of t, Σᵢ cov(Nᵢ, t)², and var(t)."""
        values = tree_predictions(voters, points[first : first + size])
        mean = values[0] + (values - values[0]).mean(0)
        centred = values - mean
        squares = _squared_covariances(bags, centred.reshape(trees, -1))
        return mean, squares.reshape(mean.shape), np.square(centred).mean(0)

    blocks = map_threads(block, range(0, len(points), size), device_threads(bags.threads))
    mean, squares, within = map(np.concatenate, zip(*blocks, strict=True))
    # The paper has n for n - 1. A count's variance is 1 - 1/n, and n would take 1/B off ρ.
    unclipped = squares - (rows - 1) * within / trees
    variance, noise = np.maximum(unclipped, 0), within / trees
    floor = float(unclipped.sum() / len(mean))
    tree_variance = floor + float(within.sum() / len(mean)) * trees / (trees - 1)
    if trees < rows:
        warnings.warn(
            f"The jackknife needs at least {rows} trees for {rows} training rows, and this forest "
            f"has {trees}. Its variances are mostly noise: {(unclipped < 0).mean():.0%} came out "
            "negative and were raised to 0.",
            stacklevel=2,
        )
    error = np.sqrt(2 * rows * noise**2 + 4 * variance * noise)
    rho = floor / tree_variance if tree_variance > 0 else np.nan
    return Jackknife(mean, variance, unclipped, error, floor, tree_variance, rho, rows)


def _squared_covariances(
    bags: Bags, centred: Float[np.ndarray, "trees columns"]
) -> Float[np.ndarray, " columns"]:
    """Σᵢ cov(Nᵢ, t)² for each column of predictions."""
    (trees, columns), rows = centred.shape, len(bags.y)
    # Sizes are rounded up, so that similar calls share one compiled program.
    products: AnyArray = np.zeros((bucket(rows, 512), bucket(columns, 16)))
    for first in range(0, trees, _TREES):
        run = range(first, min(first + _TREES, trees))
        counts, values = (np.zeros((_TREES, size)) for size in products.shape)
        counts[: len(run), :rows] = np.concatenate(list(bags.counts(run)))
        values[: len(run), :columns] = centred[first : run.stop]
        products = _add_products(products, counts, values)
    return np.square(np.asarray(products)[:, :columns] / trees).sum(0)


@kernel()
def _add_products(
    products: Float[AnyArray, "rows columns"],
    counts: Float[AnyArray, "trees rows"],
    values: Float[AnyArray, "trees columns"],
) -> Float[AnyArray, "rows columns"]:
    return products + counts.T @ values
