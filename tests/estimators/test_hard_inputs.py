"""Inputs that break other tree libraries."""

import copy
import datetime as dt

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from reference import n_leaves, root_of, trees_of
from sklearn.model_selection import cross_val_score

import jaxtrees
from jaxtrees import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor

WHOLE = {"n_estimators": 3, "bootstrap": False, "random_state": 0}


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (column(1, 2, 3, 4, 5, 6) * 1e-9, [0, 0, 0, 1, 1, 1]),
        (column(20250303, 20250304, 20250305), [0, 1, 0]),
        (column(1 + 2**-52, 1 + 2**-51), [0, 1]),
        (column(2e38, 3e38), [0, 1]),
        (column(-1.7e308, 1.6e308, 1.7e308), [0, 1, 0]),
        (column(0, 5e-324, 1e-323), [0, 1, 0]),
    ],
)
def test_features_keep_their_precision(X, y):
    forest = RandomForestClassifier(**WHOLE).fit(X, y)
    assert forest.predict(X).tolist() == y
    assert np.isfinite(forest.predictor_.forest.slots.threshold).all()


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1e-10), (1e9, 1e9 + 1e-6), (-1e308, 1e308), (0, 1e-300)]
)
def test_a_step_in_the_target_is_one_exact_split(low, high):
    X, y = column(*range(50)), np.repeat([low, high], [20, 30]).astype(float)
    forest = RandomForestRegressor(**WHOLE).fit(X, y)
    np.testing.assert_array_equal(forest.predict(X), y)
    assert n_leaves(trees_of(forest)[0]) == 2


def test_a_small_step_beside_a_huge_outlier():
    X, y = column(*range(50)), np.r_[np.repeat([0, 1e-10], [20, 29]), 1e30]
    forest = RandomForestRegressor(**WHOLE).fit(X, y)
    np.testing.assert_array_equal(forest.predict(X), y)
    assert n_leaves(trees_of(forest)[0]) == 3


def test_a_constant_target_is_one_leaf():
    forest = RandomForestRegressor(random_state=0).fit(column(*range(50)), np.full(50, 0.1))
    assert {n_leaves(tree) for tree in trees_of(forest)} == {1}
    assert forest.predict(column(3)) == 0.1


def test_pure_leaves_are_certain():
    X, y = column(*range(60)), np.arange(60) >= 49
    assert set(RandomForestClassifier(**WHOLE).fit(X, y).predict_proba(X).flat) == {0, 1}


def test_counts_past_float32():
    n = 2**24 + 1001
    X, y = np.zeros((n + 1, 1), np.float32), np.zeros(n + 1, np.int8)
    X[-1], y[:3], y[-1] = 1, 1, 1
    (tree,) = trees_of(RandomForestClassifier(1, bootstrap=False, max_depth=1).fit(X, y))
    assert tree.rows.tolist() == tree.weight.tolist() == [n, 1]
    assert tree.value[0, 1] == pytest.approx(3 / n, rel=1e-14)


def test_xor_reaches_four_pure_leaves():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    forest = RandomForestClassifier(**WHOLE).fit(X, y)
    assert forest.predict(X).tolist() == y
    assert n_leaves(trees_of(forest)[0]) == 4


def test_identical_rows_share_a_leaf():
    forest = RandomForestClassifier(**WHOLE).fit(column(1, 1, 1, 1), list("abbb"))
    assert forest.predict_proba(column(1)).tolist() == [[0.25, 0.75]]


def test_a_class_missing_from_a_bootstrap_keeps_its_column(rng):
    X, y = rng.normal(size=(30, 1)), ["c"] * 15 + ["a"] * 14 + ["b"]
    P = RandomForestClassifier(20, random_state=0).fit(X, y).predict_trees(X)
    assert P.shape == (20, 30, 3)
    assert set(P[:, -1, 1]) == {0, 1}


@pytest.mark.parametrize("place", [0, 3, 7])
def test_feature_draws_are_fair(rng, place):
    X = rng.normal(size=(60, 8))
    forest = RandomForestClassifier(2000, max_features=4, max_depth=1, random_state=place)
    trees = trees_of(forest.fit(X, X[:, place] > 0))
    assert np.mean([tree.feature[1] == place for tree in trees]) == pytest.approx(0.5, abs=0.04)


def test_a_node_draws_again_until_it_can_split():
    X = np.zeros((60, 10))
    X[:, 6] = y = np.arange(60) % 2
    P = RandomForestClassifier(50, max_features=1, random_state=0).fit(X, y).predict_trees(X)
    assert (P.argmax(-1) == y).all()


def test_a_threshold_lies_midway_in_its_own_node():
    X = np.array([[0, 0], [0, 100], *([1, x] for x in range(1, 100))])
    y = [0, 1] + [2] * 99
    forest = RandomForestClassifier(**WHOLE, max_features=None).fit(X, y)
    assert forest.predict([[0, 30], [0, 70]]).tolist() == [0, 1]


def test_a_rare_flag_makes_a_perfect_stump(rng):
    X = rng.normal(size=(10_000, 6))
    X[:, 2] = y = np.arange(10_000) < 5
    forest = RandomForestClassifier(**WHOLE, max_features=None, max_depth=1).fit(X, y)
    assert (forest.predict(X) == y).all()
    assert root_of(trees_of(forest)[0]) == 1


