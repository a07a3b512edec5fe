"""Bin a table once for all nodes, and sum rows into those bins. Shallow trees are grown on this."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import (
    add_at,
    barrier,
    from_ordinal,
    iota,
    prefix_sum,
    put,
    running_count,
    take,
    to_ordinal,
)
from jaxtrees.base.ranking import rank_dtype
from jaxtrees.base.runtime import bucket
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.depthwise.bin_edges import bins_of
from jaxtrees.engine.depthwise.bundles import BUNDLE_BINS, Bundles, Histograms
from jaxtrees.engine.inputs import Options, Table

#: On a GPU, the nodes of a depth and their copies are about this many.
_COPIED_NODES = 64


class Binned(NamedTuple):
    """A table whose values are replaced by their bins. A category's bin is its level's code."""

    #: A column per feature, unless some are in `bundles`.
    bin: Int[AnyArray, "columns rows"]
    #: The least and the greatest value in each bin.
    low: Float[Array, "bins features"]
    high: Float[Array, "bins features"]
    #: Whether each feature has missing values. If so, they have the last bin to themselves.
    blanks: Bool[Array, " features"]
    bundles: Bundles | None = None

    def no_sums(self, nodes: int, planes: int) -> Histograms:
        """The histograms of nodes without rows."""
        bins = len(self.low) if self.bundles is None else max(len(self.low), BUNDLE_BINS)
        return self.by_feature(jnp.zeros((nodes, bins, len(self.bin), planes), jnp.int64))

    def by_feature(self, sums: Int[Array, "nodes bins columns planes"]) -> Histograms:
        """The features' histograms, from the columns'."""
        return (
            Histograms(sums) if self.bundles is None else self.bundles.unpack(sums, len(self.low))
        )


def bin_count(options: Options, rows: int) -> int:
    """The bins per feature that histograms have room for."""
    traits = options.traits
    most = min(traits.levels, bucket(rows), options.max_bins or 2**31)
    return max(most, traits.category_levels + traits.missing if traits.categorical else 2)


def bin_table(
    table: Table,
    columns: Float[Array, "features rows"],
    weight: Float[Array, " rows"],
    options: Options,
) -> Binned:
    """Bin every feature, with a bin per value if there is room. Weightless rows set no edge."""
    X, (d, n) = columns.T, columns.shape
    if n * d >= 2**31:
        raise ValueError(f"Boosting takes under 2^31 cells, and X is padded to {n:,} × {d:,}.")
    bins, known, drawn = bin_count(options, n), ~jnp.isnan(X), (weight > 0)[:, None]
    blanks = (drawn & ~known).any(0)
    room = min(bins, options.max_bins or bins) - blanks.astype(jnp.int32)
    rank = jnp.where(known, table.ranks.astype(jnp.int32), 0)
    bin_ = bins_of(rank.T, (known & drawn).T, weight, table.y, room).T
    if options.traits.categorical:
        bin_ = jnp.where(category_mask(options, d)[None], X.astype(jnp.int32), bin_)
    bin_ = jnp.where(known, bin_, bins - 1)
    cell, x = jnp.where(drawn, bin_ * d + iota(d)[None], bins * d).ravel(), to_ordinal(X).ravel()
    # As ordinals, since a GPU takes the maximum of floats in a loop that retries on every conflict.
    most = jnp.full(bins * d, to_ordinal(jnp.array(jnp.inf, X.dtype)))
    low = from_ordinal(most.at[cell].min(x, mode="drop"))
    high = from_ordinal((-most).at[cell].max(x, mode="drop"))
    return Binned(
        bin_.T.astype(rank_dtype(bins)), low.reshape(bins, d), high.reshape(bins, d), blanks
    )


def category_mask(options: Options, width: int) -> Bool[Array, " features"]:
    """Which of `width` columns are categories. Padding columns are not."""
    categorical = options.traits.categorical
    return jnp.array([*categorical, *[False] * (width - len(categorical))])


def cumulate(
    binned: Binned,
    words: Int[Array, "rows *planes"],
    plane: Int[AnyArray, " rows"] | None,
    node: Int[Array, " rows"],
    wanted: Bool[Array, " rows"],
    shape: tuple[int, int],
    platform: str,
) -> Histograms:
    """The sums of `words` over each node's wanted rows at or below each bin.

    `shape` is (nodes, planes), where a plane is one of the quantities that are summed. A row adds
    to every plane, or only to the one that `plane` names.
    """
    (d, n), bins, (nodes, planes) = binned.bin.shape, len(binned.low), shape
    if binned.bundles is not None:
        bins = max(bins, BUNDLE_BINS)
    # On a GPU, rows that add to one address wait in turn, so a few nodes get copies of their sums.
    copies = 1 if platform == "cpu" else max(min(_COPIED_NODES, n // (16 * bins)) // nodes, 1)
    stride = 1 if plane is None else planes
    start = (node + iota(n) % copies * nodes) * (bins * d * stride)
    start += 0 if plane is None else plane
    flat = jnp.zeros((copies * nodes * bins * d * stride, *words.shape[1:]), words.dtype)

    def add(flat: Array, feature: Array, bin_: AnyArray, start: Array, words: Array) -> Array:
        """Add rows to some features' sums. A row whose `start` is past the end adds nothing."""
        cell = start[None] + (bin_.astype(jnp.int32) * d + feature) * stride
        return add_at(flat, cell, words[None])

    if platform == "cpu":
        flat = _add_in_pieces(add, flat, binned.bin, start, words, wanted)
    else:
        flat = add(flat, iota(d)[:, None], binned.bin, jnp.where(wanted, start, len(flat)), words)
    sums = flat.reshape(copies, nodes, bins, d, planes).sum(0, dtype=flat.dtype)
    return jax.tree.map(
        lambda a: _run_along_bins(a.reshape(*a.shape[:2], -1), platform).reshape(a.shape),
        binned.by_feature(sums),
    )


