"""Predict with a tree or a forest."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from jaxtrees.base.arguments import is_traced
from jaxtrees.base.context import standard_rules
from jaxtrees.base.ops import iota, take
from jaxtrees.base.runtime import platform
from jaxtrees.boosting.adaptive import likeliest, probabilities
from jaxtrees.boosting.losses import respond
from jaxtrees.engine.traverse import Block, Stack, lane_count
from jaxtrees.engine.tree import Tree
from jaxtrees.functional.boosting import AdaBoosted, Boosted
from jaxtrees.functional.checks import as_features, may_be_missing


@standard_rules()
def predict(model: Tree | Boosted | AdaBoosted, X: ArrayLike) -> Float[Array, "rows *classes"]:
    """Predict with a tree, a forest or a boosted model. `jax.grad` reaches the leaves' `value`.

    Parameters
    ----------
    model : Tree, Boosted or AdaBoosted
        The result of one of the `fit_` functions. For a stack of forests or of boosted models,
        use `jax.vmap`.
    X : array-like of shape (n_rows, n_features)
        Numbers, in which NaN is missing.

    Returns
    -------
    Array of shape (n_rows,) or (n_rows, n_classes)
        Targets, or class probabilities.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1]]), jnp.array([0, 1, 1, 0])
    >>> tree = functional.fit_tree(jax.random.key(0), X, y, n_classes=2)
    >>> functional.predict(tree, X).argmax(1).tolist()
    [0, 1, 1, 0]
    """
    if isinstance(model, Boosted):
        outputs = (
            jax.tree.map(lambda a, k=k: a[:, k], model.trees) for k in range(len(model.baseline))
        )
        means = jnp.stack([predict(trees, X) for trees in outputs], -1)
        return respond(model.baseline[None] + means * len(model.train_loss), model.link)
    if isinstance(model, AdaBoosted):
        value, share = model.trees.value, model.alphas / jnp.maximum(model.alphas.mean(), 1e-30)
        votes = jax.nn.one_hot(likeliest(value), value.shape[-1], dtype=value.dtype)
        return probabilities(predict(model.trees._replace(value=votes * share[:, None, None]), X))
    X = _checked(model, X)
    return _predict(model, X, True, may_be_missing(X), platform())


@standard_rules()
def predict_trees(forest: Tree, X: ArrayLike) -> Float[Array, "trees rows *classes"]:
    """Predict with each tree of a forest on its own.

    Parameters
    ----------
    forest : Tree
        The result of `fit_forest`.
    X : array-like of shape (n_rows, n_features)
        Numbers, in which NaN is missing.

    Returns
    -------
    Array of shape (n_trees, n_rows) or (n_trees, n_rows, n_classes)
        Targets, or class probabilities.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.arange(20.0)[:, None], jnp.repeat(jnp.array([1.0, 5.0]), 10)
    >>> forest = functional.fit_forest(jax.random.key(0), X, y, n_estimators=3)
    >>> functional.predict_trees(forest, jnp.array([[2.0], [17.0]])).round().tolist()
    [[1.0, 5.0], [1.0, 5.0], [1.0, 5.0]]
    """
    X = _checked(forest, X)
    return _predict(forest, X, False, may_be_missing(X), platform())


def _checked(model: Tree, X: ArrayLike) -> Float[Array, "rows features"]:
    if model.rows.ndim > 2:
        raise ValueError(
            f"The model is a stack of forests, {model.rows.shape[:-1]}. Map over it with jax.vmap."
        )
    X = as_features(X)
    if not is_traced(model.feature) and np.asarray(model.feature).max() >= X.shape[1]:
        needed = np.asarray(model.feature).max() + 1
        raise ValueError(f"X has {X.shape[1]} features, and the model uses at least {needed}.")
    return X


@partial(jax.jit, static_argnames=("mean", "missing", "platform"))
def _predict(
    model: Tree, X: Float[Array, "rows features"], mean: bool, missing: bool, platform: str
) -> Array:
    """The trees' mean prediction, or each one's own. `missing` says whether X may hold NaN."""
    size = model.rows.shape[-1]
    trees, dtype = model.rows.size // size, jnp.result_type(X, model.threshold)
    slots = jax.tree.map(lambda a: a.reshape(-1, *a.shape[model.rows.ndim :]), model)
    slots = slots._replace(threshold=slots.threshold.astype(dtype))
    lanes = lane_count(platform)

    def stack(slots: Tree) -> Stack:
        return Stack(slots, iota(trees) * size, trees, None, missing)

    def leaves(slots: Tree, X: Float[Array, "block features"]) -> Array:
        return stack(slots).leaves(Block(X, len(X)), lanes)

    @jax.custom_jvp
    def total(slots: Tree, X: Float[Array, "block features"]) -> Array:
        def add(so_far: Array, tree: Array, leaf: Array) -> Array:
            return so_far + take(slots.value, leaf)[None]

        zeros = jnp.zeros((1, len(X), *slots.value.shape[1:]), slots.value.dtype)
        return stack(slots).fold(Block(X, len(X)), lanes, add, zeros)

    @total.defjvp
    @standard_rules()
    def total_jvp(inputs: tuple[Tree, Array], tangents: tuple[Tree, Array]) -> tuple[Array, Array]:
        """A rule by hand, since `jax.grad` cannot reverse the loop. Only leaves have a slope."""
        leaf = leaves(*inputs)
        values, slopes = (take(part[0].value, leaf) for part in (inputs, tangents))
        return values.sum(0, keepdims=True), slopes.sum(0, keepdims=True)

    def block(X: Float[Array, "block features"]) -> Array:
        return total(slots, X) if mean else take(slots.value, leaves(slots, X))

    # Rows go through in blocks of equal length, which bounds the memory.
    blocks = max(-(-len(X) // max(lanes, 2**13)), 1)
    length = max(-(-len(X) // blocks), 1)
    rows = jnp.pad(X.astype(dtype), ((0, blocks * length - len(X)), (0, 0)))
    out = jnp.moveaxis(jax.lax.map(block, rows.reshape(blocks, length, -1)), 0, 1)
    out = out.reshape(len(out), -1, *out.shape[3:])[:, : len(X)]
    return out[0] / trees if mean else out
