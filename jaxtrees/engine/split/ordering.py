"""Put a node's rows in an order along which a threshold is a split.

For a plain number that is its rank. Missing values go last, then first. A category's levels are
ordered by their mean target, which finds the best set for two classes and for squared error
(Breiman, Friedman, Olshen and Stone 1984). A random threshold leaves just two keys.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxtrees.base.ops import (
    any_of,
    barrier,
    between,
    divide,
    from_ordinal,
    iota,
    mix,
    take,
    to_ordinal,
)
from jaxtrees.engine.inputs import Extent, Options
from jaxtrees.engine.split.scoring import FREE_LEVELS, share_beyond_chance
from jaxtrees.engine.tiles import Tiles

Rows = Int[Array, "width tiles"]

#: The keys of missing values.
FIRST, LAST = -1, 2**30
#: With more classes than two, levels are ordered by each class's share, for up to this many.
_CLASS_ORDERS = 8


class SortKeys(NamedTuple):
    """One way to order each node's rows by a feature."""

    key: Rows
    #: How many orders of this feature the node should try.
    orders: Int[Array, " nodes"]
    #: The share of this feature's gain that counts when features are compared.
    trust: Float[Array, " nodes"]


@dataclass(frozen=True)
class Ordering:
    """The rows of one step, ready to be ordered by any feature."""

    tiles: Tiles
    options: Options
    y: Shaped[Array, "width tiles"]
    weight: Shaped[Array, "width tiles"]
    #: The rank that stands for a missing value.
    blank: int
    extent: Extent | None

    def __call__(
        self,
        feature: Int[Array, " nodes"],
        rank: Rows,
        order: Int[Array, " nodes"],
        active: Bool[Array, " nodes"],
    ) -> SortKeys:
        """The keys of each active node's `order`-th order of a feature."""
        keys = self._with_missing(rank, rank, order)
        if not self.options.traits.category_levels:
            return keys
        wanted = active & self._is_category(feature)
        levels = lax.cond(any_of(wanted), lambda: self._by_mean(rank, order), lambda: keys)
        return SortKeys(
            barrier(jnp.where(self.tiles.spread(wanted), levels.key, keys.key)),
            jnp.where(wanted, levels.orders, keys.orders),
            jnp.where(wanted, levels.trust, keys.trust),
        )

    def at_random(
        self,
        feature: Int[Array, " nodes"],
        rank: Rows,
        order: Int[Array, " nodes"],
        value: Float[Array, "width tiles"],
        seed: Int[Array, " nodes"],
    ) -> SortKeys:
        """0 or 1, by a threshold drawn evenly between the node's least and greatest value."""
        tiles = self.tiles
        if self.options.traits.category_levels:
            # A category's levels get random values, so that the threshold picks a random set.
            shuffled = mix(tiles.spread(mix(seed.astype(jnp.uint32), feature)), rank).astype(
                value.dtype
            )
            value = jnp.where(tiles.spread(self._is_category(feature)), shuffled, value)
        low, high = _extremes(tiles, value, self.known(rank))
        threshold = between(low, high, fraction(seed, feature))
        key = (to_ordinal(value) > tiles.spread(to_ordinal(threshold))).astype(jnp.int32)
        return self._with_missing(barrier(key), rank, order)

    def known(self, rank: Rows) -> Bool[Array, "width tiles"]:
        """Which rows have a value, rather than a missing one."""
        return rank != self.blank if self.options.traits.missing else jnp.ones(rank.shape, bool)

    def _is_category(self, feature: Int[Array, " nodes"]) -> Bool[Array, " nodes"]:
        mask = self.options.traits.categorical if self.extent is None else self.extent.categorical
        return take(jnp.asarray(mask), feature)

    def _with_missing(self, key: Rows, rank: Rows, order: Int[Array, " nodes"]) -> SortKeys:
        """Put missing values last in order 0, and first in order 1, if a node has any."""
        orders, trust = jnp.ones_like(order), jnp.ones(order.shape)
        if not self.options.traits.missing:
            return SortKeys(key, orders, trust)
        known = self.known(rank)
        key = jnp.where(known, key, self.tiles.spread(jnp.where(order == 0, LAST, FIRST)))
        key = barrier(key.astype(jnp.int32))
        return SortKeys(key, orders + self.tiles.max((~known).astype(jnp.int32)), trust)

    def _by_mean(self, level: Rows, order: Int[Array, " nodes"]) -> SortKeys:
        """Order a category's levels by their mean target, or by their share of one class."""
        tiles, classes = self.tiles, self.options.n_classes or 0
        real_classes = jnp.int32(classes) if self.extent is None else self.extent.classes
        orders = jnp.where(real_classes <= 2, 1, jnp.minimum(real_classes, _CLASS_ORDERS))
        # Weights are summed as integers, and the heaviest row's is `one`. In a node of up to 2,048
        # rows, their sum then fits 32 bits.
        one = jnp.float64(2**32) if tiles.stage.precise else jnp.float32(2**19)
        if not classes:
            target = _to_unit_range(tiles, self.y).astype(one.dtype)
        else:
            if classes > _CLASS_ORDERS:  # Take the classes of evenly spaced rows.
                chosen = tiles.place == tiles.spread(
                    tiles.count // _CLASS_ORDERS * order
                    + jnp.minimum(order, tiles.count % _CLASS_ORDERS)
                )
                order = tiles.max(jnp.where(chosen, self.y, 0))
            target = (self.y == tiles.spread(order)).astype(one.dtype)
        weight = self.weight.astype(jnp.result_type(self.weight, one))
        heaviest = tiles.spread(from_ordinal(tiles.max(to_ordinal(weight))))
        weight = jnp.ceil(divide(weight, heaviest) * one).astype(one.dtype)
        weight = barrier(jnp.where(tiles.real, weight, 0))
        level = jnp.minimum(level, self.options.traits.category_levels - 1)
        sums = self._level_sums(level, _to_integers(weight, weight * target)).astype(one.dtype)
        level_weight = jnp.maximum(sums[0], 1)
        mean = barrier(divide(sums[1], level_weight))
        # Equal means still get different keys, or XOR could not be split.
        key = (_to_unit_range(tiles, mean) * (2**14 - 1)).astype(jnp.int32) << 16 | level
        trust = jnp.ones(order.shape)
        if min(tiles.stage.ceiling, self.options.traits.category_levels) > FREE_LEVELS:
            trust = _trust(tiles, weight, target, mean, divide(weight, level_weight), one)
        return SortKeys(key, jnp.full_like(order, orders), trust)

    def _level_sums(
        self, level: Rows, x: Int[Array, "2 width tiles"]
    ) -> Int[Array, "2 width tiles"]:
        """For each row, the sums over the rows of its node that share its level."""
        tiles, levels = self.tiles, self.options.traits.category_levels
        if tiles.stage.single_tile:
            alike = level[:, None] == level[None]
            return barrier(jnp.where(alike[None], x[:, :, None], 0).sum(1, dtype=x.dtype))
        cell = barrier(tiles.owner[None] * levels + level)

        def summed(plane: Rows) -> Rows:
            return barrier(take(tiles.histogram(tiles.stage.nodes * levels, cell, plane), cell))

        if x.dtype == jnp.int64:
            return jnp.stack([summed(plane) for plane in x])
        # Two narrow sums share a word, and so a scatter.
        both = summed(x[0].astype(jnp.int64) << 32 | x[1])
        return (both[None] >> 32 * (1 - iota(2))[:, None, None]).astype(jnp.int32)


