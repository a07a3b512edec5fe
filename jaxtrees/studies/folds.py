"""Training rows with held-out rows to score them on, from any kind of data."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from jaxtrees.base.context import wide_types
from jaxtrees.datasets import Data, Generated, Labelled

Rows = Int[np.ndarray, " rows"]


class Folds(NamedTuple):
    """One table, and each fold's training and test rows in it."""

    table: Labelled
    train: list[Rows]
    test: list[Rows]

    @classmethod
    def of(cls, data: Data, count: int, seed: int) -> "Folds":
        """A generator draws each fold afresh. A finite table is cross-validated.

        All training sets are cut to one size, so that they share their compiled code.
        """
        if isinstance(data, Generated):
            with wide_types():
                size = count * (data.n_train + data.n_test)
                X, y, _ = jax.device_get(data.sample(jax.random.key(seed), (size,)))
            train, test = np.hsplit(np.arange(size).reshape(count, -1), [data.n_train])
            return cls(Labelled(X, y, data.classes, data.schema), list(train), list(test))
        table, rng = data.table, np.random.default_rng(seed)
        rows = len(table.y)
        most = rows - -(-rows // count)
        if rows < count or most < 2:
            raise ValueError(f"The table has {rows} rows, which is too few for {count} folds.")
        if (data.n_train or most) > most:
            raise ValueError(
                f"data.n_train is {data.n_train}, and {count} folds allow at most {most}."
            )
        order = rng.permutation(rows)
        # Dealt out class by class, each fold gets its share of every class.
        dealt = order if table.classes is None else order[table.y[order].argsort(kind="stable")]
        held = [rng.permutation(dealt[i::count]) for i in range(count)]
        rest = [rng.permutation(np.setdiff1d(order, rows))[: data.n_train or most] for rows in held]
        return cls(table, rest, [rows[: data.n_test] for rows in held])
