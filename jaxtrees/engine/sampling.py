"""Which rows enter a tree, and the seed from which it draws features."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int, Key, Shaped, UInt32

from jaxtrees.base.context import wide_types
from jaxtrees.base.ops import below, iota, mix, take

#: `(key, y) -> counts`: how often each row enters the tree.
Sampler = Callable[[Key[Array, ""], Shaped[Array, " rows"]], Shaped[Array, " rows"]]
#: The share of the trees from which a heavy row is withheld.
WITHHELD = 0.25


def seed_of(key: Key[Array, ""], stream: int = 0) -> UInt32[Array, ""]:
    """Hash a key to 32 bits. Kernels go on from there with `mix`, ten times as fast as Threefry."""
    seed = jnp.uint32(stream)
    for word in jax.random.key_data(key):
        seed = mix(seed ^ word, 7)
    return seed


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Resample:
    """The built-in sampler. It treats sizes as data, so that a new size compiles nothing."""

    replace: bool = field(metadata={"static": True})
    #: How many rows to draw. None draws as many as there are.
    size: int | None = None
    #: Rows of more weight than this would be in nearly every bag. Each is withheld from a random
    #: share of the trees, so that it has out-of-bag predictions too.
    withhold_above: float | None = None

    def __call__(self, key: Key[Array, ""], y: Shaped[Array, " rows"]) -> Int[Array, " rows"]:
        with wide_types():
            return self.draw(key, len(y), len(y))

    def draw(
        self, key: Key[Array, ""], rows: ArrayLike, capacity: int, chance: Array | None = None
    ) -> Int[Array, " capacity"]:
        """Counts for the first `rows` of `capacity` rows. `chance` weights a bootstrap."""
        turn, size = iota(capacity), rows if self.size is None else self.size
        bits = mix(mix(seed_of(key, 1), turn) ^ seed_of(key, 2))
        if self.replace:
            if chance is None:
                row = below(bits, jnp.asarray(rows))
            else:
                if self.withhold_above is not None:
                    lot = mix(mix(seed_of(key, 3), turn) ^ seed_of(key, 4)) * 2.0**-32
                    chance = jnp.where((chance > self.withhold_above) & (lot < WITHHELD), 0, chance)
                ends = jnp.cumsum(jnp.rint(chance / chance.max() * 2.0**34).astype(jnp.int64))
                row = jnp.searchsorted(
                    ends, (bits * 2.0**-32 * ends[-1]).astype(jnp.int64), "right"
                )
            return jnp.zeros(capacity, jnp.int32).at[row].add((turn < size).astype(jnp.int32))
        if self.size is None:
            return (turn < rows).astype(jnp.int32)
        # `mix` is one to one, so no two lots are equal.
        lot = jnp.where(turn < rows, bits.astype(jnp.int64), 2**32)
        return (lot <= take(jnp.sort(lot, stable=False), jnp.asarray(size) - 1)).astype(jnp.int32)


bootstrap = Resample(replace=True)


def gives_counts(sampler: Sampler | None, weight: Array | None = None) -> bool:
    """Whether a tree's weights are small whole numbers, as `Traits.counts` asks."""
    return isinstance(sampler, Resample) and weight is None


def counts_of(
    sampler: Sampler, key: Key[Array, ""], y: Shaped[Array, " rows"]
) -> Float[Array, " rows"]:
    """Call a sampler, and check the shape of its answer."""
    counts = jnp.asarray(sampler(key, y))
    if counts.shape != y.shape:
        raise ValueError(f"sampler must return one count per row, {y.shape}, not {counts.shape}.")
    return counts.astype(float)
