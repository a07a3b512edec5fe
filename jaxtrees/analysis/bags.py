"""Each tree's bag: the training rows that it was grown on, and how often each was drawn.

A forest stores the seed and the sampling rule, not the bags, which are drawn again on demand.
"""

import math
import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxtrees.analysis.forests import FittedForest, threads_of, voters_of
from jaxtrees.base.sparse_rows import SparseRows
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.bagging import redraw
from jaxtrees.batching.windows import Rows
from jaxtrees.engine.sampling import Resample, Sampler
from jaxtrees.engine.settings import TreeSettings

NO_ROWS_OUT = (
    "This forest has no out-of-bag rows: every tree is grown on every row. Set bootstrap=True, or "
    "max_samples below the number of rows."
)
#: A file cannot hold a user's sampler, so it is recognised by the bags of this many first trees.
_CHECKED_TREES = 8


def record(
    sampler: Sampler,
    seed: int,
    X: Rows,
    y: Shaped[np.ndarray, " rows"],
    weight: Float[np.ndarray, " rows"] | None,
    position: Int[np.ndarray, " rows"],
    table_rows: int,
) -> dict[str, Any]:
    """A forest's `bags_`: what is needed to draw its bags again, and to recognise its data.

    They are plain values, which a file can hold and `set_params` cannot change. X, y and `weight`
    cover the rows of positive weight, which are at `position` among the user's `table_rows` rows.
    """
    builtin = astuple(sampler) if isinstance(sampler, Resample) else None
    return {
        "seed": seed,
        "resample": builtin,
        "draws": None if builtin else _bags_fingerprint(sampler, seed, y),
        "weight": weight,
        "table_rows": table_rows,
        "position": None if len(y) == table_rows else position,
        "data": (next(_fingerprints(X)), _fingerprint(y)),
    }


def scoring_every_row(sampler: Sampler, weight: Float[np.ndarray, " rows"] | None) -> Sampler:
    """The sampler, changed if need be so that every row is out of bag for some trees.

    A row can weigh so much that under a tenth of the bags would leave it out. The result withholds
    such rows from a random share of the trees.
    """
    if weight is None or not (isinstance(sampler, Resample) and sampler.replace):
        return sampler
    # A row is left out with the chance exp(-its expected count).
    heavy = float(np.log(10) * weight.sum() / (sampler.size or len(weight)))
    return replace(sampler, withhold_above=heavy) if weight.max() > heavy else sampler


def leaves_rows_out(sampler: Sampler, rows: int) -> bool:
    """False for a built-in sampler that takes every row."""
    return not isinstance(sampler, Resample) or sampler.replace or sampler.size not in (None, rows)


def check_leaves_rows_out(sampler: Sampler, rows: int) -> None:
    """Refuse, before any work, a forest that can have no out-of-bag rows."""
    if not leaves_rows_out(sampler, rows):
        raise ValueError(NO_ROWS_OUT)


