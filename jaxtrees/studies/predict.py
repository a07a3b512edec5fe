"""Apply a saved model to the rows of a file."""

import json
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxtrees
from jaxtrees.columns import NEW_LEVEL, Column
from jaxtrees.datasets import Data, File
from jaxtrees.datasets.tables import as_classes
from jaxtrees.datasets.values import listed
from jaxtrees.evaluation.metrics import METRICS, Answers
from jaxtrees.evaluation.models import Estimator, Model
from jaxtrees.evaluation.results import Results
from jaxtrees.evaluation.study import Findings, Overview, Progress, Study, quiet

PREDICTIONS_FILE = "predictions.csv"


@dataclass(frozen=True, kw_only=True)
class PredictStudy(Study):
    """Columns are found by name, and read as the model's training table had them."""

    name: str = "predict"
    #: A file from `study=fit` or `jaxtrees.save`.
    saved: str | None = None

    @property
    def location(self) -> Path:
        if self.saved is None:
            raise ValueError("Give a value for study.saved: the file that study=fit wrote.")
        return Path(str(self.saved)).expanduser()

    @cached_property
    def estimator(self) -> Estimator:
        estimator = jaxtrees.load(self.location)
        if not (hasattr(estimator, "predict") and hasattr(estimator, "feature_names_in_")):
            raise ValueError(f"{self.saved} is not a predictor that was fitted on named columns.")
        return estimator

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. `model` plays no part."""
        X, y = self._examples(data)
        self.estimator.encode(X)
        if y is not None:
            self.estimator.encode_targets(y, len(y))
        return {}

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row, which has scores if `data.target` is given."""
        (X, y), estimator = self._examples(data), self.estimator
        classes = getattr(estimator, "classes_", None)
        answers = Answers.of(
            estimator.predict(X) if classes is None else estimator.predict_proba(X)
        )
        progress(1, 1)
        codes = estimator.encode(X)[:, estimator.schema_.levels > 0]
        row: dict[str, Any] = {
            "n_test": len(X),
            "rows_with_new_levels": int((codes == NEW_LEVEL).any(1).sum()),
        }
        if y is not None:
            y, truth = y if classes is None else as_classes(y), estimator.encode_targets(y, len(y))
            row |= answers.scores(truth, None if classes is None else len(classes))
        table = answers.table(X.index.to_numpy(), None if y is None else y.to_numpy(), classes)
        return Findings([row], {PREDICTIONS_FILE: table})

    @classmethod
    def overview(cls, results: Results) -> Overview:
        columns = {"n_test": "rows", "rows_with_new_levels": "with new levels"}
        scores = {metric: metric.replace("_", " ") for metric in METRICS if metric in results.table}
        return Overview(results.table, columns | scores)

    def read(self, data: File) -> pd.DataFrame:
        """The model's columns, and the target if there is one."""
        names = list(self._columns)
        data.require(names, data.raw)
        for name in {*listed(data.target), *listed(data.drop)} & set(names):
            raise ValueError(f"The model needs {name!r}, so it cannot be dropped or be the target.")
        return pd.DataFrame(
            {name: self._column(data, name) for name in names + listed(data.target)}
        )

    def notation_for(self, data: File, untyped: list[str]) -> dict[str, Any]:
        """The values that these keys take from the way that the training file was read.

        A file of the training file's form takes them all. Another takes none, and is refused if
        they would give any of its cells another value.
        """
        stored = getattr(self.estimator, "reading_", data.notation)
        keys = {key: stored[key] for key in untyped if stored[key] != data.notation[key]}
        if (both := data.notation | keys)["decimal"] == both["thousands"]:
            # The one that was typed has taken the other's mark.
            keys = {key: keys[key] for key in keys if key not in ("decimal", "thousands")}
        if not keys or stored["form"] == data.form:
            return keys
        usual = self.read(data)
        # Keys that cannot read a column at all leave no doubt, but its blanks may still.
        for changed in (keys, {key: keys[key] for key in keys if key == "blanks"}):
            if found := self._first_difference(usual, replace(data, **changed)):
                name, row = found
                was, plain = (_as_typed(changed, values) for values in (changed, data.notation))
                raise ValueError(
                    f"{data.path}, column {name!r}, row {row}: '{data.raw.at[row, name]}' has two "
                    f"readings. The training file was {stored['form']}, read with {was}, and this "
                    f"one is {data.form}. Add that to read it alike, or else {plain}."
                )
        return {}

    def _first_difference(self, frame: pd.DataFrame, data: File) -> tuple[str, Any] | None:
        """The column and row of a cell that `data` reads as another value than `frame` holds."""
        for name in frame.columns:
            with suppress(ValueError):
                own, other = frame[name].astype(object), self._column(data, name).astype(object)
                differs = (own.isna() != other.isna()) | (own.fillna(0) != other.fillna(0))
                if differs.any():
                    return name, differs.idxmax()
        return None

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.estimator.schema_.columns}

    def _column(self, data: File, name: str) -> pd.Series:
        column = self._columns.get(name)
        levels = column.levels if column else tuple(getattr(self.estimator, "classes_", ()))
        # These rows may hold only those levels that look like numbers.
        if any(isinstance(level, str) for level in levels):
            return data.as_known_levels(name, levels)
        typed = data.typed(data.raw[[name]])[name]
        cells = typed.dropna()
        if column and column.kind == "number" and pd.api.types.infer_dtype(cells) == "string":
            row = cells.index[np.argmax(pd.to_numeric(cells, errors="coerce").isna())]
            raise ValueError(
                f"{data.path}, column {name!r}, row {row}: {cells[row]!r} is not a number, as "
                "this column's cells were in training."
            )
        return typed

    def _examples(self, data: Data) -> tuple[pd.DataFrame, pd.Series | None]:
        if not isinstance(data, File):
            raise ValueError("study=predict reads its rows from a file: data=file data.path=...")
        if data.n_train or data.n_test:
            raise ValueError("study=predict takes every row, and no data.n_train or data.n_test.")
        frame = self.read(data)
        return frame, None if data.target is None else data.complete(frame.pop(str(data.target)))


def _as_typed(keys: Iterable[str], values: dict[str, Any]) -> str:
    return " ".join(f"data.{key}={shlex.quote(json.dumps(values[key]))}" for key in keys)
