import pickle

import jax
import numpy as np
import pytest
import sklearn.ensemble
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import train_test_split
from tables import mixed

import jaxtrees
from jaxtrees import RandomForestClassifier, RandomForestRegressor, analysis

X, y = load_wine(return_X_y=True)
DIABETES = load_diabetes(return_X_y=True)


def naive_prefixes(forest, X, y):
    """The out-of-bag mean after each tree."""
    P, out = forest.predict_trees(X), analysis.in_bag_counts(forest, X, y) == 0
    out = out.reshape(out.shape + (1,) * (P.ndim - 2))
    with np.errstate(invalid="ignore"):
        return (P * out).cumsum(0) / out.cumsum(0)


def halves(key, y):
    return jax.random.bernoulli(key, 0.5, y.shape)


def test_wine_matches_the_published_range():
    A, _, a, _ = train_test_split(X, y, test_size=0.3, stratify=y, random_state=42)
    forest = RandomForestClassifier(300, criterion="entropy", min_samples_leaf=2, oob_score=True)
    for seed in range(5):
        assert 0.959 < forest.set_params(random_state=seed).fit(A, a).oob_score_ < 0.984


@pytest.mark.parametrize(
    ("params", "total", "weighted"),
    [
        ({}, 442, False),
        ({}, 442, True),
        ({"max_samples": 0.25}, 110, False),
        ({"max_samples": 300, "bootstrap": False}, 300, False),
    ],
)
def test_counts_are_those_that_grew_the_trees(params, total, weighted, rng):
    A, a = DIABETES
    weight = rng.uniform(0.1, 5, len(a)) if weighted else None
    forest = RandomForestRegressor(40, max_depth=1, **params).fit(A, a, weight)
    counts = analysis.in_bag_counts(forest, A, a)
    assert set(counts.sum(1)) == {total}
    assert (counts.max() > 1) == forest.bootstrap
    roots = [tree.tree_.value[0] for tree in forest.estimators_]
    np.testing.assert_allclose(counts @ a / total, roots)


def test_a_bootstrap_leaves_out_the_known_share():
    forest = RandomForestClassifier(300, random_state=0).fit(X, y)
    share = analysis.out_of_bag(forest, X, y).n_trees.mean() / 300
    assert share == pytest.approx((1 - 1 / 178) ** 178, abs=0.005)


def test_a_classifier_equals_the_naive_sums():
    labels = np.array(["b", "a", "c"])[y]
    forest = RandomForestClassifier(70, max_depth=2, oob_score=True, random_state=0).fit(X, labels)
    expected, result = naive_prefixes(forest, X, labels), analysis.out_of_bag(forest, X, labels)
    np.testing.assert_allclose(forest.oob_decision_function_, expected[-1], atol=1e-14)
    seen, wrong = ~np.isnan(expected[..., 0]), forest.classes_[expected.argmax(2)] != labels
    np.testing.assert_array_equal(result.rows_scored, seen.sum(1))
    np.testing.assert_allclose(result.errors, (wrong & seen).sum(1) / seen.sum(1))
    assert forest.oob_score_ == pytest.approx(1 - result.errors[-1])
    forest.set_params(oob_score=balanced_accuracy_score).fit(X, labels)
    assert forest.oob_score_ == balanced_accuracy_score(
        labels, forest.classes_[expected[-1].argmax(1)]
    )


def test_a_table_with_categories_and_blanks_equals_the_naive_sums():
    A, a = mixed(0)
    forest = RandomForestRegressor(40, oob_score=True, random_state=0).fit(A, a)
    expected = naive_prefixes(forest, A, a)
    np.testing.assert_allclose(forest.oob_prediction_, expected[-1])
    errors = analysis.out_of_bag(forest, A, a).errors
    np.testing.assert_allclose(errors, np.nanmean((expected - a) ** 2, 1))
    assert forest.oob_score_ == pytest.approx(r2_score(a, expected[-1]))


def test_the_score_agrees_with_scikit_learn():
    scores = [
        kind(200, max_features=3, oob_score=True, random_state=0).fit(*DIABETES).oob_score_
        for kind in (RandomForestRegressor, sklearn.ensemble.RandomForestRegressor)
    ]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)


