"""The rows of one step, laid out as `[width, tiles]` so that kernels vectorise across tiles.

A tile is a column of `width` places, called lanes. Each node fills whole tiles, and the lanes after
its last row are padding.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, Shaped

from jaxtrees.base.ops import add_at, barrier, iota, prefix_sum, put, take
from jaxtrees.engine.plan import Stage


@dataclass(frozen=True)
class Tiles:
    """Which node owns each tile, with reductions from rows to nodes and back."""

    stage: Stage
    #: Rows per node: 0 for an entry that this step does not use.
    count: Int[Array, " nodes"]
    #: The node of each tile.
    owner: Int[Array, " tiles"]
    #: The first tile of each tile's node.
    first: Int[Array, " tiles"]

    @classmethod
    def cover(cls, stage: Stage, count: Int[Array, " nodes"]) -> Tiles:
        """Give tiles to nodes with so many rows, which must fit."""
        if stage.single_tile:
            return cls(stage, count, iota(stage.tiles), iota(stage.tiles))
        spans = stage.tiles_for(count)
        starts = jnp.where(count > 0, prefix_sum(spans) - spans, stage.tiles)
        opens = put(jnp.zeros(stage.tiles, jnp.int32), starts, jnp.int32(1))
        owner = prefix_sum(opens) - 1
        return cls(stage, *barrier((count, owner, take(starts, owner))))

    @property
    def place(self) -> Int[Array, "width tiles"]:
        """The place of each row within its node."""
        lane = iota(self.stage.width)[:, None]
        return (iota(self.stage.tiles) - self.first)[None] * self.stage.width + lane

    @property
    def real(self) -> Bool[Array, "width tiles"]:
        """Which lanes hold a row rather than padding."""
        return self.place < self.spread(self.count)

    def spread(self, x: Shaped[Array, "*batch nodes"]) -> Shaped[Array, "*batch 1 tiles"]:
        """Give each row its node's value."""
        if not self.stage.single_tile:
            x = barrier(take(x.T, self.owner).T)
        return lax.expand_dims(x, (x.ndim - 1,))

    def max(self, x: Int[Array, "*batch width tiles"]) -> Int[Array, "*batch nodes"]:
        """The largest value in each node."""
        return self._over_tiles(jax.ops.segment_max, barrier(x.max(-2)))

    def maxima(self, *xs: Int[Array, "width tiles"]) -> list[Int[Array, " nodes"]]:
        """`max` of several arrays of one type. On a GPU they share one scatter."""
        if not self.stage.on_gpu or self.stage.single_tile:
            return [self.max(x) for x in xs]
        return list(self._over_tiles(jax.ops.segment_max, jnp.stack([x.max(0) for x in xs])))

    def sum(self, x: Int[Array, "*batch width tiles"]) -> Int[Array, "*batch nodes"]:
        """The sum over each node."""
        return self._over_tiles(jax.ops.segment_sum, barrier(x.sum(-2, dtype=x.dtype)))

    def _over_tiles(
        self, reduce: Callable[..., Array], x: Int[Array, "*batch tiles"]
    ) -> Int[Array, "*batch nodes"]:
        nodes, batch = self.stage.nodes, x.shape[:-1]
        if self.stage.single_tile:
            return x
        if not self.stage.on_gpu:
            return reduce(x.T, self.owner, nodes, mode="promise_in_bounds").T
        # A flat scatter needs no transpose. Padding changes nothing, but would queue for one cell.
        size = math.prod(batch) * nodes
        cell = jnp.where(
            self.real[:1], self.owner[None] + iota(size // nodes)[:, None] * nodes, size
        )
        return reduce(x.ravel(), cell.ravel(), size, mode="drop").reshape(*batch, nodes)

    def histogram(
        self, size: int, cell: Int[Array, "*batch width tiles"], x: Int[Array, "*batch width tiles"]
    ) -> Int[Array, " size"]:
        """The sum of `x` in each of `size` cells. It must be 0 for padding."""
        if self.stage.on_gpu:
            cell = jnp.where(lax.broadcast_to_rank(self.real, cell.ndim), cell, size)
        return add_at(jnp.zeros(size, x.dtype), cell, x)

    def count_before(
        self, flag: Bool[Array, "width tiles"]
    ) -> tuple[Int[Array, "width tiles"], Int[Array, " nodes"]]:
        """How many earlier rows of its node are flagged, for each row; and each node's total."""
        bit = jnp.uint32(1) << lax.iota(jnp.uint32, self.stage.width)[:, None]
        mask = barrier(jnp.where(flag, bit, 0).sum(0, dtype=jnp.uint32))[None]
        before = lax.population_count(mask & (bit - 1)).astype(jnp.int32)
        in_tile = lax.population_count(mask).astype(jnp.int32)
        if not self.stage.single_tile:
            earlier = prefix_sum(in_tile[0]) - in_tile[0]
            before += barrier(earlier - take(earlier, self.first))[None]
        return before, self.sum(in_tile)
