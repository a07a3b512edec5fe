"""Train one model on all rows, and save it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import jaxtrees
from jaxtrees.datasets import Data, File, Generated
from jaxtrees.studies.checks import check_settings
from jaxtrees.studies.folds import Folds
from jaxtrees.studies.models import Model
from jaxtrees.studies.protocol import Findings, Progress

MODEL_FILE = "model.npz"


@dataclass(frozen=True, kw_only=True)
class FitStudy:
    """Leaves a file for `study=predict` and `jaxtrees.load`."""

    name: str = "fit"

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. Return the model's parameters."""
        X, y, classify = _examples(data, 0)
        estimator = model.build(classify)
        if getattr(jaxtrees, type(estimator).__name__, None) is not type(estimator):
            raise ValueError(f"study=fit saves only jaxtrees' own models, not model={model.name}.")
        check_settings(estimator, len(X), X.shape[1], y.nunique() if classify else None)
        return estimator.get_params()

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = lambda *_: None
    ) -> Findings:
        """One row per feature, with its share of the fall in impurity."""
        X, y, classify = _examples(data, seed)
        estimator = model.build(classify)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed)
        estimator.fit(X, y)
        progress(1, 1)
        shares = getattr(estimator, "feature_importances_", np.full(X.shape[1], np.nan))
        rows = [
            {"n_train": len(X), "feature": name, "importance": float(share)}
            for name, share in zip(X.columns, shares, strict=True)
        ]
        return Findings(rows, {MODEL_FILE: estimator})


def _examples(data: Data, seed: int) -> tuple[pd.DataFrame, pd.Series, bool]:
    if isinstance(data, Generated):
        table, (rows,), _ = Folds.of(data, 1, seed)
    elif data.n_train or data.n_test:
        raise ValueError(
            "study=fit trains on every row, so it takes no data.n_train or data.n_test. "
            "study=compare scores a model on held-out rows."
        )
    else:
        table, rows = data.table, np.arange(len(data.table.y))
    if isinstance(data, File):
        return data.examples()
    y = table.y[rows] if table.classes is None else table.classes[table.y[rows]]
    return table.features(rows), pd.Series(y), table.classes is not None
