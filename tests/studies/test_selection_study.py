import numpy as np
import pytest

from jaxtrees import MutualInfoSelector, RandomForestClassifier
from jaxtrees.datasets import Bundled, Generated
from jaxtrees.evaluation.folds import Folds
from jaxtrees.studies import Model, SelectionStudy
from jaxtrees.studies.selection import restrict

FRIEDMAN = Generated(name="friedman1", n_train=250, n_test=200, n_features=10, noise=1.0)


def test_friedmans_five_features_come_first_and_suffice(monkeypatch):
    seen, fit = [], MutualInfoSelector.fit
    monkeypatch.setattr(MutualInfoSelector, "fit", lambda s, X, y: fit(s, seen.append(X) or X, y))
    rows = SelectionStudy(folds=3).run(FRIEDMAN, Model("forest", {"n_estimators": 10}))
    assert {row["feature"] for row in rows[:5]} == {"x1", "x2", "x3", "x4", "x5"}
    assert rows[5]["mse"] < 0.5 * rows[0]["mse"]
    assert [row["n_kept"] for row in rows if row["mse"] > 0] == [1, 2, 3, 4, 6, 8, 10]
    folds = Folds.of(FRIEDMAN, 3, 0)
    for X, train in zip(seen[:3], folds.train, strict=True):
        np.testing.assert_array_equal(X, folds.table.X[train])


def test_folds_are_disjoint_and_stratified():
    folds = Folds.of(Bundled(name="iris"), 5, 0)
    assert sorted(np.concatenate(folds.test)) == list(range(150))
    for train, test in zip(folds.train, folds.test, strict=True):
        assert sorted([*train, *test]) == list(range(150))
        assert np.bincount(folds.table.y[test]).tolist() == [10, 10, 10]


@pytest.mark.parametrize(("given", "drawn"), [("sqrt", 3), (0.5, 4), (None, 9), (2, 2), (50, 9)])
def test_max_features_counts_the_kept_columns(given, drawn):
    forest = RandomForestClassifier(max_features=given)
    assert restrict(forest, np.arange(9), 100, 50).max_features == drawn


def test_a_dropped_column_is_never_used():
    table = Bundled(name="iris").table
    # Sepal width repeats across classes, so some nodes could only be split by another column.
    forest = restrict(RandomForestClassifier(4, random_state=0), np.array([1]), 4, 30)
    forest.fit(table.X[::5], table.y[::5])
    blanked = table.X * [0, 1, 0, 0]
    np.testing.assert_array_equal(forest.predict_proba(blanked), forest.predict_proba(table.X))


@pytest.mark.parametrize(
    ("settings", "params", "n_train", "message"),
    [
        ({"method": "best"}, {}, None, "study.method must be one of"),
        ({"folds": 1}, {}, None, "study.folds must be"),
        ({"folds": 151}, {}, None, "too few for 151 folds"),
        ({}, {}, 121, "at most 120"),
        ({}, {"max_features": 5}, None, "max_features"),
        ({}, {"feature_weights": [1, 1, 1, 1]}, None, "sets model.feature_weights itself"),
    ],
)
def test_a_mistake_is_named(settings, params, n_train, message):
    data = Bundled(name="iris", n_train=n_train)
    with pytest.raises(ValueError, match=message):
        SelectionStudy(**settings).check(data, Model("forest", params))
