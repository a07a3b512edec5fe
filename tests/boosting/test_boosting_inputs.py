"""Targets and weights that mislead other boosting libraries."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1

from jaxtrees import GradientBoostingClassifier, GradientBoostingRegressor

X, y = make_friedman1(200, 5, noise=1.0, random_state=0)


def regressor(**params):
    return GradientBoostingRegressor(**{"max_depth": 2, "random_state": 0} | params)


@pytest.mark.parametrize(
    ("loss", "alpha"), [("absolute_error", 0.5), ("quantile", 0.1), ("quantile", 0.9)]
)
@pytest.mark.parametrize("low", [3, 7])
def test_tied_targets_under_a_kinked_loss(loss, alpha, low):
    x, target = np.arange(10.0)[:, None], np.repeat([1.0, 5.0], [low, 10 - low])
    found = regressor(loss=loss, alpha=alpha).fit(x, target).predict(x)
    np.testing.assert_allclose(found, target, atol=0.01)


def test_huber_where_most_rows_fit_exactly():
    x, target = np.arange(20.0)[:, None], np.r_[np.zeros(19), 5]
    found = regressor(loss="huber").fit(x, target).predict(x)
    np.testing.assert_allclose(found, target, atol=0.1)


def test_hubers_validation_loss_has_one_delta():
    model = regressor(loss="huber", n_estimators=30).fit(X, y, X_val=X[:50] / 2, y_val=y[:50])
    delta = np.quantile(np.abs(y - np.median(y)), 0.9)
    sizes = np.abs(np.array(list(model.staged_predict(X[:50] / 2))) - y[:50])
    inner = np.minimum(sizes, delta)
    expected = (inner**2 / 2 + delta * (sizes - inner)).mean(1)
    np.testing.assert_allclose(model.validation_score_, expected, rtol=0.02)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "huber", "absolute_error"])
@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_the_targets_unit_only_scales_the_model(loss, unit):
    plain, scaled = (
        regressor(loss=loss, n_estimators=300, n_iter_no_change=5).fit(X, y * u) for u in (1, unit)
    )
    assert plain.n_estimators_ == scaled.n_estimators_ > 10
    np.testing.assert_allclose(scaled.predict(X) / unit, plain.predict(X), rtol=1e-4)


def test_a_validation_set_is_weighed_like_the_training_rows(rng):
    labels, weight = y > np.quantile(y, 0.9), rng.uniform(0.5, 2, 100)
    model = GradientBoostingClassifier(n_estimators=5, max_depth=2, class_weight="balanced")
    model.fit(X[:100], labels[:100], X_val=X[100:], y_val=labels[100:], sample_weight_val=weight)
    losses = -np.log(model.predict_proba(X[100:])[np.arange(100), labels[100:].astype(int)])
    by_class = [
        np.average(losses[own], weights=weight[own]) for own in (labels[100:], ~labels[100:])
    ]
    assert model.validation_score_[model.n_estimators_ - 1] == pytest.approx(np.mean(by_class))


def test_bins_follow_the_weights(rng):
    heavy = np.linspace(37.31, 37.35, 100)
    x = np.r_[rng.uniform(0, 100, 20_000), heavy][:, None]
    target, weight = np.r_[np.zeros(20_000), heavy > 37.33], np.repeat([1, 2000], [20_000, 100])
    found = regressor().fit(x, target, weight).predict([[37.32], [37.34]])
    np.testing.assert_allclose(found, [0, 1], atol=0.01)


def test_validation_rows_have_no_bearing_on_the_trees():
    plain = regressor(n_estimators=5).fit(X[:150], y[:150])
    watched = regressor(n_estimators=5).fit(X[:150], y[:150], X_val=X[150:], y_val=y[150:])
    np.testing.assert_allclose(watched.predict(X), plain.predict(X))
