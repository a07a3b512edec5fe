"""Finite tables: rows with their targets, and scikit-learn's bundled sets."""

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
from jaxtrees.estimators.targets import as_numbers, encode_labels

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")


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
class Finite:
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
class Bundled(Finite):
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
