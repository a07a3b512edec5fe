"""Find each node's best threshold on one key per row: by histogram, by pairs, or by sorting.

Each search builds the sums over the left side of every candidate, and one function scores them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import add_at, iota, once, prefix_sum, take, to_ordinal
from jaxtrees.engine import pairs
from jaxtrees.engine.addends import Addends, Side
from jaxtrees.engine.keys import FIRST, LAST
from jaxtrees.engine.plan import SMALL, Search
from jaxtrees.engine.tiles import Tiles

Rows = Int[Array, "width tiles"]


class Least(NamedTuple):
    """What each side of a split must hold."""

    rows: Int[Array, "..."]
    weight: Float[Array, "..."] | None


class Cut(NamedTuple):
    """Each node's best threshold."""

    #: The ordinal of its rounded score, or the least integer if no threshold is valid.
    merit: Int[Array, " nodes"]
    #: The last `key` on the left; in a node of one tile, the number of rows on the left.
    place: Int[Array, " nodes"]
    key: Rows

    def goes_left(self, tiles: Tiles) -> Bool[Array, "width tiles"]:
        key = self.key
        if tiles.stage.single_tile:
            key = pairs.count_up_to(key, tiles.real)
        return once(key <= tiles.spread(self.place))


def merits(
    sides: tuple[Side, Side],
    least: Least,
    tie_bits: int,
    place: Int[Array, "#candidates #nodes"] | None,
) -> Int[Array, "candidates nodes"]:
    """Each candidate's score and place as one integer, or the least integer if it is not valid.

    The place, by default the rows on the left, displaces the score's last bits. Scores that differ
    by rounding then tie, and ties go to the lowest threshold.
    """
    (a, rows_a, weight_a), (b, rows_b, weight_b) = sides
    # Checking each side also rounds it before the sum. A fused multiply-add would round only one,
    # whichever the compiler chose, and two programs could then break a tie differently.
    score = to_ordinal(_worst_if_nan(_worst_if_nan(a) + _worst_if_nan(b)))
    mask = (1 << tie_bits) - 1
    merit = ((score + mask // 2) | mask) - (rows_a if place is None else place)
    valid = jnp.minimum(rows_a, rows_b) >= least.rows
    if least.weight is not None:
        valid &= jnp.minimum(weight_a, weight_b) >= least.weight.astype(weight_a.dtype)
    return once(jnp.where(valid, merit, jnp.iinfo(merit.dtype).min))


def _worst_if_nan(score: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(jnp.isnan(score), -jnp.inf, score)


def unpack(merit: Int[Array, "*shape"], tie_bits: int) -> tuple[Int[Array, "*shape"], Array]:
    """The rounded score's ordinal, and the place."""
    return merit >> tie_bits << tie_bits, (~merit & ((1 << tie_bits) - 1)).astype(jnp.int32)


@dataclass(frozen=True)
class Thresholds:
    """The search of one step, ready for any key."""

    tiles: Tiles
    addends: Addends
    total: Int[Array, "planes nodes"]
    least: Least
    #: Whether keys may be `FIRST` or `LAST`.
    missing: bool

    def best(self, key: Rows) -> Cut:
        stage = self.tiles.stage
        if stage.search is Search.SORT:
            return self._by_sorting(key)
        if stage.search is Search.RANGE:
            bin_ = self._bin(key)
            key = once(
                self._exact_if_small(key, bin_) if stage.floor < SMALL <= stage.bins else bin_
            )
        if stage.search is Search.PAIRS_BY_CLASS:
            sides = pairs.sides_by_class(self.addends, key)
        else:
            by_pairs = stage.search is Search.PAIRS
            left = pairs.sums(self.addends.digits, key) if by_pairs else self._by_histogram(key)
            sides = self.addends.scorer.sides(left, self.total[:, None])
        least = Least(*(a if a is None else a[None] for a in self.least))  # type: ignore[arg-type]
        place = None if stage.single_tile else iota(stage.bins)[:, None]
        return Cut(*unpack(merits(sides, least, stage.tie_bits, place).max(0), stage.tie_bits), key)

    def _by_histogram(self, bin_: Rows) -> Int[Array, "planes bins nodes"]:
        addends, stage = self.addends, self.tiles.stage
        shape = (addends.planes, stage.bins, stage.nodes)
        cell = (addends.plane * shape[1] + bin_[None]) * shape[2] + self.tiles.owner[None, None]
        flat = add_at(jnp.zeros(math.prod(shape), addends.digits.dtype), cell, addends.digits)
        return prefix_sum(flat.reshape(shape), axis=1)

    def _bin(self, key: Rows) -> Rows:
        """Cut the node's own range of keys into bins, which is exact once the range fits them.

        The lowest and highest key never share a bin, and missing values get one to themselves.
        """
        tiles, stage = self.tiles, self.tiles.stage
        even = stage.bins - stage.tail_bins
        if not self.missing:
            return self._spread_over(even, key, -tiles.max(-key), tiles.max(key))
        known = (key != FIRST) & (key != LAST)
        low, high = -tiles.max(jnp.where(known, -key, -LAST)), tiles.max(jnp.where(known, key, 0))
        first, last = (
            tiles.spread(tiles.max((key == end).astype(jnp.int32))) for end in (FIRST, LAST)
        )
        bin_ = first + self._spread_over(even - first - last, key, low, high)
        return jnp.where(known, bin_, jnp.where(key == FIRST, 0, stage.bins - 1))

    def _spread_over(
        self, bins: int | Array, key: Rows, low: Int[Array, " nodes"], high: Int[Array, " nodes"]
    ) -> Rows:
        """Even bins from `low` to `high`, which the edges of the tail bins cut further."""
        tiles, tail_bins = self.tiles, self.tiles.stage.tail_bins
        low, high = tiles.spread(low), tiles.spread(high)
        scale = once(jnp.minimum(jnp.float32(bins) / (high - low + 1).astype(jnp.float32), 1))
        bin_ = jnp.minimum(((key - low).astype(jnp.float32) * scale).astype(jnp.int32), bins - 1)
        if not tail_bins:
            return bin_
        return bin_ + _tail_bin(tail_bins, key - low, high - low, tiles.spread(tiles.count))

    def _exact_if_small(self, key: Rows, bin_: Rows) -> Rows:
        """A small node in a stage of larger ones still gets a bin for each of its keys."""
        tiles = self.tiles
        own = once(pairs.count_up_to(key, tiles.real) - 1)
        own = jnp.where(tiles.real, own, take(own[0], tiles.first)[None])
        return jnp.where(tiles.spread(tiles.count) <= SMALL, own, bin_)

    def _by_sorting(self, key: Rows) -> Cut:
        """Sort by node and key. A node keeps its tiles, so sums run along them with a carry."""
        tiles, digits = self.tiles, self.addends.digits
        lane_bits = (key.size - 1).bit_length()
        # One packed word sorts ten times as fast as keys with a payload.
        word = (tiles.owner[None].astype(jnp.int64) << 31 | (key - FIRST)) << lane_bits
        word = jnp.sort(once(word).ravel() | iota(key.size), stable=False)
        word, following = (once(w.reshape(-1, len(key)).T) for w in (word, jnp.roll(word, -1)))
        lane = once((word & ((1 << lane_bits) - 1)).astype(jnp.int32))
        within = prefix_sum(once(jnp.stack([take(d.ravel(), lane) for d in digits])), 1)
        earlier = prefix_sum(within[:, -1], 1) - within[:, -1]
        left = within + once(earlier - take(earlier.T, tiles.first).T)[:, None]

        least = Least(*(a if a is None else tiles.spread(a) for a in self.least))  # type: ignore[arg-type]
        scorer, bits = self.addends.scorer.per_tile(tiles), tiles.stage.tie_bits
        merit = merits(scorer.sides(left, tiles.spread(self.total)), least, bits, jnp.int32(0))
        merit = jnp.where(
            word >> lane_bits != following >> lane_bits, merit, jnp.iinfo(merit.dtype).min
        )
        best = tiles.max(merit)
        ordered = (word >> lane_bits & (2**31 - 1)).astype(jnp.int32) + FIRST
        place = -tiles.max(jnp.where(merit == tiles.spread(best), -ordered, -LAST))
        return Cut(unpack(best, bits)[0], place, key)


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
    two_rows = once((2 * span.astype(jnp.float32) / rows.astype(jnp.float32)).astype(jnp.int32) + 1)
    outer = (span >> 6) + 2 * two_rows
    reach = once(log(outer) - log(two_rows))
    scale = once(jnp.float32(edges + 1) / (2 * reach + 1).astype(jnp.float32))
    above_low, below_high = (log(jnp.minimum(d + two_rows, outer)) for d in (place, span - place))
    edge = (above_low - below_high + reach).astype(jnp.float32) * scale
    return jnp.minimum(edge.astype(jnp.int32), edges)
