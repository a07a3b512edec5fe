"""Send rows down trees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from jaxtrees.base.ops import barrier, count_of, iota, put, running_count, take, to_ordinal
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.split.level_sets import Lists, Masks
from jaxtrees.engine.tree import Tree

#: Levels descended between two checks for whether every row has arrived.
_STRIDE = 3
#: Lanes take new pairs once no more than this share of them is busy.
_BUSY = 0.3


class Block(NamedTuple):
    """Rows to send down trees, in the type of the thresholds.

    Only the first `rows` are real. The rest are padding, and get slot 0 as their leaf.
    """

    X: Float[AnyArray, "size features"]
    rows: Int[AnyArray, ""] | int
    #: If given, rows lie this far apart in the flattened X, so that their width is not compiled in.
    width: Int[ArrayLike, ""] | None = None
    #: If given, how far each feature lies from the start of a row. Features may share a place.
    places: Int[AnyArray, " all_features"] | None = None


class _Lanes(NamedTuple):
    """Each lane walks one (tree, row) pair down, and then takes the next pair that waits."""

    #: Pairs are numbered tree by tree. One past the last marks an idle lane.
    pair: Int[Array, " lanes"]
    #: The node that each lane has reached, as a link of `Tree`: negative at a leaf.
    link: Int[Array, " lanes"]
    #: How many pairs have been handed out.
    taken: Int[Array, ""]
    leaves: Int[Array, " cells"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Stack:
    """Trees whose slots lie in one array, ready to descend."""

    slots: Tree
    #: The first slot of each tree. Only the first `trees` entries are real.
    start: Int[AnyArray, " capacity"]
    trees: Int[Array, ""] | np.int32 | int
    #: The levels that category splits list, if there are any.
    sets: Masks | Lists | None = None
    #: False promises that no row holds NaN, which saves a lookup per level.
    missing: bool = field(default=True, metadata={"static": True})

    def leaves(self, block: Block, lanes: int) -> Int[Array, "capacity size"]:
        """The slot of each row's leaf in each tree."""
        group = self._group(block, lanes)
        out = jnp.zeros((-(-len(self.start) // group) * group, len(block.X)), jnp.int32)

        def visit(out: Array, first: Array, leaves: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(out, leaves, first, 0)

        return self._fold_groups(block, lanes, visit, out)[: len(self.start)]

    def fold[T](
        self,
        block: Block,
        lanes: int,
        visit: Callable[[T, Int[Array, ""], Int[Array, " size"]], T],
        state: T,
    ) -> T:
        """Run `state = visit(state, tree, each row's leaf slot)` for each tree.

        Trees come in order, so a sum over them rounds alike for any size of block.
        """

        def visit_group(state: T, first: Array, leaves: Array) -> T:
            count = jnp.minimum(self.trees - first, len(leaves))
            return lax.fori_loop(
                jnp.int32(0), count, lambda i, s: visit(s, first + i, take(leaves, i)), state
            )

        return self._fold_groups(block, lanes, visit_group, state)

    def descend(
        self, tree: Int[AnyArray, " group"], trees: Int[Array, ""] | int, block: Block, lanes: int
    ) -> Int[Array, "group size"]:
        """The slot of the leaf that each row reaches in each of the first `trees` of these trees.

        A tree's deepest leaf lies two or three times as deep as its average one, so lanes take new
        pairs rather than wait for the last.
        """
        X, rows = block.X, jnp.int32(block.rows)
        width = X.shape[1] if block.width is None else block.width
        cells, pairs = len(tree) * len(X), trees * rows
        lanes, starts = min(lanes, cells), take(self.start, tree)
        roots = take(self.slots.children.ravel(), 2 * starts)

        def walk(state: _Lanes) -> _Lanes:
            free = state.link < 0
            handed = state.taken + running_count(free)
            pair = barrier(jnp.where(free, jnp.minimum(handed - 1, pairs), state.pair))
            in_group = barrier(lax.div(jnp.minimum(pair, pairs - 1), rows))
            link = jnp.where(free & (pair < pairs), take(roots, in_group), state.link)
            start, row = barrier(
                (take(starts, in_group), jnp.minimum(pair, pairs - 1) - in_group * rows)
            )
            taken = jnp.minimum(handed[-1], pairs)
            most_left_busy = jnp.where(taken < pairs, int(_BUSY * lanes), 0)
            step = partial(self._step, X.ravel(), block.places, start, barrier(row * width))
            link = lax.while_loop(lambda link: count_of(link > 0) > most_left_busy, step, link)
            cell = jnp.where(pair < pairs, in_group * len(X) + row, cells)
            return _Lanes(pair, link, taken, put(state.leaves, cell, start + ~link))

        idle = jnp.full(lanes, -1, jnp.int32)
        state = _Lanes(idle, idle, jnp.int32(0), jnp.zeros(cells, jnp.int32))
        return lax.while_loop(lambda s: s.taken < pairs, walk, state).leaves.reshape(len(tree), -1)

    def goes_right(
        self, slot: Int[Array, " lanes"], x: Float[Array, " lanes"]
    ) -> Bool[Array, " lanes"]:
        """The side to which each slot's split sends a value of its feature."""
        slots = self.slots
        right = to_ordinal(x) > to_ordinal(take(slots.threshold, slot))
        if self.missing:
            right = jnp.where(jnp.isnan(x), ~take(slots.missing_left, slot), right)
        if self.sets is None:
            return right
        return jnp.where(*self.sets.sides(slots, slot, x.astype(jnp.int32)), right)

    def _step(
        self,
        X: Float[AnyArray, " cells"],
        places: Int[AnyArray, " features"] | None,
        start: Int[Array, " lanes"],
        row_start: Int[Array, " lanes"],
        link: Int[Array, " lanes"],
    ) -> Int[Array, " lanes"]:
        """Go down `_STRIDE` levels. A lane that has reached a leaf stays there."""
        for _ in range(1 if isinstance(self.sets, Lists) else _STRIDE):
            slot = start + jnp.maximum(link, 0)
            feature = take(self.slots.feature, slot)
            x = take(X, barrier(row_start + (feature if places is None else take(places, feature))))
            branch = barrier(2 * slot + self.goes_right(slot, x))
            link = barrier(jnp.where(link > 0, take(self.slots.children.ravel(), branch), link))
        return link

    def _group(self, block: Block, lanes: int) -> int:
        """How many trees descend together, so that each lane walks about 64 pairs."""
        return min(max(64 * lanes // len(block.X), 1), len(self.start))

    def _fold_groups[T](
        self,
        block: Block,
        lanes: int,
        visit: Callable[[T, Int[Array, ""], Int[Array, "group size"]], T],
        state: T,
    ) -> T:
        """Like `fold`, but `visit` gets a group's first tree, and the leaves in all its trees."""
        group = self._group(block, lanes)

        def step(index: Int[Array, ""], state: T) -> T:
            tree = jnp.minimum(index * group + iota(group), self.trees - 1)
            count = jnp.minimum(self.trees - index * group, group)
            return visit(state, index * group, self.descend(tree, count, block, lanes))

        return lax.fori_loop(jnp.int32(0), jnp.int32(-(-self.trees // group)), step, state)


def lane_count(platform: str) -> int:
    """How many (tree, row) pairs descend at once.

    On a CPU they must stay in cache, and on a GPU they must take longer than a kernel's launch.
    """
    return 2**10 if platform == "cpu" else 2**22
