"""Carry a state for each row through a forest, tree by tree, and keep no tree's predictions."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Shaped

from jaxtrees.base.kernels import THREADING, kernel
from jaxtrees.base.ops import take
from jaxtrees.base.runtime import device_threads, map_threads, padded, platform
from jaxtrees.base.types import AnyArray
from jaxtrees.batching.predictor import Predictor
from jaxtrees.batching.windows import Rows, device_block
from jaxtrees.engine.traverse import Block, Stack, lane_count

#: `(state, one tree's values, which rows count) -> (state, output)`, for one block of rows, in
#: NumPy or JAX.
type Step[S] = Callable[[S, Float[Array, "rows *classes"], Bool[Array, " rows"]], tuple[S, Array]]
#: From a run of trees to the rows that count for each.
Masks = Callable[[range], Bool[np.ndarray, "trees rows"]]

#: The most trees in one kernel call.
_RUN = 32
#: Up to this many pairs of a tree and a row, NumPy is done before a kernel has compiled. Their
#: sums round differently, so the choice must depend on the job's size alone, not on a clock.
_ON_HOST = 2**22


def tree_by_tree[S](
    predictor: Predictor, X: Rows, step: Step[S], state: S, masks: Masks | None, threads: int
) -> Iterator[tuple[S, Shaped[np.ndarray, "trees blocks ..."]]]:
    """After each run of trees, the state so far and each tree's output for each block of rows.

    `state` is a pytree with a leading axis of rows. `masks` says which rows count for each of some
    trees, and None counts all. The rows that pad the last block never count.
    """
    if len(predictor) * len(X) <= _ON_HOST:
        yield from _scan_on_host(predictor, X, step, state, masks, threads)
        return
    size = 2**16 if platform() != "cpu" else 512 if len(X) <= 4096 else 2048
    blocks = [slice(first, first + size) for first in range(0, len(X), size)]

    def advance(run: Stack, state: S, mask: np.ndarray, rows: slice) -> tuple[S, np.ndarray]:
        counted = np.zeros((_RUN, size), bool)
        counted[: len(mask), : len(X[rows])] = mask[:, rows]
        block_state = jax.tree.map(lambda a: padded(a[rows], size), state)
        block_state, out = _scan(
            run, device_block(X[rows], size), counted, block_state, step, platform()
        )
        return jax.device_get(block_state), np.asarray(out)[: len(mask)]

    for trees, run in _runs(predictor, X):
        mask = np.broadcast_to(True, (len(trees), len(X))) if masks is None else masks(trees)
        done = map_threads(partial(advance, run, state, mask), blocks, device_threads(threads))
        states, outputs = zip(*done, strict=True)
        state = jax.tree.map(lambda *parts: np.concatenate(parts)[: len(X)], *states)
        yield state, np.stack(outputs, 1)


def _scan_on_host[S](
    predictor: Predictor, X: Rows, step: Step[S], state: S, masks: Masks | None, threads: int
) -> Iterator[tuple[S, Shaped[np.ndarray, "trees 1 ..."]]]:
    done = 0
    for run in predictor.values(X, threads):
        trees, outputs = range(done, done := done + len(run)), []
        mask = np.broadcast_to(True, run.shape[:2]) if masks is None else masks(trees)
        with np.errstate(all="ignore"):
            for value, counted in zip(run, mask, strict=True):
                state, out = step(state, value, counted)
                outputs.append(out)
        yield state, np.stack(outputs)[:, None]


def _runs(predictor: Predictor, X: Rows) -> Iterator[tuple[range, Stack]]:
    """The trees in runs of up to `_RUN`: their numbers, and a window that shows only them."""
    done = 0
    for window in predictor.windows(X):
        starts = np.asarray(window.start)[: int(window.trees)]
        for first in range(0, len(starts), _RUN):
            some = starts[first : first + _RUN]
            run = replace(window, start=padded(some, _RUN), trees=np.int32(len(some)))
            yield range(done, done + len(some)), run
            done += len(some)


@kernel("step", "platform", without=(THREADING,))
def _scan[S](
    run: Stack,
    block: Block,
    counted: Bool[AnyArray, "trees rows"],
    state: S,
    step: Step[S],
    platform: str,
) -> tuple[S, Shaped[Array, "trees ..."]]:
    def visit(carry: tuple[S, Array], tree: Array, leaf: Array) -> tuple[S, Array]:
        state, out = step(carry[0], take(run.slots.value, leaf), take(counted, tree))
        return state, carry[1].at[tree].set(out)

    value = jax.ShapeDtypeStruct((len(block.X), *run.slots.value.shape[1:]), run.slots.value.dtype)
    out = jax.eval_shape(step, state, value, counted[0])[1]
    outputs = jnp.zeros((len(counted), *out.shape), out.dtype)
    return run.fold(block, lane_count(platform), visit, (state, outputs))
