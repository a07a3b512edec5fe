"""Apply a saved model to the rows of a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import jaxtrees
from jaxtrees.columns import NEW_LEVEL
from jaxtrees.datasets import Data, File
from jaxtrees.datasets.files import as_classes
from jaxtrees.datasets.new_rows import NewRows
from jaxtrees.datasets.notation import listed
from jaxtrees.evaluation.csv_files import SpooledTable
from jaxtrees.evaluation.metrics import METRICS, Answers
from jaxtrees.evaluation.models import Estimator, Model
from jaxtrees.evaluation.results import Results
from jaxtrees.evaluation.study import Findings, Overview, Progress, Study, quiet

PREDICTIONS_FILE = "predictions.csv"


@dataclass(frozen=True, kw_only=True)
class PredictStudy(Study):
    """Columns are found by name, and read as the model's training table had them.

    The file is read in pieces, so it need not fit in memory.
    """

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

    def rows_of(self, data: Data) -> NewRows:
        """The file, to be read as the model's training table was."""
        if not isinstance(data, File):
            raise ValueError("study=predict reads its rows from a file: data=file data.path=...")
        if data.n_train or data.n_test:
            raise ValueError("study=predict takes every row, and no data.n_train or data.n_test.")
        classes = tuple(getattr(self.estimator, "classes_", ()))
        return NewRows(
            data, self.estimator.schema_, classes, getattr(self.estimator, "reading_", {})
        )

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the first rows cannot be predicted. `model` plays no part."""
        _, X, y = next(self._examples(self.rows_of(data)))
        self.estimator.encode(X)
        if y is not None:
            self.estimator.encode_targets(y, len(y))
        return {}

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row, which has scores if `data.target` is given."""
        rows, estimator = self.rows_of(data), self.estimator
        classes = getattr(estimator, "classes_", None)
        predict = estimator.predict if classes is None else estimator.predict_proba
        categories = np.flatnonzero(estimator.schema_.levels)
        row: dict[str, Any] = {"n_test": 0, "rows_with_new_levels": 0}
        predictions, outputs, truths = SpooledTable(), [], []
        for cells, X, y in self._examples(rows):
            output = predict(X)
            new = [
                estimator.schema_.columns[j].encode(X.iloc[:, j]) == NEW_LEVEL for j in categories
            ]
            row["rows_with_new_levels"] += int(np.any(new, 0).sum())
            row["n_test"] += len(X)
            actual = None
            if y is not None:
                outputs.append(output)
                truths.append(estimator.encode_targets(y, len(y)))
                actual = (y if classes is None else as_classes(y)).to_numpy()
            table = Answers.of(output).table(X.index.to_numpy(), actual, classes)
            predictions.append(rows.file.identified(table, cells))
        progress(1, 1)
        if truths:
            answers = Answers.of(np.concatenate(outputs))
            row |= answers.scores(np.concatenate(truths), len(rows.classes) or None)
        return Findings([row], {PREDICTIONS_FILE: predictions})

    @classmethod
    def overview(cls, results: Results) -> Overview:
        columns = {"n_test": "rows", "rows_with_new_levels": "with new levels"}
        scores = {metric: metric.replace("_", " ") for metric in METRICS if metric in results.table}
        return Overview(results.table, columns | scores)

    def _examples(
        self, rows: NewRows
    ) -> Iterator[tuple[pd.DataFrame, pd.DataFrame, pd.Series | None]]:
        """For each piece: its cells, its features, and its target if there is one."""
        for cells, frame in rows.pieces():
            targets = [rows.file.complete(frame.pop(n), cells) for n in listed(rows.file.target)]
            yield cells, frame, next(iter(targets), None)
