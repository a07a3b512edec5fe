import pickle

import numpy as np
import plugins
import pytest
import reference
import sklearn.ensemble
from sklearn.datasets import load_diabetes, load_wine
from sklearn.model_selection import train_test_split

from jaxtrees import RandomForestClassifier, RandomForestRegressor
from jaxtrees.engine.settings import TreeSettings

X, y = load_wine(return_X_y=True)


def test_wine_matches_the_published_range():
    A, B, a, b = train_test_split(X, y, test_size=0.3, stratify=y, random_state=42)
    for seed in range(5):
        forest = RandomForestClassifier(
            300, criterion="entropy", min_samples_leaf=2, random_state=seed
        )
        assert forest.fit(A, a).score(B, b) >= 0.98


def test_regression_agrees_with_scikit_learn():
    A, B, a, _ = train_test_split(*load_diabetes(return_X_y=True), random_state=0)
    ours = RandomForestRegressor(500, random_state=0).fit(A, a).predict(B)
    theirs = sklearn.ensemble.RandomForestRegressor(500, random_state=0).fit(A, a).predict(B)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99
    assert abs(np.mean(ours - theirs)) < 1


@pytest.mark.parametrize("ours", [RandomForestClassifier, RandomForestRegressor])
def test_shared_parameters_have_scikit_learns_defaults(ours):
    params, theirs = ours().get_params(), getattr(sklearn.ensemble, ours.__name__)().get_params()
    assert {k: params[k] for k in params if k in theirs} == {
        k: theirs[k] for k in params if k in theirs
    }


def test_predictions_equal_a_naive_walk_at_any_batch_size(rng):
    forest = RandomForestClassifier(300, min_samples_leaf=3, random_state=0).fit(X, y)
    many = rng.normal(X.mean(0), X.std(0), (5000, 13))
    expected = np.stack([reference.predict(tree, many[:20]) for tree in reference.trees_of(forest)])
    np.testing.assert_array_equal(forest.predict_trees(many[:20]), expected)
    np.testing.assert_allclose(forest.predict_proba(many[:20]), expected.mean(0), atol=1e-14)
    for n in (1, 20, 700):
        np.testing.assert_array_equal(
            forest.predict_proba(many[:n]), forest.predict_proba(many)[:n]
        )
    leaves = zip(forest.estimators_, forest.apply(many[:20]).T, strict=True)
    np.testing.assert_allclose([tree.tree_.value[leaf] for tree, leaf in leaves], expected)


def test_a_seed_gives_the_same_bits_and_pickle_keeps_them():
    fits = [RandomForestClassifier(random_state=seed).fit(X, y) for seed in (1, 1, 2, None, None)]
    first, again, *others = (forest.predict_proba(X) for forest in fits)
    np.testing.assert_array_equal(first, again)
    np.testing.assert_array_equal(first, pickle.loads(pickle.dumps(fits[0])).predict_proba(X))
    assert len({a.tobytes() for a in (first, *others)}) == 4
    assert len(pickle.dumps(fits[0])) < 150_000


def test_hyperparameters_and_nearby_sizes_compile_nothing(compiled):
    RandomForestClassifier().fit(X, y).predict(X)
    compiled.clear()
    for params in (
        {"random_state": 5},
        {"max_depth": 2},
        {"min_samples_leaf": 7, "min_samples_split": 0.2, "min_impurity_decrease": 0.01},
        {"n_estimators": 3},
        {"n_estimators": 3000},
        {"max_features": 1},
        {"max_features": None},
    ):
        RandomForestClassifier(**params).fit(X, y).predict(X)
    RandomForestClassifier().fit(X[20:], y[20:]).predict(X[:100])
    assert compiled == []


@pytest.mark.parametrize(
    ("value", "features", "expected"),
    [("sqrt", 225, 15), ("sqrt", 13, 3), ("log2", 13, 3), (1, 13, 1), (1.0, 13, 13), (0.01, 13, 1)],
)
def test_max_features_resolves_as_in_scikit_learn(value, features, expected):
    assert TreeSettings(max_features=value).resolve(9, features, 2).limits.max_features == expected


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"max_depth": 2.5}, "max_depth"),
        ({"max_features": 14}, "max_features.*from 1 to 13"),
        ({"max_features": "auto"}, "max_features"),
        ({"min_samples_split": 1}, "min_samples_split"),
        ({"min_samples_leaf": 1.5}, "min_samples_leaf"),
        ({"min_impurity_decrease": -1}, "min_impurity_decrease"),
        ({"bootstrap": "no"}, "bootstrap"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"feature_weights": [1, 2]}, "feature_weights"),
        ({"feature_weights": [0] * 13}, "feature_weights"),
        ({"criterion": "squared_error"}, "For classification, criterion"),
        ({"criterion": plugins.unguarded_entropy}, "nan for a pure node"),
        ({"criterion": lambda p: p.sum()}, "last axis"),
        ({"sampler": lambda key, y: 0 * y}, "0 for every row"),
        ({"sampler": lambda key, y: y - 1}, "negative"),
        ({"sampler": lambda key, y: y[:5]}, "one count per row"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier(**params).fit(X, y)


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="5,000 classes, and the limit is 4,096"):
        RandomForestClassifier().fit(np.zeros((15_000, 1)), np.arange(15_000) % 5000)
