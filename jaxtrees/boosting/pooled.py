"""Grow a round's tree in the pool, where its cost follows the nodes that exist.

Histograms of a whole depth double with each level, whether or not its nodes have rows. For deep
trees on small tables, and for very wide tables, they would be mostly empty.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jaxtrees.base.ops import any_of, iota, put, take
from jaxtrees.boosting.rounds import Data
from jaxtrees.columns import MISSING_LEVEL
from jaxtrees.engine.criteria import NEWTON
from jaxtrees.engine.depthwise.bins import category_mask
from jaxtrees.engine.depthwise.grow import DepthwiseTree
from jaxtrees.engine.depthwise.search import SplitRules
from jaxtrees.engine.inputs import Limits, Options, Roots
from jaxtrees.engine.pool.vmap_rule import Job, pooled_grower
from jaxtrees.engine.traverse import Stack
from jaxtrees.engine.tree import Tree
from jaxtrees.trees.importances import slot_gains

#: Where a split sent the training rows of a level.
_UNSEEN, _LEFT, _RIGHT = range(3)


def grow_pooled(
    data: Data,
    options: Options,
    rules: SplitRules,
    weight: Float[Array, " rows"],
    statistic: Float[Array, " rows"],
    prior: Float[Array, ""],
    platform: str,
    seed: UInt32[Array, ""],
    depth: int,
) -> tuple[DepthwiseTree, Int[Array, " rows"]]:
    """What `rounds.depthwise_grower` grows, but with the pool's bins and at most a slot per row."""
    assert rules.sides.weight is not None
    total, first = weight.sum(), jnp.zeros(1, jnp.int32)
    # The pool takes these two as shares of the tree's weight. Rounding must not raise them.
    gain, least = (limit / total * (1 - 1e-12) for limit in (rules.min_gain, rules.sides.weight))
    sizes = rules.max_features, jnp.int32(depth), rules.min_rows, rules.sides.rows
    limits = jax.tree.map(jnp.atleast_1d, Limits(*sizes, gain, least, None, prior))
    table = data.table._replace(y=jnp.where(weight > 0, statistic / weight, 0))
    job = Job(table, weight[None], Roots(seed[None], first, first), limits)
    trees, leaves = pooled_grower(replace(options, criterion=NEWTON), platform)(job)
    tree = jax.tree.map(lambda a: a[0, : 2**depth], trees)
    gains = slot_gains(
        NEWTON, tree.value[:, None], 0 * tree.rows, tree.children, tree.weight, prior
    )
    value = jnp.where(tree.rows > 0, tree.value * (tree.weight / (tree.weight + prior)), 0)
    leaf = jnp.where(weight > 0, leaves[0], -1)
    tree, lists, leaf = _route(tree._replace(value=value), data, options, leaf)
    return DepthwiseTree(tree, gains, lists), leaf


def _route(
    tree: Tree, data: Data, options: Options, leaf: Int[Array, " rows"]
) -> tuple[Tree, Array | None, Int[Array, " rows"]]:
    """Send every row down the tree, and read the levels of category splits off those that grew it.

    `leaf` is -1 for the other rows. They go where `predict` would send them.
    """
    (d, n), size, levels = data.columns.shape, len(tree.rows), options.traits.category_levels
    stack = Stack(tree, jnp.zeros(1, jnp.int32), 1, missing=options.traits.missing)
    on_levels = take(category_mask(options, d), tree.feature)

    def defaults_left(sides: Int[Array, " slots*levels"]) -> Array:
        """The side that got missing values, or else the larger one."""
        blanks = sides[MISSING_LEVEL::levels]
        return jnp.where(blanks == _UNSEEN, tree.missing_left, blanks == _LEFT)

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        link, sides = state
        slot = jnp.maximum(link, 0)
        x = take(data.columns.ravel(), take(tree.feature, slot) * n + iota(n))
        right = stack.goes_right(slot, x)
        if levels:
            listing = take(on_levels, slot) & (link > 0)
            cell = slot * levels + jnp.clip(x.astype(jnp.int32), 0, levels - 1)
            # Split k lies between leaves k - 1 and k, so a row's leaf tells its side.
            known = jnp.where(listing & (leaf >= 0), cell, len(sides))
            sides = put(sides, known, jnp.where(leaf >= slot, _RIGHT, _LEFT))
            side = take(sides, cell)
            listed = jnp.where(side == _UNSEEN, ~take(defaults_left(sides), slot), side == _RIGHT)
            right = jnp.where(listing, listed, right)
        return jnp.where(link > 0, take(tree.children.ravel(), 2 * slot + right), link), sides

    start = jnp.full(n, tree.children[0, 0]), jnp.full(size * levels, _UNSEEN, jnp.int8)
    link, sides = lax.while_loop(lambda state: any_of(state[0] > 0), step, start)
    if not levels:
        return tree, None, ~link
    left = defaults_left(sides)
    lists = sides.reshape(size, levels) == jnp.where(left, _RIGHT, _LEFT)[:, None]
    return tree._replace(missing_left=left), lists, ~link
