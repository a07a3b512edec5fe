import numpy as np
import pytest
import sklearn.inspection
from sklearn.datasets import load_wine, make_friedman1
from tables import mixed

from jaxtrees import RandomForestClassifier, RandomForestRegressor, analysis


def naive_rises(model, X, y, groups, rng, repeats):
    """Shuffle a copy of the table, and predict all of it again."""

    def error(X):
        predicted = model.predict(X)
        return np.mean(predicted != y if hasattr(model, "classes_") else (predicted - y) ** 2)

    rises, X = np.zeros((len(groups), repeats)), X.reset_index(drop=True)
    for repeat in range(repeats):
        donors = X.iloc[rng.permutation(len(X))].reset_index(drop=True)
        for index, group in enumerate(groups):
            rises[index, repeat] = error(X.assign(**{name: donors[name] for name in group}))
    return rises - error(X)


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_a_classifier_equals_predicting_everything_again(voting):
    X, y = load_wine(return_X_y=True, as_frame=True)
    X = X.iloc[:, :6]
    forest = RandomForestClassifier(9, max_depth=3, voting=voting, random_state=0)
    forest.fit(X[::2], y[::2])
    # Seven repeats of these rows take more than one block.
    result = analysis.permutation_importance(forest, X, y, n_repeats=7, random_state=3)
    expected = naive_rises(forest, X, y, [[c] for c in X], np.random.default_rng(3), 7)
    assert result.names == list(X)
    np.testing.assert_allclose(result.importances, expected, atol=1e-14)
    np.testing.assert_allclose(result.importances_std, expected.std(1), atol=1e-14)


def test_categories_blanks_and_groups_equal_predicting_everything_again():
    forest, (X, y) = RandomForestRegressor(8, random_state=0).fit(*mixed(0)), mixed(1, 90, "abcz")
    groups = [["size", "flag"], [X.columns[1]], ["count"], ["day"]]
    result = analysis.permutation_importance(
        forest, X, y, n_repeats=2, groups={"pair": [2, "size"]}, random_state=0
    )
    assert result.names == ["pair", X.columns[1], "count", "day"]
    expected = naive_rises(forest, X, y, groups, np.random.default_rng(0), 2)
    np.testing.assert_allclose(result.importances, expected, atol=1e-12)


def test_out_of_bag_importance_equals_a_loop_over_trees():
    X, y = mixed(0)
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    out, groups = analysis.in_bag_counts(forest, X, y) == 0, [[c] for c in X]
    expected = [
        naive_rises(tree, X[out[b]], y[out[b]], groups, np.random.default_rng([4, b]), 2)
        for b, tree in enumerate(forest.estimators_)
    ]
    for n_jobs in (1, 3):
        forest.set_params(n_jobs=n_jobs)
        result = analysis.oob_permutation_importance(forest, X, y, n_repeats=2, random_state=4)
        np.testing.assert_allclose(result.importances, np.mean(expected, 0), atol=1e-12)


def test_it_agrees_with_scikit_learn():
    X, y = make_friedman1(800, 6, random_state=0)
    forest = RandomForestRegressor(10, random_state=0).fit(X[:400], y[:400])
    held, options = (forest, X[400:], y[400:]), {"n_repeats": 20, "random_state": 0}
    ours = analysis.permutation_importance(*held, **options)
    theirs = sklearn.inspection.permutation_importance(
        *held, scoring="neg_mean_squared_error", **options
    )
    error = np.hypot(ours.importances_std, theirs.importances_std) / 20**0.5
    assert (np.abs(ours.importances_mean - theirs.importances_mean) < 4 * error).all()


def test_strobls_bias_is_in_impurity_and_not_in_permutation(rng):
    impurity, permutation = [], []
    for seed in range(40):
        X = np.column_stack(
            [rng.normal(size=240), *(rng.integers(k, size=240) for k in (2, 4, 10, 20))]
        )
        y = rng.integers(2, size=240)
        # On two classes, squared error chooses the splits that Gini does.
        forest = RandomForestRegressor(20, max_features=2, random_state=seed).fit(X[:120], y[:120])
        impurity.append(forest.feature_importances_)
        result = analysis.permutation_importance(forest, X[120:], y[120:], random_state=seed)
        permutation.append(result.importances_mean)
    normal, *by_levels = np.mean(impurity, 0)
    assert sorted(by_levels) == by_levels
    assert min(normal, by_levels[-1]) > 3 * by_levels[0]
    assert (np.abs(np.mean(permutation, 0)) < 3 * np.std(permutation, 0) / 40**0.5).all()


def test_twins_hide_each_other_unless_permuted_together(rng):
    x, other = rng.normal(size=(2, 400))
    X, y = np.column_stack([x, other, -np.exp(x), np.ones(400)]), x + other
    forest = RandomForestRegressor(30, random_state=0).fit(X[:300], y[:300])
    groups = analysis.correlated_groups(forest, X)
    alone, together = (
        analysis.permutation_importance(forest, X[300:], y[300:], groups=g, random_state=0)
        for g in (None, groups)
    )
    assert groups == [[0, 2]]
    assert together.names == ["x0 + x2", "x1", "x3"]
    assert together.importances_mean[0] > 1.5 * alone.importances_mean[[0, 2]].sum()
    assert not together.importances[2].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [[0, 1], ["x1"]]}, "'x1' twice"),
        ({"groups": [["x9"]]}, "'x9', which is no column"),
        ({"groups": [[3]]}, "3, which is no column"),
        ({"groups": ["x0"]}, "must be a list of columns"),
        ({"groups": [[]]}, "empty group"),
        ({"n_repeats": 0}, "n_repeats must be"),
        ({"random_state": -1}, "random_state must be"),
    ],
)
def test_bad_options_are_named(options, message):
    X, y = np.eye(9, 3), np.arange(9.0)
    forest = RandomForestRegressor(2).fit(X, y)
    for measure in (analysis.permutation_importance, analysis.oob_permutation_importance):
        with pytest.raises(ValueError, match=message):
            measure(forest, X, y, **options)
