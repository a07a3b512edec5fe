import numpy as np
import pytest
from scipy.special import rel_entr
from scipy.stats import gmean
from sklearn.datasets import load_wine

from jaxtrees import RandomForestClassifier, RandomForestRegressor, analysis
from jaxtrees.analysis import decompose


def geometric(P, axis):
    mean = gmean(P, axis, keepdims=True)
    return mean / mean.sum(-1, keepdims=True)


@pytest.mark.parametrize("loss", ["squared", "cross_entropy", "zero_one"])
def test_the_terms_add_up_to_the_loss(loss, rng):
    for _ in range(40):
        sets, members, points, classes = rng.integers((2, 1, 1, 2), 7)
        P = rng.dirichlet(np.full(classes, rng.uniform(0.02, 3)), (sets, members, points))
        soft = rng.dirichlet(np.ones(classes), points)
        for target in (soft, soft.argmax(1)):
            parts = decompose(P, target, loss, noise=rng.random() * (loss == "squared"))
            total = parts.noise + parts.bias + parts.variance - parts.diversity
            assert total == pytest.approx(parts.loss, abs=1e-12)
            assert min(parts.noise, parts.variance, parts.diversity) > -1e-12


def test_squared_terms_are_unbiased_with_two_training_sets(rng):
    shared, own = rng.normal(size=(2, 1, 40_000)), rng.normal(size=(2, 4, 40_000))
    parts = decompose(3 + shared + 2 * own, np.zeros(40_000), noise=0.5)
    assert parts == pytest.approx((11.5, 0.5, 9, 1 + 4, 4 * 3 / 4), rel=0.02)


def test_cross_entropy_terms_are_the_divergences_of_the_paper(rng):
    P, target = rng.dirichlet([1, 2, 5], (2000, 3, 4)), rng.dirichlet([1, 1, 1], 4)
    Q, target = 0.9 * P + 0.1 / 3, target[None, None]
    ensemble, centroid = geometric(Q, 1), geometric(Q, (0, 1))
    terms = [-target * np.log(ensemble), -target * np.log(target), rel_entr(target, centroid)]
    terms += [rel_entr(centroid, Q), rel_entr(ensemble, Q)]
    parts = decompose(P, target[0, 0], "cross_entropy", smoothing=0.1)
    assert parts == pytest.approx([term.sum(-1).mean() for term in terms], abs=1e-4)


def test_zero_one_variance_is_half_the_chance_of_disagreeing(rng):
    P, y = rng.dirichlet([1, 1, 2], (5, 3, 30)), rng.integers(3, size=30)
    votes, parts = P.mean(1).argmax(-1), decompose(P, y, "zero_one")
    pairs = [np.mean(votes[a] != votes[b]) for a in range(5) for b in range(a)]
    assert (parts.loss, parts.variance) == pytest.approx((np.mean(votes != y), np.mean(pairs) / 2))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"loss": "hinge"}, "loss must be one of"),
        ({"P": np.full((1, 2, 3, 2), 0.5)}, "at least 2 training sets"),
        ({"P": np.full((2, 2, 3, 2), 0.7)}, "P must hold probabilities"),
        ({"P": np.full((2, 2, 3, 2), np.nan)}, "not finite"),
        ({"target": [0, 1, 2]}, "class indices from 0 to 1"),
        ({"target": [0, 1]}, "target has the shape"),
        ({"smoothing": 0}, "smoothing must be above 0"),
        ({"noise": 1}, "noise is for squared loss"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"P": np.full((2, 2, 3, 2), 0.5), "target": [0, 1, 0], "loss": "cross_entropy"}
    with pytest.raises(ValueError, match=message):
        decompose(**good | change)


def test_agreement_equals_comparing_each_pair():
    X, y = load_wine(return_X_y=True)
    forest = RandomForestClassifier(12, max_depth=2, random_state=0).fit(X, y)
    votes = forest.predict_trees(X).argmax(2)
    np.testing.assert_allclose(
        analysis.tree_agreement(forest, X), (votes == votes[:, None]).mean(2)
    )
    forest = RandomForestRegressor(12, random_state=0).fit(X[:, 1:], 1e8 + X[:, 0])
    expected = np.corrcoef(forest.predict_trees(X[:, 1:]))
    np.testing.assert_allclose(analysis.tree_agreement(forest, X[:, 1:]), expected)


@pytest.mark.parametrize("drawn", [1, 4, 8])
def test_a_dominant_feature_is_at_the_root_whenever_it_is_drawn(drawn, rng):
    X = rng.normal(size=(60, 8))
    forest = RandomForestRegressor(600, max_features=drawn, max_depth=2, random_state=0)
    shares = analysis.root_shares(forest.fit(X, X[:, 5]))
    assert shares[5] == pytest.approx(drawn / 8, abs=0.05)
    assert shares.sum() == pytest.approx(1)
    assert not analysis.root_shares(forest.fit(X, np.ones(60))).any()
