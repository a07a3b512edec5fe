"""Independent rounds, each with its own test points and training sets that share no row."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from jaxtrees.batching.training import TrainingSets
from jaxtrees.columns import Schema
from jaxtrees.datasets import Data, Generated, Labelled
from jaxtrees.datasets.streams import Stream
from jaxtrees.engine.inputs import Traits

#: More sets in a round would gain little precision, and leave fewer rounds for the error bars.
_MOST_SETS = 10
_MOST_TEST_POINTS = 2000
Arrays = tuple[Float[np.ndarray, "sets rows features"], Shaped[np.ndarray, "sets rows"]]
#: The true function if it is known. Otherwise the targets, or one indicator per class.
Target = Float[np.ndarray, "points outputs"]


class Points(NamedTuple):
    """Where predictions are compared."""

    X: Float[np.ndarray, "points features"]
    target: Target


@dataclass(frozen=True)
class Draws:
    """Fresh rows from a generator."""

    data: Generated
    seed: int
    sets_per_round: int

    @property
    def n_classes(self) -> int | None:
        return None if self.data.classes is None else len(self.data.classes)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and features of a training set."""
        return self.data.n_train, self.data.n_features

    @property
    def n_test(self) -> int:
        return self.data.n_test

    @property
    def noise(self) -> float | None:
        """The variance of the noise, if test points come with the true function."""
        return self.data.deviation**2 if self.n_classes is None else None

    def test(self, round_: int) -> Points:
        """The points at which a round's models are compared."""
        X, y, truth = self.data.sample(Stream(self.seed).branch(2 * round_), (self.n_test,))
        return Points(X, _as_target(truth if self.n_classes is None else y, self.n_classes))

    @property
    def schema(self) -> Schema:
        return self.data.schema

    def arrays(self, rounds: range) -> Arrays:
        """The training sets of some rounds, in order."""
        X, y = zip(*map(self.training, rounds), strict=True)
        return np.concatenate(X), np.concatenate(y)

    def training(self, round_: int) -> Arrays:
        """The training sets of one round."""
        shape = (self.sets_per_round, self.data.n_train)
        return self.data.sample(Stream(self.seed).branch(2 * round_ + 1), shape)[:2]

    def sets(self, rounds: range) -> TrainingSets:
        """The same, ranked."""
        return TrainingSets.rank(*self.arrays(rounds))


@dataclass(frozen=True)
class Partitions:
    """Disjoint sets from a finite table, shuffled afresh for each round.

    Sets that overlap would agree more than independent ones do, and understate ρ.
    """

    table: Labelled
    seed: int
    sets_per_round: int
    n_train: int
    n_test: int
    noise = None

    @property
    def n_classes(self) -> int | None:
        return self.table.n_classes

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and features of a training set."""
        return self.n_train, self.table.X.shape[1]

    @cached_property
    def _traits(self) -> Traits:
        return TrainingSets.rank(
            self.table.X[None], self.table.y[None], levels=self.table.schema.levels
        ).traits

    def _test_rows(self, round_: int) -> Int[np.ndarray, " points"]:
        return _held_out(len(self.table.y), self.n_test, self.seed, round_)

    def _training_rows(self, round_: int) -> Int[np.ndarray, "sets rows"]:
        rng, rest = np.random.default_rng([self.seed, round_, 3]), len(self.table.y) - self.n_test
        place = rng.choice(rest, (self.sets_per_round, self.n_train), replace=False)
        # A place among the other rows becomes a row by skipping the test rows before it.
        others_before = np.sort(self._test_rows(round_)) - np.arange(self.n_test)
        return place + others_before.searchsorted(place, "right")

    def test(self, round_: int) -> Points:
        """The rows at which a round's models are compared. None of them trains on these."""
        rows = self._test_rows(round_)
        return Points(self.table.X[rows], _as_target(self.table.y[rows], self.n_classes))

    @property
    def schema(self) -> Schema:
        return self.table.schema

    def arrays(self, rounds: range) -> Arrays:
        """The training sets of some rounds, in order."""
        rows = np.concatenate([self._training_rows(r) for r in rounds])
        return self.table.X[rows], self.table.y[rows]

    def sets(self, rounds: range) -> TrainingSets:
        """The same, ranked."""
        # What holds for the whole table holds for every part, and compiles once for them all.
        X, y = self.arrays(rounds)
        return TrainingSets.rank(X, y, levels=self.schema.levels, traits=self._traits)


def _as_target(y: Shaped[np.ndarray, " points"], classes: int | None) -> Target:
    return y[:, None] if classes is None else (y[:, None] == np.arange(classes)[None]).astype(float)


@lru_cache(64)  # A round's training sets ask for them, and soon after its test points do.
def _held_out(rows: int, count: int, seed: int, round_: int) -> Int[np.ndarray, " count"]:
    return np.random.default_rng([seed, round_, 2]).choice(rows, count, replace=False)


Source = Draws | Partitions


def replicates_of(data: Data, replicates: int, seed: int) -> Source:
    """Choose the sizes. A finite table holds out a fifth, and cuts the rest in two by default."""
    wanted = min(max(replicates // 10, 2), _MOST_SETS)
    if isinstance(data, Generated):
        return Draws(data, seed, wanted)
    rows = len(data.table.y)
    n_test = data.n_test or min(max(rows // 5, 1), _MOST_TEST_POINTS)
    largest = (rows - n_test) // 2
    if largest < 2:
        raise ValueError(
            f"The table has {rows} rows. That is too few for {n_test} test points (data.n_test) "
            "and two training sets of at least 2 rows."
        )
    n_train = data.n_train or largest
    if n_train > largest:
        raise ValueError(
            f"data.n_train is {n_train}, and this table allows at most {largest}. Variance is "
            "measured between training sets that share no row, because overlap understates ρ, and "
            f"two must fit in the {rows - n_test} rows that {n_test} test points leave."
        )
    return Partitions(data.table, seed, min(wanted, (rows - n_test) // n_train), n_train, n_test)
