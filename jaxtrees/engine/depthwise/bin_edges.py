"""Choose the bins of a feature that has more values than there is room for.

Most bins hold equal weight. A few more edges keep a rare class or a spike in a tail apart from its
neighbours, since no later split can divide a fixed bin.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxtrees.base.ops import add_at, iota, take
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.plan import MAX_CLASSES
from jaxtrees.engine.split.fixed_point import to_fixed_whole

#: Bins also end this many values from either end of a feature.
_TAIL = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32)
#: In the outer 1 / `_OUTER` of the values at each end, an edge lies where the target changes most.
_OUTER = 8


def bins_of(
    rank: Int[Array, "features rows"],
    counted: Bool[Array, "features rows"],
    weight: Float[Array, " rows"],
    y: Shaped[AnyArray, " rows"],
    room: Int[Array, " features"],
) -> Int[Array, "features rows"]:
    """Each cell's bin, below its feature's `room`. Only the `counted` cells decide the edges."""
    weight = weight.astype(jnp.float64)
    fixed_weight = jnp.maximum(to_fixed_whole(weight, 61).integers, 1)
    target = jnp.where(weight > 0, weight * _target(y, fixed_weight * (weight > 0)), 0)
    target = to_fixed_whole(target, 61).integers

    def bin_feature(feature: tuple[Array, Array, Array]) -> Int[Array, " rows"]:
        rank, counted, room = feature
        zeros = jnp.zeros(len(rank), jnp.int64)
        mass, total = (
            add_at(zeros, rank, jnp.where(counted, x, 0)) for x in (fixed_weight, target)
        )
        return take(_bin_of_rank(mass, total, room), rank)

    # A feature at a time, which bounds the memory and keeps the sums in cache.
    return lax.map(bin_feature, (rank, counted, room))


def _bin_of_rank(
    weight: Int[Array, " ranks"], target: Int[Array, " ranks"], room: Int[Array, ""]
) -> Int[Array, " ranks"]:
    """The bin of each rank, from the summed weight and weighted target of its rows."""
    place = jnp.maximum(jnp.cumsum(weight > 0, dtype=jnp.int32) - 1, 0)
    values = place[-1] + 1
    tail_edges, target_edges = jnp.minimum(room // 20, len(_TAIL)), (room >= 20).astype(jnp.int32)
    bin_ = _even_bins(weight, room - 2 * (tail_edges + target_edges))
    for index, edge in enumerate(_TAIL):
        passed = (place >= edge).astype(jnp.int32) + (place >= values - edge)
        bin_ += jnp.where(index < tail_edges, passed, 0)
    below = jnp.cumsum(weight), jnp.cumsum(target)
    for outer in (place < values // _OUTER, place >= values - values // _OUTER):
        bin_ += target_edges * (iota(len(weight)) > _best_cut(below, outer))
    return jnp.where(values <= room, place, bin_)


def _even_bins(weight: Int[Array, " ranks"], bins: Int[Array, ""]) -> Int[Array, " ranks"]:
    """Bins of equal weight, except that a heavy value takes only one and leaves the rest free."""

    def lower(_: Array, most: Int[Array, ""]) -> Int[Array, ""]:
        """Lower the cap on a value's weight to an even share of what the lighter ones weigh."""
        heavy = weight > most
        rest = jnp.where(heavy, 0, weight).sum()
        return jnp.where(rest > 0, rest // jnp.maximum(bins - heavy.sum(), 1) + 1, most)

    weight = jnp.minimum(weight, lax.fori_loop(0, 4, lower, weight.sum()))
    ends = jnp.cumsum(weight)
    middle = (ends - weight // 2) / jnp.maximum(ends[-1], 1) * bins
    return jnp.minimum(middle.astype(jnp.int32), bins - 1)


def _best_cut(below: tuple[Array, Array], within: Bool[Array, " ranks"]) -> Int[Array, ""]:
    """The last rank on the left of the least-squares split of a run of ranks.

    `below` holds the running sums of the weight and of the weighted target.
    """
    rank, n = iota(len(within)), len(within)
    first, last = jnp.where(within, rank, n - 1).min(), jnp.where(within, rank, 0).max()
    left = [a - jnp.where(first > 0, a[jnp.maximum(first - 1, 0)], 0) for a in below]
    right = [a[last] - a for a in below]
    score = sum(total.astype(float) ** 2 / jnp.maximum(w, 1) for w, total in (left, right))
    score = jnp.where(within & (left[0] > 0) & (right[0] > 0), score, -1)
    return jnp.where(score == score.max(), rank, n).min()


def _target(y: Shaped[AnyArray, " rows"], weight: Int[Array, " rows"]) -> Float[Array, " rows"]:
    """One number per row, within ±2. A class is the farther from 0 the rarer it is."""
    if jnp.issubdtype(y.dtype, jnp.integer):
        total = take(add_at(jnp.zeros(MAX_CLASSES, jnp.int64), jnp.asarray(y), weight), y)
        # The small second term sets apart classes of equal weight.
        return jnp.maximum(total, 1).astype(float) ** -0.5 * (1 + y / (y.max() + 1))
    y = y.astype(jnp.float64)
    low, high = jnp.where(weight > 0, y, jnp.inf).min(), jnp.where(weight > 0, y, -jnp.inf).max()
    return (y / 2 - low / 2) / jnp.where(high > low, high / 2 - low / 2, 1)
