"""Grow any number of trees in batches of one fixed size."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Shaped, UInt32

from jaxtrees.batching.runtime import device_threads, kernel, map_threads, padded
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.grow import grow
from jaxtrees.engine.inputs import Roots
from jaxtrees.engine.ops import iota
from jaxtrees.engine.plan import platform, pool_size
from jaxtrees.engine.sampling import PaddedSampler, Sampler, counts_of, seed_of
from jaxtrees.engine.settings import Recipe
from jaxtrees.engine.tree import Forest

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
        task = replace(self.recipe.task, ties=self.sets.ties, levels=self.sets.levels)
        while trees:
            weight, roots = self._draw(trees)
            slots, bounds = jax.device_get(
                _grow(
                    self.sets.table, weight, roots, self.recipe.limits, task, self.pool, platform()
                )
            )
            grown = np.count_nonzero(np.diff(bounds))
            yield Forest(
                jax.tree.map(lambda a, n=bounds[-1]: a[:n].copy(), slots), bounds[: grown + 1]
            )
            trees = trees[grown:]

    def all_batches(self, threads: int) -> Iterator[Forest]:
        """Grow every tree, in order, in batches that keep the threads evenly busy."""
        total, threads = len(self.keys) * self.per_set, device_threads(threads)
        size = np.count_nonzero(np.asarray(self._draw(range(total))[0]), axis=1)
        # A little slack spares most batches a second pass for a tree that did not fit.
        per_batch = int(np.clip(0.98 * self.pool / size[:total].mean(), 1, self._width))
        count = min(-(-total // (per_batch * threads)) * threads, total)
        parts = [range(a, b) for a, b in pairwise(np.arange(count + 1) * total // count)]
        return chain.from_iterable(map_threads(lambda p: list(self.batches(p)), parts, threads))

    def _draw(self, trees: range) -> tuple[Float[Array, "width capacity"], Roots]:
        """The row weights and roots of the next batch. Trees past the range get no rows."""
        sets, sampler, count = self.sets, self.recipe.sampler, min(len(trees), self._width)
        set_, number = np.divmod(padded(np.asarray(trees[:count]), self._width), self.per_set)
        offset = (set_ * sets.capacity).astype(np.int32)
        fixed = None if isinstance(sampler, PaddedSampler) else sets.rows
        weight, seed = _sample(
            self.keys[set_],
            number,
            count,
            sets.table.y,
            offset,
            sets.rows,
            fixed,
            sets.capacity,
            sampler,
        )
        if fixed:
            _check_counts(np.asarray(weight)[:count])
        return weight, Roots(seed, offset, offset)


@kernel("fixed_rows", "capacity", "sampler")
def _sample(
    keys: UInt32[np.ndarray, "trees 2"],
    number: Int[np.ndarray, " trees"],
    count: int,
    y: Shaped[Array, " targets"],
    offset: Int[np.ndarray, " trees"],
    rows: int,
    fixed_rows: int | None,
    capacity: int,
    sampler: Sampler,
) -> tuple[Float[Array, "trees capacity"], UInt32[Array, " trees"]]:
    def one(data: ArrayLike, number: ArrayLike, offset: ArrayLike) -> tuple[Array, Array]:
        key = jax.random.fold_in(
            jax.random.wrap_key_data(jnp.asarray(data), impl="threefry2x32"), number
        )
        if isinstance(sampler, PaddedSampler):
            return sampler.draw(key, rows, capacity), seed_of(key)
        assert fixed_rows is not None
        counts = counts_of(sampler, key, jax.lax.dynamic_slice_in_dim(y, offset, fixed_rows))
        return jnp.pad(counts, (0, capacity - fixed_rows)), seed_of(key)

    counts, seed = jax.vmap(one)(keys, number, offset)
    return jnp.where(iota(len(seed))[:, None] < count, counts, 0).astype(jnp.float32), seed


def _check_counts(counts: Float[np.ndarray, "trees capacity"]) -> None:
    if not (np.isfinite(counts).all() and counts.min() >= 0):
        raise ValueError("sampler returned a count that is negative or not finite.")
    if not counts.any(1).all():
        raise ValueError("sampler returned 0 for every row, which leaves a tree nothing to fit.")


def key_data(seed: int) -> UInt32[np.ndarray, "2"]:
    """The data of `jax.random.key(seed)`, without running anything on a device."""
    return np.array(divmod(seed, 2**32), np.uint32)