def test_a_rare_tail_is_found_among_noise(rng):
    X, fresh = rng.normal(size=(2, 10_000, 6))
    X[:, 2] = rng.permutation(10_000)
    fresh[:, 2] = rng.uniform(9994, 9999, 10_000)
    forest = RandomForestClassifier(**WHOLE, max_features=None).fit(X, X[:, 2] >= 9994)
    assert forest.predict(fresh).mean() > 0.99


def test_a_chain_as_deep_as_the_table():
    X, y = column(*range(1000)), np.arange(1000) % 2
    assert (RandomForestClassifier(**WHOLE).fit(X, y).predict(X) == y).all()


def test_a_rare_class_in_a_tail_is_found_as_by_exact_search(rng):
    def rare(X):
        return (X[:, 0] > 28) | (X[:, 1] < 0.036)

    X, fresh = rng.lognormal(size=(60_000, 8)), rng.lognormal(size=(600_000, 8))
    positives = fresh[rare(fresh)]
    kinds = sklearn.ensemble.RandomForestClassifier, RandomForestClassifier
    models = [kind(20, random_state=0) for kind in kinds]
    models.append(jaxtrees.GradientBoostingClassifier(n_estimators=50))
    exact, *binned = (model.fit(X, rare(X)).predict(positives).mean() for model in models)
    assert min(binned) > max(exact - 0.05, 0.72)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, RandomForestClassifier])
def test_the_last_of_256_values_is_not_taken_for_missing(kind):
    X = np.c_[np.arange(1024) % 256, np.r_[np.nan, np.zeros(1023)]]
    assert kind(random_state=0).fit(X, X[:, 0] == 255).score(X, X[:, 0] == 255) == 1


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_threshold_is_the_short_number_that_is_printed(dtype):
    X = column(4.6, 4.8).astype(dtype)
    tree = DecisionTreeClassifier().fit(X, [0, 1])
    assert "4.7\n" in tree.to_text() or "4.7:" in tree.to_text()
    assert tree.predict(column(4.7, np.nextafter(4.7, 5))).tolist() == [0, 1]
    assert jaxtrees.information.threshold_gains(X, [0, 1]).threshold.tolist() == [4.7]


@pytest.mark.parametrize(
    "names", [[2020, 2021], [0, 1], [0.5, 1.5], pd.date_range("2020", periods=2), [(1, 2), (1, 3)]]
)
@pytest.mark.parametrize("model", [DecisionTreeClassifier(), jaxtrees.MutualInfoSelector(1)])
def test_names_that_are_not_text_are_checked(names, model, rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(40, 2)), columns=names)
    jaxtrees.save(model.fit(X, X.iloc[:, 0] > 0), tmp_path / "model")
    loaded = jaxtrees.load(tmp_path / "model")
    use = getattr(loaded, "predict", None) or loaded.transform
    expected = X.iloc[:, 0] > 0 if hasattr(loaded, "predict") else X.iloc[:, :1]
    np.testing.assert_array_equal(use(X), expected)
    np.testing.assert_array_equal(use(X.to_numpy()), expected)
    with pytest.raises(ValueError, match="feature names should match"):
        use(X.iloc[:, ::-1])


DAYS = pd.date_range("2024-01-01", periods=3)


@pytest.mark.parametrize(
    ("trained", "given", "matches"),
    [
        ([0.1, 0.2, 0.3], np.float32([0.1, 0.2, 0.3]), True),
        (np.float32([0.1, 0.2, 0.3]), [0.1, 0.2, 0.3], True),
        (DAYS, [dt.date(2024, 1, day) for day in (1, 2, 3)], True),
        (DAYS.tz_localize("UTC"), DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"), True),
        (DAYS.tz_localize("UTC"), DAYS, False),
        (DAYS, DAYS.astype(str), False),
        ([1, 2, 3], ["1", "2", "3"], False),
    ],
)
def test_a_level_in_another_type_is_matched_or_refused(trained, given, matches):
    tree = DecisionTreeClassifier(categorical_features=["x"])
    tree.fit(pd.DataFrame({"x": trained}), [0, 1, 2])
    if matches:
        assert tree.predict(pd.DataFrame({"x": given})).tolist() == [0, 1, 2]
    else:
        with pytest.raises(ValueError, match="Column 'x'"):
            tree.predict(pd.DataFrame({"x": given}))


def test_an_edit_that_would_be_ignored_raises():
    X, y = column(1, 2, 3, 4), [0, 0, 1, 1]
    forest, tree = RandomForestClassifier(**WHOLE).fit(X, y), DecisionTreeClassifier().fit(X, y)
    with pytest.raises(TypeError, match="read-only"):
        del forest.estimators_[1:]
    with pytest.raises(AttributeError):
        forest.estimators_ = forest.estimators_[:1]
    with pytest.raises(TypeError, match="read-only"):
        forest.estimators_[0].prune(X, y)
    with pytest.raises(AttributeError, match="read-only"):
        tree.tree_ = forest.estimators_[0].tree_
    for own in (tree, copy.deepcopy(tree), forest.estimators_[0]):
        with pytest.raises(ValueError, match="read-only"):
            own.tree_.threshold[0] = 0
    assert copy.copy(forest.estimators_[0]).prune(X, [0] * 4).get_depth() == 0


def test_a_density_tree_can_be_tuned_on_held_out_rows(rng):
    X = rng.normal(size=(500, 2))
    flat, fitted = (cross_val_score(jaxtrees.DensityTree(max_depth=d), X).mean() for d in (1, 4))
    assert -np.inf < flat < fitted
