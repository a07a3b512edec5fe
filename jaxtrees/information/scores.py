"""The mutual information of every column with a target, or with every other column."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxtrees.base.types import ColumnChoice, TableLike, VectorLike
from jaxtrees.information.binning import bin_count
from jaxtrees.information.checks import per_bit, same_length
from jaxtrees.information.counting import cross
from jaxtrees.information.features import Features, code_target
from jaxtrees.information.labels import Coded


def mutual_info_scores(
    X: TableLike,
    y: VectorLike,
    *,
    discrete_features: bool | ColumnChoice = "auto",
    discrete_target: bool | str = "auto",
    bins: int | None = None,
    base: float = 2,
    n_jobs: int | None = None,
) -> Float[np.ndarray, " features"]:
    """How much each column of a mixed table tells about y. A missing cell is a value of its own.

    Discrete columns give the plain count estimate. Continuous ones are binned, and the bias of
    that is taken off. docs/information.md says which columns count as which.

    >>> mutual_info_scores([["a", 7], ["a", 7], ["b", 7], ["b", 7]], [0, 0, 1, 1]).round(4).tolist()
    [1.0, 0.0]
    """
    unit, features = per_bit(base), Features.of(X, discrete_features, n_jobs)
    target = code_target(y, discrete_target)
    same_length(X=features, y=target.codes)
    columns = features.coded(bin_count(len(features), target.levels) if bins is None else bins)
    return estimate(columns, [target], features.threads)[0] * unit


def mutual_info_matrix(
    X: TableLike,
    *,
    discrete_features: bool | ColumnChoice = "auto",
    bins: int | None = None,
    base: float = 2,
    n_jobs: int | None = None,
) -> Float[np.ndarray, "features features"]:
    """The same between all pairs of columns. The diagonal holds their entropies, as binned."""
    unit, features = per_bit(base), Features.of(X, discrete_features, n_jobs)
    columns = features.coded(bin_count(len(features), None) if bins is None else bins)
    # Targets are padded to the most levels in their batch of 8, so batch columns of similar levels.
    order = np.argsort([column.levels for column in columns], kind="stable")
    ordered, lower = [columns[j] for j in order], np.zeros((len(order), len(order)))
    for first in range(0, len(order), 8):
        last = first + 8
        lower[first:last, :last] = estimate(ordered[:last], ordered[first:last], features.threads)
    place = np.argsort(order)
    return (np.tril(lower) + np.tril(lower, -1).T)[np.ix_(place, place)] * unit


def estimate(
    columns: Sequence[Coded], targets: Sequence[Coded], threads: int = 1
) -> Float[np.ndarray, "targets columns"]:
    """Mutual information in bits, with Miller and Madow's correction where either is binned."""
    counted = cross(columns, targets, threads)
    binned = np.logical_or.outer([t.binned for t in targets], [c.binned for c in columns])
    bias = counted.freedom.clip(0) * bias_per_freedom(len(targets[0].codes))
    return (counted.entropies.shared - binned * bias).clip(0)


def bias_per_freedom(rows: int) -> float:
    """Under independence, the count estimate in bits is about a χ² variable times this."""
    return 1 / (2 * rows * math.log(2))
