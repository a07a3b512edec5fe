"""Deep trees on small tables, and trees on very wide ones, grow in the pool."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble

from jaxtrees import GradientBoostingRegressor, functional
from jaxtrees.boosting import settings


@pytest.fixture
def table(rng):
    X = rng.normal(size=(120, 4))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=120)


def test_a_deep_model_is_scikit_learns(table):
    params = {"max_depth": 12, "n_estimators": 4, "min_samples_leaf": 2}
    ours = GradientBoostingRegressor(reg_lambda=0, max_bins=None, **params).fit(*table)
    theirs = ensemble.GradientBoostingRegressor(**params).fit(*table)
    np.testing.assert_allclose(ours.predict(table[0]), theirs.predict(table[0]), atol=1e-9)
    assert ours.predictor_.most_leaves == 128


@pytest.mark.parametrize(
    "params", [{"reg_lambda": 3.0}, {"gamma": 1.5, "min_child_weight": 4.0}], ids=["λ", "γ"]
)
def test_the_pool_grows_the_trees_that_whole_depths_do(table, monkeypatch, params):
    model = GradientBoostingRegressor(max_depth=3, n_estimators=5, max_bins=None, **params)
    model.set_params(random_state=0).fit(*table)
    answers, importances = model.predict(table[0] + 0.01), model.feature_importances_
    monkeypatch.setattr(settings, "BOOSTED_DEPTH", 0)
    model.fit(*table)
    assert model.predictor_.most_leaves == 8
    np.testing.assert_allclose(model.predict(table[0] + 0.01), answers, atol=1e-9)
    np.testing.assert_allclose(model.feature_importances_, importances, atol=1e-6)


def test_rows_that_grow_no_tree_go_where_predict_sends_them(table, rng):
    X = pd.DataFrame(np.where(rng.random((120, 4)) < 0.1, np.nan, table[0])).add_prefix("x")
    level = rng.integers(-1, 30, 120)
    X["level"], y = pd.Categorical.from_codes(level, range(30)), table[1] + 2 * (level % 3)
    model = GradientBoostingRegressor(max_depth=9, n_estimators=6, subsample=0.6, random_state=0)
    model.fit(X[:90], y[:90], X_val=X[90:], y_val=y[90:])
    losses = np.array([(answers - y) ** 2 / 2 for answers in model.staged_predict(X)])
    np.testing.assert_allclose(model.train_score_, losses[:, :90].mean(1))
    np.testing.assert_allclose(model.validation_score_, losses[:, 90:].mean(1))
    assert model.feature_importances_.argmax() == 4


def test_a_table_too_wide_for_whole_depths_is_fitted(rng):
    X = rng.normal(size=(40, 20_000))
    y = np.sign(X[:, 12_345])
    model = GradientBoostingRegressor(max_depth=6, n_estimators=1).fit(X, y)
    assert model.feature_importances_[12_345] == 1


def test_deep_models_can_be_mapped(table):
    X, y = (jnp.asarray(a, jnp.float32) for a in table)

    def fit(reg_lambda):
        return functional.fit_boosting(
            jax.random.key(0),
            X,
            1 * (y > 0),
            n_classes=2,
            n_estimators=3,
            max_depth=10,
            reg_lambda=reg_lambda,
        )

    models = jax.vmap(fit)(jnp.array([0.0, 5.0]))
    assert models.trees.value.shape == (2, 3, 1, 120)
    assert models.train_loss[0, -1] < models.train_loss[1, -1]
    chances = functional.predict(jax.tree.map(lambda a: a[1], models), X)
    loss = -jnp.log(jnp.where(y > 0, chances[:, 1], chances[:, 0])).mean()
    np.testing.assert_allclose(loss, models.train_loss[1, -1], rtol=1e-5)
