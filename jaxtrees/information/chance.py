"""Permutation tests: compare mutual information with what shuffled targets give by chance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtrees.information.counting import cross
from jaxtrees.information.labels import Coded, combine

Columns = Float[np.ndarray, " columns"]
#: Shuffles held in memory at once.
_BATCH = 32
#: Equal tables can give estimates this far apart, when their cells are summed in another order.
_ROUNDING = 1e-12


class Shuffled(NamedTuple):
    """Each column's mutual information in bits, with the real target and with shuffled ones."""

    observed: Columns
    null: Float[np.ndarray, "shuffles columns"]

    @property
    def excess(self) -> Columns:
        """How far the estimate lies above the mean of chance."""
        excess = self.observed - self.null.mean(0)
        return np.where(np.abs(excess) > _ROUNDING, excess, 0)

    @property
    def score(self) -> Columns:
        """The excess less two standard deviations of chance, and at least 0.

        A column with many levels has both a higher mean and a wider spread by chance.
        """
        return (self.excess - 2 * self.null.std(0, ddof=1)).clip(0)

    @property
    def p_value(self) -> Columns:
        """The share of the target's orders, the real one included, that score as high as it."""
        return (1 + (self.null >= self.observed - _ROUNDING).sum(0)) / (1 + len(self.null))


def shuffle_test(
    columns: Sequence[Coded],
    target: Coded,
    shuffles: int,
    seed: int,
    threads: int,
    beside: Coded | None = None,
) -> Shuffled:
    """A permutation test of I(column; target), or with `beside` of I(column; beside, target).

    In the second the target is shuffled within each level of `beside`. That leaves I(column;
    beside) as it is, so that the excess is that of I(column; target | beside).
    """
    rng, parts = np.random.default_rng(seed), []
    both = target if beside is None else combine(beside, target)

    def shuffled() -> Coded:
        rows = rng.permutation(len(target.codes))
        if beside is not None:
            by_level = rows[beside.codes[rows].argsort(kind="stable")]
            rows[beside.codes.argsort(kind="stable")] = by_level
        return both.take(rows)

    for first in range(0, shuffles + 1, _BATCH):
        # Turn 0 measures the target in its real order.
        turns = range(first, min(first + _BATCH, shuffles + 1))
        targets = [shuffled() if turn else both for turn in turns]
        parts.append(cross(columns, targets, threads).entropies.shared)
    measured = np.concatenate(parts)
    return Shuffled(measured[0], measured[1:])
