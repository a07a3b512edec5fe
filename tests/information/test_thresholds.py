from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from jaxtrees.information import threshold_gains


def test_the_hours_example():
    found = threshold_gains(np.arange(1, 7)[:, None], ["fail"] * 3 + ["pass", "fail", "pass"])
    assert found.threshold.tolist() == [1.5, 2.5, 3.5, 4.5, 5.5]
    assert found.boundary.tolist() == [False, False, True, True, True]
    assert found.gain[2:] == pytest.approx([0.4591, 0.0441, 0.3167], abs=5e-5)
    assert found.threshold[found.gain.argmax()] == 3.5


def test_xor_gains_nothing_at_the_root():
    X = pd.DataFrame({"a": [False, False, True, True], "b": [0, 1, 0, 1]})
    found = threshold_gains(X, [0, 1, 1, 0])
    assert found.threshold.tolist() == [0.5, 0.5]
    assert found.gain == pytest.approx([0, 0], abs=1e-15)


def test_against_a_loop_with_ties_weights_and_missing_values(rng):
    X, y = rng.integers(30, size=(60, 20)).astype(float), rng.integers(3, size=60)
    X[:, ::2][rng.random((60, 10)) < 0.2], X[:, 3], X[:, 5] = np.nan, 1, np.nan
    weights = rng.integers(3, size=60) * 0.1
    found = threshold_gains(X, y, weights=weights)
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]

    def cost(rows):
        return weights[rows].sum() * stats.entropy(np.bincount(y[rows], weights[rows]), base=2)

    expected = []
    for j, x in enumerate(X.T):
        x = np.nan_to_num(x, nan=np.inf)
        values = np.unique(x)
        for low, high in pairwise(values):
            sides = [x <= low] + ([(x <= low) | np.isinf(x)] if high < np.inf else [])
            gain = cost(x == x) - min(cost(left) + cost(~left) for left in sides)
            changes = len(set(y[(x == low) | (x == high)])) > 1
            expected.append((j, (low + high) / 2, gain / weights.sum(), changes))
    np.testing.assert_allclose(np.transpose(found[:4]), expected, atol=1e-12)


@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_the_best_candidate_is_scikit_learns_stump(rng, criterion):
    X, y = rng.normal(size=(200, 3)), rng.integers(2, size=200)
    tree = DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X, y).tree_
    found = threshold_gains(X, y, criterion=criterion)
    best = found.gain.argmax()
    assert found.boundary[best]
    assert found.feature[best] == tree.feature[0]
    assert found.threshold[best] == pytest.approx(tree.threshold[0], abs=1e-6)
    gain = tree.impurity @ (tree.n_node_samples * [1, -1, -1]) / 200
    assert found.gain[best] == pytest.approx(gain)


@pytest.mark.parametrize(
    "x",
    [(1e-9, 2e-9), (20250303, 20250304), (1 + 2**-52, 1 + 2**-51), (1e308, 1.7e308), (0, 5e-324)],
)
def test_a_threshold_separates_close_and_huge_values(x):
    found = threshold_gains(x, [0, 1])
    assert x[0] <= found.threshold.item() < x[1]
    assert found.gain.item() == pytest.approx(1)


def test_missing_rows_join_the_better_side():
    found = threshold_gains([7, 7, np.nan, np.nan], [0, 0, 1, 1])
    assert (found.threshold.item(), found.gain.item()) == (np.inf, pytest.approx(1))
    assert threshold_gains([1, 2, np.nan], [0, 1, 0]).missing_left.tolist() == [True, False]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [([], [], "empty"), ([1, 2], [0], "same length"), (["a", "b"], [0, 1], "holds levels")],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(ValueError, match=message):
        threshold_gains(X, y)
