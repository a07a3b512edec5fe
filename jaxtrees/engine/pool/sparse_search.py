"""Find the best splits in a sparse table, at a cost that follows the drawn columns' entries.

A trial is one node's look at one column. Its lanes hold the column's entries in the order of their
values, and those of rows outside the node add nothing. The node's other rows are its zeros.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int

from jaxtrees.base.ops import (
    add_at,
    any_of,
    barrier,
    from_ordinal,
    iota,
    prefix_sum,
    take,
    to_ordinal,
)
from jaxtrees.engine.entries import ZEROS, Entries
from jaxtrees.engine.inputs import Limits, Options, Table
from jaxtrees.engine.pool.search import Splits, draws
from jaxtrees.engine.pool.stacks import Nodes
from jaxtrees.engine.split.ordering import LAST
from jaxtrees.engine.split.scoring import merits
from jaxtrees.engine.split.sorting import best_candidate, running_sums
from jaxtrees.engine.split.thresholds import Thresholds
from jaxtrees.engine.tiles import Tiles

#: Entries per tile, unless the average column is shorter.
_WIDTH = 4


class _State(NamedTuple):
    """For each node, how many features it has tried, and the best split so far."""

    turn: Int[Array, " nodes"]
    merit: Int[Array, " nodes"]
    feature: Int[Array, " nodes"]
    #: The last rank on its left.
    cut: Int[Array, " nodes"]


@dataclass(frozen=True)
class SparseSearch:
    """The nodes of one step, and where to find their rows."""

    thresholds: Thresholds
    table: Table
    options: Options
    nodes: Nodes
    #: Row r of a node's tree is at `places[offset + r]` in the pool, or at -1 if it is out of bag.
    places: Int[Array, " cells"]
    offset: Int[Array, " nodes"]

    @property
    def _entries(self) -> Entries:
        assert self.table.entries is not None
        return self.table.entries

    def find_splits(self, row: Int[Array, "width tiles"], limits: Limits) -> Splits:
        """What `search.find_splits` gives with exact search."""
        tiles, row_stats = self.thresholds.tiles, self.thresholds.row_stats
        traits = self.options.traits
        drawn, turns = draws(tiles, self.table, self.nodes.seed, limits)
        wanted, nodes = jnp.minimum(jnp.int32(limits.max_features), turns), len(turns)
        unsplit = row_stats.scorer(self.thresholds.total[:, None])[0][0]
        none = jnp.iinfo(to_ordinal(unsplit).dtype).min
        # Trials get half as many lanes as the step's rows, unless the longest column needs more.
        width = min(_WIDTH, traits.mean_entries)
        size = max(traits.most_entries, tiles.stage.tiles * tiles.stage.width // 2) // width
        stage = replace(tiles.stage, ceiling=size * width, width=width, tiles=size, nodes=size)
        trial, stats = iota(size), self._row_stats()

        def owed(state: _State) -> Int[Array, " nodes"]:
            """The draws that are left, or if none of those could split the node, as many again."""
            further = jnp.where(state.merit == none, jnp.maximum(wanted, 16), 0)
            left = jnp.where(state.turn < wanted, wanted - state.turn, further)
            return jnp.minimum(left, jnp.minimum(turns - state.turn, size))

        def try_some(state: _State) -> _State:
            count = barrier(owed(state))
            # Saturating keeps the sum within 32 bits. Trials past the last lane wait in any case.
            ends = jnp.minimum(prefix_sum(count.astype(jnp.int64)), 2 * size).astype(jnp.int32)
            node = jnp.minimum(prefix_sum(add_at(0 * trial, ends, jnp.int32(1))), nodes - 1)
            node, real = barrier((node, trial < ends[-1]))
            turn = barrier(jnp.where(real, trial + take(state.turn - (ends - count), node), 0))
            feature = barrier(drawn(node, turn))
            first, length = self._entries.span(feature)
            tiles_so_far = prefix_sum(stage.tiles_for(length).astype(jnp.int64))
            real = barrier(real & (tiles_so_far <= size))
            trials = Tiles.cover(stage, jnp.where(real, length, 0))
            merit, cut = self._best_cuts(trials, node, feature, first, *stats)

            def highest(x: Array) -> Array:
                return jax.ops.segment_max(x, node, nodes, mode="promise_in_bounds")

            # Past the wanted draws, only the first feature that can split the node counts.
            valid, late = real & (merit != none), turn >= take(wanted, node)
            earliest = take(highest(jnp.where(valid, -turn, -LAST)), node)
            merit = barrier(jnp.where(valid & (~late | (turn == -earliest)), merit, none))
            best = highest(merit)
            winner = -highest(jnp.where(merit == take(best, node), -trial, 1 - size))
            winner, better = jnp.clip(winner, 0, size - 1), best > state.merit
            return _State(
                add_at(state.turn, node, real),
                jnp.where(better, best, state.merit),
                jnp.where(better, take(feature, winner), state.feature),
                jnp.where(better, take(cut, winner), state.cut),
            )

        zeros = jnp.zeros_like(turns)
        start = _State(zeros, jnp.full_like(to_ordinal(unsplit), none), zeros, zeros)
        best = lax.while_loop(lambda state: any_of(owed(state) > 0), try_some, start)
        gain = (from_ordinal(best.merit) - unsplit) * row_stats.gain_unit
        rank = self._entries.ranks(tiles.spread(best.feature), row)
        left = barrier(rank <= tiles.spread(best.cut))
        return Splits(best.merit != none, best.feature, gain, rank, left, zeros > 0, best.turn)

    def _row_stats(self) -> tuple[Array, Array, Array]:
        """The step's words and classes, tile after tile, and where each node's start."""
        tiles, row_stats = self.thresholds.tiles, self.thresholds.row_stats
        words, plane = (a.mT.reshape(len(a), -1) for a in (row_stats.words, row_stats.plane))
        spans = tiles.stage.tiles_for(tiles.count)
        return barrier((words, plane, (prefix_sum(spans) - spans) * tiles.stage.width))

    def _best_cuts(
        self,
        trials: Tiles,
        node: Int[Array, " trials"],
        feature: Int[Array, " trials"],
        first: Int[Array, " trials"],
        words: Int[Array, "adds lanes"],
        plane: Int[Array, "adds #lanes"],
        first_lane: Int[Array, " nodes"],
    ) -> tuple[Int[Array, " trials"], Int[Array, " trials"]]:
        """Each trial's best merit, and the last rank on the left of that cut."""
        entries, row_stats, real = self._entries, self.thresholds.row_stats, trials.real
        # These tiles spread a node's values straight to the lanes of its trials.
        of_node = replace(trials, owner=barrier(take(node, trials.owner)))
        entry = barrier(trials.spread(first) + jnp.where(real, trials.place, 0))
        row, rank = barrier((take(entries.sorted_row, entry), take(entries.sorted_rank, entry)))
        stored = real & (row != ZEROS)
        place = barrier(take(self.places, of_node.spread(self.offset) + jnp.where(stored, row, 0)))
        place -= of_node.spread(self.nodes.start)
        inside = stored & (place >= 0) & (place < of_node.spread(self.nodes.size))
        lane = barrier(jnp.where(inside, of_node.spread(first_lane) + place, -1))
        found = barrier(jnp.stack([take(a, jnp.maximum(lane, 0)) for a in words]))
        own = replace(row_stats, words=jnp.where(lane[None] >= 0, found, 0))
        if row_stats.scorer.statistic_unit is None:  # A row adds only to its class's plane.
            own = replace(own, plane=barrier(take(plane[0], jnp.maximum(lane, 0)))[None])
        words = barrier(own.dense().words)

        total = of_node.spread(self.thresholds.total)
        past_zero = rank >> 1 >= trials.spread(take(entries.zero_rank, feature))
        zeros = jnp.where(past_zero[None], total - trials.spread(trials.sum(words)), 0)
        left = barrier(running_sums(trials, words) + zeros)
        least, bits = jax.tree.map(of_node.spread, self.thresholds.least), trials.stage.tie_bits
        merit = merits(
            row_stats.scorer.per_tile(of_node).sides(left, total), least, bits, jnp.int32(0)
        )
        return best_candidate(trials, merit, rank >> 1, real & (rank & 1 > 0))
