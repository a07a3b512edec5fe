"""How alike the trees of one forest are."""

from math import prod

import numpy as np
from jaxtyping import Float
from sklearn.base import is_classifier

from jaxtrees.analysis.forests import (
    FittedForest,
    output_shape,
    threads_of,
    tree_predictions,
    voters_of,
)
from jaxtrees.base.types import TableLike

#: The most predictions of single trees that are held at once.
_MOST_VALUES = 2**22


def tree_agreement(forest: FittedForest, X: TableLike) -> Float[np.ndarray, "trees trees"]:
    """Measure how alike the predictions of each pair of trees are.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows on which the trees are compared.

    Returns
    -------
    ndarray of shape (n_trees, n_trees)
        For a classifier, the share of rows on which two trees vote alike. For a regressor, their
        correlation across the rows, which is NaN for a constant tree. That is far above the ρ of
        `variance_components`, which is taken across training sets.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> agreement = analysis.tree_agreement(forest, X)
    >>> agreement.shape, round(float(agreement.mean()), 2)
    ((100, 100), 0.95)
    """
    trees, matrix, classify = voters_of(forest), forest.encode(X), is_classifier(forest)
    trees = trees.votes if classify else trees
    size = max(_MOST_VALUES // (len(trees) * prod(output_shape(trees))), 1)
    products, sums = np.zeros((len(trees), len(trees))), np.zeros(len(trees))
    # Subtracting each tree's first prediction keeps the sums precise if the mean is large.
    base = 0 if classify else tree_predictions(trees, matrix[:1])
    for first in range(0, len(matrix), size):
        values = tree_predictions(trees, matrix[first : first + size], threads_of(forest))
        values = values.reshape(len(trees), -1) - base
        products += values @ values.T
        sums += values.sum(1)
    if classify:
        return products / len(matrix)
    covariance = products - np.outer(sums, sums) / len(matrix)
    spread = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.nan))
    return covariance / np.outer(spread, spread)


def root_shares(forest: FittedForest) -> Float[np.ndarray, " features"]:
    """Find the share of trees whose root splits on each feature.

    A feature that wins whenever it is drawn gets about `max_features / n_features`.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.

    Returns
    -------
    ndarray of shape (n_features,)
        The shares. A tree that is a single leaf counts for no feature.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> analysis.root_shares(forest).round(1).tolist()  # A node draws one of the two features.
    [0.5, 0.5]
    """
    slots, bounds, _ = voters_of(forest).forest
    start = np.asarray(bounds[:-1])
    # The root's place among its tree's slots, which is not positive if the tree is a single leaf.
    root = np.asarray(slots.children[start, 0])
    features = slots.feature[(start + root)[root > 0]]
    return np.bincount(features, minlength=len(forest.schema_.columns)) / len(start)
