"""Grow one shallow tree a whole depth at a time, over fixed bins.

Boosting refits one table hundreds of times to a small depth. Histograms of every node and feature
then fit in memory, and a node's is its parent's less its sibling's. Scores, ties and thresholds
follow the same rules as in `grow`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxtrees.base.ops import between, from_ordinal, iota, mix, once, prefix_sum, take, to_ordinal
from jaxtrees.engine.addends import Scorer
from jaxtrees.engine.draws import even_order
from jaxtrees.engine.fixed_bins import Binned, category_mask, cumulate
from jaxtrees.engine.inputs import Task
from jaxtrees.engine.keys import credit
from jaxtrees.engine.shuffles import Shuffles
from jaxtrees.engine.thresholds import Least, merits, unpack
from jaxtrees.engine.tree import Tree

Sums = Int[Array, "planes bins nodes features"]
#: The histograms of one depth may have this many cells.
MAX_CELLS = 2**26


class Rules(NamedTuple):
    """When a node may split."""

    max_features: Int[Array, ""]
    min_rows: Int[Array, ""]
    sides: Least
    min_gain: Float[Array, ""]


class Shallow(NamedTuple):
    """A tree in 2^depth slots, with gaps where it stops early."""

    tree: Tree
    gain: Float[Array, " slots"]
    #: Which levels each split lists, if the table has categories.
    lists: Bool[Array, "slots levels"] | None


class _Splits(NamedTuple):
    made: Bool[Array, " nodes"]
    feature: Int[Array, " nodes"]
    threshold: Float[Array, " nodes"]
    missing_left: Bool[Array, " nodes"]
    gain: Float[Array, " nodes"]
    lists: Bool[Array, "nodes levels"] | None
    #: The sums on the left: everything, if no split is made.
    left: Int[Array, "planes nodes"]


@dataclass(frozen=True)
class ShallowGrower:
    """A table, and what its rows add to the histograms."""

    binned: Binned
    X: Float[Array, "rows features"]
    shuffles: Shuffles
    task: Task
    rules: Rules
    scorer: Scorer
    digits: Int[Array, "adds rows"]
    plane: Int[Array, "adds rows"]
    planes: int
    #: What chance alone adds to the variation between a category's levels, per level.
    chance: Float[Array, ""] | float
    chunk: int

    def grow(self, seed: UInt32[Array, ""], depth: int) -> tuple[Shallow, Int[Array, " rows"]]:
        """The tree, and the leaf of every row, with a weight or without."""
        node, drawn = jnp.zeros(len(self.X), jnp.int32), self.digits[0] != 0
        sums, seeds, open_ = self._cumulate(node, drawn, 1), seed[None], jnp.ones(1, bool)
        layers = []
        for level in range(depth):
            total, splits = sums[:, -1, :, 0], self._split(sums, seeds, open_)
            layers.append(splits)
            node, sides = self._route(splits, node), (splits.left, total - splits.left)
            if level < depth - 1:
                left, right = (self.scorer.read(side[:, None])[2][0] for side in sides)
                smaller = (right < left).astype(jnp.int32)
                own = self._cumulate(
                    node >> 1, drawn & (take(smaller, node >> 1) == node & 1), 2**level
                )
                first = jnp.where(smaller[None, None, :, None], sums - own, own)
                sums = once(_interleave(first, sums - first, 2))
                seeds, open_ = (
                    _interleave(mix(seeds, 1), mix(seeds, 2), 0),
                    jnp.repeat(splits.made, 2),
                )
        return self._assemble(layers, _interleave(*sides, 1)), node

    def _cumulate(
        self, node: Int[Array, " rows"], wanted: Bool[Array, " rows"], nodes: int
    ) -> Sums:
        return cumulate(
            self.binned, self.digits, self.plane, node, wanted, (self.planes, nodes), self.chunk
        )

    def _split(
        self, sums: Sums, seed: UInt32[Array, " nodes"], open_: Bool[Array, " nodes"]
    ) -> _Splits:
        planes, bins, nodes, d = sums.shape
        traits, total, each = self.task.traits, sums[:, -1, :, 0], iota(nodes)
        unsplit, rows, _ = (a[0] for a in self.scorer(total[:, None]))
        if traits.categorical:
            sums, order, trust = self._order_levels(sums)
        # A second run of candidates has the missing values on the left.
        blank = sums[:, -1:] - sums[:, -2:-1]
        runs = [sums, sums + jnp.where(jnp.isnan(self.binned.low[-1])[None, None, None], blank, 0)]
        bits, flat = (2 * bins - 1).bit_length(), (planes, -1, nodes * d)
        every = [
            merits(
                self.scorer,
                run.reshape(flat),
                sums[:, -1:].reshape(flat),
                self.rules.sides,
                bits,
                iota(bins)[:, None] + i * bins,
            )
            for i, run in enumerate(runs[: 1 + traits.missing])
        ]
        best = _column_max(every[0] if len(every) == 1 else jnp.maximum(*every)).reshape(nodes, d)
        merit, place = unpack(best, bits)
        none, bar = jnp.iinfo(merit.dtype).min, merit
        if traits.categorical:
            doubted = unsplit[:, None] + (from_ordinal(merit) - unsplit[:, None]) * trust.astype(
                unsplit.dtype
            )
            bar = jnp.where((trust < 1) & (merit != none), to_ordinal(doubted), merit)
        feature = self._choose(bar, seed)

        merit, place = merit[each, feature], place[each, feature]
        own, place, flipped = once(sums[:, :, each, feature]), place % bins, place >= bins
        blank = own[:, -1] - own[:, -2]
        left = own[:, place, each] + jnp.where(flipped[None], blank, 0)
        gain = from_ordinal(merit) - unsplit
        # Rounding must not turn a gain of 0, which XOR needs, into a loss.
        slack = jnp.abs(unsplit) * 2.0 ** (bits + 1) * jnp.finfo(unsplit.dtype).eps
        made = (
            open_
            & (merit != none)
            & (gain + slack >= self.rules.min_gain)
            & (rows >= self.rules.min_rows)
        )
        if self.task.n_classes:
            made &= (total != 0).sum(0) > 1

        reached = self.scorer.read(own)[2]
        filled, bin_ = jnp.diff(reached, axis=0, prepend=0) > 0, iota(bins)[:, None]
        following = jnp.where(filled & (bin_ > place[None]), bin_, bins - 1).min(0)
        low, high = self.binned.high[place, feature], self.binned.low[following, feature]
        threshold = jnp.where(jnp.isnan(high), jnp.inf, between(low, high, 0.5))
        larger = 2 * self.scorer.read(left[:, None])[2][0] > rows
        missing_left = jnp.where(
            filled[-1] & jnp.isnan(self.binned.low[-1, feature]), flipped, larger
        )
        lists = None
        if traits.categorical:
            on_levels = category_mask(self.task, d)[feature]
            position = order[:, each, feature].argsort(0)
            seen, goes_left = jnp.take_along_axis(filled, position, 0), position <= place[None]
            missing_left = jnp.where(
                on_levels, jnp.where(seen[0], goes_left[0], larger), missing_left
            )
            lists = (seen & (goes_left != missing_left[None]) & (on_levels & made)[None]).T
        left = jnp.where(made[None], left, total)
        return _Splits(
            made, feature, threshold, missing_left, jnp.where(made, gain, 0), lists, left
        )

    def _choose(self, bar: Int[Array, "nodes features"], seed: UInt32[Array, " nodes"]) -> Array:
        """The best of each node's `max_features` draws, or the first after them that can split."""
        (nodes, d), none = bar.shape, jnp.iinfo(bar.dtype).min
        node, turn = iota(nodes)[:, None], jnp.minimum(iota(d), self.shuffles.features - 1)[None]
        drawn = once(even_order(seed.astype(jnp.int32), self.shuffles)(node, turn))
        bar = once(take(bar.ravel(), node * d + drawn))
        last = jnp.maximum(
            jnp.where(bar != none, turn, d).min(1, keepdims=True), self.rules.max_features - 1
        )
        bar = jnp.where(turn <= last, bar, none)
        first = jnp.where(bar == bar.max(1, keepdims=True), turn, d).min(1)
        return once(take(drawn.ravel(), node[:, 0] * d + first))

    def _order_levels(self, sums: Sums) -> tuple[Sums, Int[Array, "levels nodes features"], Array]:
        """Sum each category's bins in the order of their mean, and say how far to trust it."""
        traits, (_, bins, nodes, d) = self.task.traits, sums.shape
        picked, levels = (
            jnp.array([j for j, flag in enumerate(traits.categorical) if flag]),
            traits.category_levels,
        )
        own = jnp.diff(sums[:, :levels][..., picked], axis=1, prepend=0).reshape(
            self.planes, levels, -1
        )
        (value,), weight, rows = replace(self.scorer, dtype=jnp.float64).read(own)
        mean = jnp.where(rows > 0, value / weight, jnp.inf)
        order = mean.argsort(0).astype(jnp.int32)
        ordered = prefix_sum(jnp.take_along_axis(own, order[None], 1), 1)
        ordered = jnp.pad(ordered, ((0, 0), (0, bins - levels), (0, 0)), mode="edge")
        spread = jnp.where(rows > 0, value * mean, 0).sum(0) - value.sum(0) ** 2 / weight.sum(0)
        present = (rows > 0).sum(0)
        trust = credit(present, present * self.chance, spread).reshape(nodes, -1)
        return (
            sums.at[..., picked].set(ordered.reshape(self.planes, bins, nodes, -1)),
            jnp.zeros((levels, nodes, d), jnp.int32)
            .at[..., picked]
            .set(order.reshape(levels, nodes, -1)),
            jnp.ones((nodes, d)).at[:, picked].set(trust),
        )

    def _route(self, splits: _Splits, node: Int[Array, " rows"]) -> Int[Array, " rows"]:
        """By value rather than by bin, so that weightless rows go where `predict` sends them."""
        n, d = self.X.shape
        x = once(take(self.X.ravel(), once(iota(n) * d + take(splits.feature, node))))
        threshold = to_ordinal(jnp.where(splits.made, splits.threshold, jnp.inf))
        right = to_ordinal(x) > take(threshold, node)
        if self.task.traits.missing:
            right = jnp.where(jnp.isnan(x), take(splits.made & ~splits.missing_left, node), right)
        if splits.lists is not None:
            held = splits.lists[node, jnp.clip(x.astype(jnp.int32), 0, splits.lists.shape[1] - 1)]
            right = jnp.where(
                take(splits.lists.any(1), node), held == take(splits.missing_left, node), right
            )
        return once(2 * node + right)

    def _assemble(self, layers: list[_Splits], leaves: Int[Array, "planes slots"]) -> Shallow:
        """Where nodes span s slots, node j has its leaf at j s and its split at j s + s / 2."""
        size = leaves.shape[1]
        link, children, places = ~iota(size), [], []
        for splits in layers[::-1]:
            span = size // len(splits.made)
            first = iota(len(splits.made)) * span
            children.append(link.reshape(-1, 2))
            places.append(first + span // 2)
            link = jnp.where(splits.made, places[-1], ~first)
        place = jnp.concatenate(places)

        def at_slots(parts: list[Array]) -> Array:
            values = jnp.concatenate(parts)
            return jnp.zeros((size, *values.shape[1:]), values.dtype).at[place].set(values)

        _, feature, threshold, missing_left, gain, lists, _ = (
            list(f) for f in zip(*layers[::-1], strict=True)
        )
        totals, weight, rows = replace(self.scorer, dtype=jnp.float64).read(leaves[:, None])
        value = self.task.criterion.leaf_value(
            totals, weight + (0 if self.scorer.prior is None else self.scorer.prior)
        )
        value = jnp.where(rows[None] > 0, value, 0)[:, 0].T
        tree = Tree(
            at_slots(children).at[0].set(link[0]),
            at_slots(feature),
            at_slots(threshold),
            at_slots(missing_left),
            value if self.task.n_classes else value[:, 0],
            weight[0],
            rows[0],
        )
        return Shallow(tree, at_slots(gain), None if lists[0] is None else at_slots(lists))


def _interleave(a: Array, b: Array, axis: int) -> Array:
    return jnp.stack([a, b], axis + 1).reshape(*a.shape[:axis], -1, *a.shape[axis + 1 :])


def _column_max(x: Int[Array, "bins columns"]) -> Int[Array, " columns"]:
    """At most 32 at a time, since XLA does not vectorise a longer reduction."""
    while len(x) > 32 and len(x) % 16 == 0:
        x = once(x.reshape(16, -1).max(0)).reshape(-1, x.shape[1])
    return once(x.max(0))
