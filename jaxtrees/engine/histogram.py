"""Accumulate a histogram per node, and score every threshold of it."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxtrees.engine import sums
from jaxtrees.engine.inputs import Task
from jaxtrees.engine.ops import add_at, from_ordinal, iota, once, prefix_sum, to_ordinal
from jaxtrees.engine.plan import MAX_ROWS, SMALL, Binning
from jaxtrees.engine.tiles import Tiles


@dataclass(frozen=True)
class Histograms:
    """What a step's rows add to a histogram, whichever feature bins them.

    A histogram is `[planes, bins, nodes]`. Its first planes hold each class's weight, with the row
    count in the low `count_bits`. The criterion's own statistics, if any, follow one such plane.
    """

    tiles: Tiles
    task: Task
    count_bits: int
    #: What each row adds, and to which plane.
    digits: Int[Array, "adds width tiles"]
    plane: Int[Array, "adds width tiles"]
    planes: int
    weight_unit: Float[Array, " nodes"]
    statistic_unit: Float[Array, "statistics nodes"] | None
    #: Multiplies a difference of scores into the units of the raw target.
    gain_unit: Float[Array, " nodes"]

    @classmethod
    def prepare(
        cls,
        tiles: Tiles,
        task: Task,
        y: Shaped[Array, "width tiles"],
        weight: Float[Array, "width tiles"],
    ) -> "Histograms":
        """Padding adds nothing."""
        real = tiles.real
        narrow = tiles.stage.single_tile and not tiles.stage.precise
        bits, count_bits = (30, SMALL.bit_length()) if narrow else (62, MAX_ROWS.bit_length())
        weight = jnp.where(real, weight, 0)
        weights = sums.to_fixed(tiles, weight, bits - count_bits)
        # No weight rounds to nothing, so no side of a split divides by zero.
        digits = jnp.where(real, jnp.maximum(weights.digits, 1) << count_bits | 1, 0)[None]
        y, _, scale = sums.scale_targets(tiles, task.criterion, y)
        if task.criterion.standardize:
            y = sums.recentre(tiles, y, real)
        statistics = sums.row_statistics(tiles, task.criterion, y, weight, bits)
        if statistics is None:
            plane, planes, unit = y[None], task.n_classes or 1, None
        else:
            digits, unit = jnp.concatenate([digits, statistics.digits]), statistics.unit
            plane, planes = iota(len(digits))[:, None, None], len(digits)
        if statistics is None and tiles.stage.binning is Binning.PAIRS:
            plane = iota(planes)[:, None, None]
            digits = jnp.where(plane == y[None], digits, 0)
        return cls(
            tiles, task, count_bits, once(digits), plane, planes, weights.unit, unit, scale * scale
        )

    @property
    def bins(self) -> int:
        return self.tiles.stage.bins

    @property
    def index_bits(self) -> int:
        """The low bits of a merit that name its bin; the same in all stages that search alike."""
        return (self.tiles.stage.resolution - 1).bit_length()

    def cumulate(self, bin_: Int[Array, "width tiles"]) -> Int[Array, "planes bins nodes"]:
        """The sums over the left side of each candidate: the rows at or below a bin, or a row."""
        if self.tiles.stage.binning is Binning.PAIRS:
            below = (bin_[:, None] <= bin_[None])[None]
            return once(
                jnp.where(below, self.digits[:, :, None], 0).sum(1, dtype=self.digits.dtype)
            )
        shape = (self.planes, self.bins, self.tiles.stage.nodes)
        cell = (self.plane * shape[1] + bin_[None]) * shape[2] + self.tiles.owner[None, None]
        flat = add_at(jnp.zeros(math.prod(shape), self.digits.dtype), cell, self.digits)
        return prefix_sum(flat.reshape(shape), axis=1)

    def total(self, left: Int[Array, "planes bins nodes"]) -> Int[Array, "planes 1 nodes"]:
        """The sums over all of each node's rows."""
        if self.tiles.stage.binning is Binning.PAIRS:
            return once(self.digits.sum(1, dtype=self.digits.dtype, keepdims=True))
        return left[:, -1:]

    def score(
        self, words: Int[Array, "planes bins nodes"]
    ) -> tuple[Float[Array, "bins nodes"], Int[Array, "bins nodes"]]:
        """The criterion's score of some sums, and the number of rows behind them."""
        dtype = jnp.float64 if self.tiles.stage.precise else jnp.float32
        weight_unit = self.weight_unit.astype(dtype)[None]
        if self.statistic_unit is None:
            word = words.sum(0, dtype=words.dtype)
            totals = (words >> self.count_bits).astype(dtype) * weight_unit[None]
        else:
            word = words[0]
            totals = words[1:].astype(dtype) * self.statistic_unit.astype(dtype)[:, None]
        weight = (word >> self.count_bits).astype(dtype) * weight_unit
        score = self.task.criterion.score(totals, weight)
        return score.astype(dtype), (word & ((1 << self.count_bits) - 1)).astype(jnp.int32)

    def best_merit(
        self,
        left: Int[Array, "planes bins nodes"],
        total: Int[Array, "planes 1 nodes"],
        min_leaf: Int[Array, " nodes"],
    ) -> Int[Array, " nodes"]:
        """Each node's best score and its place, as one integer; the least integer if none is valid.

        The place displaces the score's last bits, so that scores that differ by rounding tie, and
        ties go to the lowest threshold. It is a bin, or in a small node a count of rows.
        """
        (a, rows_left), (b, rows_right) = self.score(left), self.score(total - left)
        score = to_ordinal(jnp.where(jnp.isnan(a + b), -jnp.inf, a + b))
        mask = (1 << self.index_bits) - 1
        place = rows_left if self.tiles.stage.single_tile else iota(self.bins)[:, None]
        merit = ((score + mask // 2) | mask) - place
        valid = jnp.minimum(rows_left, rows_right) >= min_leaf[None]
        return once(jnp.where(valid, merit, jnp.iinfo(merit.dtype).min)).max(0)

    def goes_left(
        self, merit: Int[Array, " nodes"], bin_: Int[Array, "width tiles"]
    ) -> Bool[Array, "width tiles"]:
        """Each row's side of the split that a merit names."""
        place = (~merit & ((1 << self.index_bits) - 1)).astype(jnp.int32)
        if self.tiles.stage.single_tile:
            bin_ = ((bin_[:, None] <= bin_[None]) & self.tiles.real[:, None]).sum(
                0, dtype=jnp.int32
            )
        return once(bin_ <= self.tiles.spread(place))

    def gain(
        self, merit: Int[Array, " nodes"], total: Int[Array, "planes 1 nodes"]
    ) -> Float[Array, " nodes"]:
        """The fall in weighted impurity that a merit stands for."""
        score = from_ordinal(merit >> self.index_bits << self.index_bits)
        return (score - self.score(total)[0][0]) * self.gain_unit
