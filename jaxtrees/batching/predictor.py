"""Keep a forest compactly on the host, and predict through fixed-size windows onto it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxtrees.base.ops import take
from jaxtrees.base.runtime import (
    ALIGNMENT,
    THREADING,
    aligned_zeros,
    bucket,
    device_memory,
    device_threads,
    kernel,
    map_threads,
    padded,
    platform,
    to_device,
)
from jaxtrees.engine.level_sets import UNLISTED, Lists, Masks
from jaxtrees.engine.plan import padded_width
from jaxtrees.engine.traverse import Block, Stack, lane_count
from jaxtrees.engine.tree import Forest

#: The most trees in a window.
_TREES = 512
#: How many predictions of single trees are gathered at once. They stay in cache.
_VALUES = 2**17
Rows = Float[np.ndarray, "rows features"]


def join(batches: Iterable[Forest]) -> Forest:
    """Lay forests end to end. Each is freed as it is copied, so memory does not double."""
    parts: list[Any] = list(batches)
    sizes = np.concatenate([np.diff(part.bounds) for part in parts])
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    end = int(bounds[-1])
    slots = jax.tree.map(lambda a: aligned_zeros((end, *a.shape[1:]), a.dtype), parts[0].slots)
    levels: Any = None if slots.listed is None else np.concatenate([p.levels for p in parts])
    listed = 0 if levels is None else len(levels)
    while parts:
        part, _, own_levels = parts.pop()
        if part.listed is not None and own_levels is not None:
            listed -= len(own_levels)
            part = part._replace(listed=part.listed + listed)
        for whole, piece in zip(jax.tree.leaves(slots), jax.tree.leaves(part), strict=True):
            whole[end - len(piece) : end] = piece
        end -= len(part.rows)
    return Forest(slots, bounds, levels)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Predictor:
    """A forest of NumPy arrays, ready to predict."""

    forest: Forest
    #: No tree has more leaves. It sets the windows' size, so it must not follow the trees' own.
    most_leaves: int

    def __getstate__(self) -> dict[str, Any]:
        return {"forest": self.forest, "most_leaves": self.most_leaves}

    def __len__(self) -> int:
        return len(self.forest.bounds) - 1

    def part(self, trees: range) -> "Predictor":
        """A run of the trees, which shares their memory unless they list levels."""
        slots, bounds, levels = self.forest
        bounds = bounds[trees.start : trees.stop + 1]
        slots = jax.tree.map(lambda a: a[bounds[0] : bounds[-1]], slots)
        if levels is not None:
            levels = levels[slots.listed[0, 0] : slots.listed[-1, 1]]
            slots = slots._replace(listed=slots.listed - slots.listed[0, 0])
        return Predictor(Forest(slots, bounds - bounds[0], levels), self.most_leaves)

    def equal_parts(self, count: int) -> list["Predictor"]:
        """The trees in runs of equal length, which are kept with their windows."""
        if count not in self._splits:
            size = len(self) // count
            self._splits[count] = [self.part(range(i * size, (i + 1) * size)) for i in range(count)]
        return self._splits[count]

    @cached_property
    def _splits(self) -> dict[int, list["Predictor"]]:
        return {}

    def parts(self) -> Iterator["Predictor"]:
        """Runs of trees that are small enough to expand into nodes."""
        step = max(2**17 // self.most_leaves, 1)
        return (self.part(range(i, min(i + step, len(self)))) for i in range(0, len(self), step))

    @cached_property
    def votes(self) -> "Predictor":
        """The same classification trees, with each leaf's whole vote for its likeliest class."""
        slots = self.forest.slots
        value: Any = aligned_zeros(slots.value.shape, slots.value.dtype)
        value[np.arange(len(value)), slots.value.argmax(1)] = 1
        return replace(self, forest=self.forest._replace(slots=slots._replace(value=value)))

    def weighted_votes(self, shares: Float[np.ndarray, " trees"]) -> "Predictor":
        """`votes` whose mean gives each tree its share. The last result is kept for reuse."""
        key = shares.tobytes()
        if (found := self._weighted.get(key)) is None:
            slots, bounds, _ = self.votes.forest
            value = slots.value * np.repeat(shares * len(self), np.diff(bounds))[:, None]
            found = replace(self, forest=self.forest._replace(slots=slots._replace(value=value)))
            self._weighted.clear()
            self._weighted[key] = found
        return found

    @cached_property
    def _weighted(self) -> dict[bytes, "Predictor"]:
        return {}

    @property
    def _classes(self) -> tuple[int, ...]:
        return self.forest.slots.value.shape[1:]

    def mean(self, X: Rows, threads: int = 1) -> Float[np.ndarray, "rows *classes"]:
        """The mean over the trees, summed in their order."""
        windows = self.windows(X)
        # A power of two keeps whole votes whole, and the sum of huge values finite.
        shrink = 1 / bucket(len(self))

        def mean_of(block: Block) -> np.ndarray:
            total = _Total(*np.zeros((2, len(block.X), *self._classes)))
            for index, window in enumerate(windows):
                rebase = index == 0 and not self._classes
                total = _add_values(window, block, total, rebase, shrink, platform())
            base, offsets = (np.asarray(a)[: block.rows] for a in total)
            return base + offsets / (shrink * len(self))

        return np.concatenate(_map_blocks(mean_of, X, threads, sum(self._classes)))

    def leaves(
        self, X: Rows, threads: int = 1, trees: range | None = None
    ) -> Iterator[Int[np.ndarray, "trees rows"]]:
        """The leaf that each row reaches in each tree, counted from the left, in runs of trees."""
        for window in self.windows(X, trees):
            blocks = _map_blocks(partial(_window_leaves, window), X, threads)
            yield blocks[0] if len(blocks) == 1 else np.concatenate(blocks, 1)

    def values(
        self, X: Rows, threads: int = 1, trees: range | None = None
    ) -> Iterator[Float[np.ndarray, "trees rows *classes"]]:
        """Each tree's own prediction, in runs of trees. `trees` picks some of them."""
        start = np.asarray(self.forest.bounds)[trees.start if trees else 0 : -1, None]
        step = max(_VALUES // max(len(X), 1), 1)
        for window in self.leaves(X, threads, trees):
            for leaf in (window[i : i + step] for i in range(0, len(window), step)):
                yield np.take(self.forest.slots.value, leaf + start[: len(leaf)], axis=0)
                start = start[len(leaf) :]

    def windows(self, X: Rows, trees: range | None = None) -> list[Stack]:
        """All trees or some, in runs, set up for rows like these."""
        # Part of a forest is read once, and a CPU's kernel does that in place sooner than it moves.
        in_place = trees is not None and platform() == "cpu"
        windows = self._on_host if in_place else self._on_device
        if trees is not None:
            windows = list(_narrowed(windows, trees))
        if np.isnan(X).any():
            return [replace(window, missing=True) for window in windows]
        return windows

    @cached_property
    def _on_host(self) -> list[Stack]:
        return list(self._cut())

    @cached_property
    def _on_device(self) -> list[Stack]:
        """A forest that would crowd the device stays on the host, and goes a window at a time."""
        fits = sum(a.nbytes for a in jax.tree.leaves(self.forest)) < device_memory() / 4
        return [to_device(window) if fits else window for window in self._cut()]

    def _cut(self) -> Iterator[Stack]:
        slots, bounds = self.forest.slots, np.asarray(self.forest.bounds)
        slots = slots._replace(weight=None, rows=None)  # type: ignore[arg-type]
        leaves = bucket(self.most_leaves, 2**10)
        size = max(
            min(32 * leaves, 2**22 // bucket(sum(self._classes) + 4)),
            leaves + ALIGNMENT,
        )
        # Where each tree's levels start. Any one tree's must fit a window.
        lists, levels = 0 * bounds, cast(np.ndarray | None, self.forest.levels)
        few = levels is not None and levels.max(initial=0) < UNLISTED
        if slots.listed is not None:
            lists = np.append(slots.listed[bounds[:-1], 0], slots.listed[-1, 1]).astype(int)
        room, tree = bucket(int(np.diff(lists).max()) + 1, 4 * size), 0
        while tree < len(self):
            # Aligned slices share the forest's memory on a CPU. Only the last one needs padding.
            first = bounds[tree] // ALIGNMENT * ALIGNMENT
            end = min(
                np.searchsorted(bounds, first + size, "right") - 1,
                np.searchsorted(lists, lists[tree] + room) - 1,
                tree + _TREES,
            )
            view = jax.tree.map(lambda a, i=first: a[i : i + size], slots)
            if len(view.feature) < size:
                view = jax.tree.map(lambda a: padded(a, size), view)
            parts: list[Any] = [
                padded(bounds[tree:end] - first, _TREES, np.int32),
                np.int32(end - tree),
            ]
            if levels is not None:
                own, place = levels[lists[tree] : lists[end]], np.int32(lists[tree])
                parts.append(Masks.of(view, own, place) if few else Lists(padded(own, room), place))
            yield replace(Stack(view, *parts), missing=False)
            tree = end


def _narrowed(windows: list[Stack], trees: range) -> Iterator[Stack]:
    """The windows that hold some of these trees, showing only those. No tree is copied."""
    first = 0
    for window in windows:
        own = range(int(window.trees))[max(trees.start - first, 0) : max(trees.stop - first, 0)]
        if own:
            start: Any = padded(np.asarray(window.start)[own.start : own.stop], _TREES)
            yield replace(window, start=start, trees=cast(int, np.int32(len(own))))
        first += int(window.trees)


def _map_blocks(
    function: Callable[[Block], np.ndarray], X: Rows, threads: int, classes: int = 0
) -> list[np.ndarray]:
    """Apply a function to even shares of the rows, each padded to one of a few sizes.

    Each share has to fetch every tree from memory, so it is as large as room for its features and
    its sums by class allows.
    """
    sizes = (4, 128, 512, 2048, 8192, 32768) if platform() == "cpu" else (128, 2**13, 2**18)
    room = (2**20 if platform() == "cpu" else 2**27) // max(X.shape[1], 4 * classes)
    most = max(size for size in sizes if size <= max(room, 128))
    threads = max(min(device_threads(threads), len(X) // sizes[1]), 1)
    shares = np.array_split(X, -(-len(X) // (most * threads)) * threads)
    size = min(size for size in sizes if size >= len(shares[0]))
    return list(map_threads(lambda rows: function(device_block(rows, size)), shares, threads))


def device_block(X: Rows, size: int) -> Block:
    """Rows on the device, padded to `size` and to a width that narrow tables share."""
    rows = aligned_zeros((size, padded_width(X.shape[1])), float)
    rows[: len(X), : X.shape[1]] = X
    # A kernel reads an aligned array in place, sooner than `to_device` returns.
    return Block(rows if platform() == "cpu" else to_device(rows), len(X))


def _window_leaves(window: Stack, block: Block) -> Int[np.ndarray, "trees rows"]:
    return np.asarray(_leaves(window, block, platform()))[: int(window.trees), : block.rows]


class _Total(NamedTuple):
    """Regression sums offsets from the first tree's value, so trees that agree give it exactly."""

    base: Float[Array, "rows *classes"]
    offsets: Float[Array, "rows *classes"]


@kernel("platform", without=(THREADING,))
def _add_values(
    window: Stack, block: Block, total: _Total, rebase: bool, shrink: float, platform: str
) -> _Total:
    def visit(total: _Total, tree: Array, leaf: Array) -> _Total:
        value = take(window.slots.value, leaf)
        base = jnp.where(rebase & (tree == 0), value, total.base)
        return _Total(base, total.offsets + (value * shrink - base * shrink))

    return window.fold(block, lane_count(platform), visit, total)


@kernel("platform", without=(THREADING,))
def _leaves(window: Stack, block: Block, platform: str) -> Int[Array, "capacity rows"]:
    return window.leaves(block, lane_count(platform)) - window.start[:, None]