def fraction(seed: Int[Array, " nodes"], feature: Int[Array, " nodes"]) -> Float[Array, " nodes"]:
    """Where a node's random threshold lies within its range of a feature."""
    return (mix(mix(seed.astype(jnp.uint32), 9), feature) >> 8).astype(jnp.float32) * 2.0**-24


def _trust(
    tiles: Tiles, weight: Array, target: Array, mean: Array, share: Array, one: Array
) -> Array:
    """The part of the variation between levels that chance does not explain, as in ω².

    A column of names splits any training rows perfectly, and would otherwise always win.
    """
    total, summed = tiles.sum(_to_integers(weight, weight * target))
    centre = tiles.spread((summed / jnp.maximum(total, 1)).astype(one.dtype))
    terms = weight * (target - centre) ** 2, weight * (mean - centre) ** 2, weight * share
    sums = tiles.sum(_to_integers(*terms, one * share))
    overall, between_levels, by_chance, levels = sums.astype(float)
    by_chance = by_chance / jnp.maximum(total, 1) * overall
    return share_beyond_chance(jnp.rint(levels / one), by_chance, between_levels)


def _to_integers(*terms: Float[Array, "width tiles"]) -> Int[Array, "terms width tiles"]:
    """Round and stack terms, so that their sums do not depend on the order of adding."""
    return barrier(jnp.stack([barrier(jnp.rint(t).astype(f"i{t.dtype.itemsize}")) for t in terms]))


def _extremes(tiles: Tiles, x: Array, counted: Array | bool = True) -> tuple[Array, Array]:
    """The least and the greatest value among each node's `counted` rows."""
    ordinal = to_ordinal(x)
    lowest = jnp.iinfo(ordinal.dtype).min + 1
    low, high = tiles.maxima(*(jnp.where(counted, o, lowest) for o in (-ordinal, ordinal)))
    return from_ordinal(-low), from_ordinal(high)


def _to_unit_range(tiles: Tiles, x: Float[Array, "width tiles"]) -> Float[Array, "width tiles"]:
    """Map each node's values onto 0 to 1. Halving first keeps a huge range finite."""
    low, high = _extremes(tiles, x)
    span = jnp.where(high > low, high / 2 - low / 2, 1)
    return jnp.clip(divide(x / 2 - tiles.spread(low / 2), tiles.spread(span)), 0, 1)
