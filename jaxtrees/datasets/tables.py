"""Finite tables: scikit-learn's bundled sets, and users' files."""

import difflib
import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import sklearn.datasets
from jaxtyping import Float, Shaped

from jaxtrees.base.arguments import whole
from jaxtrees.columns import Schema
from jaxtrees.datasets.reading import read_table
from jaxtrees.estimators.targets import as_numbers, encode_labels

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")
#: With `task=auto`, whole numbers are class labels if they take no more values than this.
MOST_NUMBERED_CLASSES = 30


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
    def of(cls, X: pd.DataFrame, y: pd.Series, classify: bool) -> "Labelled":
        schema, matrix = Schema.learn(X)
        classes, target = encode_labels(y, len(X)) if classify else (None, as_numbers(y, len(X)))
        return cls(matrix, target, classes, schema)


@dataclass(frozen=True, kw_only=True)
class _Finite:
    name: str
    #: None leaves the sizes to the study.
    n_train: int | None = None
    n_test: int | None = None

    def __post_init__(self) -> None:
        if self.n_train is not None:
            whole("data.n_train", self.n_train, 2)
        if self.n_test is not None:
            whole("data.n_test", self.n_test, 1)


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
        return hashlib.sha256(self.table.X.tobytes() + self.table.y.tobytes()).hexdigest()


@dataclass(frozen=True, kw_only=True)
class File(_Finite):
    """A CSV or Parquet file with a header row. Every column but the target is a feature."""

    path: str
    target: str
    task: str = "auto"
    #: The decimal mark of a text file.
    decimal: str = "."

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any byte of the file."""
        return file_digest(Path(str(self.path)).expanduser())

    @cached_property
    def table(self) -> Labelled:
        if self.task not in ("auto", "classification", "regression"):
            raise ValueError(
                f"data.task must be auto, classification or regression, not {self.task!r}."
            )
        frame, target = (
            read_table(Path(str(self.path)).expanduser(), self.decimal),
            str(self.target),
        )
        if target not in frame:
            nearest = difflib.get_close_matches(target, frame.columns, 1, 0)
            raise ValueError(f"{self.path} has no column {target!r}. Did you mean {nearest[0]!r}?")
        for name, column in frame.items():
            where = f"{self.path}, column {name!r}"
            if pd.api.types.is_float_dtype(column) and np.isinf(column).any():
                raise ValueError(
                    f"{where}, row {np.isinf(column).idxmax()}: the value is infinite."
                )
            if name == target and column.isna().any():
                raise ValueError(f"{where}, row {column.isna().idxmax()}: the value is missing.")
        y = frame.pop(target)
        classify = _holds_classes(y) if self.task == "auto" else self.task == "classification"
        if classify and pd.api.types.is_float_dtype(y) and not (y % 1).any():
            y = y.astype(np.int64)
        return Labelled.of(frame, y, classify)


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _holds_classes(y: pd.Series) -> bool:
    if not pd.api.types.is_numeric_dtype(y):
        return True
    return bool((y.astype(float) % 1 == 0).all()) and y.nunique() <= MOST_NUMBERED_CLASSES
