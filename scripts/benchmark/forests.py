"""Fit and predict 100 fully grown trees, from host arrays."""

import importlib
import importlib.util
from pathlib import Path
from typing import Any

import jax
import joblib
from cases import Case, load
from timing import measure, table

from jaxtrees import functional

LIBRARIES = {"jaxtrees": "jaxtrees", "scikit-learn": "sklearn.ensemble"}
if importlib.util.find_spec("sklearnex"):
    LIBRARIES["oneDAL"] = "sklearnex.ensemble"
TREES = 100


def forest(library: str, classify: bool, **params: Any) -> Any:
    name = "RandomForestClassifier" if classify else "RandomForestRegressor"
    return getattr(importlib.import_module(LIBRARIES[library]), name)(
        n_jobs=joblib.cpu_count(), **params
    )


def _row(case: Case) -> dict[str, Any]:
    X, X_test, y, _ = case.split()
    fit, predict = {}, {}
    for library in LIBRARIES:
        model = forest(library, case.classify, n_estimators=TREES, random_state=0)
        fit[library] = measure(lambda m=model: m.fit(X, y), 2 if len(X) < 50_000 else 1)
        predict[library] = measure(lambda m=model: m.predict(X_test))
    classes = int(y.max()) + 1 if case.classify else None
    pure = measure(
        lambda: functional.fit_forest(
            jax.random.key(0), X, y, n_estimators=TREES, n_classes=classes
        ),
        1,
    )
    return {
        "data": f"{case.name}, {len(X):,} × {X.shape[1]}",
        **{f"fit, {name}": timing.run for name, timing in fit.items()},
        "× scikit-learn": fit["scikit-learn"].run / fit["jaxtrees"].run,
        "compile": fit["jaxtrees"].compile + predict["jaxtrees"].compile,
        "`fit_forest`": pure.run,
        "its compile": pure.compile,
        **{f"predict, {name}": timing.run for name, timing in predict.items()},
    }


def run(folder: Path | None) -> None:
    cases = load("wine friedman synthetic california spambase letters covertype", folder)
    table(f"Seconds for {TREES} trees", map(_row, cases))
