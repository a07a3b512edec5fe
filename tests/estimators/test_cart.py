import numpy as np
import pytest
import reference
import sklearn.tree
from reference import assert_same_trees, check_tree, trees_of
from sklearn.datasets import load_breast_cancer, make_friedman1

from jaxtrees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)


def friedman(n, blanks=0.0):
    X, y = make_friedman1(n, 5, noise=1.0, random_state=0)
    X[np.random.default_rng(0).random(X.shape) < blanks] = np.nan
    return X.astype(np.float32), y


def assert_same_structure(ours, theirs):
    for name in ("children_left", "children_right", "feature", "n_node_samples"):
        np.testing.assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name))
    np.testing.assert_allclose(ours.tree_.threshold, theirs.tree_.threshold, 1e-6)
    np.testing.assert_allclose(ours.tree_.value.ravel(), theirs.tree_.value.ravel(), 1e-7)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, 1e-6)


@pytest.mark.parametrize(
    "params",
    [{}, {"max_depth": 4}, {"min_weight_fraction_leaf": 0.03}, {"ccp_alpha": 0.05}],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_regression_grows_scikit_learns_tree(rng, params, weighted):
    X, y = friedman(4000)
    weight, params = rng.random(4000) if weighted else None, {"min_samples_leaf": 12} | params
    ours = DecisionTreeRegressor(**params).fit(X, y, weight)
    theirs = sklearn.tree.DecisionTreeRegressor(**params).fit(X, y, weight)
    assert_same_structure(ours, theirs)
    np.testing.assert_array_equal(ours.apply(X), theirs.apply(X))
    assert (ours.decision_path(X) != theirs.decision_path(X)).nnz == 0
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0, 2: 0.5}], ids=str)
def test_classification_grows_scikit_learns_tree(rng, class_weight):
    X, y = friedman(500)
    y, weight = (
        np.digitize(y + rng.normal(0, 4, 500), [10, 16]),
        None if class_weight == "balanced" else rng.random(500),
    )
    params = {
        "criterion": "entropy",
        "min_samples_leaf": 25,
        "max_depth": 3,
        "class_weight": class_weight,
    }
    ours = DecisionTreeClassifier(**params).fit(X, y, weight)
    assert_same_structure(ours, sklearn.tree.DecisionTreeClassifier(**params).fit(X, y, weight))


def test_missing_values_go_where_scikit_learn_sends_them():
    X, y = friedman(500, blanks=0.2)
    ours = DecisionTreeRegressor(min_samples_leaf=15).fit(X, y)
    theirs = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=15).fit(X, y)
    assert_same_structure(ours, theirs)
    fresh, _ = friedman(900, blanks=0.5)
    np.testing.assert_allclose(ours.predict(fresh), theirs.predict(fresh))


def test_a_blank_that_training_never_saw_follows_the_larger_side():
    X, y = friedman(500)
    fresh, _ = friedman(900, blanks=0.5)
    ours, theirs = (
        m(min_samples_leaf=15).fit(X, y)
        for m in (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor)
    )
    np.testing.assert_allclose(ours.predict(fresh), theirs.predict(fresh))


def test_every_midpoint_is_tried_down_to_the_leaves():
    X, y = friedman(400)
    X = X.round(2)
    check_tree(
        *trees_of(DecisionTreeRegressor().fit(X, y)), X, y, reference.squared_error, max_bins=None
    )


@pytest.mark.parametrize("leaves", [2, 7, 40])
def test_max_leaf_nodes_grows_best_first(leaves):
    X, y = friedman(500)
    ours, theirs = (
        m(max_leaf_nodes=leaves).fit(X, y)
        for m in (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor)
    )
    assert ours.get_n_leaves() == leaves
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_forests_prune_each_tree():
    forest = RandomForestRegressor(9, max_leaf_nodes=6).fit(*friedman(500))
    assert [tree.get_n_leaves() for tree in forest.estimators_] == [6] * 9


def test_the_pruning_path_is_scikit_learns():
    X, y = friedman(500)
    tree = DecisionTreeRegressor(min_samples_leaf=9)
    path = tree.cost_complexity_pruning_path(X, y)
    theirs = sklearn.tree.DecisionTreeRegressor(min_samples_leaf=9).cost_complexity_pruning_path(
        X, y
    )
    np.testing.assert_allclose(path.ccp_alphas, theirs.ccp_alphas)
    np.testing.assert_allclose(path.impurities, theirs.impurities)
    for alpha, impurity in list(zip(*path.values(), strict=True))[::4]:
        assert np.mean(
            (tree.set_params(ccp_alpha=alpha).fit(X, y).predict(X) - y) ** 2
        ) == pytest.approx(impurity)


