"""Which rows each tree was grown on. A forest keeps what the draws need, never the counts."""

import zlib
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxtrees.analysis.forests import threads_of, voters_of
from jaxtrees.batching.bagging import redraw
from jaxtrees.batching.windows import Rows
from jaxtrees.engine.sampling import Resample, Sampler
from jaxtrees.engine.settings import TreeSettings

NO_ROWS_OUT = (
    "This forest has no out-of-bag rows: every tree is grown on every row. Set bootstrap=True, or "
    "max_samples below the number of rows."
)
#: A user's sampler is recognised by its draws for this many trees.
_PROBES = 8


def record(
    sampler: Sampler,
    seed: int,
    X: Rows,
    y: Shaped[np.ndarray, " rows"],
    weight: Float[np.ndarray, " rows"] | None,
    position: Int[np.ndarray, " rows"],
    table_rows: int,
) -> dict[str, Any]:
    """A forest's `bags_`: plain values, which a file can hold and `set_params` cannot change."""
    builtin = astuple(sampler) if isinstance(sampler, Resample) else None
    return {
        "seed": seed,
        "resample": builtin,
        "draws": None if builtin else _draws(sampler, seed, y),
        "weight": weight,
        "table_rows": table_rows,
        "position": None if len(y) == table_rows else position,
        "data": (_fingerprint(X), _fingerprint(y)),
    }


def scoring_every_row(sampler: Sampler, weight: Float[np.ndarray, " rows"] | None) -> Sampler:
    """The sampler, made to withhold the rows that under a tenth of its bags would leave out."""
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
    #: None if all are equal.
    weight: Float[np.ndarray, " rows"] | None
    threads: int

    @classmethod
    def of(cls, forest: Any, X: Any, y: Any) -> Bags:
        """Raise a ValueError unless X and y are what the forest was fitted to."""
        voters_of(forest)
        if not hasattr(forest, "bags_"):
            raise ValueError("This forest was saved without a record of its draws. Fit it again.")
        kept, X = forest.bags_, forest.encode(X)
        y, table_rows = forest.encode_targets(y, len(X)), len(X)
        if table_rows != kept["table_rows"]:
            raise ValueError(
                f"X has {table_rows} rows, and this forest was fitted to {kept['table_rows']}. "
                "The measure needs the training rows themselves."
            )
        position = np.arange(table_rows) if kept["position"] is None else kept["position"]
        if len(position) < table_rows:
            X, y = X[position], y[position]
        for name, array, expected in zip("Xy", (X, y), kept["data"], strict=True):
            if _fingerprint(array) != expected:
                raise ValueError(
                    f"{name} is not what this forest was fitted to. The measure needs the training "
                    "rows themselves, unchanged and in the same order."
                )
        sampler = Resample(*kept["resample"]) if kept["resample"] else _own_sampler(forest, y)
        threads = threads_of(forest)
        return cls(X, y, position, table_rows, sampler, kept["seed"], kept["weight"], threads)

    def counts(self, trees: range) -> Iterator[Float[np.ndarray, "trees rows"]]:
        """How often each row entered each tree, in runs of trees."""
        weighted = isinstance(self.sampler, Resample) and self.sampler.replace
        return redraw(self.sampler, self.seed, self.y, self.weight if weighted else None, trees)

    def left_out(self, trees: range) -> Bool[np.ndarray, "trees rows"]:
        """Which rows each tree never saw."""
        return np.concatenate([counts == 0 for counts in self.counts(trees)])

    def check_scored(self, scored: Bool[np.ndarray, " rows"]) -> None:
        """Refuse a measure that has no rows, or whose sampling has taken a class from it.

        `scored` marks the rows that some tree left out.
        """
        if not scored.any():
            raise ValueError(NO_ROWS_OUT)
        own = not isinstance(self.sampler, Resample)
        if isinstance(self.sampler, Resample) and (
            self.sampler.withhold_above
            or scoring_every_row(self.sampler, self.weight) == self.sampler
        ):
            return  # Every row has a fair chance, so the rows that are left stand for all.
        group = self.y if self.y.dtype.kind != "f" else np.zeros(len(self.y), int)
        weight = np.ones(len(group)) if own or self.weight is None else self.weight
        whole, lost = (np.bincount(group, w) for w in (weight, weight * ~scored))
        # Few trees miss rows of every kind alike, which is no bias.
        if (((lost == whole) | (lost > whole * max(0.5, 2 * np.mean(~scored)))) & (lost > 0)).any():
            what = (
                "the heaviest rows" if self.y.dtype.kind == "f" else "most or all rows of a class"
            )
            remedy = (
                "Let the sampler leave each row out of some trees."
                if own
                else "Fit with oob_score=True, which withholds such rows from some trees."
            )
            raise ValueError(
                f"Every bag holds {what}, so an out-of-bag measure would ignore them. {remedy}"
            )

    def in_table(self, values: Shaped[np.ndarray, "rows ..."], fill: float) -> np.ndarray:
        """Values by the rows of the user's table, with `fill` for those of zero weight."""
        out = np.full((self.table_rows, *values.shape[1:]), fill, values.dtype)
        out[self.position] = values
        return out


def in_bag_counts(forest: Any, X: Any, y: Any) -> Float[np.ndarray, "trees rows"]:
    """How often each training row entered each tree, drawn again from the forest's keys."""
    bags = Bags.of(forest, X, y)
    return bags.in_table(np.concatenate(list(bags.counts(range(len(forest.predictor_))))).T, 0).T


def _own_sampler(forest: Any, y: Shaped[np.ndarray, " rows"]) -> Sampler:
    sampler = TreeSettings(sampler=forest.sampler).resolve(len(y), 1, None).sampler
    if _draws(sampler, forest.bags_["seed"], y) != forest.bags_["draws"]:
        raise ValueError(
            "sampler does not draw the rows that this forest was grown on. Pass the one that it "
            "was fitted with to set_params."
        )
    return sampler


def _draws(sampler: Sampler, seed: int, y: Shaped[np.ndarray, " rows"]) -> int:
    return _fingerprint(np.concatenate(list(redraw(sampler, seed, y, None, range(_PROBES)))) > 0)


def _fingerprint(array: Shaped[np.ndarray, "rows ..."]) -> int:
    """A checksum of the values, whatever their type and layout. `fmin` makes all NaNs alike."""
    checksum, step = 0, max(2**15 // array[0].size, 1)
    for first in range(0, len(array), step):
        block = np.fmin(array[first : first + step], np.inf, dtype=np.float64, order="C")
        checksum = zlib.crc32(block.data, checksum)
    return checksum
