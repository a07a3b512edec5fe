"""A model's answers for some rows, as scores and as a table.

The scores are those of `sklearn.metrics`, which takes longer to import than most files to predict.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Shaped

#: Each metric, with 1 if more is better and -1 if less is.
CLASSIFICATION = {
    "accuracy": 1,
    "balanced_accuracy": 1,
    "recall": 1,
    "macro_f1": 1,
    "auc": 1,
    "log_loss": -1,
}
REGRESSION = {"mse": -1, "r2": 1}
METRICS = CLASSIFICATION | REGRESSION


class Answers(NamedTuple):
    """What a model says about some rows."""

    #: Indices into the classes, or numbers.
    predicted: Shaped[np.ndarray, " rows"]
    #: None in regression, and for a classifier that gives none.
    probability: Float[np.ndarray, "rows classes"] | None = None

    @classmethod
    def of(cls, outputs: Float[np.ndarray, "rows *classes"]) -> Answers:
        """From predicted numbers, or class probabilities."""
        return cls(outputs) if outputs.ndim == 1 else cls(outputs.argmax(1), outputs)

    def part(self, rows: slice) -> Answers:
        return Answers(*(None if field is None else field[rows] for field in self))  # type: ignore[arg-type]

    def scores(
        self, y: Shaped[np.ndarray, " rows"], n_classes: int | None, positive: int = 1
    ) -> dict[str, float]:
        """A metric that these rows cannot define is NaN. A class that the model lacks is -1."""
        if n_classes is None:
            mse = float(np.mean((y - self.predicted) ** 2))
            return {"mse": mse, "r2": float(1 - mse / y.var()) if np.ptp(y) else np.nan}
        right, present = self.predicted == y, np.unique(y).tolist()
        recalls = {label: right[y == label].mean() for label in present}
        balanced = np.mean(list(recalls.values()))
        scores: dict[str, Any] = dict.fromkeys(CLASSIFICATION, np.nan) | {
            "accuracy": right.mean(),
            "balanced_accuracy": balanced,
            "recall": recalls.get(positive, np.nan) if n_classes == 2 else balanced,
            "macro_f1": np.mean(
                [_f1(y == c, self.predicted == c) for c in np.union1d(y, self.predicted)]
            ),
        }
        if self.probability is not None:
            p = np.pad(self.probability, ((0, 0), (0, 1)))
            scores["log_loss"] = np.log(
                1 / p[np.arange(len(y)), y].clip(np.finfo(float).eps)
            ).mean()
            if len(present) > 1:
                ranked = [1] if present == [0, 1] and n_classes == 2 else present
                scores["auc"] = np.mean([_auc(y == c, p[:, c]) for c in ranked])
        return {name: float(value) for name, value in scores.items()}

    def table(
        self,
        rows: Shaped[np.ndarray, " rows"],
        actual: Shaped[np.ndarray, " rows"] | None,
        classes: Shaped[np.ndarray, " classes"] | None,
    ) -> pd.DataFrame:
        """One line per row, in the user's own labels."""
        columns = {"row": rows} if actual is None else {"row": rows, "actual": actual}
        columns["predicted"] = self.predicted if classes is None else classes[self.predicted]
        if classes is not None and self.probability is not None:
            columns |= {f"p({c})": p for c, p in zip(classes, self.probability.T, strict=True)}
        return pd.DataFrame(columns)


def _f1(actual: Bool[np.ndarray, " rows"], predicted: Bool[np.ndarray, " rows"]) -> float:
    return 2 * (actual & predicted).sum() / (actual.sum() + predicted.sum())


def _auc(positive: Bool[np.ndarray, " rows"], score: Float[np.ndarray, " rows"]) -> float:
    """The share of the positive and negative pairs that are in order. A tie counts half."""
    negatives, positives = np.sort(score[~positive]), score[positive]
    below = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    return below.mean() / (2 * len(negatives))
