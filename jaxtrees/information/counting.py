"""Count many columns against many targets at once, and take the entropies of those tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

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
from jaxtrees.information import tables
from jaxtrees.information.labels import Coded

#: Rows are padded to at least this many, so that all small inputs share their compiled code.
LEAST_ROWS = 256
#: A table with more cells per row than this is mostly empty, and is counted by sorting instead.
_DENSE = 16


class Counted(NamedTuple):
    """One entry per target and column."""

    entropies: tables.Entropies
    #: Cells in use, less rows and columns in use, plus 1: a test of independence's freedom.
    freedom: Float[np.ndarray, "targets columns"]


def count(
    codes: Int[Array, "*batch rows"], weights: Int[Array, " rows"], cells: int
) -> Int[Array, "*batch cells"]:
    """The weight of each code. Sums of integers are exact, in whatever order a device adds."""
    flat = codes.reshape(-1, codes.shape[-1])
    index = flat + cells * iota(len(flat))[:, None]
    sums = add_at(jnp.zeros(len(flat) * cells, weights.dtype), index, weights[None])
    return sums.reshape(*codes.shape[:-1], cells)


def step_size() -> int:
    """Elements per kernel call: a CPU's stay in cache, and a GPU's outlast the launch."""
    return 2**19 if platform() == "cpu" else 2**25


def cross(
    columns: Sequence[Coded],
    targets: Sequence[Coded],
    threads: int = 1,
    weights: Int[np.ndarray, " rows"] | None = None,
) -> Counted:
    """Measure every column, as X, against every target, as Y, in float64."""
    n = len(targets[0].codes)
    # With one target there are few tables, so padding them costs less than more programs would.
    rows, least = bucket(n, LEAST_ROWS), 16 if len(targets) == 1 else 4
    high = _width(max(least, *(target.levels for target in targets)))
    weights = padded(np.ones(n, np.int32) if weights is None else weights, rows)
    result = np.empty((4, len(targets), len(columns)))

    def blocks() -> Iterator[tuple[Any, ...]]:
        by_width = defaultdict(list)
        for j, column in enumerate(columns):
            by_width[_width(max(least, column.levels))].append(j)
        for wide, group in by_width.items():
            room = max(step_size() // max(rows, min(wide * high, _DENSE * rows)), 1)
            down = 1 if len(targets) == 1 else min(room, 8)
            across = min(room // down, step_size() // 2**15)
            for i, j in product(range(0, len(targets), down), range(0, len(group), across)):
                yield group[j : j + across], slice(i, i + down), (across, wide), (down, high)

    def measure(block: tuple[Any, ...]) -> None:
        picked, span, x_size, y_size = block
        x = _stack([columns[j] for j in picked], rows, *x_size)
        y = _stack(targets[span], rows, *y_size)
        measured = np.asarray(_cross(x, y, weights, wide=x_size[1], high=y_size[1]))
        result[:, span, picked] = measured[:, : len(targets[span]), : len(picked)]

    list(map_threads(measure, blocks(), device_threads(threads)))
    return Counted(tables.Entropies(*result[:3]), result[3])


def _width(levels: int) -> int:
    """A power of 4, since each width compiles anew."""
    return 4 ** (((levels - 1).bit_length() + 1) // 2)


def _stack(variables: Sequence[Coded], rows: int, slots: int, width: int) -> np.ndarray:
    block = aligned_zeros((slots, rows), rank_dtype(width))
    for slot, variable in zip(block, variables, strict=False):
        slot[: len(variable.codes)] = variable.codes
    return block


@kernel("wide", "high")
def _cross(
    x: Integer[Any, "columns rows"],
    y: Integer[Any, "targets rows"],
    weights: Int[Any, " rows"],
    wide: int,
    high: int,
) -> Float[Array, "4 targets columns"]:
    x, y, rows = x.astype(jnp.int32), y.astype(jnp.int32), len(weights)
    if wide * high <= _DENSE * rows:
        joint = count(y[:, None] * wide + x[None], weights, high * wide)
        table = joint.reshape(len(y), len(x), high, wide)
        counts = table.sum(2), table[:, :1].sum(3), joint
    else:
        pairs = y[:, None].astype(jnp.int64) * wide + x[None]
        joint = jax.vmap(jax.vmap(lambda pair: _count_by_sorting(pair, weights)))(pairs)
        counts = count(x[None], weights, wide), count(y[:, None], weights, high), joint
    in_x, in_y, in_joint = ((c > 0).sum(-1) for c in counts)
    entropies = (tables.bits(c.astype(jnp.float64)) for c in counts)
    return jnp.stack(jnp.broadcast_arrays(*entropies, in_joint - in_x - in_y + 1))


def _count_by_sorting(
    codes: Int[Array, " rows"], weights: Int[Array, " rows"]
) -> Int[Array, " rows"]:
    codes, weights = jax.lax.sort_key_val(codes, weights)
    run = prefix_sum((jnp.diff(codes, prepend=codes[:1]) != 0).astype(jnp.int32))
    return count(run, weights, len(codes))
