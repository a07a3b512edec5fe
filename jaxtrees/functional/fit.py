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
    """Fit one tree. By default it is fully grown, on all rows and all features.

    Args:
        key: A JAX random key.
        X: Features, `[rows, features]`.
        y: Class indices below `n_classes`, or targets to regress if that is None.
        **params: Fields of `TreeSettings`. The numeric limits may be traced.

    >>> X, y = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1]]), jnp.array([0, 1, 1, 0])
    >>> int((fit_tree(jax.random.key(0), X, y, n_classes=2).rows > 0).sum())  # leaves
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

    Two defaults differ from `fit_tree`'s: `bootstrap=True`, and in classification
    `max_features="sqrt"`.
    """
    drawn = None if n_classes is None else ForestDefaults.max_features
    params = {"bootstrap": ForestDefaults.bootstrap, "max_features": drawn} | params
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
    return Table(*rank_on_device(X), y, jax.tree.map(jnp.asarray, shuffles(X.shape[1])))
