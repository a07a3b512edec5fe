"""Send rows down trees."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxtrees.engine.ops import iota, take, to_ordinal
from jaxtrees.engine.tree import Tree

T = TypeVar("T")

#: Levels descended between two checks for whether every row has arrived.
_STRIDE = 2


def descend(
    slots: Tree, start: Int[Array, " trees"], X: Int[Array, "rows features"]
) -> Int[Array, "trees rows"]:
    """The slot of the leaf that each row reaches, in each tree that begins at a `start`.

    X holds the ordinals of values that have the thresholds' type.
    """
    row_start = (iota(len(X)) * X.shape[1])[None]
    children, cells, start = slots.children.ravel(), X.ravel(), start[:, None]

    def step(link: Int[Array, "trees rows"]) -> Int[Array, "trees rows"]:
        for _ in range(_STRIDE):
            slot = start + jnp.maximum(link, 0)
            x = take(cells, row_start + take(slots.feature, slot))
            right = x > to_ordinal(take(slots.threshold, slot))
            link = lax.optimization_barrier(
                jnp.where(link > 0, take(children, 2 * slot + right), link)
            )
        return link

    root = jnp.broadcast_to(take(children, 2 * start), (len(start), len(X)))
    return start + ~lax.while_loop(lambda link: link.max() > 0, step, root)


def fold_trees(
    slots: Tree,
    start: Int[Array, " capacity"],
    trees: Int[Array, ""] | int,
    X: Float[Array, "rows features"],
    pairs: int,
    visit: Callable[[T, Int[Array, ""], Int[Array, " rows"]], T],
    state: T,
) -> T:
    """Call `state = visit(state, tree, leaf slots)` for the first `trees` trees, in order.

    About `pairs` of (tree, row) descend together. The order makes sums independent of that number.
    """
    group = min(max(pairs // len(X), 1), len(start))
    ordinals = to_ordinal(X)

    def visit_group(g: Int[Array, ""], state: T) -> T:
        first = g * group
        leaves = descend(slots, take(start, jnp.minimum(first + iota(group), trees - 1)), ordinals)
        count = jnp.minimum(trees - first, group)
        return lax.fori_loop(
            jnp.int32(0), count, lambda i, s: visit(s, first + i, take(leaves, i)), state
        )

    return lax.fori_loop(jnp.int32(0), jnp.int32((trees + group - 1) // group), visit_group, state)


def pairs_per_step(platform: str) -> int:
    """A CPU's block stays in cache, and a GPU's outlasts a kernel launch."""
    return 2**12 if platform == "cpu" else 2**22
