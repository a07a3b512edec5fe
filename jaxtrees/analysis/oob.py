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
    """Rows that no tree left out, and rows of zero weight, are NaN and enter no average."""

    #: Targets or class probabilities.
    prediction: Float[np.ndarray, "rows *classes"]
    #: How many trees left each row out.
    n_trees: Int[np.ndarray, " rows"]
    #: The error rate or mean squared error of the first tree, the first two, and so on.
    errors: Float[np.ndarray, " trees"]
    #: How many rows each of those errors covers.
    rows_scored: Int[np.ndarray, " trees"]


def out_of_bag(forest: FittedForest, X: TableLike, y: VectorLike) -> OutOfBag:
    """Out-of-bag predictions, and their error against tree count, given the training data."""
    return accumulate(Bags.of(forest, X, y), forest.voters())


def accumulate(bags: Bags, predictor: Predictor) -> OutOfBag:
    """Out-of-bag predictions and errors, in one pass that draws each tree's bag as it goes."""
    running, errors, rows = running_errors(predictor, bags.X, bags.y, bags.left_out, bags.threads)
    bags.check_scored(running.trees > 0)
    with np.errstate(invalid="ignore"):
        mean = running.mean
    return OutOfBag(bags.in_table(mean, np.nan), bags.in_table(running.trees, 0), errors, rows)
