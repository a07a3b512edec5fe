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
    """Estimate the mutual information of each column of a table with a target.

    Discrete columns give the plain count estimate, which grows with the number of levels.
    Continuous variables are binned, and Miller and Madow's bias is then taken off.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_features)
        It may mix numbers, text, categories, booleans and dates. A missing cell is a value of its
        own.
    y : array-like of shape (n_rows,)
        Class labels or numbers, none of them missing.
    discrete_features : "auto", bool or array-like, default="auto"
        The discrete columns: all, none, or their names, positions or mask. Text is always discrete.
        With "auto", so are categories, booleans, numbers with no more values than bins, and whole
        numbers with at most max(32, √n_rows) values.
    discrete_target : bool or "auto", default="auto"
        Whether y holds classes. With "auto", text, categories and booleans do. So do numbers with
        no more values than bins, and whole numbers with at most max(32, n_rows / 10) values.
    bins : int, default=None
        The number of quantile bins of a continuous column. None chooses it from the size of the
        data.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.
    n_jobs : int, default=None
        The number of threads. None uses every core.

    Returns
    -------
    ndarray of shape (n_features,)
        A score of at least 0 for each column.

    Examples
    --------
    >>> from jaxtrees import information
    >>> X = [["a", 7], ["a", 7], ["b", 7], ["b", 7]]
    >>> information.mutual_info_scores(X, [0, 0, 1, 1]).round(4).tolist()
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
    """Estimate the mutual information of every pair of a table's columns.

    Each pair is estimated as in `mutual_info_scores`.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_features)
        It may mix numbers, text, categories, booleans and dates. A missing cell is a value of its
        own.
    discrete_features : "auto", bool or array-like, default="auto"
        The discrete columns: all, none, or their names, positions or mask. Text is always discrete.
        With "auto", so are categories, booleans, numbers with no more values than bins, and whole
        numbers with at most max(32, √n_rows) values.
    bins : int, default=None
        The number of quantile bins of a continuous column. None chooses it from the size of the
        data.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.
    n_jobs : int, default=None
        The number of threads. None uses every core.

    Returns
    -------
    ndarray of shape (n_features, n_features)
        A symmetric matrix. Its diagonal holds the columns' entropies, after any binning.

    Examples
    --------
    >>> from jaxtrees import information
    >>> X = [["a", "p"], ["a", "q"], ["b", "r"], ["b", "s"]]
    >>> information.mutual_info_matrix(X).round(4).tolist()
    [[1.0, 1.0], [1.0, 2.0]]
    """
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
