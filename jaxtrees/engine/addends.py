"""What each row of a step adds to the sums of a split, and what such sums are worth."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxtrees.base.ops import add_at, iota, once
from jaxtrees.engine import sums
from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.inputs import Task
from jaxtrees.engine.tiles import Tiles


class Side(NamedTuple):
    """One side of each candidate split, or a whole node."""

    score: Float[Array, " *batch"]
    rows: Int[Array, " *batch"]
    weight: Float[Array, " *batch"]


@dataclass(frozen=True)
class Scorer:
    """Reads integer sums `[planes, candidates, nodes]`.

    The first planes hold each class's weight, with the row count in the low `count_bits`. If the
    criterion has its own statistics, they follow a single such plane.
    """

    criterion: Criterion
    dtype: DTypeLike
    count_bits: int
    weight_unit: Float[Array, "1 nodes"]
    statistic_unit: Float[Array, "statistics 1 nodes"] | None
    #: Weight that the criterion sees in addition, as boosting's λ.
    prior: Float[Array, ""] | None = None

    def read(self, words: Int[Array, "planes *batch"]) -> tuple[Array, Array, Array]:
        """The summed statistics, the weight and the row count."""
        weight_unit = self.weight_unit.astype(self.dtype)
        if self.statistic_unit is None:
            word = words.sum(0, dtype=words.dtype)
            totals = self.unpack(words)[0].astype(self.dtype) * weight_unit[None]
        else:
            word = words[0]
            totals = words[1:].astype(self.dtype) * self.statistic_unit.astype(self.dtype)
        weight, rows = self.unpack(word)
        return totals, weight.astype(self.dtype) * weight_unit, rows

    def unpack(self, word: Int[Array, " *batch"]) -> tuple[Array, Array]:
        """A word's weight, in units, and its row count."""
        return word >> self.count_bits, (word & ((1 << self.count_bits) - 1)).astype(jnp.int32)

    def __call__(self, words: Int[Array, "planes *batch"]) -> Side:
        totals, weight, rows = self.read(words)
        seen = weight if self.prior is None else weight + self.prior.astype(self.dtype)
        return Side(self.criterion.score(totals, seen).astype(self.dtype), rows, weight)

    def sides(
        self, left: Int[Array, "planes *batch"], total: Int[Array, "planes *batch"]
    ) -> tuple[Side, Side]:
        """Both sides of each candidate split."""
        return self(left), self(total - left)

    def per_tile(self, tiles: Tiles) -> Scorer:
        """The same for sums that have a column per tile rather than per node."""
        statistic = None if self.statistic_unit is None else tiles.spread(self.statistic_unit[:, 0])
        return replace(
            self, weight_unit=tiles.spread(self.weight_unit[0]), statistic_unit=statistic
        )


def counted(weight: Int[Array, "*rows"], real: Bool[Array, "*rows"], count_bits: int) -> Array:
    """Weights with a count of 1 below them. None rounds to 0, so no side divides by zero."""
    return jnp.where(real, jnp.maximum(weight, 1) << count_bits | 1, 0)


@dataclass(frozen=True)
class Addends:
    """Each row adds its `digits` to the planes that `plane` names. Padding adds nothing."""

    digits: Int[Array, "adds width tiles"]
    plane: Int[Array, "adds #width #tiles"]
    planes: int
    scorer: Scorer
    #: Multiplies a difference of scores into the units of the raw target.
    gain_unit: Float[Array, " nodes"]

    @classmethod
    def prepare(
        cls,
        tiles: Tiles,
        task: Task,
        y: Shaped[Array, "width tiles"],
        weight: Shaped[Array, "width tiles"],
    ) -> Addends:
        stage, real, bits = tiles.stage, tiles.real, tiles.stage.word_bits
        weight = jnp.where(real, weight, 0)
        weights = sums.to_fixed(tiles, weight, bits - stage.count_bits)
        digits = counted(weights.digits, real, stage.count_bits)[None]
        y, _, scale = sums.scale_targets(tiles, task.criterion, y)
        if task.criterion.standardize:
            y = sums.recentre(tiles, y, real)
        statistics = sums.row_statistics(tiles, task.criterion, y, weight, bits)
        if statistics is None:
            plane, planes, unit = y[None], task.n_classes or 1, None
        else:
            digits, unit = jnp.concatenate([digits, statistics.digits]), statistics.unit[:, None]
            plane, planes = iota(len(digits))[:, None, None], len(digits)
        dtype = jnp.float64 if stage.precise else jnp.float32
        scorer = Scorer(task.criterion, dtype, stage.count_bits, weights.unit[None], unit)
        return cls(once(digits), plane, planes, scorer, scale * scale)

    def dense(self) -> Addends:
        """The same with an entry for every plane, 0 where a row is of another class."""
        if self.scorer.statistic_unit is not None or len(self.digits) == self.planes:
            return self
        plane = iota(self.planes)[:, None, None]
        return replace(
            self, digits=once(jnp.where(plane == self.plane, self.digits, 0)), plane=plane
        )

    def total(self, tiles: Tiles) -> Int[Array, "planes nodes"]:
        """The sums over all of each node's rows."""
        if len(self.digits) == self.planes or self.planes <= 4:
            return tiles.sum(self.dense().digits)
        nodes = tiles.stage.nodes
        cell = self.plane * nodes + tiles.owner[None, None]
        return add_at(jnp.zeros(self.planes * nodes, self.digits.dtype), cell, self.digits).reshape(
            -1, nodes
        )
