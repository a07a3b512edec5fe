"""Find the best split of every node of a step, over the features that each one draws."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import any_of, barrier, count_of, from_ordinal, iota, take, to_ordinal
from jaxtrees.engine.inputs import Limits, Table
from jaxtrees.engine.pool.replicas import Replicas
from jaxtrees.engine.pool.stacks import Nodes
from jaxtrees.engine.split import feature_draws
from jaxtrees.engine.split.ordering import Ordering, SortKeys
from jaxtrees.engine.split.scoring import discounted
from jaxtrees.engine.split.thresholds import Cut, Thresholds
from jaxtrees.engine.tiles import Tiles


class Splits(NamedTuple):
    """The best split of each node, where one was `found`. Only one of its replicas has it."""

    found: Bool[Array, " nodes"]
    feature: Int[Array, " nodes"]
    gain: Float[Array, " nodes"]
    #: Each row's rank in the chosen feature, and its side.
    rank: Int[Array, "width tiles"]
    left: Bool[Array, "width tiles"]
    #: Whether a node has yet to find a feature that can split it, and how many it has tried.
    unfinished: Bool[Array, " nodes"]
    turn: Int[Array, " nodes"]


class _State(NamedTuple):
    """The search so far, for each node."""

    #: How many features it has tried, and how many ways to order its rows by the next one.
    turn: Int[Array, " nodes"]
    order: Int[Array, " nodes"]
    #: The best split so far.
    feature: Int[Array, " nodes"]
    cut: Cut
    #: The merit that another must exceed: the best one's, less any discount for a category.
    to_beat: Int[Array, " nodes"]


def find_splits(
    thresholds: Thresholds,
    ordering: Ordering,
    table: Table,
    offset: Int[Array, "1 tiles"],
    row: Int[Array, "width tiles"],
    nodes: Nodes,
    replicas: Replicas,
    limits: Limits,
) -> Splits:
    """Try `max_features` features per node, then more until one can split. Ties go to the first.

    `limits` are per node. Features take turns in a loop, so their number is not compiled in.
    """
    tiles, options, seed = ordering.tiles, ordering.options, nodes.seed
    drawn, turns = draws(tiles, table, seed, limits)
    last_turn = jnp.maximum(turns - 1, 0)
    index = jnp.int32 if table.ranks.size < 2**31 else jnp.int64
    ranks_of = _reader(tiles, table, (offset + row).astype(index))
    unsplit = thresholds.row_stats.scorer(thresholds.total[:, None])[0][0]
    no_split = jnp.full_like(to_ordinal(unsplit), jnp.iinfo(to_ordinal(unsplit).dtype).min)

    # Two rows have only one split, so the first feature that makes it wins.
    wanted = jnp.ones_like(turns) if tiles.stage.ceiling == 2 else jnp.int32(limits.max_features)
    first, stop = replicas.share(nodes.turn, wanted, turns)

    def searching(state: _State) -> Bool[Array, " nodes"]:
        return (state.turn < stop) & ((state.turn < wanted) | (state.to_beat == no_split))

    def keys_of(
        feature: Int[Array, " nodes"], order: Int[Array, " nodes"], active: Bool[Array, " nodes"]
    ) -> SortKeys:
        rank = ranks_of(feature)
        if not options.random_thresholds:
            return ordering(feature, rank, order, active)
        known = jnp.where(ordering.known(rank), rank, 0)
        value = barrier(table.value(offset, tiles.spread(feature), known))
        return ordering.at_random(feature, rank, order, value, seed)

    def try_order(state: _State) -> _State:
        feature = barrier(drawn(iota(len(seed)), jnp.minimum(state.turn, last_turn)))
        active = searching(state) | (state.order > 0)
        keys = keys_of(feature, state.order, active)
        cut = thresholds.best(keys.key)
        merit = cut.merit
        if options.traits.category_levels:
            merit = discounted(merit, unsplit, keys.trust)
        better = barrier(active & (merit > state.to_beat))
        more = active & (state.order + 1 < keys.orders)
        return _State(
            state.turn + ~more,
            jnp.where(more, state.order + 1, 0),
            jnp.where(better, feature, state.feature),
            Cut(
                jnp.where(better, cut.merit, state.cut.merit),
                jnp.where(better, cut.place, state.cut.place),
                jnp.where(tiles.spread(better), cut.key, state.cut.key),
            ),
            jnp.where(better, merit, state.to_beat),
        )

    def step(state: _State) -> _State:
        state = try_order(state)
        if not tiles.stage.skips:
            return state
        stuck = searching(state) & (state.turn >= wanted) & (state.order == 0)

        def skip() -> Int[Array, " nodes"]:
            return feature_draws.skip_constant(
                tiles,
                table,
                offset + row,
                drawn,
                state.turn,
                last_turn,
                stuck,
                limits.min_samples_leaf,
            )

        return state._replace(turn=lax.cond(any_of(stuck), skip, lambda: state.turn))

    def goes_on(state: _State) -> Bool[Array, ""]:
        """Whether any node has draws left, or over half still search for any split.

        A turn costs the same for any number of nodes, so a stuck minority waits for a later step.
        """
        owed = (state.turn < jnp.minimum(wanted, stop)) | (state.order > 0)
        # One node with draws left outweighs all others. The sum of many such needs 64 bits.
        everyone = jnp.asarray(len(seed), jnp.int32 if len(seed) <= 2**15 else jnp.int64)
        return count_of(jnp.where(owed, everyone, searching(state))) > half

    zeros, half = jnp.zeros_like(seed), count_of(first < stop) // 2
    start = _State(first, zeros, zeros, Cut(no_split, zeros, jnp.zeros_like(row)), no_split)
    best = lax.while_loop(goes_on, step, start)
    gain = (from_ordinal(best.cut.merit) - unsplit) * thresholds.row_stats.gain_unit
    rank, left = ranks_of(best.feature), best.cut.goes_left(tiles)
    wins, found = replicas.winners(best.to_beat), best.to_beat != no_split
    # A replica's count of turns runs on after its share is done.
    turn = jnp.where(stop < turns, wanted, best.turn)
    unfinished = wins & ~found & (turn < turns)
    return Splits(wins & found, best.feature, gain, rank, left, unfinished, turn)


def draws(
    tiles: Tiles, table: Table, seed: Int[Array, " nodes"], limits: Limits
) -> tuple[feature_draws.Order, Int[Array, " nodes"]]:
    """The order in which each node tries features, and how many it can try."""
    if limits.feature_weights is None:
        drawn = feature_draws.even_order(seed, table.shuffles)
        turns = jnp.full_like(seed, table.shuffles.features)
    else:
        drawn = feature_draws.weighted_order(seed, limits.feature_weights)
        turns = jnp.sum(limits.feature_weights > 0, 1, dtype=jnp.int32)
    return drawn, jnp.where(tiles.count > 0, turns, 0)


def _reader(
    tiles: Tiles, table: Table, row: Int[Array, "width tiles"]
) -> Callable[[Int[Array, " nodes"]], Int[Array, "width tiles"]]:
    """A function from each node's feature to its rows' ranks, read as best suits the cache."""
    n, ranks, entries = len(table.ranks), table.ranks, table.entries
    if entries is not None:
        return lambda feature: entries.ranks(tiles.spread(feature), row)
    row_stride, feature_stride = table.width, 1
    # By column, if the stage's larger nodes have two rows in each of a column's 64-byte lines.
    if table.columns is not None and 32 * tiles.stage.ceiling > n * ranks.dtype.itemsize:
        ranks, row_stride, feature_stride = table.columns, 1, n
    start = barrier(row * row_stride)

    def ranks_of(feature: Int[Array, " nodes"]) -> Int[Array, "width tiles"]:
        cell = start + tiles.spread(feature).astype(row.dtype) * feature_stride
        return barrier(take(ranks.ravel(), cell).astype(jnp.int32))

    return ranks_of
