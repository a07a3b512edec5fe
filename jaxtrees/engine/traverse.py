"""Send rows down trees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import any_of, from_ordinal, iota, once, take, to_ordinal
from jaxtrees.engine.tree import Tree

T = TypeVar("T")

#: Levels descended between two checks for whether every row has arrived.
_STRIDE = 2


class Lists(NamedTuple):
    """`Forest.levels` from place `first` on."""

    levels: Int[Array, " listed"]
    first: Int[Array, ""]

    def hold(
        self, listed: Int[Array, "*shape 2"], level: Int[Array, "*shape"]
    ) -> Bool[Array, "*shape"]:
        """Whether each list holds its level, by binary search."""

        def halve(span: tuple[Array, Array]) -> tuple[Array, Array]:
            start, count = span
            half = count // 2
            return once(
                (
                    jnp.where(take(self.levels, start + half) <= level, start + half, start),
                    count - half,
                )
            )

        start, count = listed[..., 0] - self.first, listed[..., 1] - listed[..., 0]
        start = jnp.where(count > 0, start, 0)
        start, _ = lax.while_loop(lambda span: any_of(span[1] > 1), halve, (start, count))
        return take(self.levels, start) == level


def descend(
    stack: "Stack", tree: Int[Array, " trees"], X: Int[Array, "rows features"]
) -> Int[Array, "trees rows"]:
    """The slot of the leaf that each row reaches in each tree.

    X holds the ordinals of values that have the thresholds' type.
    """
    slots, start = stack.slots, take(stack.start, tree)[:, None]
    row_start, children = (iota(len(X)) * X.shape[1])[None], slots.children.ravel()

    def goes_right(slot: Array, x: Array) -> Bool[Array, "trees rows"]:
        right = x > to_ordinal(take(slots.threshold, slot))
        if stack.missing:
            right = jnp.where(jnp.isnan(from_ordinal(x)), ~take(slots.missing_left, slot), right)
        if stack.lists is None or slots.listed is None:
            return right
        listed = once(take(slots.listed, slot))
        held = stack.lists.hold(listed, once(from_ordinal(x).astype(jnp.int32)))
        return jnp.where(
            listed[..., 1] > listed[..., 0], held == take(slots.missing_left, slot), right
        )

    def step(link: Int[Array, "trees rows"]) -> Int[Array, "trees rows"]:
        for _ in range(_STRIDE if stack.lists is None else 1):
            slot = once(start + jnp.maximum(link, 0))
            cell = once(row_start + take(slots.feature, slot))
            branch = once(2 * slot + goes_right(slot, take(X.ravel(), cell)))
            link = once(jnp.where(link > 0, take(children, branch), link))
        return link

    root = jnp.broadcast_to(take(children, 2 * start), (len(start), len(X)))
    return start + ~lax.while_loop(lambda link: any_of(link > 0), step, root)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Stack:
    """The first `trees` trees that begin at `start` within some slots."""

    slots: Tree
    start: Int[Array, " capacity"]
    trees: Int[Array, ""] | int
    lists: Lists | None = None
    #: False promises that no row holds NaN, which saves a lookup per level.
    missing: bool = field(default=True, metadata={"static": True})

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
            return visit(state, index * group, descend(self, tree, ordinals))

        return lax.fori_loop(jnp.int32(0), jnp.int32(-(-self.trees // group)), step, state)


def pairs_per_step(platform: str) -> int:
    """A CPU's block stays in cache, and a GPU's outlasts a kernel launch."""
    return 2**12 if platform == "cpu" else 2**22
