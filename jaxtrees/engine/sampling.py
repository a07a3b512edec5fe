"""Which rows enter a tree, and the seed from which it draws features."""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float, Int, Key, Shaped, UInt32

from jaxtrees.base.context import wide_types
from jaxtrees.base.ops import add_at, barrier, below, iota, mix, take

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
            return self.draw(key[None], len(y), len(y))

    def draw(
        self,
        keys: Key[Array, " trees"],
        rows: ArrayLike,
        cells: int,
        chance: Float[Array, " cells"] | None = None,
    ) -> Int[Array, " cells"]:
        """`rows` counts for the first key, then for the second, and so on.

        Cells past the last whole run mean nothing. `chance` weights a bootstrap.
        """
        rows = jnp.int32(rows)
        size = rows if self.size is None else jnp.int32(self.size)
        tree = barrier(lax.div(iota(cells), rows))
        first = tree * rows
        turn, key_index = iota(cells) - first, jnp.minimum(tree, len(keys) - 1)

        def bits(stream: int) -> UInt32[Array, " cells"]:
            a, b = (jax.vmap(seed_of, (0, None))(keys, s) for s in (stream, stream + 1))
            return mix(mix(take(a, key_index), turn) ^ take(b, key_index))

        if not self.replace:
            if self.size is None:
                return jnp.ones(cells, jnp.int32)
            # Each tree takes the rows with the `size` lowest random tickets. `mix` is one to one,
            # so no two tickets are equal.
            ticket = tree.astype(jnp.int64) << 32 | bits(1)
            last = take(jnp.sort(ticket, stable=False), jnp.minimum(first + size, cells) - 1)
            return (ticket <= last).astype(jnp.int32)
        if chance is None:
            cell = first + below(bits(1), rows)
        else:
            if self.withhold_above is not None:
                withheld = (chance > self.withhold_above) & (bits(3) * 2.0**-32 < WITHHELD)
                chance = jnp.where(withheld, 0, chance)
            # Each draw is a random point on the running sum of the chances, as integers.
            most = take(jax.ops.segment_max(chance, tree, len(keys)), key_index)
            share = jnp.rint(jnp.where(chance > 0, chance / most, 0) * 2.0**34).astype(jnp.int64)
            ends = jnp.cumsum(share)
            start, end = take(ends - share, first), take(ends, jnp.minimum(first + rows, cells) - 1)
            point = start + (bits(1) * 2.0**-32 * (end - start)).astype(jnp.int64)
            cell = jnp.where(end > start, jnp.searchsorted(ends, point, "right"), cells)
        return add_at(jnp.zeros(cells, jnp.int32), cell, turn < size)


bootstrap = Resample(replace=True)


def gives_counts(sampler: Sampler | None, weight: ArrayLike | None = None) -> bool:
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
