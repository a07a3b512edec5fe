"""Predict each training row with the trees that never saw it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.analysis.bags import Bags
from jaxtrees.analysis.forests import FittedForest
from jaxtrees.analysis.prefixes import running_errors
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor


class OutOfBag(NamedTuple):
    """The result of `out_of_bag`.

    Attributes
    ----------
    prediction : ndarray of shape (n_rows[, n_classes])
        Targets or class probabilities. A row that no tree left out, or that has zero weight, is NaN
        and enters no error.
    n_trees : ndarray of shape (n_rows,)
        How many trees left each row out.
    errors : ndarray of shape (n_trees,)
        The error rate or mean squared error of the first tree, the first two, and so on.
    rows_scored : ndarray of shape (n_trees,)
        How many rows each of those errors covers.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.out_of_bag(forest, X, y)
    >>> result.prediction.shape, result.errors.shape, int(result.rows_scored[-1])
    ((20, 2), (100,), 20)
    """

    prediction: Float[np.ndarray, "rows *classes"]
    n_trees: Int[np.ndarray, " rows"]
    errors: Float[np.ndarray, " trees"]
    rows_scored: Int[np.ndarray, " trees"]


def out_of_bag(forest: FittedForest, X: TableLike, y: VectorLike) -> OutOfBag:
    """Predict each training row with the trees that never saw it.

    A forest that has no out-of-bag rows, such as default extra trees, raises a `ValueError`.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows that the forest was fitted to, unchanged and in the same order.
    y : array-like of shape (n_rows,)
        The targets that it was fitted to.

    Returns
    -------
    OutOfBag
        The predictions, and their error for every number of trees.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.out_of_bag(forest, X, y)
    >>> round(float(result.errors[-1]), 2)  # The error rate of all 100 trees.
    0.05
    """
    return accumulate(Bags.of(forest, X, y), forest.voters())


def accumulate(bags: Bags, predictor: Predictor) -> OutOfBag:
    """Out-of-bag predictions and errors, in one pass that draws each tree's bag as it goes."""
    running, errors, rows = running_errors(predictor, bags.X, bags.y, bags.left_out, bags.threads)
    bags.check_scored(running.trees > 0)
    with np.errstate(invalid="ignore"):
        mean = running.mean
    return OutOfBag(bags.in_table(mean, np.nan), bags.in_table(running.trees, 0), errors, rows)