@dataclass(frozen=True)
class Bags:
    """A forest's encoded training rows of positive weight, and the draws from them."""

    X: Rows
    y: Shaped[np.ndarray, " rows"]
    #: Where these rows are among the `table_rows` of the user's table.
    position: Int[np.ndarray, " rows"]
    table_rows: int
    sampler: Sampler
    seed: int
    #: None if all rows weigh the same.
    weight: Float[np.ndarray, " rows"] | None
    threads: int

    @classmethod
    def of(cls, forest: FittedForest, X: TableLike, y: VectorLike) -> Bags:
        """The forest's bags. Raise a ValueError unless X and y are what it was fitted to."""
        voters_of(forest)  # Refuses any other model.
        if not hasattr(forest, "bags_"):
            raise ValueError("This forest was saved without a record of its draws. Fit it again.")
        stored, matrix = forest.bags_, forest.encode_rows(X)
        targets, table_rows = forest.encode_targets(y, len(matrix)), len(matrix)
        if table_rows != stored["table_rows"]:
            raise ValueError(
                f"X has {table_rows} rows, and this forest was fitted to {stored['table_rows']}. "
                "The measure needs the training rows themselves."
            )
        position = np.arange(table_rows) if stored["position"] is None else stored["position"]
        if len(position) < table_rows:
            matrix, targets = matrix[position], targets[position]
        for name, array, expected in zip("Xy", (matrix, targets), stored["data"], strict=True):
            if expected not in _fingerprints(array):
                raise ValueError(
                    f"{name} is not what this forest was fitted to. The measure needs the training "
                    "rows themselves, unchanged and in the same order."
                )
        builtin, seed, weight = stored["resample"], stored["seed"], stored["weight"]
        sampler = Resample(*builtin) if builtin else _checked_user_sampler(forest, targets)
        return cls(matrix, targets, position, table_rows, sampler, seed, weight, threads_of(forest))

    def counts(self, trees: range) -> Iterator[Float[np.ndarray, "trees rows"]]:
        """How often each row entered each tree, a few consecutive trees at a time."""
        weighted = isinstance(self.sampler, Resample) and self.sampler.replace
        return redraw(self.sampler, self.seed, self.y, self.weight if weighted else None, trees)

    def left_out(self, trees: range) -> Bool[np.ndarray, "trees rows"]:
        """Which rows each tree never saw."""
        return np.concatenate([counts == 0 for counts in self.counts(trees)])

    def check_scored(self, scored: Bool[np.ndarray, " rows"]) -> None:
        """Refuse if no row is ever out of bag, or if those that are would give a biased measure.

        `scored` marks the rows that some tree left out. They are biased if they lack most of a
        class, or in regression most of the weight.
        """
        if not scored.any():
            raise ValueError(NO_ROWS_OUT)
        from_user = not isinstance(self.sampler, Resample)
        if isinstance(self.sampler, Resample) and (
            self.sampler.withhold_above
            or scoring_every_row(self.sampler, self.weight) == self.sampler
        ):
            return  # Every row has a fair chance, so the rows that are left stand for all.
        group = self.y if self.y.dtype.kind != "f" else np.zeros(len(self.y), int)
        weight = np.ones(len(group)) if from_user or self.weight is None else self.weight
        total, unscored = (np.bincount(group, w) for w in (weight, weight * ~scored))
        # A small forest leaves many rows unscored, but of all classes alike, which is no bias.
        tolerated = total * max(0.5, 2 * np.mean(~scored))
        if (((unscored == total) | (unscored > tolerated)) & (unscored > 0)).any():
            what = (
                "the heaviest rows" if self.y.dtype.kind == "f" else "most or all rows of a class"
            )
            remedy = (
                "Let the sampler leave each row out of some trees."
                if from_user
                else "Fit with oob_score=True, which withholds such rows from some trees."
            )
            raise ValueError(
                f"Every bag holds {what}, so an out-of-bag measure would ignore them. {remedy}"
            )

    def in_table(self, values: Shaped[np.ndarray, "rows ..."], fill: float) -> np.ndarray:
        """Spread values over all rows of the user's table, with `fill` in those of zero weight."""
        out = np.full((self.table_rows, *values.shape[1:]), fill, values.dtype)
        out[self.position] = values
        return out


def in_bag_counts(
    forest: FittedForest, X: TableLike, y: VectorLike
) -> Float[np.ndarray, "trees rows"]:
    """Count how often each training row was drawn for each tree.

    The counts are drawn again from the forest's seed, so this works on a loaded forest too. A file
    holds no code: if the forest had a `sampler`, first give it again with `set_params`.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows that the forest was fitted to, unchanged and in the same order.
    y : array-like of shape (n_rows,)
        The targets that it was fitted to.

    Returns
    -------
    ndarray of shape (n_trees, n_rows)
        The counts, which are 0 where a row is out of bag.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> counts = analysis.in_bag_counts(forest, X, y)
    >>> counts.shape, int(counts[0].sum())
    ((100, 20), 20)
    """
    bags = Bags.of(forest, X, y)
    return bags.in_table(np.concatenate(list(bags.counts(range(len(forest.predictor_))))).T, 0).T


def _checked_user_sampler(forest: FittedForest, y: Shaped[np.ndarray, " rows"]) -> Sampler:
    sampler = TreeSettings(sampler=forest.sampler).resolve(len(y), 1, None).sampler
    if _bags_fingerprint(sampler, forest.bags_["seed"], y) != forest.bags_["draws"]:
        raise ValueError(
            "sampler does not draw the rows that this forest was grown on. Pass the one that it "
            "was fitted with to set_params."
        )
    return sampler


def _bags_fingerprint(sampler: Sampler, seed: int, y: Shaped[np.ndarray, " rows"]) -> int:
    counts = np.concatenate(list(redraw(sampler, seed, y, None, range(_CHECKED_TREES))))
    return _fingerprint(counts > 0)


def _fingerprints(array: np.ndarray | SparseRows) -> Iterator[int]:
    """The checksum of an array, and then that of the same values in the other form."""
    if not isinstance(array, SparseRows):
        yield _fingerprint(array)
    if len(array.shape) == 2:
        cells = (array if isinstance(array, SparseRows) else SparseRows.of(array)).matrix
        yield _fingerprint(np.concatenate([cells.indptr, cells.indices, cells.data]))
    if isinstance(array, SparseRows):
        yield _fingerprint(array)


def _fingerprint(array: Shaped[np.ndarray, "rows ..."] | SparseRows) -> int:
    """A checksum of the values, whatever their type and layout. `fmin` makes all NaNs alike."""
    checksum, step = 0, max(2**15 // math.prod(array.shape[1:]), 1)
    for first in range(0, len(array), step):
        block = np.fmin(
            np.asarray(array[first : first + step]), np.inf, dtype=np.float64, order="C"
        )
        checksum = zlib.crc32(block.data, checksum)
    return checksum
