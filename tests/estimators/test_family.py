import numpy as np
import pytest
from sklearn.datasets import load_wine

from jaxtrees import RandomForestClassifier, RandomForestRegressor, analysis

X, y = load_wine(return_X_y=True)


def test_hard_voting_counts_each_trees_likeliest_class():
    forest = RandomForestClassifier(40, max_depth=1, voting="hard", oob_score=True, random_state=0)
    votes = np.eye(3)[forest.fit(X, y).predict_trees(X).argmax(2)]
    np.testing.assert_array_equal(forest.predict_proba(X), votes.mean(0))
    out = (analysis.in_bag_counts(forest, X, y) == 0)[..., None]
    np.testing.assert_allclose(forest.oob_decision_function_, (votes * out).sum(0) / out.sum(0))
    with pytest.raises(ValueError, match="cannot vote hard"):
        forest.to_sklearn()
    assert np.abs(forest.set_params(voting="soft").predict_proba(X) - votes.mean(0)).max() > 0.05


@pytest.mark.parametrize("name", ["voting", "oob_score"])
def test_a_bad_setting_is_named(name):
    with pytest.raises(ValueError, match=f"{name} must be .* not 'yes'"):
        RandomForestClassifier(**{name: "yes"}).fit(X, y)


def test_each_prefix_is_the_forest_of_that_size(rng):
    many = rng.normal(X.mean(0), X.std(0), (700, 13))
    forest = RandomForestClassifier(300, max_depth=3, random_state=0).fit(X, y + 5)
    stages, picked = list(forest.staged_predict_proba(many)), [33, 1, 300]
    labels = list(forest.staged_predict(many))
    np.testing.assert_array_equal(analysis.prefix_predictions(forest, many), stages)
    for count, found in zip(picked, analysis.prefix_predictions(forest, many, picked), strict=True):
        small = RandomForestClassifier(count, max_depth=3, random_state=0).fit(X, y + 5)
        np.testing.assert_allclose(found, small.predict_proba(many), atol=1e-14)
        np.testing.assert_array_equal(labels[count - 1], small.predict(many))
    with pytest.raises(ValueError, match=r"n_trees must be .* from 1 to 300"):
        analysis.prefix_predictions(forest, many, [301])


def test_regression_prefixes_and_their_errors():
    A, a = X[:, 1:], X[:, 0]
    forest = RandomForestRegressor(40, random_state=0).fit(A[::2], a[::2])
    expected = forest.predict_trees(A).cumsum(0) / np.arange(1, 41)[:, None]
    np.testing.assert_allclose(list(forest.staged_predict(A)), expected)
    np.testing.assert_allclose(analysis.prefix_errors(forest, A, a), ((expected - a) ** 2).mean(1))


def test_subsampling_draws_every_row_equally_often():
    forest = RandomForestClassifier(500, bootstrap=False, max_samples=0.5, random_state=0).fit(X, y)
    assert {tree.tree_.rows[0] for tree in forest.estimators_[:20]} == {89}
    assert np.abs(analysis.in_bag_counts(forest, X, y).mean(0) - 0.5).max() < 4 * 0.5 / 500**0.5
