"""Training rows with held-out rows to score them on, from any kind of data."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike

from jaxtrees.datasets import Data, Generated, Labelled
from jaxtrees.datasets.streams import Stream
from jaxtrees.evaluation.estimates import Estimate

Rows = Int[np.ndarray, " rows"]


class Folds(NamedTuple):
    """One table, and each fold's training and test rows in it."""

    table: Labelled
    train: list[Rows]
    test: list[Rows]
    #: Test rows over training rows if the folds share rows, and otherwise 0.
    overlap: float = 0.0

    def estimate(self, values: ArrayLike) -> Estimate:
        """The mean of one value per fold, with an error bar that allows for their overlap."""
        return Estimate(np.asarray(values, float), self.overlap)

    @classmethod
    def of(cls, data: Data, count: int, seed: int) -> Folds:
        """A generator draws each fold afresh. A finite table is cross-validated.

        All training sets are cut to one size, so that they share their compiled code.
        """
        if isinstance(data, Generated):
            size = count * (data.n_train + data.n_test)
            X, y, _ = data.sample(Stream(seed), (size,))
            blocks = np.hsplit(np.arange(size).reshape(count, -1), [data.n_train])
            return cls(Labelled(X, y, data.classes, data.schema), list(blocks[0]), list(blocks[1]))
        table, rng = data.table, np.random.default_rng(seed)
        rows = len(table.y)
        most = rows - -(-rows // count)
        if rows < count or most < 2:
            raise ValueError(f"The table has {rows} rows, which is too few for {count} folds.")
        if (data.n_train or most) > most:
            raise ValueError(
                f"data.n_train is {data.n_train}, and {count} folds allow at most {most}."
            )
        held = deal(rows, None if table.classes is None else table.y, count, rng)
        rest = [rng.permutation(np.delete(np.arange(rows), own)) for own in held]
        train = [own[: data.n_train or most] for own in rest]
        test = [own[: data.n_test] for own in held]
        return cls(table, train, test, sum(map(len, test)) / sum(map(len, train)))


def deal(rows: int, classes: Rows | None, count: int, rng: np.random.Generator) -> list[Rows]:
    """Shuffle the rows into `count` parts, each with its share of every class."""
    order = rng.permutation(rows)
    dealt = order if classes is None else order[classes[order].argsort(kind="stable")]
    return [rng.permutation(dealt[i::count]) for i in range(count)]