@pytest.mark.parametrize("value", [50.0, 0.1])
def test_rows_never_out_of_bag_are_left_out(value):
    with pytest.warns(UserWarning, match="in every tree's bag"):
        forest = RandomForestRegressor(3, oob_score=True, random_state=0).fit(X, 0 * y + value)
    never = analysis.in_bag_counts(forest, X, 0 * y + value).all(0)
    np.testing.assert_array_equal(forest.oob_prediction_, np.where(never, np.nan, value))
    assert never.any()
    assert forest.oob_score_ == 1


def test_rows_of_zero_weight_are_as_if_absent():
    kept = np.arange(178) % 3 == 1
    full, part = (RandomForestClassifier(50, oob_score=True, random_state=0) for _ in range(2))
    full.fit(X, y, 1.0 * kept), part.fit(X[kept], y[kept])
    np.testing.assert_array_equal(full.oob_decision_function_[kept], part.oob_decision_function_)
    assert np.isnan(full.oob_decision_function_[~kept]).all()
    assert not analysis.in_bag_counts(full, X, y)[:, ~kept].any()
    assert full.oob_score_ == part.oob_score_


def test_measures_survive_files_and_set_params(tmp_path, rng):
    forest = RandomForestClassifier(200, oob_score=True).fit(X, y, rng.integers(3, size=178))
    jaxtrees.save(forest, tmp_path / "forest")
    expected = forest.oob_decision_function_
    copies = [jaxtrees.load(tmp_path / "forest"), pickle.loads(pickle.dumps(forest))]
    forest.set_params(random_state=5, bootstrap=False, max_samples=9, n_estimators=2)
    for model in (forest, *copies):
        found = analysis.out_of_bag(model, np.asfortranarray(X), y.tolist()).prediction
        np.testing.assert_array_equal(found, expected)


def test_a_sampler_must_be_the_one_that_grew_the_forest(tmp_path):
    forest = RandomForestClassifier(30, sampler=halves, oob_score=True, random_state=0).fit(X, y)
    rows = [tree.tree_.rows[0] for tree in forest.estimators_]
    np.testing.assert_array_equal(analysis.in_bag_counts(forest, X, y).sum(1), rows)
    jaxtrees.save(forest, tmp_path / "forest")
    loaded = jaxtrees.load(tmp_path / "forest")
    with pytest.raises(ValueError, match="halves was not saved"):
        analysis.out_of_bag(loaded, X, y)
    with pytest.raises(ValueError, match="does not draw the rows"):
        analysis.out_of_bag(loaded.set_params(sampler=None), X, y)
    found = analysis.out_of_bag(loaded.set_params(sampler=halves), X, y).prediction
    np.testing.assert_array_equal(found, forest.oob_decision_function_)


@pytest.mark.parametrize(
    ("A", "a", "message"),
    [
        (X[::-1], y[::-1], "X is not what"),
        (X + np.eye(178, 13, -177), y, "X is not what"),
        (X, np.roll(y, 1), "y is not what"),
        (X[1:], y[1:], "177 rows.*fitted to 178"),
    ],
)
def test_other_data_is_refused(A, a, message):
    with pytest.raises(ValueError, match=message):
        analysis.out_of_bag(RandomForestClassifier(3).fit(X, y), A, a)


@pytest.mark.parametrize(
    "measure",
    [
        analysis.out_of_bag,
        analysis.strength_correlation,
        analysis.oob_permutation_importance,
        lambda forest, X, y: forest.set_params(oob_score=True).fit(X, y),
    ],
)
def test_a_forest_without_out_of_bag_rows_is_refused(measure):
    with pytest.raises(ValueError, match=r"no out-of-bag rows.*bootstrap=True"):
        measure(RandomForestClassifier(3, bootstrap=False).fit(X, y), X, y)


def test_other_estimators_are_refused():
    with pytest.raises(TypeError, match=r"takes a jaxtrees random forest.*not sklearn"):
        analysis.out_of_bag(sklearn.ensemble.RandomForestClassifier(2).fit(X, y), X, y)
    with pytest.raises(ValueError, match="not fitted"):
        analysis.out_of_bag(RandomForestClassifier(), X, y)
    with pytest.raises(ValueError, match="need a classifier"):
        analysis.strength_correlation(RandomForestRegressor(2).fit(X, y), X, y)


