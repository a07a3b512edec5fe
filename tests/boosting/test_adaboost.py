import jax
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from tables import mixed, spheres

from jaxtrees import AdaBoostClassifier, functional


def test_the_worked_example():
    """Ten points on which the three rounds have errors of 3/10, 3/14 and 3/22."""
    X, y = np.c_[1:11, [6, 2, 9, 10, 3, 8, 1, 5, 7, 4]], [1, 1, 0, 0, 0, 1, 0, 1, 1, 0]
    model = AdaBoostClassifier(n_estimators=3, criterion="misclassification", random_state=0).fit(
        X, y
    )
    first, second, _ = model.staged_sample_weights(X, y)
    assert first == pytest.approx(0.1)
    assert second.max() / second.min() == pytest.approx(7 / 3)
    np.testing.assert_allclose(model.estimator_errors_, [3 / 10, 3 / 14, 3 / 22])
    np.testing.assert_allclose(model.alphas_, [0.4236, 0.6496, 0.9229], atol=1e-4)


def test_nested_spheres_round_by_round_as_in_scikit_learn():
    X, y, X_test, y_test = spheres()
    ours = AdaBoostClassifier(n_estimators=400).fit(X, y)
    theirs = sklearn.ensemble.AdaBoostClassifier(n_estimators=400).fit(X, y)
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, 1e-9)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, 1e-7)
    np.testing.assert_allclose(
        ours.decision_function(X_test), theirs.decision_function(X_test), atol=1e-9
    )
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    errors = 1 - np.array(list(ours.staged_score(X_test, y_test)))
    assert errors[[0, -1]] == pytest.approx([0.46, 0.116], abs=0.015)


@pytest.mark.parametrize("depth", [2, 9])
def test_samme_with_deeper_trees_as_in_scikit_learn(rng, depth):
    X = rng.normal(size=(400, 4)).astype(np.float32)
    y, weight = np.digitize(X.sum(1) + rng.normal(size=400), [-1, 1]), rng.random(400)
    tree = sklearn.tree.DecisionTreeClassifier(max_depth=depth, min_samples_leaf=20)
    ours, theirs = (
        kind(tree, n_estimators=20, learning_rate=0.7).fit(X, y, weight)
        for kind in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, 1e-9)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_allclose(
        list(ours.staged_predict_proba(X)), list(theirs.staged_predict_proba(X))
    )


def test_errors_on_a_mixed_table_are_those_of_its_trees():
    X, y = mixed(0)
    model = AdaBoostClassifier(n_estimators=20, max_depth=2).fit(X, y > 2)
    rounds = zip(model.estimators_, model.staged_sample_weights(X, y > 2), strict=True)
    np.testing.assert_allclose(
        [w @ (tree.predict(X) != (y > 2)) for tree, w in rounds], model.estimator_errors_
    )
    assert model.feature_importances_[1] > 0


def test_it_stops_at_a_perfect_tree_and_at_chance():
    perfect = AdaBoostClassifier().fit(np.c_[:4], [0, 0, 1, 1])
    assert perfect.estimator_errors_.tolist() == [0]
    assert perfect.predict(np.c_[:4]).tolist() == [0, 0, 1, 1]
    chance = AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert chance.alphas_.tolist() == [0]
    assert chance.predict_proba([[0, 0]]).tolist() == [[0.5, 0.5]]


def test_conflicting_duplicates_at_a_high_rate_keep_valid_weights(rng):
    X, y = np.repeat(rng.normal(size=(30, 2)), 2, 0), rng.integers(0, 2, 60)
    model = AdaBoostClassifier(n_estimators=300, learning_rate=4).fit(X, y)
    assert np.isfinite([*model.alphas_, *model.predict_proba(X).flat]).all()
    np.testing.assert_allclose(model.predict_proba(X).sum(1), 1)
    weights = np.array(list(model.staged_sample_weights(X, y)))
    np.testing.assert_allclose(weights.sum(1), 1)
    wrong = [tree.predict(X) != y for tree in model.estimators_]
    np.testing.assert_allclose(model.estimator_errors_, (weights * wrong).sum(1), atol=1e-12)


def test_the_function_maps_over_learning_rates(rng):
    X = rng.normal(size=(100, 3)).astype(np.float32)
    y, rates = (X[:, 0] * X[:, 1] + X[:, 2] > 0).astype(int), np.array([0.5, 1.0], np.float32)

    def fit(rate):
        return functional.fit_adaboost(
            jax.random.key(0), X, y, n_classes=2, n_estimators=8, learning_rate=rate
        )

    models = jax.jit(jax.vmap(fit))(rates)
    for i, rate in enumerate(rates):
        expected = AdaBoostClassifier(n_estimators=8, learning_rate=rate, random_state=0).fit(X, y)
        np.testing.assert_allclose(models.alphas[i], expected.alphas_, 1e-6)
        one = jax.tree.map(lambda a, i=i: a[i], models)
        np.testing.assert_allclose(functional.predict(one, X), expected.predict_proba(X), 1e-5)


def test_a_column_of_tiny_groups_does_not_take_over(rng):
    """Each ticket's two rows mostly share a label, and no ticket recurs in the test rows."""

    def table(first):
        x = np.repeat(rng.normal(size=200), 2)
        y = x + np.repeat(rng.normal(0, 0.6, 200), 2) + rng.normal(0, 0.2, 400) > 0
        return pd.DataFrame({"x": x, "ticket": [f"t{first + i // 2}" for i in range(400)]}), y

    assert AdaBoostClassifier().fit(*table(0)).score(*table(1000)) > 0.75
