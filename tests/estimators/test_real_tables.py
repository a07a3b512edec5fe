import datetime
import itertools

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import mixed

import jaxtrees
from jaxtrees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

WHOLE = {"n_estimators": 3, "bootstrap": False}
CLASSIFIERS = [
    DecisionTreeClassifier(),
    RandomForestClassifier(**WHOLE),
    jaxtrees.ExtraTreesClassifier(3),
    jaxtrees.ID3Classifier(),
    jaxtrees.C45Classifier(min_samples_leaf=1, confidence=None),
]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda m: type(m).__name__)
def test_missingness_is_signal(model):
    X = np.c_[[7, 7, np.nan, np.nan]]
    assert model.fit(X, [0, 0, 1, 1]).predict(X).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda m: type(m).__name__)
def test_a_mixed_table_is_fitted_exactly_in_any_slice(model):
    X, y = mixed(0)
    X, y = X[~X.duplicated()], y[~X.duplicated()] > 2
    np.testing.assert_array_equal(model.fit(X, y).predict(X), y)
    np.testing.assert_array_equal(model.predict(X[-1:].astype(object)), y[-1:])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(X[X.columns[::-1]])


@pytest.mark.parametrize("n", [20, 400])
def test_a_stump_finds_the_best_set_of_levels(rng, n):
    for _ in range(5):
        level = rng.integers(0, 7, n)
        y, weight = rng.normal(size=7)[level] + rng.normal(size=n), rng.random(n)
        X = pd.DataFrame({"c": pd.Categorical(level)})
        stump = DecisionTreeRegressor(max_depth=1).fit(X, y, weight)
        sets = (s for k in range(1, 4) for s in itertools.combinations(set(level), k))
        best = max(
            reference.gain(reference.squared_error, y, weight, np.isin(level, s)) for s in sets
        )
        assert reference.gain(
            reference.squared_error, y, weight, stump.apply(X) == 1
        ) == pytest.approx(best)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=1),
        RandomForestClassifier(**WHOLE, max_depth=1, max_features=None),
    ],
)
def test_thousands_of_levels_split_as_a_set(rng, model):
    level = np.arange(16_000) % 3000
    X, y = (
        pd.DataFrame({"c": [f"L{i}x" for i in level], "noise": rng.normal(size=16_000)}),
        (rng.random(3000) < 0.5)[level],
    )
    assert model.fit(X.astype({"c": "category"}), y).score(X, y) == 1


def test_names_do_not_crowd_out_a_real_signal(rng):
    X = pd.DataFrame({"name": [f"person {i}" for i in range(1000)], "x": rng.normal(size=1000)})
    y = (X["x"] > 0) ^ (rng.random(1000) < 0.1)
    assert (
        DecisionTreeClassifier(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.8
    )


def test_many_classes_and_xor_of_levels():
    a, b = np.indices((12, 12)).reshape(2, -1)
    X, y = pd.DataFrame({"a": a, "b": b}), (a + b) % 12
    assert DecisionTreeClassifier(categorical_features="all").fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("blanks", [0, 3])
def test_a_new_level_goes_with_missing_values(blanks):
    X = pd.DataFrame({"c": ["a"] * 9 + ["b"] * 4 + ["c"] * 4 + [None] * blanks})
    tree = DecisionTreeRegressor().fit(X, [1] * 9 + [2] * 4 + [3] * 4 + [4] * blanks)
    assert tree.predict(pd.DataFrame({"c": pd.Categorical(["c"])})).tolist() == [3]
    assert tree.predict(pd.DataFrame({"c": ["new", None]})).tolist() == [4 if blanks else 1] * 2


def test_a_forest_of_many_batches_agrees_with_its_trees():
    X, y = mixed(0)
    forest, (fresh, _) = RandomForestRegressor(300, random_state=0).fit(X, y), mixed(1, 40, "abcxy")
    trees, each = forest.estimators_, forest.predict_trees(fresh)
    np.testing.assert_allclose(forest.predict(fresh), each.mean(0))
    for index in (0, 150, 299):
        np.testing.assert_array_equal(trees[index].predict(fresh), each[index])
        np.testing.assert_array_equal(trees[index].apply(fresh), forest.apply(fresh)[:, index])
    importances = np.mean([tree.feature_importances_ for tree in trees], 0)
    np.testing.assert_allclose(forest.feature_importances_, importances)


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a"],
        [True, False],
        [2.0, -1.0],
        [3, "three"],
        [datetime.date(2020, 1, 2), datetime.date(2020, 1, 1)],
        pd.Series(["b", "a"], dtype="category"),
        pd.Series([5, 4], dtype="Int64"),
        pd.Series(pd.to_datetime(["2021", "2020"])),
        pd.Series(pd.cut([9, 1], 2)),
    ],
)
def test_any_label_type_comes_back_and_is_saved(labels, tmp_path):
    jaxtrees.save(DecisionTreeClassifier().fit([[0], [1]], labels), tmp_path / "model")
    tree = jaxtrees.load(tmp_path / "model")
    assert list(tree.predict([[0], [1]])) == list(labels)
    assert tree.score([[0], [1]], labels) == 1


def test_pipelines_and_grid_search(rng):
    X = rng.integers(0, 4, (200, 3))
    pipeline = make_pipeline(OneHotEncoder(), DecisionTreeClassifier())
    search = GridSearchCV(pipeline, {"decisiontreeclassifier__max_depth": [1, 2]}, cv=3)
    assert search.fit(X, (X[:, 0] == 1) | (X[:, 2] == 3)).best_score_ == 1
    assert search.best_estimator_[-1].max_depth == 2
