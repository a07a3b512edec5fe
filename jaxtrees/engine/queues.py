"""One ring buffer of open nodes per size class."""

from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxtrees.base.ops import iota, once, put, running_count, take
from jaxtrees.base.runtime import bucket
from jaxtrees.engine.plan import Stage


class Nodes(NamedTuple):
    """Nodes that wait for a split. Each owns a contiguous range of the pool."""

    start: Int[Array, " nodes"]
    size: Int[Array, " nodes"]
    #: 2 * (the place where the parent cut the pool) + (1 for a right child).
    link: Int[Array, " nodes"]
    #: Random bits, derived from the parent's.
    seed: Int[Array, " nodes"]
    depth: Int[Array, " nodes"]
    tree: Int[Array, " nodes"]


@jax.tree_util.register_static
class Rings(tuple[tuple[int, int, int], ...]):
    """The floor, first place and capacity of each stage's ring."""


class Queues(NamedTuple):
    """All rings in one array, so that one scatter enqueues every child."""

    items: Int[Array, "capacity 6"]
    #: How many nodes each stage has ever been given.
    tails: Int[Array, " stages"]
    rings: Rings

    @classmethod
    def empty(cls, stages: tuple[Stage, ...], pool: int) -> "Queues":
        """Open nodes never overlap, so a ring needs room for pool / (its smallest node)."""
        sizes = [bucket(pool // (stage.floor + 1)) for stage in stages]
        firsts = accumulate(sizes, initial=0)
        rings = Rings(zip((stage.floor for stage in stages), firsts, sizes, strict=False))
        items = jnp.zeros((sum(sizes), len(Nodes._fields)), jnp.int32)
        return cls(items, jnp.zeros(len(stages), jnp.int32), rings)

    def push(self, nodes: Nodes, wanted: Bool[Array, " nodes"]) -> "Queues":
        """Append the wanted nodes, each to the ring of its size."""
        _, first, size = (jnp.array(a, jnp.int32)[:, None] for a in zip(*self.rings, strict=True))
        ring = sum((nodes.size <= f).astype(jnp.int32) for f, _, _ in self.rings)
        mine = once(jnp.where(wanted, ring, -1))[None] == iota(len(self.rings))[:, None]
        ends = self.tails[:, None] + running_count(mine)
        place = jnp.where(mine, first + ((ends - 1) & (size - 1)), len(self.items)).min(0)
        return self._replace(items=put(self.items, place, jnp.stack(nodes, 1)), tails=ends[:, -1])

    def peek(self, ring: int, head: Int[Array, ""], n: int) -> Nodes:
        """The next `n` nodes of a ring. Those past its tail have a size of 0."""
        _, first, size = self.rings[ring]
        place = head + iota(n)
        items = take(self.items, first + (place & (size - 1)))
        return Nodes(*once(jnp.where(place < self.tails[ring], items.T, 0)))
