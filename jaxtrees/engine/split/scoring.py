"""Score candidate splits from the integer sums on each side, and rank them with ties broken."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import barrier, from_ordinal, to_ordinal
from jaxtrees.engine.criteria import CLASSIFICATION, Criterion
from jaxtrees.engine.tiles import Tiles

#: A node may hold this many levels of a category before its gain is corrected for chance.
FREE_LEVELS = 8


class MinLeaf(NamedTuple):
    """What each side of a split must hold."""

    rows: Int[Array, "..."]
    weight: Float[Array, "..."] | None


class Side(NamedTuple):
    """One side of each candidate split, or a whole node."""

    score: Float[Array, " *batch"]
    rows: Int[Array, " *batch"]
    weight: Float[Array, " *batch"]


@dataclass(frozen=True)
class Scorer:
    """Reads and scores integer sums `[planes, candidates, nodes]`.

    A plane is one of the quantities that are summed. The first planes hold each class's weight,
    with the row count in the low `count_bits`. If the criterion has its own statistics, they follow
    a single such plane.
    """

    criterion: Criterion
    dtype: DTypeLike
    count_bits: int
    #: What 1 in an integer sum stands for. Without statistics, `statistic_unit` is None.
    weight_unit: Float[Array, "1 nodes"]
    statistic_unit: Float[Array, "statistics 1 nodes"] | None
    #: Weight that the criterion sees in addition, as boosting's λ.
    prior: Float[Array, "*nodes"] | None = None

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
        if self.criterion in CLASSIFICATION.values():
            # These scores grow in proportion to the weights, so they can be taken in whole units.
            weight, rows = self.unpack(words.sum(0, dtype=words.dtype))
            totals, weight = self.unpack(words)[0].astype(self.dtype), weight.astype(self.dtype)
            unit = self.weight_unit.astype(self.dtype)
            return Side(self.criterion.score(totals, weight) * unit, rows, weight * unit)
        totals, weight, rows = self.read(words)
        seen = weight if self.prior is None else weight + self.prior.astype(self.dtype)
        return Side(self.criterion.score(totals, seen).astype(self.dtype), rows, weight)

    def sides(
        self, left: Int[Array, "planes *batch"], total: Int[Array, "planes *batch"]
    ) -> tuple[Side, Side]:
        """Both sides of each candidate split."""
        return self(left), self(total - left)

    def class_terms(
        self, word: Int[Array, " *rows"], before: Int[Array, " *rows"], after: Int[Array, " *rows"]
    ) -> Int[Array, "3 *rows"]:
        """What each row adds to a side: its word, and the change in its class's term on each side.

        A score needs a sum with one term per class (`criteria.Terms`), and a row that joins a side
        changes only its own class's. Those changes are integers, so they add up to exactly that
        sum. `before` and `after` are the weights of the class's earlier and later rows.
        """
        assert self.criterion.terms is not None
        term, word = self.criterion.terms.term, word.astype(f"i{jnp.dtype(self.dtype).itemsize}")
        weight, others = self.unpack(word)[0], (n.astype(word.dtype) for n in (before, after))
        return barrier(jnp.stack([word, *(term(n + weight) - term(n) for n in others)]))

    def sides_by_terms(
        self, left: Int[Array, "3 *batch"], total: Int[Array, "3 *#batch"]
    ) -> tuple[Side, Side]:
        """`sides` for sums of `class_terms`, in the same time for any number of classes."""
        assert self.criterion.terms is not None
        (term, score), right = self.criterion.terms, total - left

        def side(word: Array, terms: Array) -> Side:
            weight, rows = self.unpack(word)
            excess, weight = (term(weight) - terms).astype(self.dtype), weight.astype(self.dtype)
            return Side(score(excess, weight), rows, weight)

        return side(left[0], left[1]), side(right[0], right[2])

    def per_tile(self, tiles: Tiles) -> Scorer:
        """The same for sums that have a column per tile rather than per node."""
        units = self.weight_unit, self.statistic_unit, self.prior
        weight, statistic, prior = jax.tree.map(lambda a: tiles.spread(a[..., 0, :]), units)
        return replace(self, weight_unit=weight, statistic_unit=statistic, prior=prior)


def with_count(weight: Int[Array, "*rows"], real: Bool[Array, "*rows"], count_bits: int) -> Array:
    """Pack each weight with a count of 1 in the low bits, so that one sum gives both totals.

    No real row's weight rounds to 0, so no side of a split divides by zero.
    """
    return jnp.where(real, jnp.maximum(weight, 1) << count_bits | 1, 0)


def merits(
    sides: tuple[Side, Side],
    least: MinLeaf,
    tie_bits: int,
    place: Int[Array, "#candidates #nodes"] | None,
) -> Int[Array, "candidates nodes"]:
    """Each candidate's merit: its score and place packed in one integer. Larger is better.

    The place, by default the rows on the left, displaces the score's last bits. Scores that differ
    by rounding then tie, and ties go to the lowest threshold. A candidate that is not valid gets
    the least integer.
    """
    (a, rows_a, weight_a), (b, rows_b, weight_b) = sides
    # Checking each side also rounds it before the sum. A fused multiply-add would round only one,
    # whichever the compiler chose, and two programs could then break a tie differently.
    score = to_ordinal(_worst_if_nan(_worst_if_nan(a) + _worst_if_nan(b)))
    mask = (1 << tie_bits) - 1
    merit = ((score + mask // 2) | mask) - (rows_a if place is None else place)
    valid = jnp.minimum(rows_a, rows_b) >= least.rows
    if least.weight is not None:
        valid &= jnp.minimum(weight_a, weight_b) >= least.weight.astype(weight_a.dtype)
    return barrier(jnp.where(valid, merit, jnp.iinfo(merit.dtype).min))


def _worst_if_nan(score: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return jnp.where(jnp.isnan(score), -jnp.inf, score)


def unpack(merit: Int[Array, "*shape"], tie_bits: int) -> tuple[Int[Array, "*shape"], Array]:
    """Split a merit into the rounded score, as `to_ordinal` gives it, and the place."""
    return merit >> tie_bits << tie_bits, (~merit & ((1 << tie_bits) - 1)).astype(jnp.int32)


def share_beyond_chance(levels: Array, by_chance: Array, between_levels: Array) -> Array:
    """The share of the variation between a node's levels that is left after chance's part."""
    excess = jnp.maximum(1 - FREE_LEVELS / jnp.maximum(levels, 1), 0)
    return jnp.maximum(1 - excess * by_chance / jnp.maximum(between_levels, 1e-300), 2.0**-10)


def discounted(
    merit: Int[Array, "*shape"], unsplit: Float[Array, "*#shape"], trust: Float[Array, "*shape"]
) -> Int[Array, "*shape"]:
    """A merit whose gain over the `unsplit` score is cut to the share `trust`.

    Features compete on this, so that a category of many levels does not win by chance alone.
    """
    score = unsplit + (from_ordinal(merit) - unsplit) * trust.astype(unsplit.dtype)
    return jnp.where((trust < 1) & (merit != jnp.iinfo(merit.dtype).min), to_ordinal(score), merit)
