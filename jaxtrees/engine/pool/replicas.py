"""Fill a nearly empty step with replicas of its nodes, which share out the features to try.

A step costs the same however few rows it has. That matters in the last depths of a stage, and in
all depths of a single tree.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

from jaxtrees.base.ops import barrier, count_of, iota, prefix_sum, take
from jaxtrees.engine.plan import Search, Stage
from jaxtrees.engine.pool.stacks import Nodes


class Replicas(NamedTuple):
    """The step's nodes, and then the same again as often as they fit."""

    #: How many different nodes there are, and how often each is there.
    distinct: Int[Array, ""]
    times: Int[Array, ""]
    #: For each entry, which replica it is, and of which node.
    number: Int[Array, " nodes"]
    original: Int[Array, " nodes"]

    @classmethod
    def of(cls, stage: Stage, waiting: Nodes) -> tuple[Replicas, Nodes]:
        """Take as many of the leading nodes as fit the stage's tiles. Other entries get no rows."""
        fits, room = waiting.size > 0, jnp.int32(stage.nodes)
        if not stage.single_tile:
            spans = stage.tiles_for(waiting.size)
            fits &= prefix_sum(spans) <= stage.tiles
            room = lax.div(jnp.int32(stage.tiles), count_of(jnp.where(fits, spans, 0)))
        if stage.search is Search.ENTRIES:  # It fills its own lanes with features.
            room = jnp.int32(1)
        distinct, entry = count_of(fits), iota(stage.nodes)
        times = barrier(jnp.minimum(lax.div(jnp.int32(stage.nodes), distinct), room))
        number = barrier(lax.div(entry, distinct))
        original = entry - number * distinct
        fields = take(jnp.stack(waiting, 1), original).T
        nodes = Nodes(*barrier(jnp.where((number < times)[None], fields, 0)))
        return cls(distinct, times, number, original), nodes

    def share(
        self, turn: Int[Array, " nodes"], wanted: Int[Array, " nodes"], turns: Int[Array, " nodes"]
    ) -> tuple[Int[Array, " nodes"], Int[Array, " nodes"]]:
        """Each replica's first turn, and the turn at which it must stop.

        They share the `wanted` draws. A node that is past those searches on in its first replica.
        """
        wanted = jnp.minimum(wanted, turns)
        shared, each = (self.times > 1) & (turn < wanted), lax.div(wanted - 1, self.times) + 1
        stop = jnp.minimum((self.number + 1) * each, wanted)
        stop = jnp.where(shared, stop, jnp.where(self.number == 0, turns, 0))
        return barrier((jnp.where(shared, self.number * each, turn), stop))

    def winners(self, merit: Int[Array, " nodes"]) -> Bool[Array, " nodes"]:
        """For each node, its first replica of the highest merit."""

        def highest(x: Array) -> Array:
            most = jax.ops.segment_max(x, self.original, len(x), mode="promise_in_bounds")
            return take(most, self.original)

        best = jnp.where(merit == highest(merit), -self.number, -len(merit))
        return barrier(-self.number == highest(best))
