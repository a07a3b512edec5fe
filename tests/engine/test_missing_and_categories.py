"""Trees on tables with missing values and categories against the reference, and its own checks."""

import numpy as np
import pytest
import reference
from reference import check_tree, root_of, trees_of

import jaxtrees
from jaxtrees import analysis

CATEGORIES = [3, 4]
#: A level that no training table holds.
UNSEEN = 99
SEEDS = range(5)


def table(rng, rows, classes):
    """Three numeric columns and two categories, with blanks that bear on the target.

    The second numeric column and the second category have no blanks.
    """
    levels = [rng.permutation(rows) % count + 1 for count in (6, 3)]
    X = np.c_[rng.normal(size=(rows, 2)), rng.integers(0, 4, rows), *levels]
    blank = rng.random(X.shape) < [0.2, 0, 0.3, 0.1, 0]
    y = X[:, :2].sum(1) + blank @ rng.normal(0, 2, 5) + rng.normal(size=rows)
    y += sum(rng.normal(0, 1.5, 7)[level] for level in levels)
    if classes:
        # Shuffled labels, so that no one class's order of the levels serves all.
        label = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
        y = rng.permutation(classes)[label]
    return np.where(blank, np.nan, X), y


def new_rows(rng):
    """Rows with blanks in every column, and unseen levels."""
    X, _ = table(rng, 60, None)
    X[:, CATEGORIES] = np.where(rng.random((60, 2)) < 0.2, UNSEEN, X[:, CATEGORIES])
    return np.where(rng.random(X.shape) < 0.2, np.nan, X)


def random_limits(rng, seed):
    """The same limits for an estimator and for `check_tree`. Even seeds allow leaves of one row."""
    depth, leaf, split = rng.integers([3, 2, 2], 9).tolist() if seed else (99, 1, 2)
    leaf = leaf if seed % 2 else 1
    return (
        {"max_depth": depth, "min_samples_leaf": leaf, "min_samples_split": split},
        {"max_depth": depth, "min_leaf": leaf, "min_split": split},
    )


@pytest.mark.parametrize("categorical", [[], CATEGORIES], ids=["numbers", "categories"])
@pytest.mark.parametrize("classes", [None, 2, 4])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_single_tree_takes_the_best_splits(seed, classes, categorical):
    rng = np.random.default_rng([seed, classes or 0])
    X, y = table(rng, rng.integers(80, 160), classes)
    params, limits = random_limits(rng, seed)
    kind = jaxtrees.DecisionTreeClassifier if classes else jaxtrees.DecisionTreeRegressor
    weight = None if classes or seed < 2 else rng.integers(1, 6, len(y))
    model = kind(categorical_features=categorical, random_state=seed, **params).fit(X, y, weight)

    (tree,) = trees_of(model)
    impurity = reference.gini if classes else reference.squared_error
    check_tree(tree, X, y, impurity, weight, categorical=categorical, max_bins=None, **limits)
    fresh = new_rows(rng)
    found = model.predict_proba(fresh) if classes else model.predict(fresh)
    np.testing.assert_array_equal(found, reference.predict(tree, fresh))


@pytest.mark.parametrize("categorical", [[], CATEGORIES], ids=["numbers", "categories"])
@pytest.mark.parametrize(
    ("criterion", "classes"), [("squared_error", None), ("gini", 2), ("entropy", 3)]
)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_forests_trees_take_the_best_splits_of_their_bags(seed, criterion, classes, categorical):
    rng = np.random.default_rng([seed, classes or 0])
    X, y = table(rng, rng.integers(100, 200), classes)
    params, limits = random_limits(rng, seed)
    kind = jaxtrees.RandomForestClassifier if classes else jaxtrees.RandomForestRegressor
    params |= {"criterion": criterion, "max_features": None, "categorical_features": categorical}
    forest = kind(2, random_state=seed, **params).fit(X, y)

    trees, impurity = trees_of(forest), getattr(reference, criterion)
    for tree, counts in zip(trees, analysis.in_bag_counts(forest, X, y), strict=True):
        check_tree(tree, X, y, impurity, counts, categorical=categorical, **limits)
    fresh = new_rows(rng)
    expected = [reference.predict(tree, fresh) for tree in trees]
    np.testing.assert_array_equal(forest.predict_trees(fresh), expected)


def stump(x, y, categorical, **changes):
    """A right stump on one column, with these fields of its split changed, and its table."""
    X, y = np.array(x, float)[:, None], np.array(y, float)
    model = jaxtrees.DecisionTreeRegressor(max_depth=1, categorical_features=categorical)
    (tree,) = trees_of(model.fit(X, y))
    check_tree(tree, X, y, reference.squared_error, categorical=categorical, max_depth=1)
    for name, value in changes.items():
        field = getattr(tree, name).copy()
        field[root_of(tree)] = value
        tree = tree._replace(**{name: field})
    return tree, X, y


BLANKS = [1, 2, 3, 4, 5, np.nan], [0, 0, 9, 9, 9, 0], []
NO_BLANKS = [1, 2, 3, 4, 5], [0, 0, 9, 9, 9], []
ONLY_BLANKS_DIFFER = [1, 2, np.nan, np.nan], [0, 0, 9, 9], []
LEVELS = [1, 2, 3, 4, 4, 4], [0, 8, 1, 9, 9, 9], [0]
LEVELS_AND_BLANKS = [1, 2, 2, np.nan], [0, 9, 9, 8], [0]


@pytest.mark.parametrize(
    ("case", "changes", "message"),
    [
        (BLANKS, {"missing_left": False}, "another split gains more"),
        (BLANKS, {"threshold": 2.25}, "off centre"),
        (BLANKS, {"threshold": 3.5}, "another split gains more"),
        (BLANKS, {"value": 8}, "does not sum up its rows"),
        (NO_BLANKS, {"missing_left": True}, "smaller side"),
        (ONLY_BLANKS_DIFFER, {"threshold": 1.5, "missing_left": False}, "another split gains more"),
        (ONLY_BLANKS_DIFFER, {"threshold": 3, "missing_left": False}, "off centre"),
        (LEVELS, {"listed": {1}}, "another split gains more"),
        (LEVELS, {"listed": {1, 2}}, "follows no order"),
        (LEVELS, {"listed": {1, 3, UNSEEN}}, "lists a level"),
        (LEVELS, {"listed": {2, 4}, "missing_left": True}, "smaller side"),
        (LEVELS_AND_BLANKS, {"listed": {reference.MISSING, 2}}, "lists a level"),
    ],
)
def test_the_reference_notices_a_wrong_split(case, changes, message):
    tree, X, y = stump(*case, **changes)
    with pytest.raises(AssertionError, match=message):
        check_tree(tree, X, y, reference.squared_error, categorical=case[2], max_depth=1)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_depth": 2}, "could have been split"),
        ({"min_split": 7}, "should have been a leaf"),
        ({"min_leaf": 3}, "too few rows"),
    ],
)
def test_the_reference_notices_a_tree_of_other_limits(limits, message):
    with pytest.raises(AssertionError, match=message):
        check_tree(*stump(*LEVELS), reference.squared_error, categorical=[0], **limits)
