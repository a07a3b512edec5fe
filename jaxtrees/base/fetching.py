"""Bring the used part of padded results to the host."""

from typing import Any

import jax
import numpy as np

from jaxtrees.base.kernels import kernel
from jaxtrees.base.runtime import bucket, platform


def fetch_leading(arrays: Any, *counts: int) -> Any:
    """`a[:counts[0], :counts[1], ...]` in NumPy, for each of a pytree of equally long arrays.

    A GPU first cuts them to one of a few sizes, so that little padding crosses the bus.
    """
    if platform() != "cpu":
        lengths = zip(counts, jax.tree.leaves(arrays)[0].shape, strict=False)
        arrays = _cut(arrays, tuple(min(bucket(n, whole // 32), whole) for n, whole in lengths))
    return jax.tree.map(lambda a: np.asarray(a)[*map(slice, counts)], arrays)


@kernel("counts")
def _cut[T](arrays: T, counts: tuple[int, ...]) -> T:
    return jax.tree.map(lambda a: a[*map(slice, counts)], arrays)
