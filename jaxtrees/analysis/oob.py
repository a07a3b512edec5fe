"""Predict each training row with the trees that never saw it."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.analysis.bags import Bags
from jaxtrees.analysis.prefixes import running_errors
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


def out_of_bag(forest: Any, X: Any, y: Any) -> OutOfBag:
    """Out-of-bag predictions, and their error against tree count, given the training data."""
    return accumulate(Bags.of(forest, X, y), forest.voters())


def accumulate(bags: Bags, predictor: Predictor) -> OutOfBag:
    """One pass over the trees, which draws their bags again as it goes."""
    running, errors, rows = running_errors(predictor, bags.X, bags.y, bags.left_out, bags.threads)
    bags.check_scored(running.trees > 0)
    with np.errstate(invalid="ignore"):
        mean = running.mean
    return OutOfBag(bags.in_table(mean, np.nan), bags.in_table(running.trees, 0), errors, rows)
