"""Grow any number of trees in batches of one fixed size.

A batch runs in a general program, which serves tables of many sizes, or in one that is specialised
for this table. Both grow the same trees, and `payoff.py` chooses between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from math import log2

import jax
import numpy as np
from jaxtyping import Array, Int, UInt32

from jaxtrees.base.fetching import fetch_leading
from jaxtrees.base.runtime import (
    device_threads,
    is_out_of_memory,
    map_threads,
    platform,
    releasable_copy,
)
from jaxtrees.base.sharding import local_mesh, shares_of
from jaxtrees.batching.bagging import Batch
from jaxtrees.batching.general import Size, general_options, size_for
from jaxtrees.batching.payoff import Payoff
from jaxtrees.batching.program import GrowerProgram
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.plan import pool_size
from jaxtrees.engine.sampling import Resample
from jaxtrees.engine.settings import ResolvedSettings
from jaxtrees.engine.tree import Forest
from jaxtrees.trees.convert import to_forest, to_nodes
from jaxtrees.trees.gains import split_gains
from jaxtrees.trees.levels import list_levels
from jaxtrees.trees.pruning import keep_best_first, weakest_links

#: The seconds that a specialised program takes to compile.
_COMPILE_SECONDS = 10.0
#: The seconds that a core takes per row, depth and drawn feature.
_PER_VISIT = 5e-9
#: A GPU counts as this many cores in that estimate.
_GPU_CORES = 32


@dataclass(frozen=True)
class Grower:
    """A forest of `per_set` trees on each training set. Trees are numbered set by set.

    A tree depends on its set, the set's key and its number within the set, and on nothing else.
    """

    sets: TrainingSets
    resolved: ResolvedSettings
    #: The data of one Threefry key per set.
    keys: UInt32[np.ndarray, "sets 2"]
    per_set: int
    #: Roughly how many trees should share a batch, if they are small.
    together: int = 32
    #: How many growers like this one the whole job runs one after another. A specialised program
    #: would serve them all, so this multiplies the time that it saves.
    in_turn: float = 1.0
    #: How many threads grow its trees.
    threads: int = 1
    #: Whether a batch has run out of memory. General programs cannot shrink, so none is used.
    cramped: bool = False

    def batches(self, trees: range) -> Iterator[Forest]:
        """Grow trees on this thread. They come in order, in batches of unpadded NumPy arrays.

        If the device runs out of memory, the rest grow in smaller batches.
        """
        try:
            for forest in self._batches(trees):
                trees = trees[len(forest.bounds) - 1 :]
                yield forest
            return
        except jax.errors.JaxRuntimeError as error:
            if not is_out_of_memory(error) or (self.cramped and self.together == 1):
                raise
        # Outside the handler, where the traceback no longer holds the failed batch's arrays.
        yield from self._smaller.batches(trees)

    @cached_property
    def _smaller(self) -> Grower:
        together = self._specialised.layout.pool // self.sets.capacity // 2
        return replace(self, together=max(together, 1), cramped=True)

    def _batches(self, trees: range) -> Iterator[Forest]:
        while trees and self._is_general:
            with self._payoff.charging(self._threads):
                (forest,) = self._batch(self._general, [trees])
            trees = trees[len(forest.bounds) - 1 :]
            yield forest
        if not trees:
            return
        shares = _divide(trees, self._specialised.devices)
        done: list[list[Forest]] = [[] for _ in shares]
        while any(shares):
            forests = iter(self._batch(self._specialised, shares))
            for device in (device for device, share in enumerate(shares) if share):
                done[device].append(next(forests))
                shares[device] = shares[device][len(done[device][-1].bounds) - 1 :]
            while done[0]:
                yield done[0].pop()
        yield from chain.from_iterable(done)

    def all_batches(self) -> Iterator[Forest]:
        """Grow every tree, in order, in batches that keep the threads evenly busy."""
        trees, threads = range(self._n_trees), self._threads
        program = self._general if self._is_general else self._specialised
        # A little slack spares most batches a second pass for a tree that did not fit.
        fitting = 0.98 * program.layout.pool / self._tree_size(program)
        per_call = int(np.clip(fitting, 1, program.most_trees)) * program.devices
        count = -(-len(trees) // (per_call * threads)) * threads
        parts = _divide(trees, min(count, len(trees)))
        return chain.from_iterable(map_threads(lambda p: list(self.batches(p)), parts, threads))

    @property
    def _n_trees(self) -> int:
        return len(self.keys) * self.per_set

    @property
    def _threads(self) -> int:
        return min(device_threads(self.threads), self._n_trees)

    @property
    def _is_general(self) -> bool:
        """Whether the next batch should grow in the general program."""
        return self._size is not None and not self._payoff.specialised

    @cached_property
    def _size(self) -> Size | None:
        """The size of the general program that serves this job, if any does."""
        if self.cramped or self.resolved.limits.feature_weights is not None:
            return None
        return size_for(self.sets, self.resolved.options.n_classes)

    @cached_property
    def _general(self) -> GrowerProgram:
        assert self._size is not None
        return GrowerProgram.general(self.sets, self.resolved, self._size)

    @cached_property
    def _specialised(self) -> GrowerProgram:
        sets, sampler, rows = self.sets, self.resolved.sampler, self.sets.capacity
        if isinstance(sampler, Resample) and sampler.replace and rows > 2**17:
            # A bootstrap holds 63% of the rows. With this many rows, its chance of holding over
            # two thirds is below 1e-100.
            rows = rows // 3 * 2
        pool = pool_size(rows, self.together, self.resolved.options.n_classes or 1, platform())
        # A bootstrap of a set fills 32% to 63% of its capacity.
        width = 1 if self.together == 1 else 3 * pool // sets.capacity
        mesh = local_mesh(self._n_trees)
        return GrowerProgram.specialised(sets, self.resolved, pool, width, mesh)

    @cached_property
    def _payoff(self) -> Payoff:
        """The choice between the two programs, from an estimate of the job's time."""
        sets, (options, limits, sampler, *_) = self.sets, self.resolved
        options = sets.specialise(options, sampler)
        specialised = "grow", options, sets.table.ranks.shape, self.together
        general = "grow", general_options(options), self._size
        size = self._expected_size or sets.rows
        depth = min(log2(size + 1), int(limits.max_depth[0]))
        visits = size * depth * (limits.max_features[0] + 4)
        # Sorting costs more than a histogram, and sums of targets more than counts.
        visits *= 8 if options.max_bins is None else 1 if options.n_classes else 2
        cores = self._threads if platform() == "cpu" else _GPU_CORES
        seconds = self._n_trees * visits * _PER_VISIT * self.in_turn / cores
        return Payoff(specialised, general, float(seconds), _COMPILE_SECONDS)

    def _wanted(self, program: GrowerProgram, shares: list[range]) -> Batch:
        """A batch that asks for as many leading trees of each device's share as it may."""
        leading = [share[: program.most_trees] for share in shares]
        return Batch.of(self.keys, self.per_set, self.sets.capacity, leading, program.width)

    def _batch(self, program: GrowerProgram, shares: list[range]) -> list[Forest]:
        """Grow some leading trees of each device's share. An empty share gives no forest."""
        result = program.grow(self._wanted(program, shares))
        parts = shares_of(result) if program.devices > 1 else [result]
        classes = self.resolved.options.n_classes
        return [
            self._finish(_fetch(grown.forest, classes), grown.row)
            for grown, share in zip(parts, shares, strict=True)
            if share
        ]

    @property
    def _expected_size(self) -> float | None:
        """How many distinct rows a tree has on average, if that is known without drawing."""
        sampler, rows = self.resolved.sampler, self.sets.rows
        if not isinstance(sampler, Resample) or (sampler.replace and self.sets.weight is not None):
            return None
        draws = sampler.size or rows
        return rows * (1 - (1 - 1 / rows) ** draws) if sampler.replace else draws

    def _tree_size(self, program: GrowerProgram) -> float:
        """A tree's distinct rows on average, measured on a first batch if need be."""
        if self._expected_size is not None:
            return self._expected_size
        shares = _divide(range(self._n_trees), program.devices)
        batch = self._wanted(program, shares)
        (bags, _), _ = program.plant(batch)
        return np.count_nonzero(np.asarray(bags.weight)) / int(batch.wanted.sum())

    def _finish(self, forest: Forest, row: Int[Array, " pool"]) -> Forest:
        """List the levels of category splits, and prune."""
        resolved, codes = self.resolved, self.sets.codes
        if codes is not None:
            forest = list_levels(forest, np.asarray(row), codes, self.sets.traits.categorical)
        if not resolved.max_leaf_nodes and not resolved.ccp_alpha:
            return forest
        nodes, criterion = to_nodes(forest), resolved.options.criterion
        if resolved.max_leaf_nodes:
            nodes = keep_best_first(nodes, split_gains(nodes, criterion), resolved.max_leaf_nodes)
        if resolved.ccp_alpha:
            alpha, _ = weakest_links(nodes, split_gains(nodes, criterion))
            nodes = nodes.collapse(alpha <= resolved.ccp_alpha * (1 + 1e-12))
        return to_forest(nodes, codes is not None)


def _divide(trees: range, parts: int) -> list[range]:
    return [trees[a:b] for a, b in pairwise(np.arange(parts + 1) * len(trees) // parts)]


def _fetch(forest: Forest, classes: int | None) -> Forest:
    """The trees of a batch on the host, without the unused end of the pool or unused classes."""
    bounds = np.asarray(jax.block_until_ready(forest.bounds))  # Ctrl-C can end this wait.
    bounds = bounds[: np.count_nonzero(np.diff(bounds)) + 1]
    slots = fetch_leading(forest.slots, int(bounds[-1]))
    slots = slots._replace(value=slots.value[:, :classes] if classes else slots.value)
    slots = jax.tree.map(releasable_copy, slots)
    return Forest(slots, bounds)
