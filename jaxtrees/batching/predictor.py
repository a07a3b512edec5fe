"""Keep a forest compactly on the host, and predict through fixed-size windows onto it.

A window is a run of whole trees within a fixed number of slots, so that other trees need no new
program. `payoff.py` chooses between general programs and those for this forest's sizes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtrees.base.fetching import fetch_leading
from jaxtrees.base.kernels import THREADING, kernel
from jaxtrees.base.ops import take
from jaxtrees.base.runtime import aligned_zeros, bucket, device_memory, platform, to_device
from jaxtrees.base.sparse_rows import SparseRows
from jaxtrees.base.types import AnyArray
from jaxtrees.batching.payoff import Payoff
from jaxtrees.batching.windows import (
    Rows,
    general_windows,
    map_blocks,
    map_general_blocks,
    narrowed,
    specialised_windows,
)
from jaxtrees.engine.traverse import Block, Stack, lane_count
from jaxtrees.engine.tree import Forest

#: The seconds that a kernel takes to compile.
_COMPILE_SECONDS = 1.0
#: The seconds that one row takes to go down one tree.
_PER_PAIR = 3e-8
#: How many predictions of single trees are gathered at once. They stay in cache.
_VALUES = 2**17


def join(batches: Iterable[Forest]) -> Forest:
    """Lay forests end to end. Each is freed as it is copied, so memory does not double."""
    parts = list(batches)
    sizes = np.concatenate([np.diff(part.bounds) for part in parts])
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    end = int(bounds[-1])
    slots = jax.tree.map(lambda a: aligned_zeros((end, *a.shape[1:]), a.dtype), parts[0].slots)
    levels = None
    if slots.listed is not None:
        levels = np.concatenate([part.levels for part in parts if part.levels is not None])
    listed = 0 if levels is None else len(levels)
    while parts:
        part, _, part_levels = parts.pop()
        if part.listed is not None and part_levels is not None:
            listed -= len(part_levels)
            part = part._replace(listed=part.listed + listed)
        for whole, piece in zip(jax.tree.leaves(slots), jax.tree.leaves(part), strict=True):
            whole[end - len(piece) : end] = piece
        end -= len(part.rows)
    return Forest(slots, bounds, levels)


@dataclass(frozen=True)
class Predictor:
    """A forest of NumPy arrays, ready to predict."""

    forest: Forest
    #: A bound on a tree's leaves, which sets the windows' size. It must not depend on the trees
    #: that were grown, or another seed could compile again.
    most_leaves: int

    def __len__(self) -> int:
        return len(self.forest.bounds) - 1

    def part(self, trees: range) -> Predictor:
        """A run of the trees, which shares their memory unless they list levels."""
        slots, bounds, levels = self.forest
        bounds = bounds[trees.start : trees.stop + 1]
        slots = jax.tree.map(lambda a: a[bounds[0] : bounds[-1]], slots)
        if levels is not None:
            levels = levels[slots.listed[0, 0] : slots.listed[-1, 1]]
            slots = slots._replace(listed=slots.listed - slots.listed[0, 0])
        return Predictor(Forest(slots, bounds - bounds[0], levels), self.most_leaves)

    def equal_parts(self, count: int) -> list[Predictor]:
        """The trees in `count` runs of equal length. They are cached, and so are their windows."""
        if count not in self._splits:
            size = len(self) // count
            self._splits[count] = [self.part(range(i * size, (i + 1) * size)) for i in range(count)]
        return self._splits[count]

    @cached_property
    def _splits(self) -> dict[int, list[Predictor]]:
        return {}

    def parts(self) -> Iterator[Predictor]:
        """Runs of trees that are small enough to expand into nodes."""
        step = max(2**17 // self.most_leaves, 1)
        return (self.part(range(i, min(i + step, len(self)))) for i in range(0, len(self), step))

    @cached_property
    def votes(self) -> Predictor:
        """The same classification trees, with each leaf's whole vote for its likeliest class."""
        slots = self.forest.slots
        value = aligned_zeros(slots.value.shape, slots.value.dtype)
        value[np.arange(len(value)), slots.value.argmax(1)] = 1
        return self._with_values(value)

    def weighted_votes(self, shares: Float[np.ndarray, " trees"]) -> Predictor:
        """`votes` whose mean gives each tree its share. The last result is kept for reuse."""
        key = shares.tobytes()
        if (found := self._weighted.get(key)) is None:
            slots, bounds, _ = self.votes.forest
            value = slots.value * np.repeat(shares * len(self), np.diff(bounds))[:, None]
            found = self._with_values(value)
            self._weighted.clear()
            self._weighted[key] = found
        return found

    def _with_values(self, value: Float[AnyArray, "slots classes"]) -> Predictor:
        slots = self.forest.slots._replace(value=value)
        return replace(self, forest=self.forest._replace(slots=slots))

    @cached_property
    def _weighted(self) -> dict[bytes, Predictor]:
        return {}

    @property
    def _classes(self) -> tuple[int, ...]:
        return self.forest.slots.value.shape[1:]

    def mean(self, X: Rows, threads: int = 1) -> Float[np.ndarray, "rows *classes"]:
        """The mean over the trees, summed in their order."""
        payoff = self._payoff("mean", X, threads, len(self))
        general = not payoff.specialised
        windows = self.windows(X, general=general)
        # Scaling down keeps a sum of huge values finite, and a power of two does so exactly.
        shrink = 1 / bucket(len(self))

        def mean_of(block: Block) -> np.ndarray:
            total = _Total(*np.zeros((2, block.rows if general else len(block.X), *self._classes)))
            starts = iter(np.asarray(self.forest.bounds))
            for index, window in enumerate(windows):
                rebase = index == 0 and not self._classes
                if not general:
                    total = _add_values(window, block, total, rebase, shrink, platform())
                    continue
                for tree, leaf in enumerate(_window_leaves(window, block)):
                    value = self.forest.slots.value[next(starts) :].take(leaf, 0)
                    total = total.plus(value, value if rebase and not tree else total.base, shrink)
            base, offsets = (np.asarray(a)[: block.rows] for a in total)
            return base + offsets / (shrink * len(self))

        if not general:
            return np.concatenate(map_blocks(mean_of, X, threads, sum(self._classes)))
        with payoff.charging():
            return np.concatenate(map_general_blocks(mean_of, X, threads))

    def leaves(
        self, X: Rows, threads: int = 1, trees: range | None = None
    ) -> Iterator[Int[np.ndarray, "trees rows"]]:
        """The leaf that each row reaches in each tree, counted from the left, in runs of trees."""
        payoff = self._payoff("leaves", X, threads, len(self if trees is None else trees))
        general = not payoff.specialised
        for window in self.windows(X, trees, general):
            with payoff.charging():
                each = map_general_blocks if general else map_blocks
                blocks = each(partial(_window_leaves, window), X, threads)
            yield blocks[0] if len(blocks) == 1 else np.concatenate(blocks, 1)

    def _payoff(self, job: str, X: Rows, threads: int, trees: int) -> Payoff:
        sizes = bucket(self.most_leaves, 2**10), self._classes, bucket(len(X)), X.shape[1]
        # Sparse rows go down deep trees, and a general program makes them dense.
        per_pair = _PER_PAIR * (X.shape[1] / 100 if isinstance(X, SparseRows) else 1)
        seconds = trees * len(X) * per_pair / threads
        return Payoff((job, sizes), "leaves", seconds, _COMPILE_SECONDS)

    def values(
        self, X: Rows, threads: int = 1, trees: range | None = None
    ) -> Iterator[Float[np.ndarray, "trees rows *classes"]]:
        """Each tree's own prediction, in runs of trees. `trees` picks some of them."""
        start = np.asarray(self.forest.bounds)[trees.start if trees else 0 : -1, None]
        step = max(_VALUES // max(len(X), 1), 1)
        for window in self.leaves(X, threads, trees):
            for leaf in (window[i : i + step] for i in range(0, len(window), step)):
                slot = leaf + start[: len(leaf)]
                yield np.take(self.forest.slots.value, slot, axis=0)
                start = start[len(leaf) :]

    def windows(self, X: Rows, trees: range | None = None, general: bool = False) -> list[Stack]:
        """All trees or some, in runs, set up for rows like these or for general programs."""
        # Part of a forest is read only once, so on a CPU it is not worth moving to the device.
        in_place = trees is not None and platform() == "cpu"
        windows = self._general if general else self._on_host if in_place else self._on_device
        if trees is not None:
            windows = list(narrowed(windows, trees))
        if not general and (X.has_blanks if isinstance(X, SparseRows) else np.isnan(X).any()):
            return [replace(window, missing=True) for window in windows]
        return windows

    @cached_property
    def _general(self) -> list[Stack]:
        return list(general_windows(self.forest))

    @cached_property
    def _on_host(self) -> list[Stack]:
        return list(specialised_windows(self.forest, self.most_leaves))

    @cached_property
    def _on_device(self) -> list[Stack]:
        """A forest that would crowd the device stays on the host, and goes a window at a time."""
        fits = sum(a.nbytes for a in jax.tree.leaves(self.forest)) < device_memory() / 4
        windows = specialised_windows(self.forest, self.most_leaves)
        return [to_device(window) if fits else window for window in windows]


def _window_leaves(window: Stack, block: Block) -> Int[np.ndarray, "trees rows"]:
    return fetch_leading(_leaves(window, block, platform()), int(window.trees), int(block.rows))


class _Total(NamedTuple):
    """A running sum of the trees' values, as a base and the sum of offsets from it.

    In regression the base is the first tree's value, so trees that agree give it exactly.
    """

    base: Float[AnyArray, "rows *classes"]
    offsets: Float[AnyArray, "rows *classes"]

    def plus(self, value: AnyArray, base: AnyArray, shrink: float) -> _Total:
        """With one more tree's values, in NumPy or JAX. Both give the same bits."""
        return _Total(base, self.offsets + (value * shrink - base * shrink))


@kernel("platform", without=(THREADING,))
def _add_values(
    window: Stack, block: Block, total: _Total, rebase: bool, shrink: float, platform: str
) -> _Total:
    """Add a window's trees to the total. With `rebase`, its first tree sets the base."""

    def visit(total: _Total, tree: Array, leaf: Array) -> _Total:
        value = take(window.slots.value, leaf)
        return total.plus(value, jnp.where(rebase & (tree == 0), value, total.base), shrink)

    return window.fold(block, lane_count(platform), visit, total)


@kernel("platform", without=(THREADING,))
def _leaves(window: Stack, block: Block, platform: str) -> Int[Array, "capacity rows"]:
    return window.leaves(block, lane_count(platform)) - window.start[:, None]
