"""Cut a stored forest into windows, and rows into blocks, of the sizes that kernels take.

A window is a run of whole trees within a fixed number of slots. General windows and blocks have one
shape for nearly all forests and tables, so that one program serves them all.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise, starmap

import jax
import numpy as np
from jaxtyping import Float

from jaxtrees.base.runtime import (
    ALIGNMENT,
    aligned_zeros,
    bucket,
    device_threads,
    gpu_cells,
    map_threads,
    padded,
    platform,
    resident,
)
from jaxtrees.base.sparse_rows import SparseRows
from jaxtrees.engine.split.level_sets import UNLISTED, Lists, Masks
from jaxtrees.engine.traverse import Block, Stack
from jaxtrees.engine.tree import Forest

Rows = Float[np.ndarray, "rows features"]
#: The most trees in a window.
_TREES = 512
#: A general block has room for this many cells per row, and holds fewer rows if they are wider.
_GENERAL_WIDTH = 256


def specialised_windows(forest: Forest, most_leaves: int) -> Iterator[Stack]:
    """Windows that hold the leaves' values too, for trees of up to so many leaves."""
    leaves, classes = bucket(most_leaves, 2**10), sum(forest.slots.value.shape[1:])
    return _cut(forest, max(min(32 * leaves, 2**22 // bucket(classes + 4)), leaves + ALIGNMENT))


def general_windows(forest: Forest) -> Iterator[Stack]:
    """Windows onto the splits alone, of one size for all but the largest trees."""
    slots = forest.slots._replace(value=None)  # type: ignore[arg-type]
    largest = int(np.diff(forest.bounds).max())
    windows = _cut(forest._replace(slots=slots), bucket(largest + ALIGNMENT, 2**16))
    return (replace(window, missing=True) for window in windows)


def _cut(forest: Forest, size: int) -> Iterator[Stack]:
    """Windows of `size` slots, each with as many of the next trees as fit."""
    slots, bounds = forest.slots, np.asarray(forest.bounds)
    slots = slots._replace(weight=None, rows=None, spread=None)  # type: ignore[arg-type]
    # Where each tree's levels start. Any one tree's must fit a window.
    lists, levels = 0 * bounds, forest.levels
    fits_mask = levels is not None and levels.max(initial=0) < UNLISTED
    if slots.listed is not None:
        lists = np.append(slots.listed[bounds[:-1], 0], slots.listed[-1, 1]).astype(int)
    room, tree = bucket(int(np.diff(lists).max()) + 1, 4 * size), 0
    while tree < len(bounds) - 1:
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
        sets = None
        if levels is not None:
            listed, place = levels[lists[tree] : lists[end]], np.int32(lists[tree])
            sets = (
                Masks.of(view, listed, place) if fits_mask else Lists(padded(listed, room), place)
            )
        start = padded(bounds[tree:end] - first, _TREES, np.int32)
        yield Stack(view, start, np.int32(end - tree), sets, missing=False)
        tree = end


def narrowed(windows: list[Stack], trees: range) -> Iterator[Stack]:
    """The windows that hold some of these trees, showing only those. No tree is copied."""
    first = 0
    for window in windows:
        shown = range(int(window.trees))[max(trees.start - first, 0) : max(trees.stop - first, 0)]
        if shown:
            start = padded(np.asarray(window.start)[shown.start : shown.stop], _TREES)
            yield replace(window, start=start, trees=np.int32(len(shown)))
        first += int(window.trees)


def map_blocks(
    function: Callable[[Block], np.ndarray], X: Rows, threads: int, classes: int = 0
) -> list[np.ndarray]:
    """Apply a function to even shares of the rows, each padded to one of a few sizes.

    Each share has to fetch every tree from memory, so it is as large as room for its features and
    its sums by class allows.
    """
    per_row = max(X.shape[1], 4 * classes)
    if platform() == "cpu":
        sizes, room = [4, 128, 512, 2048, 8192, 32768], 2**20 // per_row
    else:  # A GPU sends a row down all of a window's trees at once.
        sizes, room = [128, 2**13, 2**16, 2**18], gpu_cells() // max(per_row, _TREES)
    most = max(size for size in sizes if size <= max(room, 128))
    threads = max(min(device_threads(threads), len(X) // sizes[1]), 1)
    count = -(-len(X) // (most * threads)) * threads
    size = min(size for size in sizes if size * count >= len(X))
    shares = starmap(slice, pairwise(np.arange(count + 1) * len(X) // count))
    return list(map_threads(lambda rows: function(device_block(X[rows], size)), shares, threads))


def map_general_blocks(
    function: Callable[[Block], np.ndarray], X: Rows, threads: int
) -> list[np.ndarray]:
    """Like `map_blocks`, with blocks of one shape whatever the width of X."""
    size, width = 512 if platform() == "cpu" else 2**13, X.shape[1]
    cells = bucket(width, size * _GENERAL_WIDTH)
    step = min(cells // width, size)

    def apply(first: int) -> np.ndarray:
        rows = X[first : first + step]
        flat = padded(np.ravel(rows), cells, float).reshape(size, -1)
        return function(Block(resident(flat), len(rows), np.int32(width)))

    return list(map_threads(apply, range(0, max(len(X), 1), step), device_threads(threads)))


def padded_width(features: int) -> int:
    """The columns to which a narrow table is padded, so that it shares compiled code."""
    return bucket(features, 16) if features <= 64 else features


def device_block(X: Rows, size: int, width: int | None = None) -> Block:
    """Rows on the device, padded to `size` rows and to `width`, by default `padded_width`."""
    if isinstance(X, SparseRows):
        return _sparse_block(X, size)
    rows = aligned_zeros((size, width or padded_width(X.shape[1])), float)
    rows[: len(X), : X.shape[1]] = X
    return Block(resident(rows), len(X))


def _sparse_block(X: SparseRows, size: int) -> Block:
    """The columns in which these rows store a value, after one that stands for all the others.

    They lie column by column: most sparse rows take one path, and so read the same column.
    """
    cells, places = X.matrix.tocoo(), np.zeros(X.shape[1], np.int32)
    used = np.unique(cells.col)
    places[used] = np.arange(1, len(used) + 1) * size
    values = aligned_zeros((size, bucket(len(used) + 1, 2**10)), float)
    values.ravel()[places[cells.col] + cells.row] = cells.data
    return Block(resident(values), len(X), np.int32(1), resident(places))
