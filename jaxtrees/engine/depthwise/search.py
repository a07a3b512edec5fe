"""Find the best split of every node of one depth, from its histograms."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxtrees.base.ops import (
    barrier,
    between,
    from_ordinal,
    iota,
    prefix_sum,
    put,
    take,
)
from jaxtrees.base.runtime import platform
from jaxtrees.engine.depthwise.bins import Binned, category_mask
from jaxtrees.engine.depthwise.bundles import Bundles, Histograms
from jaxtrees.engine.inputs import Options
from jaxtrees.engine.plan import BOOSTED_BINS
from jaxtrees.engine.shuffles import Shuffles
from jaxtrees.engine.split.feature_draws import even_order
from jaxtrees.engine.split.scoring import (
    MinLeaf,
    Scorer,
    discounted,
    merits,
    share_beyond_chance,
    unpack,
)

#: The sums over each node's rows at or below each bin. A plane is one summed quantity.
Sums = Int[Array, "nodes bins features planes"]


class SplitRules(NamedTuple):
    """When a node may split."""

    max_features: Int[Array, ""]
    min_rows: Int[Array, ""]
    sides: MinLeaf
    min_gain: Float[Array, ""]


class Splits(NamedTuple):
    """The split of each node of a depth, where one is `made`."""

    made: Bool[Array, " nodes"]
    feature: Int[Array, " nodes"]
    threshold: Float[Array, " nodes"]
    missing_left: Bool[Array, " nodes"]
    gain: Float[Array, " nodes"]
    #: Which levels go to the other side than missing values, if the table has categories.
    lists: Bool[Array, "nodes levels"] | None
    #: The sums on each side. Everything is on the left if no split is made.
    sides: Int[Array, "nodes 2 planes"]


@dataclass(frozen=True)
class DepthSearch:
    """All that the search for splits needs, and that stays the same throughout one tree."""

    binned: Binned
    shuffles: Shuffles
    options: Options
    rules: SplitRules
    scorer: Scorer
    #: What chance alone adds to the variation between a category's levels, per level.
    chance: Float[Array, ""]

    def best_splits(
        self, histograms: Histograms, seed: UInt32[Array, " nodes"], open_: Bool[Array, " nodes"]
    ) -> Splits:
        """The best split of each node that is open and that the rules let split."""
        (sums, bundled), (bins, d), nodes = histograms, self.binned.low.shape, len(seed)
        traits, bundles, node = self.options.traits, self.binned.bundles, iota(nodes)
        total = (sums if bundled is None else bundled)[:, -1, 0].T
        unsplit, rows, _ = (a[0] for a in self.scorer(total[:, None]))
        if traits.categorical:
            if bundles is not None:
                sums, bundles = bundles.widen(histograms, iota(d)[None]), None
            sums, order, trust = self._order_levels(sums)
        bits = (2 * max(bins, BOOSTED_BINS) - 1).bit_length()
        if bundles is None:
            merit, place = unpack(self._best_bins(sums, total, self.binned.blanks, bits), bits)
        else:
            merit, place = self._best_with_bundles(histograms, bundles, total, bits)
        no_split, competing = jnp.iinfo(merit.dtype).min, merit
        if traits.categorical:
            competing = discounted(merit, unsplit[:, None], trust)
        feature = self._choose(competing, seed)

        merit, place = merit[node, feature], place[node, feature]
        chosen = (
            sums[node, :, feature]
            if bundles is None
            else bundles.widen(histograms, feature[:, None])[:, :, 0]
        )
        chosen, place, flipped = barrier(chosen.T), place % bins, place >= bins
        left = chosen[:, place, node] + jnp.where(flipped[None], chosen[:, -1] - chosen[:, -2], 0)
        gain = from_ordinal(merit) - unsplit
        # Rounding must not turn a gain of 0, which XOR needs, into a loss.
        slack = jnp.abs(unsplit) * 2.0 ** (bits + 1) * jnp.finfo(unsplit.dtype).eps
        made = (
            open_
            & (merit != no_split)
            & (gain + slack >= self.rules.min_gain)
            & (rows >= self.rules.min_rows)
        )
        if self.options.n_classes:
            made &= (total != 0).sum(0) > 1

        larger = 2 * self.scorer.read(left[:, None])[2][0] > rows
        filled = jnp.diff(self.scorer.read(chosen)[2], axis=0, prepend=0) > 0
        missing_left = jnp.where(filled[-1] & self.binned.blanks[feature], flipped, larger)
        lists = None
        if traits.categorical:
            on_levels = category_mask(self.options, d)[feature]
            position = order[:, node, feature].argsort(0)
            seen, goes_left = jnp.take_along_axis(filled, position, 0), position <= place[None]
            missing_left = jnp.where(
                on_levels, jnp.where(seen[0], goes_left[0], larger), missing_left
            )
            lists = (seen & (goes_left != missing_left[None]) & (on_levels & made)[None]).T
        threshold = self._threshold(feature, place, filled)
        left = jnp.where(made[None], left, total)
        gain, sides = jnp.where(made, gain, 0), jnp.stack([left.T, (total - left).T], 1)
        return Splits(made, feature, threshold, missing_left, gain, lists, sides)

    def _threshold(
        self,
        feature: Int[Array, " nodes"],
        place: Int[Array, " nodes"],
        filled: Bool[Array, "bins nodes"],
    ) -> Float[Array, " nodes"]:
        """Midway to the next bin that the node fills, or infinite if only missing values follow."""
        bin_, last = iota(len(filled))[:, None], len(filled) - 1
        following = jnp.where(filled & (bin_ > place[None]), bin_, last).min(0)
        middle = between(self.binned.high[place, feature], self.binned.low[following, feature])
        return jnp.where(self.binned.blanks[feature] & (following == last), jnp.inf, middle)

    def _choose(self, merit: Int[Array, "nodes features"], seed: UInt32[Array, " nodes"]) -> Array:
        """The best of each node's `max_features` draws, or the first after them that can split."""
        (nodes, d), no_split = merit.shape, jnp.iinfo(merit.dtype).min
        node, turn = iota(nodes)[:, None], jnp.minimum(iota(d), self.shuffles.features - 1)[None]
        drawn = barrier(even_order(seed.astype(jnp.int32), self.shuffles)(node, turn))
        merit = barrier(take(merit.ravel(), node * d + drawn))
        last = jnp.maximum(
            jnp.where(merit != no_split, turn, d).min(1, keepdims=True), self.rules.max_features - 1
        )
        merit = jnp.where(turn <= last, merit, no_split)
        first = jnp.where(merit == merit.max(1, keepdims=True), turn, d).min(1)
        return barrier(take(drawn.ravel(), node[:, 0] * d + first))

    def _order_levels(self, sums: Sums) -> tuple[Sums, Int[Array, "levels nodes features"], Array]:
        """Accumulate each category's levels in the order of their mean target.

        Also return that order, and the share of each feature's gain that is not put down to chance.
        """
        traits, (nodes, bins, d, planes) = self.options.traits, sums.shape
        picked = jnp.array([j for j, flag in enumerate(traits.categorical) if flag])
        levels = traits.category_levels
        by_level = barrier(
            sums[:, :levels][:, :, picked].transpose(3, 1, 0, 2).reshape(planes, levels, -1)
        )
        by_level = barrier(jnp.diff(by_level, axis=1, prepend=0))
        (value,), weight, rows = self.scorer.read(by_level)
        mean = jnp.where(rows > 0, value / weight, jnp.inf)
        order = mean.argsort(0).astype(jnp.int32)
        ordered = prefix_sum(barrier(jnp.take_along_axis(by_level, order[None], 1)), 1)
        ordered = ordered.reshape(planes, levels, nodes, -1).transpose(2, 1, 3, 0)
        ordered = jnp.pad(ordered, ((0, 0), (0, bins - levels), (0, 0), (0, 0)), mode="edge")
        spread = jnp.where(rows > 0, value * mean, 0).sum(0) - value.sum(0) ** 2 / weight.sum(0)
        present = (rows > 0).sum(0)
        trust = share_beyond_chance(present, present * self.chance, spread).reshape(nodes, -1)
        orders = jnp.zeros((levels, nodes, d), jnp.int32)
        return (
            sums.at[:, :, picked].set(ordered),
            orders.at[..., picked].set(order.reshape(levels, nodes, -1)),
            jnp.ones((nodes, d)).at[:, picked].set(trust),
        )

    def _best_with_bundles(
        self, sums: Histograms, bundles: Bundles, total: Int[Array, "planes nodes"], bits: int
    ) -> tuple[Int[Array, "nodes features"], Int[Array, "nodes features"]]:
        """Each feature's best score and its place. A bundled feature has only one to try."""
        assert sums.bundled is not None
        place, columns = jnp.asarray(bundles.place), sums.plain.shape[2]
        blanks = put(
            jnp.zeros(columns, bool), jnp.where(place < 0, columns, place), self.binned.blanks
        )
        plain = self._best_bins(sums.plain, total, blanks, bits)[:, jnp.maximum(place, 0)]
        index = jnp.maximum(~place, 0)
        bundled = self._best_bins(sums.bundled[:, :1], total, None, bits)[:, index]
        merit, bin_ = unpack(jnp.where(place[None] < 0, bundled, plain), bits)
        return merit, jnp.where(place[None] < 0, take(bundles.bins[0], index)[None], bin_)

    def _best_bins(
        self,
        sums: Sums,
        total: Int[Array, "planes nodes"],
        blanks: Bool[Array, " features"] | None,
        bits: int,
    ) -> Int[Array, "nodes features"]:
        """Each feature's best score and place, as `merits` packs them.

        Places past the last bin stand for the same thresholds with missing values on the left.
        """
        (nodes, bins, d, planes), on_cpu = sums.shape, platform() == "cpu"
        total, place = total[..., None], barrier(jnp.repeat(iota(bins), d))[None]

        def best(left: Sums, first: int) -> Int[Array, "nodes features"]:
            left = jnp.moveaxis(left.reshape(nodes, -1, planes), -1, 0)
            merit = merits(self.scorer.sides(left, total), self.rules.sides, bits, place + first)
            # On a CPU at most 32 at a time, since XLA does not vectorise a longer reduction.
            while on_cpu and merit.shape[1] > 32 * d and merit.shape[1] % (16 * d) == 0:
                merit = barrier(merit.reshape(nodes, 16, -1).max(1))
            return barrier(merit.reshape(nodes, -1, d).max(1))

        merit = best(sums, 0)
        if blanks is None or not self.options.traits.missing:
            return merit

        def with_missing_left() -> Int[Array, "nodes features"]:
            blank = jnp.where(blanks[None, None, :, None], sums[:, -1:] - sums[:, -2:-1], 0)
            return jnp.maximum(merit, best(barrier(sums + blank), bins))

        return lax.cond(blanks.any(), with_missing_left, lambda: merit)
