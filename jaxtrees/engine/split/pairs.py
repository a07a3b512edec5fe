"""Compare the rows of small nodes in pairs. Each row's own key is a candidate threshold."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from jaxtrees.base.ops import barrier, iota
from jaxtrees.engine.split.row_stats import RowStats
from jaxtrees.engine.split.scoring import Side

Rows = Int[Array, "width nodes"]


def sums(words: Int[Array, "planes width nodes"], key: Rows) -> Int[Array, "planes width nodes"]:
    """For each row, the sums over the rows whose key is at most its own."""
    below = key[:, None] <= key[None]
    return barrier(jnp.where(below[None], words[:, :, None], 0).sum(1, dtype=words.dtype))


def count_up_to(key: Rows, real: Bool[Array, "width nodes"]) -> Rows:
    """For each row, how many real rows have a key of at most its own."""
    return sums(barrier(real.astype(jnp.int32))[None], key)[0]


def sides_by_class(row_stats: RowStats, key: Rows) -> tuple[Side, Side]:
    """Score both sides in the same time for any number of classes. Weights must be counts."""
    (word,), (y,), scorer = row_stats.words, row_stats.plane, row_stats.scorer
    weight, lane = barrier(scorer.unpack(word)[0]), iota(len(key))[:, None]

    def up_to(order: Rows) -> Rows:
        """For each row, the weight of the rows that are not after it in this order."""
        return sums(weight[None], barrier(order))[0]

    # Order the rows by class, then key, then position. `before` and `after` are then the weight of
    # a row's own class that comes before it and after it.
    through = up_to(y << 11 | count_up_to(key, word > 0) << 5 | lane)
    before = through - weight - (weight.sum(0, keepdims=True, dtype=jnp.int32) - up_to(-y))
    words = scorer.class_terms(word, before, up_to(y) - through)
    total = barrier(words.sum(1, keepdims=True, dtype=words.dtype))
    return scorer.sides_by_terms(sums(words, key), total)
