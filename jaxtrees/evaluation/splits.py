"""Cross-validation that respects classes, groups or time."""

import warnings
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import sklearn
from jaxtyping import Int

from jaxtrees.evaluation.folds import Rows

Kind = Literal["shuffled", "grouped", "time"]


class Split(NamedTuple):
    """Positions in one table."""

    train: Rows
    test: Rows


@dataclass(frozen=True)
class Splitter:
    """Splits any rows of one table. Rows with the same `unit` always stay together."""

    kind: Kind
    #: Each row's group, or the rank of its time; in a shuffled table, its own position.
    unit: Int[np.ndarray, " all"]
    #: Each row's class, or None in regression.
    strata: Int[np.ndarray, " all"] | None
    seed: int

    def hold_out(self, rows: Rows, count: int) -> Split:
        """About `count` test rows: a stratified sample, whole groups, or the latest."""
        if self.kind == "shuffled":
            strata = None if self.strata is None else self.strata[rows]
            parts = sklearn.model_selection.train_test_split(
                rows, test_size=count, stratify=strata, random_state=self.seed
            )
            return Split(*map(np.sort, parts))
        units, sizes = np.unique(self.unit[rows], return_counts=True)
        shuffled = np.random.default_rng(self.seed).permutation(len(units))
        order = shuffled if self.kind == "grouped" else np.arange(len(units))[::-1]
        taken = order[: np.abs(sizes[order].cumsum() - count).argmin() + 1]
        held = np.isin(self.unit[rows], units[taken])
        return Split(rows[~held], rows[held])

    def folds(self, rows: Rows, count: int, repeats: int = 1) -> list[Split]:
        """`count` splits per repeat. Where classes are known, each fold gets its share of them."""
        units, unit = np.unique(self.unit[rows], return_inverse=True)
        if len(units) < count + (self.kind == "time"):
            name = {"shuffled": "rows", "grouped": "groups", "time": "different times"}[self.kind]
            raise ValueError(f"{len(units)} {name} are too few for {count} folds.")
        if self.kind == "time":
            eras = sklearn.model_selection.TimeSeriesSplit(count).split(units)
            return [Split(*(rows[np.isin(unit, part)] for part in era)) for era in eras]
        strata = None if self.strata is None else self.strata[rows]
        # One generator serves every repeat, as in scikit-learn's RepeatedKFold.
        state = np.random.RandomState(self.seed)
        name = "Stratified" * (strata is not None) + "Group" * (self.kind == "grouped") + "KFold"
        cv = getattr(sklearn.model_selection, name)(count, shuffle=True, random_state=state)
        groups = unit if self.kind == "grouped" else None
        with warnings.catch_warnings():
            # A rare class is absent from some folds, which the metrics allow for.
            warnings.filterwarnings("ignore", "The least populated class")
            parts = [part for _ in range(repeats) for part in cv.split(rows, strata, groups)]
        if not all(len(test) for _, test in parts):
            raise ValueError(f"The groups are too uneven to fill {count} folds.")
        return [Split(rows[train], rows[test]) for train, test in parts]

    def thin(self, split: Split, size: int | None) -> Split:
        """Keep at most `size` training rows: a random sample, or the latest."""
        if size is None or size >= len(split.train):
            return split
        if self.kind == "time":
            kept = split.train[self.unit[split.train].argsort(kind="stable")[-size:]]
        else:
            kept = np.random.default_rng(self.seed).choice(split.train, size, replace=False)
        return Split(np.sort(kept), split.test)
