"""The order in which each node tries the features."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import barrier, below, iota, mix, take
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.inputs import Table
from jaxtrees.engine.shuffles import Shuffles
from jaxtrees.engine.tiles import Tiles

#: `(node, turn) -> feature`, broadcast. Over its turns a node meets every feature once.
Order = Callable[[Int[Array, "..."], Int[Array, "..."]], Int[Array, "..."]]


def even_order(seed: Int[Array, " nodes"], shuffles: Shuffles) -> Order:
    """Compose two randomly chosen, randomly rotated permutations: two lookups per draw.

    The last rotation makes every feature exactly as likely as any other at every turn.
    """
    (flat, number, d), bits = shuffles, seed.astype(jnp.uint32)
    inner, outer = barrier(
        [below(mix(bits, s), number) * (2 * d) + below(mix(bits, s + 1), d) for s in (3, 5)]
    )
    return lambda node, turn: take(flat, take(outer, node) + take(flat, take(inner, node) + turn))


def weighted_order(seed: Int[Array, " nodes"], weights: Float[AnyArray, "nodes features"]) -> Order:
    """Draw without replacement, in proportion to the weights, by a race of exponential clocks."""
    d = weights.shape[1]
    bits = mix(mix(seed.astype(jnp.uint32), 3)[:, None], iota(d)[None])
    clock = -jnp.log((bits.astype(jnp.float64) + 0.5) * 2.0**-32) / weights
    _, order = lax.sort((clock, jnp.broadcast_to(iota(d), clock.shape)), num_keys=1)
    return lambda node, turn: take(order.ravel(), node * d + turn)


def skip_constant(
    tiles: Tiles,
    table: Table,
    row: Int[Array, "width tiles"],
    order: Order,
    turn: Int[Array, " nodes"],
    last_turn: Int[Array, " nodes"],
    stuck: Bool[Array, " nodes"],
    min_leaf: Int[AnyArray, " nodes"],
) -> Int[Array, " nodes"]:
    """Each node's next turn. A stuck node skips the features that vary too little to split it.

    If all do, its turn is past the last. One pass over whole rows finds them, where trying features
    one by one would be slow on sparse data. A flat table lets only its leading features be read so,
    and no other is skipped.
    """
    n_tiles = row.shape[1]
    # Whole rows are read for so many tiles at a time, which bounds the memory for a wide table.
    block = max(min(n_tiles // 32, 2**26 // (len(row) * table.leading_width)), 1)
    waiting = tiles.spread(stuck)[0]
    todo = jnp.sort(jnp.where(waiting, iota(n_tiles), n_tiles), stable=False)

    def scan(i: Int[Array, ""], found: Int[Array, " nodes"]) -> Int[Array, " nodes"]:
        tile = jnp.minimum(lax.dynamic_slice_in_dim(todo, i * block, block), n_tiles - 1)
        x = barrier(table.leading_ranks(row[:, tile]))
        reference = barrier(table.leading_ranks(take(row[0], take(tiles.first, tile))))
        node, d = take(tiles.owner, tile)[:, None], x.shape[-1]
        turns = take(turn, node) + iota(d)[None]
        differing = barrier((x != reference[None]).sum(0, dtype=jnp.uint8))
        # One side of any split lacks the reference value. A node's other tiles may hold that side.
        needed = take(min_leaf, node) if tiles.stage.single_tile else 1
        drawn = order(node, jnp.minimum(turns, take(last_turn, node)))
        cell = iota(block)[:, None] * d + jnp.minimum(drawn, d - 1)
        varies = (take(differing.ravel(), cell) >= needed) | (drawn >= d)
        first = jnp.where(varies, turns, turns[:, -1:] + 1).min(1)
        return found.at[node[:, 0]].min(first, mode="promise_in_bounds")

    blocks = (waiting.sum(dtype=jnp.int32) + (block - 1)) // block
    return jnp.where(stuck, lax.fori_loop(jnp.int32(0), blocks, scan, last_turn + 1), turn)
