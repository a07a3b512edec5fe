"""The grower against the naive reference, through the estimators."""

import jax
import numpy as np
import plugins
import pytest
import reference
from reference import assert_same_trees, check_tree, n_leaves, trees_of
from sklearn.tree import DecisionTreeRegressor

from jaxtrees import RandomForestClassifier, RandomForestRegressor, analysis
from jaxtrees.batching import program
from jaxtrees.engine import plan
from jaxtrees.engine.sampling import bootstrap

WHOLE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


def table(rng, n, classes):
    """A continuous, a few-valued, a sparse and a constant column."""
    X = np.c_[rng.normal(size=n), rng.integers(0, 5, n), rng.random(n) < 0.1, np.ones(n)]
    y = X[:, 0] + 0.3 * X[:, 1] + rng.normal(size=n)
    return X, y if classes is None else np.digitize(
        y, np.quantile(y, np.arange(1, classes) / classes)
    )


def model(classes, **params):
    return (RandomForestRegressor if classes is None else RandomForestClassifier)(**WHOLE | params)


@pytest.mark.parametrize(
    ("criterion", "classes"),
    [
        ("gini", 2),
        ("entropy", 3),
        ("misclassification", 3),
        ("gini", 40),
        ("entropy", 9),
        ("squared_error", None),
    ],
)
def test_every_split_is_a_best_one_under_random_limits(rng, criterion, classes):
    for seed in range(6):
        X, y = table(rng, int(rng.integers(80, 128)), classes)
        depth, leaf, split = (rng.integers([1, 1, 2], 9)).tolist() if seed else (99, 1, 2)
        limits = {"max_depth": depth, "min_samples_leaf": leaf, "min_samples_split": split}
        forest = model(classes, criterion=criterion, bootstrap=True, random_state=seed, **limits)
        (tree,) = trees_of(forest.fit(X, y))
        counts = bootstrap(jax.random.fold_in(jax.random.key(seed), 0), y)
        impurity = getattr(reference, criterion)
        check_tree(tree, X, y, impurity, counts, max_depth=depth, min_leaf=leaf, min_split=split)


@pytest.mark.parametrize(
    ("classes", "impurity"), [(2, reference.gini), (None, reference.squared_error)]
)
def test_large_nodes_take_the_best_of_their_own_bins(rng, classes, impurity):
    X, y = table(rng, 4000, classes)
    (tree,) = trees_of(model(classes, max_depth=5).fit(X, y))
    check_tree(tree, X, y, impurity, max_depth=5)
    np.testing.assert_array_equal(model(classes).fit(X, y).predict(X), y)


def test_few_valued_tables_with_many_classes(rng):
    X, y = rng.integers(0, 12, (120, 4)).astype(float), rng.integers(0, 9, 120)
    check_tree(*trees_of(model(9).fit(X, y)), X, y, reference.gini)


def test_one_drawn_feature_still_grows_a_full_tree(rng):
    X, y = table(rng, 100, 2)
    for tree in trees_of(model(2, n_estimators=5, max_features=1).fit(X, y)):
        check_tree(tree, X, y, reference.gini, greedy=False)


@pytest.mark.parametrize("decrease", [0.0, 0.003, 0.02, 0.3])
def test_min_impurity_decrease_as_in_scikit_learn(rng, decrease):
    X, y = table(rng, 60, None)
    ours = model(None, min_impurity_decrease=decrease).fit(X, y)
    theirs = DecisionTreeRegressor(min_impurity_decrease=decrease).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    assert n_leaves(*trees_of(ours)) == theirs.get_n_leaves()


def test_an_impurity_from_outside(rng):
    X, y = table(rng, 100, 2)
    check_tree(*trees_of(model(2, criterion=plugins.tsallis).fit(X, y)), X, y, reference.gini)


