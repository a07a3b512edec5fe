"""Which rows enter a tree, and the seed from which it draws features."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Key, Shaped, UInt32

from jaxtrees.engine.ops import below, iota, mix

#: `(key, y) -> counts`: how often each row enters the tree.
Sampler = Callable[[Key[Array, ""], Shaped[Array, " rows"]], Shaped[Array, " rows"]]


def seed_of(key: Key[Array, ""], stream: int = 0) -> UInt32[Array, ""]:
    """Hash a key to 32 bits. Kernels go on from there with `mix`, ten times as fast as Threefry."""
    seed = jnp.uint32(stream)
    for word in jax.random.key_data(key):
        seed = mix(seed ^ word, 7)
    return seed


@dataclass(frozen=True)
class PaddedSampler:
    """A sampler that can treat the row count as data, so that a new count compiles nothing."""

    #: `(key, rows, capacity) -> counts [capacity]`, with 0 for the padding.
    draw: Callable[[Key[Array, ""], Int[Array, ""] | int, int], Int[Array, " capacity"]]

    def __call__(self, key: Key[Array, ""], y: Shaped[Array, " rows"]) -> Int[Array, " rows"]:
        with jax.enable_x64():
            return self.draw(key, len(y), len(y))


@PaddedSampler
def bootstrap(key: Key[Array, ""], rows: Int[Array, ""] | int, capacity: int) -> Int[Array, " n"]:
    """Draw as many rows as there are, with replacement."""
    turn = iota(capacity)
    row = below(mix(mix(seed_of(key, 1), turn) ^ seed_of(key, 2)), rows)
    return jnp.zeros(capacity, jnp.int32).at[row].add((turn < rows).astype(jnp.int32))


@PaddedSampler
def every_row(key: Key[Array, ""], rows: Int[Array, ""] | int, capacity: int) -> Int[Array, " n"]:
    """Take each row once."""
    return (iota(capacity) < rows).astype(jnp.int32)


def counts_of(
    sampler: Sampler, key: Key[Array, ""], y: Shaped[Array, " rows"]
) -> Float[Array, " rows"]:
    """Call a sampler, and check the shape of its answer."""
    counts = jnp.asarray(sampler(key, y))
    if counts.shape != y.shape:
        raise ValueError(f"sampler must return one count per row, {y.shape}, not {counts.shape}.")
    return counts.astype(jnp.float32)
