"""Grow one shallow tree a whole depth at a time, over fixed bins.

Boosting refits one table hundreds of times to a small depth. Histograms of every node and feature
then fit in memory, and a node's is its parent's less its sibling's. Scores, ties and thresholds
follow the same rules as in `pool/grow.py`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxtrees.base.ops import (
    barrier,
    iota,
    mix,
    take,
    to_ordinal,
)
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.depthwise.bins import cumulate
from jaxtrees.engine.depthwise.bundles import Histograms
from jaxtrees.engine.depthwise.search import DepthSearch, Splits
from jaxtrees.engine.tree import Tree

#: The histograms of one depth may have this many cells.
MAX_CELLS = 2**26
#: The most depths that share compiled code.
_LOOPED = 4


class DepthwiseTree(NamedTuple):
    """A tree in 2^depth slots, with gaps where it stops early."""

    tree: Tree
    gain: Float[Array, " slots"]
    #: Which levels each split lists, if the table has categories.
    lists: Bool[Array, "slots levels"] | None


class _Frontier(NamedTuple):
    """What one depth leaves to the next: its nodes, and their children that are yet to be split.

    The root starts as the smaller child of an empty node.
    """

    #: The child that each row went to.
    node: Int[Array, " rows"]
    sums: Histograms
    #: Which child of each node has fewer rows.
    smaller: Int[Array, " nodes"]
    #: Each child's seed, and whether it exists.
    seeds: UInt32[Array, " 2*nodes"]
    open: Bool[Array, " 2*nodes"]


@dataclass(frozen=True)
class DepthwiseGrower:
    """A table, and what its rows add to the histograms."""

    search: DepthSearch
    columns: Float[Array, "features rows"]
    #: What each row adds: its weight, packed with a count of 1, and in regression its statistic.
    words: Int[Array, "rows *planes"]
    #: In classification, each row's class, which is the only one of the `planes` that it adds to.
    plane: Int[AnyArray, " rows"] | None
    planes: int
    platform: str

    def grow(
        self, seed: UInt32[Array, ""], depth: int
    ) -> tuple[DepthwiseTree, Int[Array, " rows"]]:
        """The tree, and the leaf of every row, with a weight or without."""
        # Each depth has its own shapes, and so a second of compilation. The top few are so narrow
        # that they share a loop at the widest one's shapes. On a GPU that doubles their launches.
        looped = min(max(depth - 2, 1), _LOOPED) if self.platform == "cpu" else 1
        width, zero = 2 ** (looped - 1), jnp.int32(0)
        sums = self.search.binned.no_sums(width, self.planes)
        frontier = _Frontier(
            jnp.full(len(self.words), zero),
            sums,
            jnp.full(width, zero),
            jnp.full(2 * width, seed),
            iota(2 * width) == 0,
        )
        frontier, top = lax.scan(
            lambda frontier, _: self._depth(frontier, width), frontier, length=looped
        )
        layers = [jax.tree.map(lambda a, k=k: a[k, : 2**k], top) for k in range(looped)]
        for level in range(looped, depth):
            frontier, splits = self._depth(frontier, 2**level)
            layers.append(splits)
        return self._assemble(layers), frontier.node

    def _depth(self, frontier: _Frontier, nodes: int) -> tuple[_Frontier, Splits]:
        """Split the first `nodes` children. Only the smaller of two siblings has its rows read."""
        pairs, parent = -(-nodes // 2), frontier.node >> 1
        drawn = self.words.reshape(len(parent), -1)[:, 0] != 0
        wanted = drawn & (take(frontier.smaller, parent) == frontier.node & 1)
        is_small = (frontier.smaller[:pairs, None] == iota(min(nodes, 2))[None])[..., None]

        def of_children(read: Array, parents: Array) -> Array:
            small, both = (a.reshape(pairs, 1, -1) for a in (read, parents[:pairs]))
            return barrier(jnp.where(is_small, small, both - small)).reshape(nodes, *read.shape[1:])

        shape, binned = (pairs, self.planes), self.search.binned
        read = cumulate(binned, self.words, self.plane, parent, wanted, shape, self.platform)
        sums = jax.tree.map(of_children, read, frontier.sums)

        seeds = frontier.seeds[:nodes]
        splits = self.search.best_splits(sums, seeds, frontier.open[:nodes])
        left, right = self.search.scorer.read(splits.sides.transpose(2, 1, 0))[2]
        node, smaller = (
            self._route(splits, frontier.node),
            barrier((right < left).astype(jnp.int32)),
        )
        seeds = mix(seeds[:, None], 1 + iota(2)[None]).ravel()
        return _Frontier(node, sums, smaller, seeds, jnp.repeat(splits.made, 2)), splits

    def _route(self, splits: Splits, node: Int[Array, " rows"]) -> Int[Array, " rows"]:
        """The child that each row goes to.

        Rows go by value rather than by bin, so that weightless ones go where `predict` sends them.
        """
        n = len(node)
        x = barrier(take(self.columns.ravel(), barrier(take(splits.feature, node) * n + iota(n))))
        threshold = to_ordinal(jnp.where(splits.made, splits.threshold, jnp.inf))
        right = to_ordinal(x) > take(barrier(threshold), node)
        if self.search.options.traits.missing:
            right = jnp.where(
                jnp.isnan(x), take(barrier(splits.made & ~splits.missing_left), node), right
            )
        if splits.lists is not None:
            levels, listing = splits.lists.shape[1], barrier(splits.lists.any(1))
            sides = barrier(splits.lists == splits.missing_left[:, None]).ravel()
            cell = node * levels + jnp.clip(x.astype(jnp.int32), 0, levels - 1)
            right = jnp.where(take(listing, node), take(sides, barrier(cell)), right)
        return barrier(2 * node + right)

    def _assemble(self, layers: list[Splits]) -> DepthwiseTree:
        """Lay the splits of all depths out as a `Tree`.

        At a depth whose nodes span s slots, node j has its leaf at j s and its split at j s + s /
        2.
        """
        leaves = layers[-1].sides.reshape(-1, self.planes).T
        size = leaves.shape[1]
        link, children, places = ~iota(size), [], []
        for splits in layers[::-1]:
            span = size // len(splits.made)
            first = np.arange(0, size, span, dtype=np.int32)
            children.append(link.reshape(-1, 2))
            places.append(first + span // 2)
            link = jnp.where(splits.made, places[-1], ~first)
        order = np.concatenate([[0], *places]).argsort().astype(np.int32)

        def at_slots(parts: list[Array]) -> Array:
            return take(jnp.concatenate([jnp.zeros_like(parts[-1]), *parts]), order)

        _, feature, threshold, missing_left, gain, lists, _ = (
            list(f) for f in zip(*layers[::-1], strict=True)
        )
        scorer, options = self.search.scorer, self.search.options
        totals, weight, rows = scorer.read(leaves[:, None])
        prior = 0 if scorer.prior is None else scorer.prior
        value = options.criterion.leaf_value(totals, weight + prior)
        value = jnp.where(rows[None] > 0, value, 0)[:, 0].T
        tree = Tree(
            jnp.where(iota(size)[:, None] == 0, link[0], at_slots(children)),
            at_slots(feature),
            at_slots(threshold),
            at_slots(missing_left),
            value if options.n_classes else value[:, 0],
            weight[0],
            rows[0],
        )
        return DepthwiseTree(tree, at_slots(gain), None if lists[0] is None else at_slots(lists))
