"""Grow any number of trees in batches of one fixed size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import dynamic_slice_in_dim
from jaxtyping import Array, Float, Int, Shaped, UInt32

from jaxtrees.base.ops import iota
from jaxtrees.base.runtime import (
    bucket,
    device_threads,
    kernel,
    map_threads,
    padded,
    platform,
    releasable_copy,
)
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.grow import grow
from jaxtrees.engine.inputs import Roots
from jaxtrees.engine.plan import pool_size
from jaxtrees.engine.sampling import Resample, Sampler, counts_of, seed_of
from jaxtrees.engine.settings import Recipe
from jaxtrees.engine.tree import Forest
from jaxtrees.trees.convert import list_levels, to_forest, to_nodes
from jaxtrees.trees.gains import split_gains
from jaxtrees.trees.pruning import keep_best_first, weakest_links

_grow = kernel("task", "size", "platform")(grow)


@dataclass(frozen=True)
class Grower:
    """A forest of `per_set` trees on each training set. Trees are numbered set by set.

    A tree depends on its set, the set's key and its number within the set, and on nothing else.
    """

    sets: TrainingSets
    recipe: Recipe
    #: The data of one Threefry key per set.
    keys: UInt32[np.ndarray, "sets 2"]
    per_set: int
    #: Roughly how many trees should share a batch, if they are small.
    together: int = 32

    @cached_property
    def pool(self) -> int:
        """Rows per batch."""
        rows, outputs = self.sets.capacity, self.recipe.task.n_classes or 1
        return pool_size(rows, self.together, outputs, platform())

    @property
    def _width(self) -> int:
        """The most trees in a batch. A bootstrap of a set fills 32% to 63% of its capacity."""
        return 1 if self.together == 1 else 3 * self.pool // self.sets.capacity

    def batches(self, trees: range) -> Iterator[Forest]:
        """Grow trees in order on this thread. Each batch comes back as unpadded NumPy arrays."""
        task, limits = self.sets.specialise(self.recipe.task), self.recipe.limits
        if limits.feature_weights is not None:
            padding = self.sets.table.ranks.shape[1] - limits.feature_weights.shape[1]
            weights: Any = np.pad(limits.feature_weights, ((0, 0), (0, padding)))
            limits = limits._replace(feature_weights=weights)
        while trees:
            weight, roots = self._draw(trees)
            grown = _grow(self.sets.table, weight, roots, limits, task, self.pool, platform())
            slots, bounds, _ = jax.device_get(grown.forest)
            bounds = bounds[: np.count_nonzero(np.diff(bounds)) + 1]
            slots = jax.tree.map(lambda a, used=bounds[-1]: releasable_copy(a[:used]), slots)
            yield self._finish(Forest(slots, bounds), grown.row)
            trees = trees[len(bounds) - 1 :]

    def all_batches(self, threads: int) -> Iterator[Forest]:
        """Grow every tree, in order, in batches that keep the threads evenly busy."""
        total, threads = len(self.keys) * self.per_set, device_threads(threads)
        size = np.count_nonzero(np.asarray(self._draw(range(total))[0]), axis=1)
        # A little slack spares most batches a second pass for a tree that did not fit.
        per_batch = int(np.clip(0.98 * self.pool / size[:total].mean(), 1, self._width))
        count = min(-(-total // (per_batch * threads)) * threads, total)
        parts = [range(a, b) for a, b in pairwise(np.arange(count + 1) * total // count)]
        return chain.from_iterable(map_threads(lambda p: list(self.batches(p)), parts, threads))

    def _finish(self, forest: Forest, row: Int[Array, " pool"]) -> Forest:
        """List the levels of category splits, and prune."""
        recipe, codes = self.recipe, self.sets.codes
        if codes is None and not recipe.max_leaf_nodes and not recipe.ccp_alpha:
            return forest
        nodes, criterion = to_nodes(forest), recipe.task.criterion
        if recipe.max_leaf_nodes:
            nodes = keep_best_first(nodes, split_gains(nodes, criterion), recipe.max_leaf_nodes)
        if recipe.ccp_alpha:
            alpha, _ = weakest_links(nodes, split_gains(nodes, criterion))
            nodes = nodes.collapse(alpha <= recipe.ccp_alpha * (1 + 1e-12))
        if codes is not None:
            nodes = list_levels(nodes, np.asarray(row), codes, self.sets.traits.categorical)
        return to_forest(nodes, codes is not None)

    def _draw(self, trees: range) -> tuple[Float[Array, "width capacity"], Roots]:
        """The row weights and roots of the next batch. Trees past the range get no rows."""
        sets, sampler, count = self.sets, self.recipe.sampler, min(len(trees), self._width)
        set_, number = np.divmod(padded(np.asarray(trees[:count]), self._width), self.per_set)
        offset = (set_ * sets.capacity).astype(np.int32)
        fixed = None if isinstance(sampler, Resample) else sets.rows
        batch = _Batch(self.keys[set_], number, offset)
        weight, seed = _sample(
            batch, count, sampler, sets.table.y, sets.weight, sets.rows, fixed, sets.capacity
        )
        if fixed:
            _check_counts(np.asarray(weight)[:count])
        return weight, Roots(seed, offset, offset)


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
    rows, capacity = len(y), bucket(len(y), 512)
    width = int(np.clip(2**22 // capacity, 1, 32))
    fixed = None if isinstance(sampler, Resample) else rows
    targets: Any = padded(y, capacity, np.float64 if y.dtype.kind == "f" else np.int32)
    weight: Any = None if chance is None else padded(chance, capacity)
    keys, offset = np.tile(key_data(seed), (width, 1)), np.zeros(width, np.int32)
    for first in range(trees.start, trees.stop, width):
        batch, count = (
            _Batch(keys, first + np.arange(width), offset),
            min(trees.stop - first, width),
        )
        counts, _ = _sample(batch, count, sampler, targets, weight, rows, fixed, capacity)
        yield np.asarray(counts)[:count, :rows]


class _Batch(NamedTuple):
    """For each tree: its set's key, its number within the set, and the set's first row."""

    key: UInt32[Any, "*trees 2"]
    number: Int[Any, " *trees"]
    offset: Int[Any, " *trees"]


@kernel("fixed_rows", "capacity")
def _sample(
    batch: _Batch,
    count: int,
    sampler: Sampler,
    y: Shaped[Array, " stacked"],
    weight: Float[Array, " stacked"] | None,
    rows: int,
    fixed_rows: int | None,
    capacity: int,
) -> tuple[Float[Array, "trees capacity"], UInt32[Array, " trees"]]:
    """A bootstrap draws rows in proportion to their weights. Other counts multiply them."""

    def one(tree: _Batch) -> tuple[Array, Array]:
        key = jax.random.fold_in(
            jax.random.wrap_key_data(tree.key, impl="threefry2x32"), tree.number
        )
        own = None if weight is None else dynamic_slice_in_dim(weight, tree.offset, capacity)
        if isinstance(sampler, Resample):
            counts = sampler.draw(key, rows, capacity, own)
            own = None if sampler.replace else own
        else:
            assert fixed_rows is not None
            counts = counts_of(sampler, key, dynamic_slice_in_dim(y, tree.offset, fixed_rows))
            counts = jnp.pad(counts, (0, capacity - fixed_rows))
        return counts if own is None else counts * own, seed_of(key)

    counts, seed = jax.vmap(one)(batch)
    return jnp.where(iota(len(seed))[:, None] < count, counts, 0).astype(jnp.float64), seed


def _check_counts(counts: Float[np.ndarray, "trees capacity"]) -> None:
    if not (np.isfinite(counts).all() and counts.min() >= 0):
        raise ValueError("sampler returned a count that is negative or not finite.")
    if not counts.any(1).all():
        raise ValueError("sampler returned 0 for every row, which leaves a tree nothing to fit.")


def key_data(seed: int) -> UInt32[np.ndarray, "2"]:
    """The data of `jax.random.key(seed)`, without running anything on a device."""
    return np.array(divmod(seed, 2**32), np.uint32)
