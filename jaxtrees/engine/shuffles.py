"""The permutations from which nodes compose their order of features."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxtrees.base.types import AnyArray


class Shuffles(NamedTuple):
    """Fixed permutations of the features, each written twice so that a rotation needs no wrap.

    They are data, so tables with different numbers of features can share compiled code.
    """

    #: The permutations end to end, then padding.
    flat: Int[AnyArray, " cells"]
    #: How many there are.
    number: Int[AnyArray, ""]
    features: Int[AnyArray, ""]


@lru_cache(maxsize=256)
def shuffles(d: int) -> Shuffles:
    """The permutations of d features, as NumPy arrays."""
    # RandomState's stream is frozen, so that a seed gives the same trees under every NumPy.
    random, number = np.random.RandomState(0), min(max(2**14 // d, 8), 256)
    flat = np.tile([random.permutation(d) for _ in range(number)], 2).ravel()
    flat = np.pad(flat, (0, max(2**15 - len(flat), 0)))
    return Shuffles(*(np.asarray(a, np.int32) for a in (flat, number, d)))
