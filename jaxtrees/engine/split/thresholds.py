"""Find each node's best threshold on one key per row: by histogram, by pairs, or by sorting.

Each search builds the sums over the left side of every candidate, and one function scores them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxtrees.base.ops import barrier, divide, iota, prefix_sum, take
from jaxtrees.engine.plan import SMALL, SORTS, Search
from jaxtrees.engine.split import pairs, sorting
from jaxtrees.engine.split.ordering import FIRST, LAST, Rows
from jaxtrees.engine.split.row_stats import RowStats
from jaxtrees.engine.split.scoring import MinLeaf, merits, unpack
from jaxtrees.engine.tiles import Tiles


class Cut(NamedTuple):
    """Each node's best threshold."""

    #: Its rounded score as `to_ordinal` gives it, or the least integer if no threshold is valid.
    merit: Int[Array, " nodes"]
    #: The last `key` on the left; in a node of one tile, the number of rows on the left.
    place: Int[Array, " nodes"]
    #: The key of each row, in the order that was cut.
    key: Rows

    def goes_left(self, tiles: Tiles) -> Bool[Array, "width tiles"]:
        """Which rows the cut sends left."""
        key = self.key
        if tiles.stage.single_tile:
            key = pairs.count_up_to(key, tiles.real)
        return barrier(key <= tiles.spread(self.place))


@dataclass(frozen=True)
class Thresholds:
    """The search for thresholds among the rows of one step, in whatever order they are put."""

    tiles: Tiles
    row_stats: RowStats
    total: Int[Array, "planes nodes"]
    #: What each side of a split must hold.
    least: MinLeaf
    #: Whether keys may be `FIRST` or `LAST`, which stand for missing values.
    missing: bool

    def best(self, key: Rows) -> Cut:
        """Each node's best cut of its rows in the order of `key`, by the stage's search."""
        stage = self.tiles.stage
        if stage.search in SORTS:
            return Cut(
                *sorting.best_cut(self.tiles, self.row_stats, self.total, self.least, key), key
            )
        if stage.search is Search.RANGE:
            bin_ = self._bin(key)
            key = barrier(
                self._exact_if_small(key, bin_) if stage.floor < SMALL <= stage.bins else bin_
            )
        if stage.search is Search.PAIRS_BY_CLASS:
            sides = pairs.sides_by_class(self.row_stats, key)
        else:
            by_pairs = stage.search is Search.PAIRS
            left = pairs.sums(self.row_stats.words, key) if by_pairs else self._by_histogram(key)
            sides = self.row_stats.scorer.sides(left, self.total[:, None])
        least = jax.tree.map(lambda a: a[None], self.least)
        place = None if stage.single_tile else iota(stage.bins)[:, None]
        return Cut(*unpack(merits(sides, least, stage.tie_bits, place).max(0), stage.tie_bits), key)

    def _by_histogram(self, bin_: Rows) -> Int[Array, "planes bins nodes"]:
        """The sums over the rows at or below each bin."""
        row_stats, stage = self.row_stats, self.tiles.stage
        shape = (row_stats.planes, stage.bins, stage.nodes)
        cell = (row_stats.plane * shape[1] + bin_[None]) * shape[2] + self.tiles.owner[None, None]
        flat = self.tiles.histogram(math.prod(shape), cell, row_stats.words)
        return prefix_sum(flat.reshape(shape), axis=1)

    def _bin(self, key: Rows) -> Rows:
        """Cut the node's own range of keys into bins, which is exact once the range fits them.

        The lowest and highest key never share a bin, and missing values get one to themselves.
        """
        tiles, stage = self.tiles, self.tiles.stage
        even = stage.bins - stage.tail_bins
        if not self.missing:
            low, high = tiles.maxima(-key, key)
            return self._spread_over(even, key, -low, high)
        known = (key != FIRST) & (key != LAST)
        flags = ((key == end).astype(jnp.int32) for end in (FIRST, LAST))
        low, high, *ends = tiles.maxima(
            jnp.where(known, -key, -LAST), jnp.where(known, key, 0), *flags
        )
        first, last = map(tiles.spread, ends)
        bin_ = first + self._spread_over(even - first - last, key, -low, high)
        return jnp.where(known, bin_, jnp.where(key == FIRST, 0, stage.bins - 1))

    def _spread_over(
        self, bins: int | Array, key: Rows, low: Int[Array, " nodes"], high: Int[Array, " nodes"]
    ) -> Rows:
        """Even bins from `low` to `high`, which the edges of the tail bins cut further."""
        tiles, tail_bins = self.tiles, self.tiles.stage.tail_bins
        low, high = tiles.spread(low), tiles.spread(high)
        scale = barrier(jnp.minimum(divide(jnp.float32(bins), jnp.float32(high - low + 1)), 1))
        bin_ = jnp.minimum(((key - low).astype(jnp.float32) * scale).astype(jnp.int32), bins - 1)
        if not tail_bins:
            return bin_
        return bin_ + _tail_bin(tail_bins, key - low, high - low, tiles.spread(tiles.count))

    def _exact_if_small(self, key: Rows, bin_: Rows) -> Rows:
        """A small node in a stage of larger ones still gets a bin for each of its keys."""
        tiles = self.tiles
        exact = barrier(pairs.count_up_to(key, tiles.real) - 1)
        exact = jnp.where(tiles.real, exact, take(exact[0], tiles.first)[None])
        return jnp.where(tiles.spread(tiles.count) <= SMALL, exact, bin_)


def _tail_bin(
    edges: int, place: Rows, span: Int[Array, "1 tiles"], rows: Int[Array, "1 tiles"]
) -> Rows:
    """How many of the `edges` lie below each place from 0 to `span`.

    They lie in the outer 64th at each end, where they make bins that widen geometrically from a row
    or less. A rare class in a tail then gets a threshold near its own border, where an even bin
    would mix it with many other rows. `rows` is the size of the node.
    """

    def log(x: Array) -> Array:
        """A float's bits follow its logarithm closely, and are the same on every device."""
        return lax.bitcast_convert_type(x.astype(jnp.float32), jnp.int32)

    # Without the barriers, XLA would compute these again for every row.
    two_rows = barrier(divide(2 * jnp.float32(span), jnp.float32(rows)).astype(jnp.int32) + 1)
    outer = (span >> 6) + 2 * two_rows
    reach = barrier(log(outer) - log(two_rows))
    scale = barrier(divide(jnp.float32(edges + 1), jnp.float32(2 * reach + 1)))
    above_low, below_high = (log(jnp.minimum(d + two_rows, outer)) for d in (place, span - place))
    edge = (above_low - below_high + reach).astype(jnp.float32) * scale
    return jnp.minimum(edge.astype(jnp.int32), edges)
