"""Fit a tree or a forest."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Key, Shaped

from jaxtrees.base.arguments import as_int
from jaxtrees.base.context import standard_rules
from jaxtrees.base.ranking import rank_on_device
from jaxtrees.base.runtime import platform
from jaxtrees.engine.inputs import Limits, Options, Roots, Table, Traits
from jaxtrees.engine.pool.vmap_rule import Job, pooled_grower
from jaxtrees.engine.sampling import Sampler, counts_of, gives_counts, seed_of
from jaxtrees.engine.settings import ForestDefaults, TreeSettings
from jaxtrees.engine.shuffles import shuffles
from jaxtrees.engine.tree import Tree
from jaxtrees.functional.checks import as_features, as_targets, may_be_missing


def fit_tree(
    key: Array, X: ArrayLike, y: ArrayLike, *, n_classes: int | None = None, **params: Any
) -> Tree:
    """Fit one CART tree. By default it is fully grown, on all rows and all features.

    Parameters
    ----------
    key : Array
        A JAX random key.
    X : array-like of shape (n_rows, n_features)
        Numbers, in which NaN is missing.
    y : array-like of shape (n_rows,)
        Class indices below `n_classes`, or numeric targets.
    n_classes : int or None, default=None
        The number of classes. None regresses.
    **params
        Any of the other parameters below. `jax.vmap` can map `feature_weights`,
        `min_impurity_decrease`, and the limits that are whole numbers.

    Other Parameters
    ----------------
    criterion : str, callable, Criterion or None, default=None
        "gini", "entropy", "log_loss", "misclassification", "squared_error", a function of class
        proportions, or a `Criterion`. None takes Gini, or squared error in regression.
    splitter : "best" or "random", default="best"
        Whether a node tries all thresholds of a feature, or one at random.
    max_depth : int or None, default=None
        The most splits on a path from the root. None sets no limit.
    max_features : int, float, "sqrt", "log2" or None, default=None
        How many features each node draws: a count, a share, or a function of their number. None
        takes all.
    min_samples_split : int or float, default=2
        The fewest distinct rows in a node that is split, or their share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows in a leaf, or their share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total row weight in a leaf.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity that a split must bring, weighted by its share of the rows.
    max_bins : int or None, default=256
        The number of bins in which a node seeks a threshold. None tries every threshold.
    feature_weights : array-like of shape (n_features,) or None, default=None
        Nodes draw features in proportion to these.
    bootstrap : bool, default=False
        Whether rows are drawn with replacement.
    max_samples : int, float or None, default=None
        How many rows are drawn, as a count or a share. None draws as many as there are.
    sampler : callable or None, default=None
        A function from `(key, y)` to how often each row enters the tree, in place of
        `bootstrap` and `max_samples`.

    Returns
    -------
    Tree
        Arrays with one slot per training row, so that their shapes do not depend on the values.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1]]), jnp.array([0, 1, 1, 0])
    >>> tree = functional.fit_tree(jax.random.key(0), X, y, n_classes=2)
    >>> int((tree.rows > 0).sum())  # XOR needs four leaves.
    4
    """
    return _fit(key, X, y, None, n_classes, params)


def fit_forest(
    key: Array,
    X: ArrayLike,
    y: ArrayLike,
    *,
    n_estimators: int,
    n_classes: int | None = None,
    **params: Any,
) -> Tree:
    """Fit a random forest: `fit_tree` for each key of `jax.random.split(key, n_estimators)`.

    Parameters
    ----------
    key : Array
        A JAX random key.
    X : array-like of shape (n_rows, n_features)
        Numbers, in which NaN is missing.
    y : array-like of shape (n_rows,)
        Class indices below `n_classes`, or numeric targets.
    n_estimators : int
        The number of trees.
    n_classes : int or None, default=None
        The number of classes. None regresses.
    **params
        The other parameters of `fit_tree`. Two defaults differ: `bootstrap=True`, and in
        classification `max_features="sqrt"`.

    Returns
    -------
    Tree
        The trees, stacked on a leading axis.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.arange(20.0)[:, None], jnp.repeat(jnp.array([1.0, 5.0]), 10)
    >>> forest = functional.fit_forest(jax.random.key(0), X, y, n_estimators=3)
    >>> forest.value.shape  # Trees, and slots for their leaves.
    (3, 20)
    >>> functional.predict(forest, jnp.array([[2.0], [17.0]])).round().tolist()
    [1.0, 5.0]
    """
    max_features = None if n_classes is None else ForestDefaults.max_features
    params = {"bootstrap": ForestDefaults.bootstrap, "max_features": max_features} | params
    return _fit(key, X, y, as_int("n_estimators", n_estimators, 1), n_classes, params)


@standard_rules()
def _fit(
    key: Array,
    X: ArrayLike,
    y: ArrayLike,
    trees: int | None,
    n_classes: int | None,
    params: dict[str, Any],
) -> Tree:
    """Check the arguments, and fit a stack of `trees` trees, or a single one if that is None."""
    X = as_features(X)
    resolved = TreeSettings(**params).resolve(len(X), X.shape[1], n_classes)
    if resolved.max_leaf_nodes or resolved.ccp_alpha:
        raise ValueError(
            "max_leaf_nodes and ccp_alpha prune on the host, so they need an estimator."
        )
    y = as_targets(y, len(X), n_classes)
    traits = Traits(missing=may_be_missing(X), counts=gives_counts(resolved.sampler))
    options = replace(resolved.options, traits=traits)
    return _fit_checked(key, X, y, resolved.limits, resolved.sampler, trees, options, platform())


@partial(jax.jit, static_argnames=("trees", "options", "platform"))
def _fit_checked(
    key: Key[Array, ""] | Array,
    X: Float[Array, "rows features"],
    y: Shaped[Array, " rows"],
    limits: Limits,
    sampler: Sampler,
    trees: int | None,
    options: Options,
    platform: str,
) -> Tree:
    keys = key[None] if trees is None else jax.random.split(key, trees)
    weight = jax.vmap(lambda key: counts_of(sampler, key, y))(keys)
    first = jnp.zeros(len(keys), jnp.int32)
    roots = Roots(jax.vmap(seed_of)(keys), first, first)
    stack, _ = pooled_grower(options, platform)(Job(table_of(X, y), weight, roots, limits))
    return jax.tree.map(lambda a: a[0], stack) if trees is None else stack


def table_of(X: Float[Array, "rows features"], y: Shaped[Array, " rows"]) -> Table:
    """The training data as the grower takes it, with each feature's values ranked."""
    return Table(*rank_on_device(X), y, jax.tree.map(jnp.asarray, shuffles(X.shape[1])))
