"""With many classes, exact search scores a split from one term per row, not one sum per class."""

import numpy as np
import pytest
from scipy.special import xlogy

from jaxtrees import DecisionTreeClassifier

COSTS = {
    "gini": lambda counts: counts.sum(-1) - (counts**2).sum(-1) / counts.sum(-1),
    "entropy": lambda counts: -xlogy(counts, counts / counts.sum(-1, keepdims=True)).sum(-1),
}


def _costs(column, indicators, cost):
    """What each threshold of a column leaves of the impurity, times the rows."""
    left = (column <= np.unique(column)[:-1, None]) @ indicators
    return cost(left) + cost(indicators.sum(0) - left)


@pytest.mark.parametrize(("criterion", "classes"), [("gini", 12), ("entropy", 40)])
def test_every_split_is_the_best_one(rng, criterion, classes):
    y = rng.integers(0, classes, 400)
    X = np.round(rng.normal(size=(classes, 3))[y] + rng.normal(size=(400, 3)), 1)
    tree = DecisionTreeClassifier(criterion=criterion, random_state=0).fit(X, y)
    paths, nodes, cost = tree.decision_path(X).toarray() > 0, tree.tree_, COSTS[criterion]
    indicators = np.eye(classes)[y]
    for node in np.flatnonzero(~nodes.is_leaf):
        rows = paths[:, node]
        best = np.concatenate([_costs(x, indicators[rows], cost) for x in X[rows].T]).min()
        found = sum(cost(indicators[paths[:, child]].sum(0)) for child in nodes.children(node))
        assert found == pytest.approx(best, abs=1e-6)


def test_sorts_and_a_short_histogram_grow_the_same_tree(rng, use_programs):
    X, y = rng.integers(0, 14, (600, 4)), rng.integers(0, 12, 600)
    tree = DecisionTreeClassifier(random_state=0)
    expected = tree.fit(X, y).predictor_.forest.slots
    use_programs("specialised")
    for found, wanted in zip(tree.fit(X, y).predictor_.forest.slots, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
