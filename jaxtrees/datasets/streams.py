"""Random numbers from JAX's keys, as NumPy arrays of any shape, from a few compiled programs.

Within a kernel the seed is traced, and the same numbers come as JAX arrays.
"""

from math import prod
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, Shaped, UInt32

from jaxtrees.base.arguments import is_traced
from jaxtrees.base.kernels import kernel
from jaxtrees.base.runtime import bucket, padded
from jaxtrees.base.types import AnyArray

_LEAST_SIZE = 2**12
_LONGEST_PATH = 4


class Stream(NamedTuple):
    """`jax.random.key(seed)`, with each number of `path` folded in."""

    seed: int
    path: tuple[int, ...] = ()

    def branch(self, number: int) -> Stream:
        """A stream that is independent of those with other numbers."""
        return Stream(self.seed, (*self.path, number))

    def normal(self, shape: tuple[int, ...]) -> Float[np.ndarray, "*shape"]:
        return self._sample("normal", shape)

    def uniform(self, shape: tuple[int, ...]) -> Float[np.ndarray, "*shape"]:
        return self._sample("uniform", shape)

    def integers(self, shape: tuple[int, ...], count: int) -> Int[np.ndarray, "*shape"]:
        """From 0 to `count` − 1."""
        return self._sample("randint", shape, 0, count)

    def _sample(self, distribution: str, shape: tuple[int, ...], *bounds: int) -> np.ndarray:
        """Draw a size that is rounded up, so that few programs are compiled, and keep the start.

        Each number depends only on its position, so the rounding does not change the result.
        """
        size = prod(shape)
        if is_traced(self.seed):
            steps = jnp.array(self.path, jnp.uint32)
            return _draw(self.seed, steps, len(steps), bounds, distribution, size).reshape(shape)  # type: ignore[return-value]
        path = padded(np.array(self.path, np.uint32), _LONGEST_PATH)
        padded_size = bucket(size, _LEAST_SIZE)
        drawn = _draw(self.seed, path, len(self.path), bounds, distribution, padded_size)
        return np.asarray(drawn)[:size].reshape(shape)


@kernel("distribution", "size")
def _draw(
    seed: int,
    path: UInt32[AnyArray, " longest"],
    length: int,
    bounds: tuple[int, ...],
    distribution: str,
    size: int,
) -> Shaped[Array, " size"]:
    fold_in, key = jax.random.fold_in, jax.random.key(seed)
    key = lax.fori_loop(0, length, lambda i, key: fold_in(key, path[i]), key)
    return getattr(jax.random, distribution)(key, (size,), *bounds)
