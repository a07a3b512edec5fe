"""Check that the default device fits the models that the CPU does, and that a seed repeats."""

import os
from typing import Any

import jax
import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from timing import isolated, table

import jaxtrees

#: The estimator, its parameters, and the table's rows, classes (0 to regress) and kind of columns.
MODELS: dict[str, tuple[str, dict[str, Any], int, int, str]] = {
    "forest, small": ("RandomForestClassifier", {}, 300, 3, "numbers"),
    "forest": ("RandomForestClassifier", {"oob_score": True}, 50_000, 2, "numbers"),
    "forest, entropy": ("RandomForestClassifier", {"criterion": "entropy"}, 20_000, 7, "ties"),
    "forest, weights": ("RandomForestClassifier", {"class_weight": "balanced"}, 9_000, 3, "ties"),
    "forest, regression": ("RandomForestRegressor", {}, 20_000, 0, "blanks"),
    "forest, categories": ("RandomForestClassifier", {}, 20_000, 2, "categories"),
    "extra trees": ("ExtraTreesRegressor", {}, 20_000, 0, "numbers"),
    "tree, exact": ("DecisionTreeRegressor", {"max_bins": None}, 20_000, 0, "numbers"),
    "C4.5": ("C45Classifier", {}, 1_000, 2, "categories"),
    "AdaBoost": ("AdaBoostClassifier", {}, 20_000, 2, "numbers"),
    "boosting": ("GradientBoostingRegressor", {"max_depth": 5}, 20_000, 0, "blanks"),
    "boosting, classes": ("GradientBoostingClassifier", {}, 20_000, 3, "categories"),
    "boosting, Huber": ("GradientBoostingRegressor", {"loss": "huber"}, 20_000, 0, "numbers"),
}


def _table(rows: int, classes: int, kind: str) -> tuple[Any, np.ndarray]:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 20))
    y = X[:, :4].sum(1) + X[:, 4] * X[:, 5] + random.normal(size=rows)
    if classes:
        y = np.quantile(y, np.linspace(0, 1, classes + 1)[1:-1] ** 0.7).searchsorted(y)
    if kind == "blanks":
        return np.where(random.random(X.shape) < 0.1, np.nan, X), y
    if kind == "categories":
        levels = {j: pd.Categorical(np.rint(X[:, j] * (1 + 4 * j)).astype(int)) for j in range(3)}
        return pd.DataFrame(dict(enumerate(X.T)) | levels).rename(columns=str), y
    return (np.rint(2 * X) if kind == "ties" else X), y


def _fitted(model: Any, X: Any, y: np.ndarray) -> tuple[list[bytes], np.ndarray]:
    """Each tree's splits, and the predictions for as many other rows."""
    half = len(y) // 2
    model = clone(model).fit(X[:half], y[:half])
    slots, bounds, _ = model.predictor_.forest
    splits = np.c_[slots.children, slots.feature, slots.threshold, slots.missing_left]
    predict = model.predict_proba if is_classifier(model) else model.predict
    return [tree.tobytes() for tree in np.split(splits, bounds[1:-1])], predict(X[half:])


def compare(name: str, most_rows: int | None = None) -> dict[str, Any]:
    """Fit one of `MODELS` twice on the default device, and once on the CPU."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Several checks share the card.
    estimator, params, rows, classes, kind = MODELS[name]
    model, rows = getattr(jaxtrees, estimator)(**params), min(rows, most_rows or rows)
    shared = {"random_state": 0, "n_estimators": 30}
    model.set_params(**{key: shared[key] for key in shared.keys() & model.get_params()})
    X, y = _table(2 * rows, classes, kind)
    (trees, answers), (again, answers_again) = _fitted(model, X, y), _fitted(model, X, y)
    with jax.default_device(jax.devices("cpu")[0]):
        expected, expected_answers = _fitted(model, X, y)
    return {
        "model": name,
        "rows": f"{rows:,}",
        "trees": len(trees),
        "with the CPU's splits": sum(a == b for a, b in zip(trees, expected, strict=False)),
        "largest difference in a prediction": float(np.abs(answers - expected_answers).max()),
        "repeats bit for bit": trees == again and answers.tobytes() == answers_again.tobytes(),
    }


def check(most_rows: int | None = None) -> None:
    """Print `compare` for all of `MODELS`. Each compiles in a process of its own."""
    checks = joblib.Parallel(-1, prefer="threads", return_as="generator")
    jobs = (joblib.delayed(isolated)(compare, name, most_rows) for name in MODELS)
    table("Beside the CPU", checks(jobs))
