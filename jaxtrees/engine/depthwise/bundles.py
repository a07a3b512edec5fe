"""Let eight features that each fill only two bins share a column, and so one sum per row."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxtrees.base.ops import barrier, iota, take
from jaxtrees.base.types import AnyArray

_BITS = 8
BUNDLE_BINS = 2**_BITS


class Histograms(NamedTuple):
    """Each node's sums in each bin, or at or below it. A plane is one summed quantity."""

    plain: Int[Array, "nodes bins columns planes"]
    #: None unless some features are in bundles.
    bundled: Int[Array, "nodes 2 bundled planes"] | None = None


class Bundles(NamedTuple):
    """Where each feature is among the columns. The bundles are the last ones, a feature per bit."""

    #: Each feature's own column, or ~k if it is the k-th in the bundles.
    place: Int[AnyArray, " features"]
    #: The bins that a bit of 0 and of 1 stand for.
    bins: Int[AnyArray, "2 bundled"]

    def unpack(self, sums: Int[Array, "nodes joint_bins columns planes"], bins: int) -> Histograms:
        """The histograms of the plain columns, and one of two bins for each bundled feature."""
        (nodes, _, columns, planes), count = sums.shape, self.bins.shape[1] // _BITS
        joint = sums[:, :BUNDLE_BINS, -count:]
        # Summing out the highest bit at each turn halves what is left to read.
        sides = []
        for _ in range(_BITS):
            halves = joint.reshape(nodes, 2, -1, *joint.shape[2:])
            sides.append(halves.sum(2))
            joint = barrier(halves[:, 0] + halves[:, 1])
        bundled = barrier(jnp.stack(sides[::-1], 3).reshape(nodes, 2, -1, planes))
        # If there is no plain column, one that nothing reads keeps the shapes from being empty.
        return Histograms(sums[:, :bins, : max(columns - count, 1)], bundled)

    def widen(
        self, sums: Histograms, feature: Int[Array, "#nodes picked"]
    ) -> Int[Array, "nodes bins picked planes"]:
        """The cumulative histograms of some features, with all bins whether bundled or not."""
        assert sums.bundled is not None
        place = take(self.place, feature)[:, None, :, None]
        index, bin_ = jnp.maximum(~place, 0), iota(sums.plain.shape[1])[None, :, None, None]
        both, (low, high) = (
            jnp.take_along_axis(sums.bundled, index, 2),
            (take(b, index) for b in self.bins),
        )
        spread = jnp.where(bin_ >= high, both[:, 1:], jnp.where(bin_ >= low, both[:, :1], 0))
        return jnp.where(
            place < 0, spread, jnp.take_along_axis(sums.plain, jnp.maximum(place, 0), 2)
        )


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
