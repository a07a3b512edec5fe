"""Which way a category split sends a level: by a bit per level, or by a search of its list."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, UInt64

from jaxtrees.base.ops import any_of, barrier, take
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.tree import Tree

Flags = Bool[Array, " lanes"]
#: The bit of `Masks` that stands for every level from this one on, which no split may list.
UNLISTED = 63


class Masks(NamedTuple):
    """Bit l of a slot is set if level l goes right. A slot that lists no level has none set."""

    bits: UInt64[AnyArray, " slots"]

    @classmethod
    def of(cls, slots: Tree, levels: Int[AnyArray, " listed"], first: np.int32) -> Masks:
        """From `Forest.levels`, which start at place `first`. Lists beyond them get no bits."""
        assert slots.listed is not None
        sums = np.append(np.uint64(0), np.cumsum(np.uint64(1) << levels.astype(np.uint64)))
        start, stop = sums.take(slots.listed.T - first, mode="clip")
        # A split lists each level once, so the sum of its levels' bits is their union.
        listed = stop - start
        return cls(np.where(slots.missing_left | (listed == 0), listed, ~listed))

    def sides(
        self, slots: Tree, slot: Int[Array, " lanes"], level: Int[Array, " lanes"]
    ) -> tuple[Flags, Flags]:
        """Whether each slot lists levels, and if so, whether the level goes right."""
        bits, place = take(self.bits, slot), jnp.minimum(level.astype(jnp.uint32), UNLISTED)
        return bits != 0, bits >> place.astype(bits.dtype) & 1 > 0


class Lists(NamedTuple):
    """The levels that splits list: `Forest.levels` from place `first` on, for a binary search."""

    levels: Int[AnyArray, " listed"]
    first: Int[Array, ""] | np.int32

    def sides(
        self, slots: Tree, slot: Int[Array, " lanes"], level: Int[Array, " lanes"]
    ) -> tuple[Flags, Flags]:
        """Whether each slot lists levels, and if so, whether the level goes right."""
        assert slots.listed is not None
        listed, level = barrier((take(slots.listed, slot), level))

        def halve(span: tuple[Array, Array]) -> tuple[Array, Array]:
            start, count = span
            middle = start + count // 2
            start = jnp.where(take(self.levels, middle) <= level, middle, start)
            return barrier((start, count - count // 2))

        count = listed[:, 1] - listed[:, 0]
        start = jnp.where(count > 0, listed[:, 0] - self.first, 0)
        start, _ = lax.while_loop(lambda span: any_of(span[1] > 1), halve, (start, count))
        return count > 0, (take(self.levels, start) == level) == take(slots.missing_left, slot)
