import numpy as np
import pytest
from sklearn.datasets import load_wine, make_friedman1

from jaxtrees import RandomForestClassifier, RandomForestRegressor, analysis


def test_it_equals_the_formula():
    X, y = load_wine(return_X_y=True)
    A, a = X[::3], y[::3]
    forest = RandomForestClassifier(70, random_state=0).fit(A, a)
    N, P = analysis.in_bag_counts(forest, A, a), forest.predict_trees(X)
    covariance = np.einsum("bi,bxc->ixc", N - N.mean(0), P - P.mean(0)) / 70
    expected = (covariance**2).sum(0) - (len(a) - 1) * P.var(0) / 70
    result = analysis.infinitesimal_jackknife(forest, A, a, X)
    np.testing.assert_allclose(result.unclipped, expected, atol=1e-13)
    np.testing.assert_allclose(result.prediction, forest.predict_proba(X), atol=1e-14)
    floor, within = expected.sum(1).mean(), P.var(0, ddof=1).sum(1).mean()
    assert result.rho == pytest.approx(floor / (floor + within))


def test_means_of_bootstrap_samples_have_the_exact_rho(rng):
    X, y = np.zeros((20, 1)), 1e9 + rng.normal(size=20)
    forest = RandomForestRegressor(3000, random_state=0).fit(X, y)
    result = analysis.infinitesimal_jackknife(forest, X, y, X[:1])
    assert result.floor == pytest.approx(y.var() / 20, rel=0.15)
    assert result.rho == pytest.approx(20 / 39, abs=0.03)


@pytest.mark.parametrize(
    ("drawn", "leaf", "low", "high"), [(3, 1, 0.55, 0.85), (10, 10, 0.85, 1.3)]
)
def test_against_the_true_floor(drawn, leaf, low, high):
    """It understates the floor of deep trees with few features, and nears it for others."""
    test, P, floors = make_friedman1(100, random_state=999)[0], [], []
    for seed in range(60):
        X, y = make_friedman1(100, noise=1, random_state=seed)
        forest = RandomForestRegressor(
            200 if seed < 20 else 30, max_features=drawn, min_samples_leaf=leaf
        )
        P.append(forest.set_params(random_state=seed).fit(X, y).predict_trees(test)[:30])
        if seed < 20:
            floors.append(analysis.infinitesimal_jackknife(forest, X, y, test).floor)
    assert low < np.mean(floors) / analysis.variance_components(P).floor < high


def test_the_monte_carlo_error_is_the_spread_between_seeds():
    X, y = make_friedman1(110, 5, noise=1, random_state=0)
    forests = (RandomForestRegressor(120, random_state=s).fit(X[:60], y[:60]) for s in range(12))
    results = [analysis.infinitesimal_jackknife(f, X[:60], y[:60], X[60:]) for f in forests]
    spread = np.std([result.unclipped for result in results], 0, ddof=1).mean()
    assert 0.7 < np.mean([result.monte_carlo_se for result in results]) / spread < 1.4


def test_too_few_trees_give_no_negative_variance_and_a_message():
    X, y = make_friedman1(400, noise=5, random_state=0)
    forest = RandomForestRegressor(30, random_state=0).fit(X[:300], y[:300])
    with pytest.warns(UserWarning, match="needs at least 300 trees.*has 30"):
        result = analysis.infinitesimal_jackknife(forest, X[:300], y[:300], X[300:])
    assert result.unclipped.min() < 0 == result.variance.min()
    assert result.floor == pytest.approx(result.unclipped.mean())
    assert result.floor < result.variance.mean()


@pytest.mark.parametrize(
    ("params", "weight"),
    [({"bootstrap": False}, None), ({"max_samples": 0.5}, None), ({}, np.arange(1, 10))],
)
def test_only_the_plain_bootstrap_is_taken(params, weight):
    X, y = np.eye(9, 3), np.arange(9.0)
    forest = RandomForestRegressor(10, **params).fit(X, y, weight)
    with pytest.raises(ValueError, match="only for the plain bootstrap"):
        analysis.infinitesimal_jackknife(forest, X, y, X)
