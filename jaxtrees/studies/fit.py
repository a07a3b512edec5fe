"""Train one model on all rows, and save it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.base import clone, is_classifier

import jaxtrees
from jaxtrees.analysis.importance import rise_in_loss
from jaxtrees.datasets import Data, File, Generated
from jaxtrees.evaluation.checks import check_settings
from jaxtrees.evaluation.folds import Folds, deal
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.study import Findings, Progress

MODEL_FILE = "model.npz"
#: Importance takes folds until enough rows are scored. These bound its cost on a large table.
_FOLDS, _ENOUGH_SCORED, _MOST_SCORED, _MOST_TRAINED = 5, 2000, 10_000, 100_000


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
        """One row per feature, with its importance on held-out rows and its share of impurity."""
        X, y, classify = _examples(data, seed)
        estimator = model.build(classify)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed)
        estimator.fit(X, y)
        if isinstance(data, File):
            estimator.reading_ = {"form": data.form, **data.notation}
        progress(1, 2)
        shares = getattr(estimator, "feature_importances_", np.full(X.shape[1], np.nan))
        rises = _held_out_importance(estimator, X, y, seed)
        progress(2, 2)
        task = "classification" if classify else "regression"
        constants = {"task": task, "n_train": len(X)}
        rows = [
            constants | {"feature": name, "importance": float(rise), "impurity": float(share)}
            for name, rise, share in zip(X.columns, rises, shares, strict=True)
        ]
        return Findings(rows, {MODEL_FILE: estimator})


def _held_out_importance(
    fitted: Any, X: pd.DataFrame, y: pd.Series, seed: int
) -> Float[np.ndarray, " features"]:
    """The rise in squared error when a column is shuffled, among rows that a model has not seen.

    The saved model has seen every row, so twins of it are fitted without some folds.
    """
    classes = fitted.encode_targets(y, len(y)) if is_classifier(fitted) else None
    rng, total, scored = np.random.default_rng(seed), np.zeros(X.shape[1]), 0
    for held in deal(len(y), classes, min(_FOLDS, len(y)), rng):
        train = rng.permutation(np.delete(np.arange(len(y)), held))[:_MOST_TRAINED]
        test = held[:_MOST_SCORED]
        try:
            twin = clone(fitted).fit(X.iloc[train], y.iloc[train])
            repeats = int(np.clip(_ENOUGH_SCORED // len(test), 1, 5))
            found = rise_in_loss(twin, X.iloc[test], y.iloc[test], _squared, repeats, None, seed)
        except ValueError as error:
            warnings.warn(f"importance is blank, as no rows can be held out: {error}", stacklevel=2)
            return total * np.nan
        total, scored = total + found.importances_mean * len(test), scored + len(test)
        if scored >= _ENOUGH_SCORED:
            break
    return total / scored


def _squared(output: np.ndarray, y: np.ndarray) -> Float[np.ndarray, " rows"]:
    """For classes it is the Brier score, which unlike the error rate notices a rare class."""
    if output.ndim == 1:
        return np.square(output - y)
    return np.square(output - (y[:, None] == np.arange(output.shape[1]))).sum(1)


def _examples(data: Data, seed: int) -> tuple[pd.DataFrame, pd.Series, bool]:
    if isinstance(data, Generated):
        table, (rows,), *_ = Folds.of(data, 1, seed)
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