def test_a_classifiers_path_ends_at_the_roots_impurity():
    X, y = load_breast_cancer(return_X_y=True)
    path = DecisionTreeClassifier().cost_complexity_pruning_path(X[:500, :9], y[:500])
    assert path.impurities[[0, -1]] == pytest.approx([0, reference.gini(y[:500], np.ones(500))])


def test_reduced_error_pruning_finds_the_signal(rng):
    X = rng.normal(size=(3000, 3))
    y = (X[:, 0] > 0) ^ (rng.random(3000) < 0.15)
    tree = DecisionTreeClassifier(random_state=0).fit(X[:500], y[:500])
    leaves, before = tree.get_n_leaves(), tree.score(X[2000:], y[2000:])
    held_out = tree.score(X[500:2000], y[500:2000])
    tree.prune(X[500:2000], y[500:2000])
    assert tree.get_n_leaves() < leaves / 5
    assert tree.score(X[500:2000], y[500:2000]) > held_out
    assert tree.score(X[2000:], y[2000:]) > before + 0.05


def test_the_hours_tree_cuts_at_three_and_a_half():
    tree = DecisionTreeClassifier(criterion="entropy").fit(np.c_[1:7], list("fffpfp"))
    assert tree.tree_.threshold[0] == 3.5
    assert "".join(tree.predict(np.c_[1:7])) == "fffpfp"


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, RandomForestRegressor])
def test_the_scale_of_weights_changes_nothing(rng, kind):
    X, y = friedman(200)
    for weight in (np.ones(200), rng.integers(1, 4, 200)):
        first, *others = (
            kind(random_state=0).fit(X, y, weight * scale) for scale in (1, 0.1, 0.01, 1e200)
        )
        for other in others:
            np.testing.assert_allclose(other.predict(X + 0.01), first.predict(X + 0.01))


def test_whole_weights_act_as_repeated_rows(rng):
    X, y = friedman(150)
    y, weight = y > 14, rng.integers(0, 4, 150)
    weighted = DecisionTreeClassifier(random_state=0).fit(X, y, weight)
    repeated = DecisionTreeClassifier(random_state=0).fit(X.repeat(weight, 0), y.repeat(weight))
    assert_same_trees(
        *(
            trees_of(m)[0]._replace(rows=np.ones(m.get_n_leaves()), missing_left=None)
            for m in (weighted, repeated)
        )
    )


@pytest.mark.parametrize("tiny", [1e-12, 1e-300])
def test_a_row_with_a_tiny_weight_is_fitted(tiny):
    y = np.arange(100) == 40
    tree = DecisionTreeClassifier().fit(np.c_[:100], y, np.where(y, tiny, 1))
    assert (tree.predict(np.c_[:100]) == y).all()


def test_zero_weights_never_give_nan():
    forest = RandomForestRegressor().fit(np.c_[:20], [5, 5, *range(18)], [1, 1] + [0] * 18)
    assert set(forest.predict(np.c_[:20])) == {5}


def test_a_bootstrap_draws_in_proportion_to_weight():
    forest = RandomForestClassifier(200, class_weight="balanced", random_state=0)
    forest.fit(np.zeros((100, 1)), np.arange(100) < 10)
    assert forest.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize(
    ("y", "weight", "message"),
    [
        ([0, None, 1], None, "y is missing .* at position 1"),
        (["a", np.nan, "b"], None, "y is missing .* at position 1"),
        ([0, 1], None, "y has 2 entries, and X has 3 rows"),
        ([0.5, 1.2, 3.3], None, "Unknown label type"),
        ([0, 1, 1], [1, -1, 1], "sample_weight is negative at position 1"),
        ([0, 1, 1], [1, np.inf, 1], "sample_weight contains infinity"),
        ([0, 1, 1], [0, 0, 0], "sample_weight must hold at least one"),
    ],
)
def test_bad_labels_and_weights_are_named(y, weight, message):
    tree = DecisionTreeClassifier().fit(np.c_[:3], [0, 1, 1])
    with pytest.raises(ValueError, match=message):
        tree.fit(np.c_[:3], y, weight)
    assert tree.predict(np.c_[:3]).tolist() == [0, 1, 1]


@pytest.mark.parametrize("option", ["monotonic_cst", "warm_start"])
def test_an_option_that_is_lacking_is_refused_by_name(option):
    with pytest.raises(TypeError, match=option):
        RandomForestClassifier(**{option: True})


def test_exact_search_refuses_past_its_limit():
    with pytest.raises(ValueError, match=r"Exact search is limited.*max_bins"):
        DecisionTreeClassifier().fit(np.zeros((100_000, 1)), np.arange(100_000) % 4000)
