"""Let eight features that each fill only two bins share a column, and so one sum per row."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxtrees.base.ops import barrier, iota
from jaxtrees.base.types import AnyArray

_BITS = 8
BUNDLE_BINS = 2**_BITS


class Bundles(NamedTuple):
    """Where each feature is among the columns. The bundles are the last ones, a feature per bit."""

    #: Each feature's own column, or ~k if it is the k-th in the bundles.
    place: Int[AnyArray, " features"]
    #: The bins that a bit of 0 and of 1 stand for.
    bins: Int[AnyArray, "2 bundled"]

    def unpack(
        self, sums: Int[Array, "nodes joint_bins columns planes"], bins: int
    ) -> Int[Array, "nodes bins features planes"]:
        """Each feature's histogram, from the columns'."""
        bundled, (nodes, _, _, planes) = jnp.maximum(~self.place, 0), sums.shape
        joint = sums[:, :BUNDLE_BINS, -(self.bins.shape[1] // _BITS) :]
        # Summing out the highest bit at each turn halves what is left to read.
        sides = []
        for _ in range(_BITS):
            halves = joint.reshape(nodes, 2, -1, *joint.shape[2:])
            sides.append(halves.sum(2))
            joint = barrier(halves[:, 0] + halves[:, 1])
        both = barrier(jnp.stack(sides[::-1], 3).reshape(nodes, 2, -1, planes)[:, :, bundled])
        zero, one = both[:, :1], both[:, 1:]
        low, high = (iota(bins)[:, None] == bin_[None, bundled] for bin_ in self.bins)
        spread = jnp.where(low[None, ..., None], zero, jnp.where(high[None, ..., None], one, 0))
        plain = sums[:, :bins, jnp.maximum(self.place, 0)]
        return jnp.where(self.place[None, None, :, None] < 0, spread, plain)


def bundle(
    bin_: Int[np.ndarray, "features rows"],
) -> tuple[Int[np.ndarray, "columns rows"], Bundles | None]:
    """The columns, and how to read them if there are enough such features for a bundle."""
    low, high = bin_.min(1, keepdims=True), bin_.max(1, keepdims=True)
    packed = ((bin_ == low) | (bin_ == high)).all(1)
    if packed.sum() < _BITS:
        return bin_, None
    bits = np.packbits(bin_[packed] > low[packed], 0, "little")
    place = np.where(packed, -packed.cumsum(), (~packed).cumsum() - 1).astype(np.int32)
    bins = np.pad(np.c_[low, high][packed].T, ((0, 0), (0, -packed.sum() % _BITS)))
    return np.concatenate([bin_[~packed], bits]), Bundles(place, bins.astype(np.int32))
