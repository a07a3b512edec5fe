"""Find the best split of every node of a step, over the features that each one draws."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.engine import draws
from jaxtrees.engine.binning import bin_rows
from jaxtrees.engine.histogram import Histograms
from jaxtrees.engine.inputs import Limits
from jaxtrees.engine.ops import any_of, iota, once, take
from jaxtrees.engine.plan import Binning


class Splits(NamedTuple):
    """The best split of each node, where one was `found`."""

    found: Bool[Array, " nodes"]
    feature: Int[Array, " nodes"]
    gain: Float[Array, " nodes"]
    #: Each row's rank in the chosen feature, and its side.
    rank: Int[Array, "width tiles"]
    left: Bool[Array, "width tiles"]


class _Best(NamedTuple):
    merit: Int[Array, " nodes"]
    feature: Int[Array, " nodes"]
    bin: Int[Array, "width tiles"]
    total: Int[Array, "planes 1 nodes"]


def find_splits(
    histograms: Histograms,
    ranks: Int[Array, "rows features"],
    row: Int[Array, "width tiles"],
    seed: Int[Array, " nodes"],
    limits: Limits,
) -> Splits:
    """Try `max_features` features per node, then more until one can split. Ties go to the first.

    `limits` are per node. Features take turns in a loop, so their number is not compiled in.
    """
    tiles, d = histograms.tiles, ranks.shape[1]
    if limits.feature_weights is None:
        order, turns = draws.even_order(seed, d), jnp.full_like(seed, d)
    else:
        order = draws.weighted_order(seed, limits.feature_weights)
        turns = (limits.feature_weights > 0).sum(1, dtype=jnp.int32)
    turns = jnp.where(tiles.count > 0, turns, 0)
    row_start = once(row.astype(jnp.int32 if ranks.size < 2**31 else jnp.int64) * d)
    none = jnp.iinfo(jnp.int64 if tiles.stage.precise else jnp.int32).min

    def searching(turn: Int[Array, " nodes"], best: _Best) -> Bool[Array, " nodes"]:
        return (turn < turns) & ((turn < limits.max_features) | (best.merit == none))

    def ranks_of(feature: Int[Array, " nodes"]) -> Int[Array, "width tiles"]:
        return once(take(ranks.ravel(), row_start + tiles.spread(feature)).astype(jnp.int32))

    def try_feature(state: tuple[Array, _Best]) -> tuple[Array, _Best]:
        turn, best = state
        feature = once(order(iota(len(seed)), jnp.minimum(turn, d - 1)))
        bin_ = bin_rows(tiles, ranks_of(feature))
        left = histograms.cumulate(bin_)
        total = histograms.total(left)
        merit = histograms.best_merit(left, total, limits.min_samples_leaf)
        bits = histograms.index_bits
        better = once(searching(turn, best) & (merit >> bits > best.merit >> bits))
        best = _Best(
            jnp.where(better, merit, best.merit),
            jnp.where(better, feature, best.feature),
            jnp.where(tiles.spread(better), bin_, best.bin),
            total,
        )
        turn += 1
        if histograms.task.ties:
            stuck = searching(turn, best) & (turn >= limits.max_features)
            turn = lax.cond(
                any_of(stuck),
                lambda: draws.skip_constant(
                    tiles, ranks, row, order, turn, stuck, limits.min_samples_leaf
                ),
                lambda: turn,
            )
        return turn, best

    zeros = jnp.zeros_like(seed)
    total = jnp.zeros((histograms.planes, 1, len(seed)), histograms.digits.dtype)
    merit = jnp.full(len(seed), none, jnp.int64 if tiles.stage.precise else jnp.int32)
    start = _Best(merit, zeros, jnp.zeros_like(row), total)
    _, best = lax.while_loop(lambda s: any_of(searching(*s)), try_feature, (zeros, start))
    rank = ranks_of(best.feature) if tiles.stage.binning is Binning.RANGE else best.bin
    left = histograms.goes_left(best.merit, best.bin)
    gain = histograms.gain(best.merit, best.total)
    return Splits(best.merit != none, best.feature, gain, rank, left)