@pytest.mark.parametrize("trees", [3, 45])
def test_strength_and_correlation_follow_breimans_appendix(trees):
    forest = RandomForestClassifier(trees, max_depth=3, random_state=1).fit(X, y)
    votes, out = forest.predict_trees(X).argmax(2), analysis.in_bag_counts(forest, X, y) == 0

    def breiman(votes, out):
        margins, rival = np.full(178, np.nan), np.zeros(178, int)
        for i in np.flatnonzero(out.any(0)):
            share = np.bincount(votes[out[:, i], i], minlength=3) / out[:, i].sum()
            rival[i] = max((j for j in range(3) if j != y[i]), key=share.__getitem__)
            margins[i] = share[y[i]] - share[rival[i]]
        raw = 1.0 * (votes == y) - (votes == rival)
        spread = np.mean([r[o].std() for r, o in zip(raw, out, strict=True)])
        return margins, np.nanvar(margins) / spread**2

    margins, plain = breiman(votes, out)
    # The jackknife leaves out each tree, or each of 50 groups of trees.
    rests = [np.arange(trees) % 50 != group for group in range(min(trees, 50))]
    pseudo = [
        (trees * plain - rest.sum() * breiman(votes[rest], out[rest])[1]) / (~rest).sum()
        for rest in rests
    ]
    s, rho, result = (
        np.nanmean(margins),
        np.mean(pseudo),
        analysis.strength_correlation(forest, X, y),
    )
    np.testing.assert_allclose(result.margins, margins)
    assert result[:3] == pytest.approx((s, rho, rho * (1 - s**2) / s**2))
    assert result.error < result.bound


def test_more_features_make_trees_stronger_and_more_alike():
    one, six = (
        analysis.strength_correlation(
            RandomForestClassifier(200, max_features=m, random_state=0).fit(X, y), X, y
        )
        for m in (1, 6)
    )
    assert one.strength + 0.05 < six.strength
    assert one.correlation + 0.05 < six.correlation


def test_the_bound_at_its_extremes():
    labels = np.arange(90) % 3
    for column, bound in ((labels, 0), (np.arange(90), np.inf)):
        forest = RandomForestClassifier(30, random_state=0).fit(column[:, None], labels)
        assert analysis.strength_correlation(forest, column[:, None], labels).bound == bound


def test_the_correlation_of_fifty_trees_is_near_that_of_many():
    def correlation(trees, seed):
        forest = RandomForestClassifier(trees, max_features=1, random_state=seed).fit(X, y)
        return analysis.strength_correlation(forest, X, y).correlation

    few = np.mean([correlation(50, seed) for seed in range(40)])
    assert few == pytest.approx(correlation(3000, 0), rel=0.05)


def test_a_class_that_weights_put_in_every_bag_is_still_scored(rng):
    noise, rare = rng.normal(size=(1000, 13)), np.arange(1000) < 10
    forest = RandomForestClassifier(class_weight="balanced", random_state=0).fit(noise, rare)
    for measure in ("out_of_bag", "strength_correlation", "oob_permutation_importance"):
        with pytest.raises(ValueError, match="oob_score=True"):
            getattr(analysis, measure)(forest, noise, rare)
    forest.set_params(oob_score=balanced_accuracy_score).fit(noise, rare)
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.06)
    counts = analysis.in_bag_counts(pickle.loads(pickle.dumps(forest)), noise, rare)
    assert (counts[:, rare] == 0).mean() == pytest.approx(0.25, abs=0.05)
    roots = [tree.tree_.value[0, 1] for tree in forest.estimators_]
    np.testing.assert_allclose(counts @ rare / 1000, roots)


def test_the_correlation_stays_a_correlation_where_few_trees_err():
    A, a = (part[:100] for part in load_iris(return_X_y=True))
    forests = (RandomForestClassifier(50, random_state=seed).fit(A, a) for seed in range(8))
    assert all(0 < analysis.strength_correlation(f, A, a).correlation <= 1 for f in forests)
