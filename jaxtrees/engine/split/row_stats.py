"""What each row of a step adds to the sums of a split, and what such sums are worth."""

from dataclasses import dataclass, replace

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Shaped

from jaxtrees.base.ops import barrier, iota
from jaxtrees.engine.inputs import Options
from jaxtrees.engine.split import fixed_point
from jaxtrees.engine.split.scoring import Scorer, with_count
from jaxtrees.engine.tiles import Tiles


@dataclass(frozen=True)
class RowStats:
    """The integers that each row adds to a split's sums. Padding adds nothing.

    There is one sum, called a plane, per class; or one for the weight and one per statistic. A row
    adds each of its `words` to the sum that `plane` names. `Scorer` reads those sums.
    """

    words: Int[Array, "adds width tiles"]
    plane: Int[Array, "adds #width #tiles"]
    planes: int
    scorer: Scorer
    #: Multiplies a difference of scores into the units of the raw target.
    gain_unit: Float[Array, " nodes"]

    @classmethod
    def prepare(
        cls,
        tiles: Tiles,
        options: Options,
        y: Shaped[Array, "width tiles"],
        weight: Shaped[Array, "width tiles"],
        prior: Float[Array, " nodes"] | None,
    ) -> RowStats:
        """Turn the targets and weights of a step's rows into integers, scaled per node."""
        stage, real, bits = tiles.stage, tiles.real, tiles.stage.word_bits
        weight = jnp.where(real, weight, 0)
        weights = fixed_point.to_fixed(tiles, weight, bits - stage.count_bits)
        words = with_count(weights.integers, real, stage.count_bits)[None]
        y, _, scale = fixed_point.scale_targets(tiles, options.criterion, y)
        if options.criterion.standardize:
            y = fixed_point.recentre(tiles, y, real)
        statistics = fixed_point.row_statistics(tiles, options.criterion, y, weight, bits)
        if statistics is None:
            plane, planes, unit = y[None], options.n_classes or 1, None
        else:
            words, unit = jnp.concatenate([words, statistics.integers]), statistics.unit[:, None]
            plane, planes = iota(len(words))[:, None, None], len(words)
        dtype = jnp.float64 if stage.precise else jnp.float32
        prior = None if prior is None else prior[None]
        scorer = Scorer(options.criterion, dtype, stage.count_bits, weights.unit[None], unit, prior)
        return cls(barrier(words), plane, planes, scorer, scale * scale)

    def dense(self) -> RowStats:
        """The same with an entry for every plane, 0 where a row is of another class."""
        if self.scorer.statistic_unit is not None or len(self.words) == self.planes:
            return self
        plane = iota(self.planes)[:, None, None]
        return replace(
            self, words=barrier(jnp.where(plane == self.plane, self.words, 0)), plane=plane
        )

    def total(self, tiles: Tiles) -> Int[Array, "planes nodes"]:
        """The sums over all of each node's rows."""
        if len(self.words) == self.planes or self.planes <= 4:
            return tiles.sum(self.dense().words)
        nodes = tiles.stage.nodes
        cell = self.plane * nodes + tiles.owner[None, None]
        return tiles.histogram(self.planes * nodes, cell, self.words).reshape(-1, nodes)
