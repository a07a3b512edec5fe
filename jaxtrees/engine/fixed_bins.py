"""Bin a table once for all nodes, and sum rows into those bins. Shallow trees are grown on this."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import add_at, iota, once, prefix_sum, put, running_count, take
from jaxtrees.base.ranking import rank_dtype
from jaxtrees.base.runtime import bucket
from jaxtrees.engine.inputs import Table, Task


class Binned(NamedTuple):
    """If the table may have missing values, they have the last bin. A level's bin is its code."""

    bin: Int[Array, "rows features"]
    #: The least and the greatest value in each bin.
    low: Float[Array, "bins features"]
    high: Float[Array, "bins features"]


def bin_count(task: Task, rows: int) -> int:
    most = min(task.traits.levels, bucket(rows), task.max_bins or 2**31)
    return max(
        most, task.traits.category_levels + task.traits.missing if task.traits.categorical else 2
    )


def bin_table(table: Table, X: Float[Array, "rows features"], task: Task) -> Binned:
    """Ranks that do not fit the bins are cut at Chebyshev's points, which keep rare tails apart."""
    rank, (n, d) = table.ranks.astype(jnp.int32), X.shape
    bins, known = bin_count(task, n), ~jnp.isnan(X)
    levels = jnp.where(known, rank, 0).max(0, keepdims=True) + 1
    room = min(bins, task.max_bins or bins) - (~known).any(0, keepdims=True)
    cut = (jnp.arccos(1 - (2 * rank + 1) / levels.astype(jnp.float64)) * (room / jnp.pi)).astype(
        jnp.int32
    )
    bin_ = jnp.where(levels <= room, rank, jnp.minimum(cut, room - 1))
    if task.traits.categorical:
        bin_ = jnp.where(category_mask(task, d)[None], X.astype(jnp.int32), bin_)
    bin_ = jnp.where(known, bin_, bins - 1)
    cell, x = bin_ * d + iota(d)[None], X.ravel()
    low = jnp.full(bins * d, jnp.inf, X.dtype).at[cell.ravel()].min(x)
    high = jnp.full(bins * d, -jnp.inf, X.dtype).at[cell.ravel()].max(x)
    return Binned(bin_.astype(rank_dtype(bins)), low.reshape(bins, d), high.reshape(bins, d))


def category_mask(task: Task, width: int) -> Bool[Array, " features"]:
    return jnp.array([*task.traits.categorical, *[False] * (width - len(task.traits.categorical))])


def cumulate(
    binned: Binned,
    digits: Int[Array, "adds rows"],
    plane: Int[Array, "adds rows"],
    node: Int[Array, " rows"],
    wanted: Bool[Array, " rows"],
    shape: tuple[int, int],
    chunk: int,
) -> Int[Array, "planes bins nodes features"]:
    """The sums over the wanted rows at or below each bin. `shape` is (planes, nodes).

    A table of more than `chunk` cells goes through in pieces, which skip the other rows.
    """
    (n, d), bins, (planes, nodes) = binned.bin.shape, len(binned.low), shape

    def add(flat: Array, bin_: Array, digits: Array, plane: Array, node: Array) -> Array:
        start = once((plane * (bins * nodes) + node[None]) * d)
        cell = start[..., None] + (bin_.astype(jnp.int32) * (nodes * d) + iota(d)[None])[None]
        return add_at(flat, cell, digits[..., None])

    flat = jnp.zeros(planes * bins * nodes * d, digits.dtype)
    if n * d <= 4 * chunk:
        flat = add(flat, binned.bin, jnp.where(wanted[None], digits, 0), plane, node)
    else:
        size, ends = max(chunk // d, 1), running_count(wanted)
        rows = put(jnp.zeros(n + size, jnp.int32), jnp.where(wanted, ends - 1, n + size), iota(n))

        def add_piece(i: Int[Array, ""], flat: Array) -> Array:
            row, real = (
                lax.dynamic_slice_in_dim(rows, i * size, size),
                i * size + iota(size) < ends[-1],
            )
            own = jnp.where(real[None], jnp.stack([take(a, row) for a in digits]), 0)
            planes = jnp.stack([take(a, row) for a in plane])
            return add(flat, *once((take(binned.bin, row), own, planes, take(node, row))))

        flat = lax.fori_loop(jnp.int32(0), (ends[-1] + size - 1) // size, add_piece, flat)
    return prefix_sum(flat.reshape(planes, bins, nodes * d), 1).reshape(planes, bins, nodes, d)
