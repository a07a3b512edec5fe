"""A density for each class, as a mixture of normals, and their masses on one shared fine grid."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxtrees.base.kernels import kernel
from jaxtrees.base.runtime import padded
from jaxtrees.base.types import AnyArray
from jaxtrees.information.binning import quantile_places

#: The most components in a density, and edges in the grid.
_SIZE = 1024
#: The width for a class whose values are all equal. Callers scale all values into ±1.
_NARROWEST = 1e-14


class Density(NamedTuple):
    """A mixture of normal components, which share the standard deviation `width`."""

    centres: Float[np.ndarray, " components"]
    #: The components' weights, which sum to 1.
    shares: Float[np.ndarray, " components"]
    width: float

    @classmethod
    def gaussian(cls, x: Float[np.ndarray, " rows"]) -> Density:
        """The normal with the sample's mean and variance."""
        return cls(x.mean(keepdims=True), np.ones(1), max(x.std(), _NARROWEST))

    @classmethod
    def kde(cls, x: Float[np.ndarray, " rows"]) -> Density:
        """A kernel estimate with Silverman's width, shrunk back to the sample's variance."""
        x, mean, spread = np.sort(x), x.mean(), max(x.std(), _NARROWEST)
        quartiles = np.ptp(np.quantile(x, [0.25, 0.75])) / 1.349
        width = 0.9 * min(spread, quartiles or spread) * len(x) ** -0.2
        # Close neighbours merge into one component, which bounds the cost for any number of rows.
        starts = np.union1d(0, quantile_places(len(x), _SIZE))
        sizes = np.diff(starts, append=len(x))
        centres, shrink = np.add.reduceat(x, starts) / sizes, spread / np.hypot(spread, width)
        return cls(
            mean + (centres - mean) * shrink, sizes / len(x), max(width * shrink, _NARROWEST)
        )

    def landmarks(self) -> Float[np.ndarray, " points"]:
        """Points that lie densely wherever the density has mass."""
        centres = self.centres[np.linspace(0, len(self.centres) - 1, 64).astype(int)]
        centres = np.unique(centres)
        return np.add.outer(centres, self.width * np.linspace(-6, 6, _SIZE // len(centres))).ravel()


def on_grid(
    densities: Sequence[Density],
) -> tuple[Float[np.ndarray, " cells"], Float[np.ndarray, "cells classes"]]:
    """The widths of the grid's cells, and each density's mass in them."""
    points = np.sort(np.concatenate([density.landmarks() for density in densities]))
    edges = points[np.linspace(0, len(points) - 1, _SIZE).astype(int)]
    below = [
        _mass_below(edges, padded(d.centres, size), padded(d.shares, size), d.width)
        for d in densities
        for size in [1 if len(d.centres) == 1 else _SIZE]
    ]
    return np.diff(edges), np.diff(np.array(below)).clip(0).T


@kernel()
def _mass_below(
    edges: Float[AnyArray, " edges"],
    centres: Float[AnyArray, " components"],
    shares: Float[AnyArray, " components"],
    width: float,
) -> Float[Array, " edges"]:
    """The mixture's distribution function at each edge."""
    return jax.scipy.special.ndtr((edges[:, None] - centres[None]) / width) @ shares
