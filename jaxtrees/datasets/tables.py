"""Finite tables: scikit-learn's bundled sets, and users' files."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import sklearn
from jaxtyping import Float, Int, Shaped

from jaxtrees.base.arguments import as_int
from jaxtrees.base.files import checksum
from jaxtrees.columns import MISSING_LEVEL, Schema
from jaxtrees.datasets.reading import Source
from jaxtrees.datasets.values import as_spelt_in, describe, listed
from jaxtrees.estimators.targets import as_numbers, encode_labels

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
#: With `task=auto`, whole numbers are classes if they take no more values than the first, and
#: amounts if they take more than the second. In between they could be either.
_SURELY_CLASSES, _PERHAPS_CLASSES = 10, 30


class Labelled(NamedTuple):
    """Rows with their targets."""

    #: Encoded by `schema`.
    X: Float[np.ndarray, "rows features"]
    #: Indices into `classes`, or floats to regress.
    y: Shaped[np.ndarray, " rows"]
    #: None for regression.
    classes: Shaped[np.ndarray, " classes"] | None
    schema: Schema

    @classmethod
    def of(cls, X: pd.DataFrame, y: pd.Series, classify: bool) -> Labelled:
        schema, matrix = Schema.learn(X)
        classes, target = encode_labels(y, len(X)) if classify else (None, as_numbers(y, len(X)))
        return cls(matrix, target, classes, schema)

    @property
    def n_classes(self) -> int | None:
        """None for regression."""
        return None if self.classes is None else len(self.classes)

    def features(self, rows: Int[np.ndarray, " picked"]) -> pd.DataFrame:
        """Some rows of X as a DataFrame. A category's levels are the codes found in those rows."""
        frame = pd.DataFrame(self.X[rows], columns=self.schema.names)
        for name in frame.columns[self.schema.levels > 0]:
            codes = frame[name].astype(np.int64)
            frame[name] = codes.astype("category").cat.set_categories(
                np.setdiff1d(codes, MISSING_LEVEL)
            )
        return frame


@dataclass(frozen=True, kw_only=True)
class _Finite:
    """The keys that every finite table takes."""

    name: str
    #: None leaves the sizes to the study.
    n_train: int | None = None
    n_test: int | None = None

    def __post_init__(self) -> None:
        if self.n_train is not None:
            as_int("data.n_train", self.n_train, 2)
        if self.n_test is not None:
            as_int("data.n_test", self.n_test, 1)


@dataclass(frozen=True, kw_only=True)
class Bundled(_Finite):
    """One of the sets that scikit-learn ships, which need no download."""

    @cached_property
    def table(self) -> Labelled:
        if self.name not in BUNDLED:
            raise ValueError(f"data.name must be one of {list(BUNDLED)}, not {self.name!r}.")
        X, y = getattr(sklearn.datasets, f"load_{self.name}")(return_X_y=True, as_frame=True)
        return Labelled.of(X, y, classify=self.name != "diabetes")

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any value in the table."""
        return checksum(self.table.X.tobytes() + self.table.y.tobytes())


@dataclass(frozen=True, kw_only=True)
class File(_Finite, Source):
    """A table with a header row. Every column but the target is a feature, unless it is dropped."""

    #: None for rows that are yet to be predicted.
    target: str | None
    task: str = "auto"
    drop: Sequence[str] | str = ()

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any byte of the file."""
        return checksum(self.location)

    @cached_property
    def raw(self) -> pd.DataFrame:
        """Every column, before it gets its type."""
        cells = self.cells()
        self.require([*listed(self.target), *listed(self.drop), *listed(self.categorical)], cells)
        return cells

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The features and the target."""
        if str(self.target) in listed(self.drop):
            raise ValueError(f"data.drop names the target, {self.target!r}.")
        return self.typed(self.raw.drop(columns=listed(self.drop)))

    @cached_property
    def table(self) -> Labelled:
        return Labelled.of(*self.examples())

    def examples(self, without: Collection[str] = ()) -> tuple[pd.DataFrame, pd.Series, bool]:
        """The features, the target, and whether it holds classes."""
        if self.task not in ("auto", "classification", "regression"):
            raise ValueError(
                f"data.task must be auto, classification or regression, not {self.task!r}."
            )
        if self.target is None:
            raise ValueError("Give a value for data.target.")
        y = self.complete(self.frame[str(self.target)])
        classify = self._classifies(y)
        if not classify and not pd.api.types.is_numeric_dtype(y):
            row = pd.to_numeric(y.astype(object), errors="coerce").isna().idxmax()
            raise ValueError(
                f"{self._where(y.name)}, row {row}: data.task=regression needs numbers, "
                f"not {y[row]!r}."
            )
        y = as_classes(y) if classify else y
        X = self.frame.drop(columns=[y.name, *without], errors="ignore")
        if X.empty:
            raise ValueError(f"{self.path} has no column to predict {y.name!r} from.")
        return X, y, classify

    def _classifies(self, y: pd.Series) -> bool:
        if self.task != "auto":
            return self.task == "classification"
        if not pd.api.types.is_numeric_dtype(y):
            return True
        if (y.astype(float) % 1).any() or y.nunique() > _PERHAPS_CLASSES:
            return False
        if y.nunique() > _SURELY_CLASSES:
            raise ValueError(
                f"{self._where(y.name)}: the target holds {y.nunique()} different whole "
                f"numbers, from {y.min():g} to {y.max():g}. If they are counts or amounts, add "
                "data.task=regression. If they are labels, add data.task=classification."
            )
        return True

    def complete(self, column: pd.Series) -> pd.Series:
        """Refuse a column that has a blank."""
        if column.isna().any():
            row = column.isna().idxmax()
            cell = self.raw.at[row, column.name]
            mark = isinstance(cell, str) and cell
            hint = f" If {mark!r} is a level, add data.blanks=[]." if mark else ""
            raise ValueError(f"{self._where(column.name)}, row {row}: the value is missing.{hint}")
        return column

    def as_known_levels(self, name: str, levels: Sequence[Hashable]) -> pd.Series:
        """Read a column as a category, given the levels that it had in training."""
        where, raw = self._where(name), self.raw[name]
        column = self.as_levels(raw)
        if (lost := column.isna() & raw.isin(levels)).any():
            row = lost.idxmax()
            raise ValueError(
                f"{where}, row {row}: {raw[row]!r} was a level in training. Give data.blanks again."
            )
        return as_spelt_in(where, column, levels)

    def summary(
        self, frame: pd.DataFrame | None = None, classify: bool | None = None
    ) -> list[dict[str, object]]:
        """How each column of the file was read into `frame`, which defaults to `self.frame`."""
        frame = self.frame if frame is None else frame
        unused: dict[str, object] = {
            "read as": "not used",
            "blanks": "",
            "distinct": "",
            "values": "",
        }
        rows = {name: describe(frame[name]) if name in frame else unused for name in self.raw}
        if self.target is not None:
            if classify is None:
                classify = self._classifies(frame[str(self.target)].dropna())
            kind = "classes" if classify else "number"
            rows[str(self.target)]["read as"] = f"{kind} (target)"
        return [{"column": name, **row} for name, row in rows.items()]


def as_classes(y: pd.Series) -> pd.Series:
    """Labels that are whole numbers lose their decimal point."""
    return y.astype(np.int64) if pd.api.types.is_float_dtype(y) and not (y % 1).any() else y