def _add_in_pieces(
    add: Callable[..., Array],
    flat: Int[Array, "cells *planes"],
    bin_: Int[AnyArray, "columns rows"],
    start: Int[Array, " rows"],
    words: Int[Array, "rows *planes"],
    wanted: Bool[Array, " rows"],
) -> Int[Array, "cells *planes"]:
    """Add a piece of the wanted rows and one column at a time, which keeps the sums in cache."""
    (d, n), ends = bin_.shape, running_count(wanted)
    size = min(max(n // 4, 1), 4096)
    rows = put(jnp.zeros(n + size, jnp.int32), jnp.where(wanted, ends - 1, n + size), iota(n))

    def add_piece(i: Int[Array, ""], flat: Array) -> Array:
        row = barrier(lax.dynamic_slice_in_dim(rows, i * size, size))
        first = jnp.where(i * size + iota(size) < ends[-1], take(start, row), len(flat))
        first, piece = barrier((first, take(words, row)))

        def add_column(j: Int[Array, ""], flat: Array) -> Array:
            return add(flat, j, take(bin_.ravel(), j * n + row[None]), first, piece)

        return lax.fori_loop(jnp.int32(0), jnp.int32(d), add_column, flat)

    return lax.fori_loop(jnp.int32(0), (ends[-1] + size - 1) // size, add_piece, flat)


def _run_along_bins(
    x: Int[Array, "nodes bins cells"], platform: str
) -> Int[Array, "nodes bins cells"]:
    """The cumulative sum. On a CPU, XLA turns this loop into one pass."""
    if platform != "cpu":
        return prefix_sum(x, 1)

    def add(i: Int[Array, ""], carry: tuple[Array, Array]) -> tuple[Array, Array]:
        x, total = carry
        total = barrier(total + lax.dynamic_slice_in_dim(x, i, 1, 1, allow_negative_indices=False))
        return lax.dynamic_update_slice_in_dim(x, total, i, 1, allow_negative_indices=False), total

    return lax.fori_loop(jnp.int32(0), jnp.int32(x.shape[1]), add, (x, jnp.zeros_like(x[:, :1])))[0]
