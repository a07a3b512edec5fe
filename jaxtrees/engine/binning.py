"""Turn the ranks of a node's rows into histogram bins that belong to that node alone."""

import jax.numpy as jnp
from jaxtyping import Array, Int

from jaxtrees.engine.ops import once
from jaxtrees.engine.plan import Binning
from jaxtrees.engine.tiles import Tiles

Rows = Int[Array, "width tiles"]


def bin_rows(tiles: Tiles, rank: Rows) -> Rows:
    """Bins rise with the rank, and the lowest and highest rank of a node never share one."""
    if tiles.stage.binning is Binning.RANGE:
        return once(_by_range(tiles, rank, tiles.stage.bins))
    return rank


def _by_range(tiles: Tiles, rank: Rows, bins: int) -> Rows:
    """Cut the node's own range of ranks evenly. That is exact once the range fits the bins."""
    high, low = tiles.spread(tiles.max(rank)), -tiles.spread(tiles.max(-rank))
    scale = once(jnp.minimum(bins / (high - low + 1).astype(jnp.float32), 1))
    return jnp.minimum(((rank - low).astype(jnp.float32) * scale).astype(jnp.int32), bins - 1)
