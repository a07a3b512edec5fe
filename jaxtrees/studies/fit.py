"""Train one model on all rows, and save it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from sklearn.base import is_classifier

import jaxtrees
from jaxtrees.analysis.importance import rise_in_loss
from jaxtrees.datasets import Data, File, Generated
from jaxtrees.evaluation.checks import check_settings
from jaxtrees.evaluation.fitting import fit_each, seeded
from jaxtrees.evaluation.folds import Folds, deal
from jaxtrees.evaluation.models import Estimator, Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results, error_name, first_rows
from jaxtrees.evaluation.study import Findings, Overview, Progress, Study, quiet

MODEL_FILE = "model.npz"
#: Importance takes folds until enough rows are scored. These bound its cost on a large table.
_FOLDS, _ENOUGH_SCORED, _MOST_SCORED, _MOST_TRAINED = 5, 2000, 10_000, 100_000


@dataclass(frozen=True, kw_only=True)
class FitStudy(Study):
    """Leaves a file for `study=predict` and `jaxtrees.load`."""

    name: str = "fit"

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        X, y, classify = _examples(data, 0)
        estimator = model.build(classify)
        if getattr(jaxtrees, type(estimator).__name__, None) is not type(estimator):
            raise ValueError(f"study=fit saves only jaxtrees' own models, not model={model.name}.")
        check_settings(estimator, len(X), X.shape[1], y.nunique() if classify else None)
        return estimator.get_params()

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per feature, with its importance on held-out rows and its share of impurity."""
        X, y, classify = _examples(data, seed)
        estimator = seeded(model.build(classify), seed).fit(X, y)
        if isinstance(data, File):
            estimator.reading_ = {"form": data.opened.form, **data.opened.notation.notation}
            estimator.schema_ = estimator.schema_.with_date_orders(data.date_orders)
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

    @classmethod
    def overview(cls, results: Results) -> Overview:
        columns = {"n_train": "rows", "feature": "most important", "importance": "importance"}
        return Overview(first_rows(results.table, 3, ["importance"]), columns)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        yield Plot(
            name="fit_importance",
            caption="Up to 25 of the most important features, by shuffling each in held-out rows.",
            kind="bars",
            x="feature",
            y={f"rise in the {error_name(results.table, 'Brier score')}": "importance"},
            sweep="panels",
            table=first_rows(results.table, 25, ["importance"]),
        )


def _held_out_importance(
    fitted: Estimator, X: pd.DataFrame, y: pd.Series, seed: int
) -> Float[np.ndarray, " features"]:
    """The rise in squared error when a column is shuffled, among rows that a model has not seen.

    The saved model has seen every row, so twins of it are fitted without some folds.
    """
    classes = fitted.encode_targets(y, len(y)) if is_classifier(fitted) else None
    rng, train, test = np.random.default_rng(seed), [], list[np.ndarray]()
    for held in deal(len(y), classes, min(_FOLDS, len(y)), rng):
        if sum(map(len, test)) < _ENOUGH_SCORED:
            train.append(rng.permutation(np.delete(np.arange(len(y)), held))[:_MOST_TRAINED])
            test.append(held[:_MOST_SCORED])
    twins = fit_each(fitted, ((X.iloc[rows], y.iloc[rows]) for rows in train), repeat(seed))
    total = np.zeros(X.shape[1])
    try:
        for twin, rows in zip(twins, test, strict=True):
            repeats = int(np.clip(_ENOUGH_SCORED // len(rows), 1, 5))
            found = rise_in_loss(twin, X.iloc[rows], y.iloc[rows], _squared, repeats, None, seed)
            total += found.importances_mean * len(rows)
    except ValueError as error:
        warnings.warn(f"importance is blank, as no rows can be held out: {error}", stacklevel=2)
        return total * np.nan
    return total / sum(map(len, test))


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
