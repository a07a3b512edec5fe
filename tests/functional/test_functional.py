import multiprocessing
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import plugins
import pytest
import reference
from reference import assert_same_trees, check_tree

from jaxtrees import RandomForestClassifier
from jaxtrees.engine.pool import vmap_rule
from jaxtrees.functional import fit_forest, fit_tree, predict, predict_trees

KEYS = jax.random.split(jax.random.key(0), 3)
XS = np.random.default_rng(0).normal(size=(3, 30, 4)).astype(np.float32)
YS = XS.sum(-1)
X, y, labels = XS[0], YS[0], (YS[0] > 0).astype(int)
fit = partial(fit_tree, max_features=2, bootstrap=True)


def pick(trees, *index):
    return jax.tree.map(lambda a: a[index], trees)


def test_a_default_tree_is_right_and_has_its_inputs_precision():
    tree = fit_tree(KEYS[0], X, y)
    check_tree(tree, X, y, reference.squared_error)
    np.testing.assert_array_equal(predict(tree, X), y)
    assert tree.threshold.dtype == tree.value.dtype == np.float32


def test_float64_survives_when_it_is_on():
    with jax.enable_x64():
        X, y = jnp.array([[20250303.0], [20250304], [20250305]]), 1e9 + jnp.array([0, 1e-6, 0])
        np.testing.assert_array_equal(predict(fit_tree(KEYS[0], X, y), X), y)


@pytest.mark.parametrize("axes", [(0, None, None), (0, 0, 0), (None, None, 0), (None, 0, None)])
def test_vmap_gives_the_loops_trees(axes):
    def arguments(index):
        return [
            a[0] if axis is None else a[index] for a, axis in zip((KEYS, XS, YS), axes, strict=True)
        ]

    trees = jax.jit(jax.vmap(fit, axes))(*arguments(slice(None)))
    for i in range(3):
        assert_same_trees(pick(trees, i), fit(*arguments(i)))


def test_nested_vmap_over_data_keys_and_depth():
    def deep(X, y, key, depth):
        return fit(key, X, y, max_depth=depth)

    depths = jnp.array([1, 2, 9])
    over_keys = jax.vmap(deep, (None, None, 0, 0))
    trees = jax.vmap(over_keys, (0, 0, None, None))(XS, YS, KEYS, depths)
    for i, j in np.ndindex(3, 3):
        assert_same_trees(pick(trees, i, j), deep(XS[i], YS[i], KEYS[j], int(depths[j])))


def test_vmap_widens_the_pool_rather_than_batching_the_loops(monkeypatch):
    shapes, grow = [], vmap_rule.grow
    monkeypatch.setattr(
        vmap_rule, "grow", lambda t, w, *a: shapes.append(w.shape) or grow(t, w, *a)
    )
    jax.eval_shape(jax.vmap(partial(fit_forest, n_estimators=7)), KEYS, XS, YS)
    assert shapes[-1] == (21, 30)


def test_a_forest_is_a_tree_per_key_in_batches_of_any_size(monkeypatch):
    monkeypatch.setattr(vmap_rule, "pool_size", lambda rows, *_: 2 * rows)
    forest = fit_forest(KEYS[0], X, y, n_estimators=5, max_features=2)
    for i, key in enumerate(jax.random.split(KEYS[0], 5)):
        assert_same_trees(pick(forest, i), fit(key, X, y))
    each = np.stack([reference.predict(pick(forest, i), XS[1]) for i in range(5)])
    np.testing.assert_array_equal(predict_trees(forest, XS[1]), each)
    np.testing.assert_allclose(jax.jit(predict)(forest, XS[1]), each.mean(0), atol=1e-6)
    mapped = jax.vmap(predict, (None, 0))(forest, XS)
    np.testing.assert_allclose(mapped[1], each.mean(0), atol=1e-6)


def test_the_estimator_grows_the_same_forest(rng):
    forest = fit_forest(jax.random.key(7), X, labels, n_estimators=6, n_classes=2)
    estimator = RandomForestClassifier(6, random_state=7).fit(X, labels)
    many = rng.normal(size=(5000, 4)).astype(np.float32)
    np.testing.assert_allclose(predict(forest, many), estimator.predict_proba(many), atol=1e-6)
    np.testing.assert_allclose(predict_trees(forest, X), estimator.predict_trees(X), atol=1e-6)


def test_plug_ins_run_under_jit_with_a_raw_key():
    params = {"n_classes": 2, "criterion": plugins.tsallis, "sampler": plugins.half}
    tree = jax.jit(partial(fit_tree, **params))(jax.random.PRNGKey(1), X, labels)
    check_tree(tree, X, labels, reference.gini, plugins.half(jax.random.key(1), labels))


@pytest.mark.parametrize(
    ("X", "y", "n_classes", "message"),
    [
        (X[0], y, None, "rows, features"),
        (X, y[1:], None, "one entry per row"),
        (X[:0], y[:0], None, "empty"),
        (X, labels + 1, 2, "from 0 to 1, not 2"),
        (np.where(X[3, 1] == X, np.inf, X), y, None, r"X\[3, 1\] is inf"),
        (X, y * np.nan, None, r"y\[0\] is nan"),
    ],
)
def test_bad_data_is_named(X, y, n_classes, message):
    with pytest.raises(ValueError, match=message):
        fit_tree(KEYS[0], X, y, n_classes=n_classes)


def test_too_few_features_at_predict_time():
    with pytest.raises(ValueError, match="X has 1 features"):
        predict(fit_tree(KEYS[0], X, y), X[:, :1])


def test_the_gradient_of_a_prediction_is_each_leafs_share_of_the_rows():
    forest = fit_forest(KEYS[0], X, y, n_estimators=3, max_depth=2)

    def total(value):
        return predict(forest._replace(value=value), X).sum()

    slope = jax.grad(total)(forest.value)
    steps = np.eye(forest.value.size, dtype=np.float32).reshape(-1, *forest.value.shape)
    np.testing.assert_allclose(slope.ravel(), jax.vmap(total)(steps), atol=1e-5)
    assert slope.sum() == pytest.approx(len(X))


def test_strict_type_promotion_changes_nothing():
    def results():
        tree = jax.vmap(partial(fit_tree, n_classes=2))(KEYS[:1], X[None], labels[None])
        forest = RandomForestClassifier(3, random_state=0).fit(X, labels)
        return predict(pick(tree, 0), X), forest.predict_proba(X)

    with jax.numpy_dtype_promotion("strict"):
        strict = results()
    np.testing.assert_array_equal(strict, results())


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_a_message():
    forest = RandomForestClassifier(3, random_state=0).fit(X, labels)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for call in (partial(forest.predict, X), partial(forest.fit, X, labels)):
            with pytest.raises(RuntimeError, match="get_context\\('spawn'\\)"):
                pool.apply_async(call).get(30)
