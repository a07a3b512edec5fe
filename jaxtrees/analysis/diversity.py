"""How alike the trees of one forest are."""

from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.base import is_classifier

from jaxtrees.analysis.forests import threads_of, voters_of

_CELLS = 2**22


def tree_agreement(forest: Any, X: Any) -> Float[np.ndarray, "trees trees"]:
    """The share of rows on which each pair of trees votes alike.

    In regression it is their correlation across the rows, and NaN for a constant tree. That is not
    the ρ of the variance law, which is taken across training sets.
    """
    trees, X, classify = voters_of(forest), forest.encode(X), is_classifier(forest)
    trees = trees.votes if classify else trees
    size = max(_CELLS // (len(trees) * trees.forest.slots.value[0].size), 1)
    products, sums = np.zeros((len(trees), len(trees))), np.zeros(len(trees))
    # Offsets from each tree's first answer keep their precision beside a large mean.
    base = 0 if classify else np.concatenate(list(trees.values(X[:1])))
    for first in range(0, len(X), size):
        values = np.concatenate(list(trees.values(X[first : first + size], threads_of(forest))))
        values = values.reshape(len(trees), -1) - base
        products += values @ values.T
        sums += values.sum(1)
    if classify:
        return products / len(X)
    covariance = products - np.outer(sums, sums) / len(X)
    spread = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.nan))
    return covariance / np.outer(spread, spread)


def root_shares(forest: Any) -> Float[np.ndarray, " features"]:
    """The share of trees whose root splits on each feature. A lone leaf counts for none."""
    slots, bounds, _ = voters_of(forest).forest
    start = np.asarray(bounds[:-1])
    root = np.asarray(slots.children[start, 0])
    features = slots.feature[(start + root)[root > 0]]
    return np.bincount(features, minlength=forest.n_features_in_) / len(start)
