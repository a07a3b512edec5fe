"""Try every threshold of large nodes by sorting their rows.

Rows are sorted by node and key. A node keeps its tiles, so sums run along them with a carry.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxtrees.base.ops import barrier, iota, prefix_sum, put, take
from jaxtrees.engine.plan import Search
from jaxtrees.engine.split.ordering import FIRST, LAST, Rows
from jaxtrees.engine.split.row_stats import RowStats
from jaxtrees.engine.split.scoring import MinLeaf, merits, unpack
from jaxtrees.engine.tiles import Tiles

PerNode = Int[Array, " nodes"]


def best_cut(
    tiles: Tiles, row_stats: RowStats, total: Int[Array, "planes nodes"], least: MinLeaf, key: Rows
) -> tuple[PerNode, PerNode]:
    """The merit of each node's best cut, and the last key on its left."""
    group, lane = _sort(tiles.owner[None].astype(jnp.int64) << 31 | (key - FIRST))
    scorer, bits = row_stats.scorer.per_tile(tiles), tiles.stage.tie_bits
    if tiles.stage.search is Search.SORT_BY_CLASS:
        words = _class_terms(tiles, row_stats, total, lane)
        sides = scorer.sides_by_terms(running_sums(tiles, words), tiles.spread(tiles.sum(words)))
    else:
        lanes = _as_tiles(lane, len(key))
        words = barrier(jnp.stack([take(plane.ravel(), lanes) for plane in row_stats.words]))
        sides = scorer.sides(running_sums(tiles, words), tiles.spread(total))
    merit = merits(sides, jax.tree.map(tiles.spread, least), bits, jnp.int32(0))
    ordered = _as_tiles((group & (2**31 - 1)).astype(jnp.int32) + FIRST, len(key))
    ends_a_key = _as_tiles(group != jnp.roll(group, -1), len(key))
    return best_candidate(tiles, merit, ordered, ends_a_key)


def best_candidate(
    tiles: Tiles, merit: Rows, key: Rows, ends_a_key: Bool[Array, "width tiles"]
) -> tuple[PerNode, PerNode]:
    """Each node's best merit among the rows that end a run of equal keys, and its lowest key."""
    merit = barrier(jnp.where(ends_a_key, merit, jnp.iinfo(merit.dtype).min))
    best = tiles.max(merit)
    lowest = -tiles.max(jnp.where(merit == tiles.spread(best), -key, -LAST))
    return unpack(best, tiles.stage.tie_bits)[0], lowest


def _sort(group: Int[Array, "*lanes"]) -> tuple[Int[Array, " size"], Int[Array, " size"]]:
    """The flattened values in order, and where each came from."""
    bits = (group.size - 1).bit_length()
    # One packed word sorts ten times as fast as keys with a payload.
    word = barrier(group.astype(jnp.int64) << bits).ravel() | iota(group.size)
    word = jnp.sort(word, stable=False)
    return word >> bits, (word & ((1 << bits) - 1)).astype(jnp.int32)


def _as_tiles(x: Array, width: int) -> Rows:
    """Sorted rows, laid out tile after tile."""
    return barrier(x.reshape(-1, width).T)


def running_sums(tiles: Tiles, words: Int[Array, "planes width tiles"]) -> Array:
    """The sums over each node's rows up to and including each one."""
    within = prefix_sum(words, 1)
    earlier = prefix_sum(within[:, -1], 1) - within[:, -1]
    return within + barrier(earlier - take(earlier.T, tiles.first).T)[:, None]


def _class_terms(
    tiles: Tiles, row_stats: RowStats, total: Int[Array, "classes nodes"], lane: Int[Array, " size"]
) -> Int[Array, "3 width tiles"]:
    """`Scorer.class_terms` of the sorted rows. A second sort puts each class's rows together."""
    scorer, width = row_stats.scorer, tiles.stage.width
    word, y = (barrier(take(a.ravel(), lane)) for a in (row_stats.words, row_stats.plane))
    by_class = _sort(y)[1]
    weight = barrier(take(scorer.unpack(word)[0], by_class))
    earlier = put(jnp.zeros_like(weight), by_class, prefix_sum(weight) - weight)
    word, y, earlier = (_as_tiles(a, width) for a in (word, y, earlier))
    # That order runs class by class and then node by node, as the totals do.
    totals, cell = scorer.unpack(total)[0].ravel(), barrier(y * total.shape[1] + tiles.owner[None])
    ends, own = barrier((take(prefix_sum(totals), cell), take(totals, cell)))
    return scorer.class_terms(word, earlier - (ends - own), ends - earlier - scorer.unpack(word)[0])
