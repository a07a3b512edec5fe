"""The infinitesimal jackknife of Wager, Hastie and Efron 2014: variance from a single forest.

With N the in-bag counts of n rows and t the predictions of B trees at one point,

    V = Σᵢ cov_b(N_bi, t_b)² - (n - 1) var_b(t_b) / B

The paper has n for n - 1. A count's variance is 1 - 1/n, and the difference would take 1/B off ρ.
"""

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
    """The variance, over training sets, of a forest with infinitely many trees."""

    #: Targets or class probabilities.
    prediction: PerPoint
    #: `unclipped`, with negative values raised to 0. Averaging these overstates the floor.
    variance: PerPoint
    unclipped: PerPoint
    #: Roughly how far `unclipped` moves between forests on the same rows.
    monte_carlo_se: PerPoint
    #: ρσ², σ² and ρ: unclipped, summed over classes and averaged over points.
    floor: float
    tree_variance: float
    rho: float
    #: With fewer trees than this, the estimates are mostly noise.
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
    """Estimate the variance at each row of `X_test`, given the forest's training data.

    It warns if the forest has fewer trees than training rows.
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