def test_a_criterion_from_outside(rng):
    X, y = table(rng, 60, None)
    y = np.exp(y / 2)
    ours = model(None, criterion=plugins.poisson_deviance, max_depth=3).fit(X, y)
    theirs = DecisionTreeRegressor(criterion="poisson", max_depth=3).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_a_sampler_from_outside(rng):
    X, y = table(rng, 100, 2)
    trees = trees_of(model(2, n_estimators=3, sampler=plugins.half).fit(X, y))
    for tree, key in zip(trees, jax.random.split(jax.random.key(0), 3), strict=True):
        with jax.enable_x64():
            check_tree(tree, X, y, reference.gini, plugins.half(key, y))


def test_feature_weights_steer_the_draws(rng):
    X, y = table(rng, 100, 2)
    forest = model(2, n_estimators=600, max_features=1, feature_weights=[1, 3, 0, 5]).fit(X, y)
    trees = trees_of(forest)
    roots = [tree.feature[reference.root_of(tree)] for tree in trees]
    assert np.mean(np.equal(roots, 1)) == pytest.approx(0.75, abs=0.06)
    assert all(2 not in tree.feature for tree in trees)


def test_trees_ignore_threads_tree_count_and_the_devices_plan(
    rng, monkeypatch, use_programs, plan_for_gpu
):
    X, y = table(rng, 4000, 2)
    params = {"bootstrap": True, "max_features": 2}
    expected = trees_of(model(2, n_estimators=70, n_jobs=1, **params).fit(X, y))
    others = [model(2, n_estimators=n, n_jobs=j, **params).fit(X, y) for n, j in ((70, 3), (5, 2))]
    # A GPU's plan has other step and batch sizes.
    plan_for_gpu()
    others.append(model(2, n_estimators=40, **params).fit(X, y))
    use_programs("specialised")
    # On a small card, the forest needs several batches.
    monkeypatch.setattr(plan, "device_memory", lambda: 2**25)
    others.append(model(2, n_estimators=40, **params).fit(X, y))
    for other in others:
        for a, b in zip(expected, trees_of(other), strict=False):
            assert_same_trees(a, b)


@pytest.mark.parametrize("classes", [3, None])
def test_a_small_job_gets_the_same_trees_from_fewer_stages(rng, use_programs, classes):
    X, y = table(rng, 400, classes)
    X[rng.random(X.shape) < 0.05] = np.nan
    forest = model(classes, n_estimators=20, bootstrap=True, max_features=2)
    expected = trees_of(forest.fit(X, y))
    use_programs("specialised")
    for a, b in zip(expected, trees_of(forest.fit(X, y)), strict=True):
        assert_same_trees(a, b)


def test_a_stage_that_no_node_reaches_is_not_run(rng, monkeypatch):
    reached, run = [], program._grow_stage._program

    def record(signature, leaves):
        reached.append(dict(signature.static)["stage"].ceiling)
        return run(signature, leaves)

    monkeypatch.setattr(program._grow_stage, "_program", record)
    X, y = table(rng, 1000, 2)
    assert n_leaves(*trees_of(model(2, max_depth=1).fit(X, y))) == 2
    assert set(reached) == {plan.MEDIUM}


def test_a_long_call_in_pieces_grows_the_same_trees(rng, monkeypatch):
    X, y = table(rng, 1000, 2)
    forest = model(2, n_estimators=20, bootstrap=True)
    expected = trees_of(forest.fit(X, y))
    monkeypatch.setattr(program, "_CPU_CALL", 1)
    for a, b in zip(expected, trees_of(forest.fit(X, y)), strict=True):
        assert_same_trees(a, b)


def test_a_tall_tables_stages_layout_and_tighter_pool_change_no_split(rng, use_programs):
    use_programs("specialised")
    X, y = table(rng, 140_000, 2)
    forest = model(2, max_depth=4, bootstrap=True).fit(X, y)
    (counts,) = analysis.in_bag_counts(forest, X, y)
    check_tree(*trees_of(forest), X, y, reference.gini, counts, max_depth=4)


def test_a_wide_table_read_by_column_gets_best_splits(rng, use_programs):
    use_programs("specialised")
    X = (rng.random((600, 260)) < 0.2).astype(float)
    y = (X[:, ::50].sum(1) + rng.normal(0, 0.5, 600) > 1).astype(int)
    check_tree(*trees_of(model(2, max_depth=3).fit(X, y)), X, y, reference.gini, max_depth=3)
