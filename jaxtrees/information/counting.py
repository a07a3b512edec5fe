"""Count many columns against many targets at once, and take the entropies of those tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Integer

from jaxtrees.base.kernels import kernel
from jaxtrees.base.ops import add_at, iota, prefix_sum
from jaxtrees.base.ranking import rank_dtype
from jaxtrees.base.runtime import (
    aligned_zeros,
    bucket,
    device_threads,
    map_threads,
    padded,
    platform,
)
from jaxtrees.base.types import AnyArray
from jaxtrees.information import tables
from jaxtrees.information.labels import Coded

#: Rows are padded to at least this many, so that all small inputs share their compiled code.
LEAST_ROWS = 256
#: A table with more cells per row than this is mostly empty, and is counted by sorting instead.
_DENSE = 16


class Counted(NamedTuple):
    """One entry per target and column."""

    entropies: tables.Entropies[np.ndarray]
    #: The degrees of freedom of a test of independence: the count table's cells in use, less its
    #: rows and columns in use, plus 1.
    freedom: Float[np.ndarray, "targets columns"]


class _Block(NamedTuple):
    """The columns and targets that one call of the kernel measures."""

    columns: list[int]
    targets: slice
    #: The numbers of columns and of targets that the call is padded to.
    column_slots: int
    target_slots: int
    #: The number of levels that each column is padded to.
    x_levels: int


def count(
    codes: Int[AnyArray, "*batch rows"], weights: Int[AnyArray, " rows"], cells: int
) -> Int[Array, "*batch cells"]:
    """The total weight of each code. Integers sum exactly, in whatever order a device adds."""
    flat = jnp.reshape(codes, (-1, codes.shape[-1]))
    index = flat + cells * iota(len(flat))[:, None]
    sums = add_at(jnp.zeros(len(flat) * cells, weights.dtype), index, jnp.expand_dims(weights, 0))
    return sums.reshape(*codes.shape[:-1], cells)


def step_size() -> int:
    """Elements per kernel call: few enough for a CPU's cache, or enough to keep a GPU busy."""
    return 2**19 if platform() == "cpu" else 2**25


def cross(
    columns: Sequence[Coded],
    targets: Sequence[Coded],
    threads: int = 1,
    weights: Int[np.ndarray, " rows"] | None = None,
) -> Counted:
    """The entropies of the count table of every column (X) with every target (Y), in float64."""
    n = len(targets[0].codes)
    # With one target there are few tables, so padding their levels further costs less than
    # compiling a program for each size.
    rows, least_levels = bucket(n, LEAST_ROWS), 16 if len(targets) == 1 else 4
    y_levels = _padded_levels(max(least_levels, *(target.levels for target in targets)))
    weights = padded(np.ones(n, np.int32) if weights is None else weights, rows)
    result = np.empty((4, len(targets), len(columns)))

    def blocks() -> Iterator[_Block]:
        by_levels = defaultdict(list)
        for j, column in enumerate(columns):
            by_levels[_padded_levels(max(least_levels, column.levels))].append(j)
        for x_levels, group in by_levels.items():
            table_size = max(rows, min(x_levels * y_levels, _DENSE * rows))
            tables_per_call = max(step_size() // table_size, 1)
            down = 1 if len(targets) == 1 else min(tables_per_call, 8)
            across = min(tables_per_call // down, step_size() // 2**15)
            for i, j in product(range(0, len(targets), down), range(0, len(group), across)):
                yield _Block(group[j : j + across], slice(i, i + down), across, down, x_levels)

    def measure(block: _Block) -> None:
        xs, ys = [columns[j] for j in block.columns], targets[block.targets]
        x = _stack(xs, rows, block.column_slots, block.x_levels)
        y = _stack(ys, rows, block.target_slots, y_levels)
        measured = np.asarray(_cross(x, y, weights, x_levels=block.x_levels, y_levels=y_levels))
        result[:, block.targets, block.columns] = measured[:, : len(ys), : len(xs)]

    list(map_threads(measure, blocks(), device_threads(threads)))
    return Counted(tables.Entropies(*result[:3]), result[3])


def _padded_levels(levels: int) -> int:
    """Round up to a power of 4, since each size of table compiles a program of its own."""
    return 4 ** (((levels - 1).bit_length() + 1) // 2)


def _stack(variables: Sequence[Coded], rows: int, slots: int, levels: int) -> np.ndarray:
    """The variables' codes, padded with zeros to `[slots, rows]`."""
    block = aligned_zeros((slots, rows), rank_dtype(levels))
    for slot, variable in zip(block, variables, strict=False):
        slot[: len(variable.codes)] = variable.codes
    return block


@kernel("x_levels", "y_levels")
def _cross(
    x: Integer[AnyArray, "columns rows"],
    y: Integer[AnyArray, "targets rows"],
    weights: Int[AnyArray, " rows"],
    x_levels: int,
    y_levels: int,
) -> Float[Array, "4 targets columns"]:
    """H(X), H(Y), H(X, Y) and the degrees of freedom, for every target and column."""
    x, y, rows = x.astype(jnp.int32), y.astype(jnp.int32), len(weights)
    if x_levels * y_levels <= _DENSE * rows:
        joint = count(y[:, None] * x_levels + x[None], weights, y_levels * x_levels)
        table = joint.reshape(len(y), len(x), y_levels, x_levels)
        counts = table.sum(2), table[:, :1].sum(3), joint
    else:
        pairs = y[:, None].astype(jnp.int64) * x_levels + x[None]
        joint = jax.vmap(jax.vmap(lambda pair: _count_by_sorting(pair, weights)))(pairs)
        counts = count(x[None], weights, x_levels), count(y[:, None], weights, y_levels), joint
    in_x, in_y, in_joint = ((c > 0).sum(-1) for c in counts)
    entropies = (tables.bits(c.astype(jnp.float64)) for c in counts)
    return jnp.stack(jnp.broadcast_arrays(*entropies, in_joint - in_x - in_y + 1))


def _count_by_sorting(
    codes: Int[Array, " rows"], weights: Int[AnyArray, " rows"]
) -> Int[Array, " rows"]:
    """The total weight of each code that occurs, in order of code, followed by zeros."""
    codes, weights = jax.lax.sort_key_val(codes, weights)
    run = prefix_sum((jnp.diff(codes, prepend=codes[:1]) != 0).astype(jnp.int32))
    return count(run, weights, len(codes))
