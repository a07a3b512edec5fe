"""Where rows land when one group of their columns is taken from other rows, for every group.

In a swap, one row takes one group of columns from another row, its donor. That changes the row's
leaf only if it turns the row the other way at a split on its own path. One walk down that path
finds those swaps, and only they go down the tree again.
"""

from collections.abc import Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.kernels import kernel
from jaxtrees.base.ops import any_of, barrier, iota, put, running_count, take
from jaxtrees.base.runtime import bucket, platform, resident
from jaxtrees.base.types import AnyArray
from jaxtrees.batching.general import WIDTHS
from jaxtrees.batching.predictor import Predictor
from jaxtrees.batching.windows import Rows, device_block
from jaxtrees.engine.traverse import Block, Stack


class Placed(NamedTuple):
    """A tree's window and its place there, and the values of its leaves."""

    window: Stack
    tree: int
    value: Float[np.ndarray, "slots *classes"]


class Moves(NamedTuple):
    """One tree's answers for a block of rows, and for each swap that may change one."""

    value: Float[np.ndarray, "rows *classes"]
    row: Int[np.ndarray, " swaps"]
    group: Int[np.ndarray, " swaps"]
    swapped: Float[np.ndarray, "swaps *classes"]


class PermutedRows(NamedTuple):
    """A block of rows and their donors on the device."""

    X: Float[AnyArray, "size width"]
    donors: Float[AnyArray, "size width"]
    #: Each column's group.
    group: Int[AnyArray, " width"]
    rows: int

    @classmethod
    def of(cls, X: Rows, donors: Rows, group: Int[np.ndarray, " features"]) -> PermutedRows:
        """Pad the rows and move them to the device. X has at most `block_rows` rows."""
        rows, donated = (
            device_block(a, block_rows(X.shape[1]), _width(X.shape[1])).X for a in (X, donors)
        )
        return cls(rows, donated, np.pad(group, (0, rows.shape[1] - len(group))), len(X))

    def moves(self, placed: Placed) -> Moves:
        """Send the rows down one tree."""
        window, tree, value = placed
        leaf, cell, moved, count = map(np.asarray, _swap(window, np.array(tree, np.int32), self))
        row, group = np.divmod(cell[:count], len(self.group))
        return Moves(value.take(leaf[: self.rows], 0), row, group, value.take(moved[:count], 0))


def block_rows(features: int) -> int:
    """How many rows are swapped at once. On a CPU they stay in cache."""
    cells, most = (2**16, 2**10) if platform() == "cpu" else (2**23, 2**16)
    return int(np.clip(cells // bucket(_width(features)), 128, most))


def _width(features: int) -> int:
    """The columns that a table is padded to, so that all but wide tables share a few programs."""
    return next((width for width in WIDTHS if features <= width), features)


def each_tree(predictor: Predictor, X: Rows) -> Iterator[Placed]:
    """Each tree, in a window that general programs take."""
    slots, bounds, _ = predictor.forest
    starts = iter(np.asarray(bounds))
    for window in resident(predictor.windows(X, general=True)):
        for tree in range(int(window.trees)):
            yield Placed(window, tree, np.asarray(slots.value[next(starts) :]))


@kernel()
def _swap(
    window: Stack, tree: Int[AnyArray, ""], rows: PermutedRows
) -> tuple[Array, Array, Array, Array]:
    """Send the rows down one tree, and again for each swap that may change a row's leaf.

    Return each row's leaf, the flat (row, group) cell of each such swap, its new leaf, and the
    number of those swaps.
    """
    size, width = rows.X.shape
    X, donors = rows.X, rows.donors
    leaf = window.descend(tree[None], 1, Block(X, size), size)[0]
    flags = _turned(window, take(window.start, tree), leaf, donors, rows.group)
    # Padding rows equal their donors, so none of them is flagged.
    place = running_count(flags)
    cell = put(jnp.zeros_like(place), jnp.where(flags, place - 1, len(flags)), iota(len(flags)))

    def follow(chunk: Array, moved: Array) -> Array:
        row, group = jnp.divmod(lax.dynamic_slice_in_dim(cell, chunk * size, size), width)
        mixed = jnp.where(rows.group[None] == group[:, None], take(donors, row), take(X, row))
        leaves = window.descend(tree[None], 1, Block(barrier(mixed), size), size)[0]
        return lax.dynamic_update_slice_in_dim(moved, leaves, chunk * size, 0)

    moved = lax.fori_loop(jnp.int32(0), -(-place[-1] // size), follow, jnp.zeros_like(cell))
    start = take(window.start, tree)
    return leaf - start, cell, moved - start, place[-1]


def _turned(
    window: Stack,
    start: Int[AnyArray, ""],
    leaf: Int[AnyArray, " rows"],
    donors: Float[AnyArray, "rows width"],
    group: Int[AnyArray, " width"],
) -> Bool[Array, " rows*width"]:
    """Flag each (row, group) whose swap turns the row off the path to its `leaf`."""
    slots, children = window.slots, window.slots.children.ravel()
    first = iota(len(donors)) * donors.shape[1]

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        link, flags = state
        slot = barrier(jnp.maximum(link, 0) + start)
        # Split k lies between leaves k - 1 and k, so the leaf alone gives the path to it.
        right, feature = leaf >= slot, barrier(take(slots.feature, slot))
        turns = window.goes_right(slot, take(donors.ravel(), first + feature)) != right
        at = jnp.where(turns & (link > 0), first + take(group, feature), len(flags))
        return jnp.where(link > 0, take(children, 2 * slot + right), link), put(flags, at, True)

    root = jnp.broadcast_to(take(children, 2 * start), leaf.shape)
    return lax.while_loop(lambda s: any_of(s[0] > 0), step, (root, jnp.zeros(donors.size, bool)))[1]
