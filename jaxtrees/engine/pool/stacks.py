"""One stack of open nodes per size class.

Last in, first out: a step mostly takes the children of the step before, whose rows are in cache.
"""

from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxtrees.base.ops import barrier, iota, put, running_count, take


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
    #: How many features it has tried already, and found unable to split it.
    turn: Int[Array, " nodes"]


@jax.tree_util.register_static
class Layout(tuple[tuple[int, int], ...]):
    """For each stage, the size that its nodes exceed, and the place where its stack begins."""


class Stacks(NamedTuple):
    """All stacks in one array, so that one scatter pushes every child."""

    items: Int[Array, "capacity fields"]
    heights: Int[Array, " stages"]
    layout: Layout

    @classmethod
    def empty(cls, floors: tuple[int, ...], pool: int) -> Stacks:
        """Stacks with no nodes. Nodes never overlap, so each needs room for pool / (floor + 1)."""
        *firsts, size = accumulate((pool // (floor + 1) + 1 for floor in floors), initial=0)
        layout = Layout(zip(floors, firsts, strict=True))
        items = jnp.zeros((size, len(Nodes._fields)), jnp.int32)
        return cls(items, jnp.zeros(len(floors), jnp.int32), layout)

    def push(self, nodes: Nodes, wanted: Bool[Array, " nodes"]) -> Stacks:
        """Add the wanted nodes, each to the stack of its size."""
        floors, firsts = zip(*self.layout, strict=True)
        stage = sum((nodes.size <= floor).astype(jnp.int32) for floor in floors)
        goes_to = barrier(jnp.where(wanted, stage, -1))[None] == iota(len(floors))[:, None]
        ends = self.heights[:, None] + running_count(goes_to)
        places = jnp.array(firsts, jnp.int32)[:, None] + ends - 1
        place = jnp.where(goes_to, places, len(self.items)).min(0)
        return self._replace(items=put(self.items, place, jnp.stack(nodes, 1)), heights=ends[:, -1])

    def peek(self, stage: int, n: int) -> Nodes:
        """The top `n` nodes of a stage's stack. Those past its bottom have a size of 0."""
        height = self.heights[stage] - 1 - iota(n)
        items = take(self.items, self.layout[stage][1] + jnp.maximum(height, 0))
        return Nodes(*barrier(jnp.where(height >= 0, items.T, 0)))

    def pop(self, stage: int, n: Int[Array, ""]) -> Stacks:
        """Drop the top `n` nodes of a stage's stack."""
        return self._replace(heights=self.heights - n * (iota(len(self.layout)) == stage))
