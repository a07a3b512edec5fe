"""Send rows down trees."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxtrees.engine.ops import any_of, iota, once, take, to_ordinal
from jaxtrees.engine.tree import Tree

T = TypeVar("T")

#: Levels descended between two checks for whether every row has arrived.
_STRIDE = 2


def descend(
    slots: Tree, start: Int[Array, " trees"], X: Int[Array, "rows features"]
) -> Int[Array, "trees rows"]:
    """The slot of the leaf that each row reaches, in each tree that begins at a `start`.

    X holds the ordinals of values that have the thresholds' type.
    """
    row_start = (iota(len(X)) * X.shape[1])[None]
    children, cells, start = slots.children.ravel(), X.ravel(), start[:, None]

    def step(link: Int[Array, "trees rows"]) -> Int[Array, "trees rows"]:
        for _ in range(_STRIDE):
            slot = once(start + jnp.maximum(link, 0))
            cell = once(row_start + take(slots.feature, slot))
            branch = once(2 * slot + (take(cells, cell) > to_ordinal(take(slots.threshold, slot))))
            link = once(jnp.where(link > 0, take(children, branch), link))
        return link

    root = jnp.broadcast_to(take(children, 2 * start), (len(start), len(X)))
    return start + ~lax.while_loop(lambda link: any_of(link > 0), step, root)


class Stack(NamedTuple):
    """The first `trees` trees that begin at `start` within some slots."""

    slots: Tree
    start: Int[Array, " capacity"]
    trees: Int[Array, ""] | int

    def leaves(self, X: Float[Array, "rows features"], pairs: int) -> Int[Array, "capacity rows"]:
        """The slot of each row's leaf in each tree."""
        group = self._group(X, pairs)
        out = jnp.zeros((-(-len(self.start) // group) * group, len(X)), jnp.int32)

        def visit(out: Array, first: Array, leaves: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(out, leaves, first, 0)

        return self._fold_groups(X, group, visit, out)[: len(self.start)]

    def fold(
        self,
        X: Float[Array, "rows features"],
        pairs: int,
        visit: Callable[[T, Int[Array, ""], Int[Array, " rows"]], T],
        state: T,
    ) -> T:
        """`state = visit(state, tree, leaf slots)` tree by tree, so sums ignore the block size."""

        def visit_group(state: T, first: Array, leaves: Array) -> T:
            count = jnp.minimum(self.trees - first, len(leaves))
            return lax.fori_loop(
                jnp.int32(0), count, lambda i, s: visit(s, first + i, take(leaves, i)), state
            )

        return self._fold_groups(X, self._group(X, pairs), visit_group, state)

    def _group(self, X: Float[Array, "rows features"], pairs: int) -> int:
        """How many trees descend together, to make about `pairs` of (tree, row)."""
        return min(max(pairs // len(X), 1), len(self.start))

    def _fold_groups(
        self,
        X: Float[Array, "rows features"],
        group: int,
        visit: Callable[[T, Int[Array, ""], Int[Array, "group rows"]], T],
        state: T,
    ) -> T:
        ordinals = to_ordinal(X)

        def step(index: Int[Array, ""], state: T) -> T:
            tree = jnp.minimum(index * group + iota(group), self.trees - 1)
            return visit(
                state, index * group, descend(self.slots, take(self.start, tree), ordinals)
            )

        return lax.fori_loop(jnp.int32(0), jnp.int32(-(-self.trees // group)), step, state)


def pairs_per_step(platform: str) -> int:
    """A CPU's block stays in cache, and a GPU's outlasts a kernel launch."""
    return 2**12 if platform == "cpu" else 2**22
