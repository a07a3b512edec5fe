"""Draw the rows of a batch of trees, for the grower or again for out-of-bag measures."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped, UInt32

from jaxtrees.base.kernels import THREADING, kernel
from jaxtrees.base.ops import iota, take
from jaxtrees.base.runtime import bucket, padded
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.sampling import Resample, Sampler, counts_of, gives_counts, seed_of
from jaxtrees.engine.split.fixed_point import Segments, to_fixed

#: What `redraw` draws in one call, unless a single tree has more rows.
_CELLS, _TREES = 2**16, 32


def redraw(
    sampler: Sampler,
    seed: int,
    y: Shaped[np.ndarray, " rows"],
    chance: Float[np.ndarray, " rows"] | None,
    trees: range,
) -> Iterator[Float[np.ndarray, "trees rows"]]:
    """How often each row entered each tree of one set's forest, in runs. It needs no ranked table.

    `chance` holds the row weights of a built-in sampler that draws with replacement.
    """
    rows, built_in = len(y), isinstance(sampler, Resample)
    cells = bucket(rows, _CELLS)
    width = min(cells // rows, _TREES)
    targets = None if built_in else y.astype(np.float64 if y.dtype.kind == "f" else np.int32)
    source = Source(sampler, targets, None if chance is None else padded(chance, cells), rows)
    for first in range(trees.start, trees.stop, width):
        run = range(first, min(first + width, trees.stop))
        batch = Batch.of(key_data(seed)[None], trees.stop, 0, [run], _TREES)
        drawn = _draw_batch(batch, source, None if built_in else rows, cells)
        yield np.asarray(drawn.weight)[: len(run) * rows].reshape(-1, rows).astype(float)


class Batch(NamedTuple):
    """The trees to grow in one call, padded to a fixed number."""

    #: The key of each tree's training set, the tree's number in that set, and the set's first row.
    key: UInt32[AnyArray, "trees 2"]
    number: Int[AnyArray, " trees"]
    offset: Int[AnyArray, " trees"]
    #: False for padding.
    wanted: Bool[AnyArray, " trees"]

    @classmethod
    def of(
        cls,
        keys: UInt32[np.ndarray, "sets 2"],
        per_set: int,
        capacity: int,
        shares: list[range],
        width: int,
    ) -> Batch:
        """`width` entries for each share of the trees, which are numbered set by set."""
        tree = np.array([share.start for share in shares])[:, None] + np.arange(width)
        wanted = (tree < np.array([share.stop for share in shares])[:, None]).ravel()
        set_, number = np.divmod(tree.ravel() * wanted, per_set)
        return cls(keys[set_], number, (set_ * capacity).astype(np.int32), wanted)


class Source(NamedTuple):
    """The training sets that trees draw their rows from, and how they draw them."""

    sampler: Sampler
    #: The targets, which only a user's sampler needs.
    y: Shaped[AnyArray, " stacked"] | None
    #: Each row's weight, or None if all are equal.
    weight: Float[AnyArray, " stacked"] | None
    #: The rows in each set.
    rows: int


class Drawn(NamedTuple):
    """The random part of each tree of a batch."""

    #: The weight of every row in the first tree, then in the second, and so on.
    weight: Shaped[Array, " cells"]
    total: Float[Array, " trees"]
    seed: UInt32[Array, " trees"]


def draw_batch(batch: Batch, source: Source, fixed_rows: int | None, cells: int) -> Drawn:
    """Draw each row's weight in each tree, into an array of `cells` entries.

    A bootstrap draws rows in proportion to their weights. Other samplers' counts multiply them.
    A user's sampler needs the number of rows as a shape, which `fixed_rows` gives.
    """
    sampler, y, weight, rows = source
    keys = jax.random.wrap_key_data(jnp.asarray(batch.key), impl="threefry2x32")
    keys = jax.vmap(jax.random.fold_in)(keys, batch.number)
    tree, row = lax.div(iota(cells), jnp.int32(rows)), lax.rem(iota(cells), jnp.int32(rows))
    entry = jnp.minimum(tree, len(keys) - 1)
    wanted = (tree == entry) & take(batch.wanted, entry)
    if weight is not None:
        weight = jnp.where(wanted, take(weight, take(batch.offset, entry) + row), 0)
    if isinstance(sampler, Resample):
        counts = sampler.draw(keys, rows, cells, weight)
        counts = counts if weight is None or sampler.replace else counts * weight
    else:
        assert y is not None
        assert fixed_rows is not None
        count = cells // fixed_rows
        targets = jax.vmap(partial(lax.dynamic_slice_in_dim, y, slice_size=fixed_rows))
        counts = jax.vmap(partial(counts_of, sampler))(keys[:count], targets(batch.offset[:count]))
        counts = jnp.pad(counts.ravel(), (0, cells - counts.size))
        counts = counts if weight is None else counts * weight
    counts, seed = jnp.where(wanted, counts, 0), jax.vmap(seed_of)(keys)
    if isinstance(sampler, Resample) and gives_counts(sampler, weight):
        total = jnp.full(len(keys), rows if sampler.size is None else sampler.size, float)
        return Drawn(counts.astype(jnp.uint8), total, seed)
    trees = Segments(tree, jnp.full(len(keys), rows, jnp.int32))
    fixed = to_fixed(trees, counts.astype(float), 62)
    return Drawn(counts.astype(float), trees.sum(fixed.integers) * fixed.unit, seed)


_draw_batch = kernel("fixed_rows", "cells", without=(THREADING,))(draw_batch)


def check_counts(counts: Float[np.ndarray, "trees rows"]) -> None:
    """Refuse what a user's sampler returned, if no tree can be grown from it."""
    if not (np.isfinite(counts).all() and counts.min() >= 0):
        raise ValueError("sampler returned a count that is negative or not finite.")
    if not counts.any(1).all():
        raise ValueError("sampler returned 0 for every row, which leaves a tree nothing to fit.")


def key_data(seed: int) -> UInt32[np.ndarray, "2"]:
    """The data of `jax.random.key(seed)`, without running anything on a device."""
    return np.array(divmod(seed, 2**32), np.uint32)
