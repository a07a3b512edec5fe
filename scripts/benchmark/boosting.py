"""AdaBoost and gradient boosting beside their peers, at equal settings."""

import importlib.util
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import joblib
import numpy as np
import pandas as pd
import sklearn.ensemble
from cases import Case, load
from sklearn.datasets import make_friedman1, make_hastie_10_2
from sklearn.metrics import log_loss, mean_squared_error
from timing import measure, table

import jaxtrees
from jaxtrees import functional

SETTINGS = {"n_estimators": 100, "learning_rate": 0.1, "reg_lambda": 1.0, "min_child_weight": 1.0}


def _models(classify: bool, depth: int, jobs: int) -> dict[str, Any]:
    role, params = (
        "Classifier" if classify else "Regressor",
        SETTINGS | {"max_depth": depth, "n_jobs": jobs},
    )
    models = {"jaxtrees": getattr(jaxtrees, f"GradientBoosting{role}")(**params)}
    if importlib.util.find_spec("xgboost"):
        models["XGBoost"] = getattr(importlib.import_module("xgboost"), f"XGB{role}")(
            enable_categorical=True, **params
        )
    if importlib.util.find_spec("lightgbm"):
        own = {"num_leaves": 2**depth, "min_child_samples": 1, "verbose": -1}
        models["LightGBM"] = getattr(importlib.import_module("lightgbm"), f"LGBM{role}")(
            **params | own
        )
    return models


def _one_model(case: Case) -> dict[str, Any]:
    X, X_test, y, y_test = case.split()
    row: dict[str, Any] = {"data": f"{case.name}, {len(X):,} × {X.shape[1]}"}
    for name, model in _models(case.classify, 6, joblib.cpu_count()).items():
        timing = measure(partial(model.fit, X, y), 2)
        loss = (
            log_loss(y_test, model.predict_proba(X_test))
            if case.classify
            else mean_squared_error(y_test, model.predict(X_test))
        )
        row |= {f"loss, {name}": f"{loss:.4f}", f"seconds, {name}": timing.run}
        row |= {"compile": timing.compile} if name == "jaxtrees" else {}
    return row


def _cases(folder: Path | None) -> Iterator[Case]:
    yield from load("synthetic california covertype", folder)
    if folder and (folder / "adult.parquet").exists():
        X = pd.read_parquet(folder / "adult.parquet")
        y = pd.factorize(X.pop("income"))[0]
        yield Case(
            "adult", X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category")), y
        )


def _many_models(rows: int, features: int) -> dict[str, Any]:
    X, y = map(
        np.float32,
        zip(*(make_friedman1(rows, features, random_state=i) for i in range(64)), strict=True),
    )
    keys = jax.random.split(jax.random.key(0), 64)
    ours = measure(
        partial(jax.jit(jax.vmap(partial(functional.fit_boosting, **SETTINGS))), keys, X, y)
    )
    row = {"data": f"64 × {rows:,} × {features}", "seconds": ours.run, "compile": ours.compile}
    if "XGBoost" in _models(False, 3, 1):
        jobs = [
            joblib.delayed(_models(False, 3, 1)["XGBoost"].fit)(*pair)
            for pair in zip(X, y, strict=True)
        ]
        loop = min(
            measure(partial(joblib.Parallel(-1, prefer=kind), jobs)).run
            for kind in ("threads", "processes")
        )
        row |= {"seconds, XGBoost loop": loop, "× loop": loop / ours.run}
    return row


def _adaboost(rows: int, rounds: int) -> dict[str, Any]:
    X, y = make_hastie_10_2(rows, random_state=0)
    ours, theirs = (
        measure(partial(module.AdaBoostClassifier(n_estimators=rounds).fit, X, y), 2)
        for module in (jaxtrees, sklearn.ensemble)
    )
    return {
        "data": f"{rows:,} × 10, {rounds} stumps",
        "seconds": ours.run,
        "compile": ours.compile,
        "seconds, scikit-learn": theirs.run,
        "× scikit-learn": theirs.run / ours.run,
    }


def _spambase(folder: Path | None) -> Iterator[dict[str, Any]]:
    """Hastie, Tibshirani and Friedman's figure 15.1, on the book's split."""
    if not folder or not (folder / "spambase_esl_split.parquet").exists():
        return
    (case,) = load("spambase", folder)
    test = pd.read_parquet(folder / "spambase_esl_split.parquet")["is_test"].to_numpy(bool)
    models = {
        "forest": (4.9, jaxtrees.RandomForestClassifier(500)),
        "bagging": (5.4, jaxtrees.RandomForestClassifier(500, max_features=None)),
        "gradient boosting": (
            4.5,
            jaxtrees.GradientBoostingClassifier(n_estimators=1000, learning_rate=0.05),
        ),
    }
    for name, (published, model) in models.items():
        model.set_params(random_state=0).fit(case.X[~test], case.y[~test])
        yield {
            "model": name,
            "error": 100 - 100 * model.score(case.X[test], case.y[test]),
            "published": published,
        }


def run(folder: Path | None) -> None:
    table("AdaBoost", (_adaboost(*size) for size in ((2000, 400), (50_000, 50))))
    table(
        "Many boosted models: 100 rounds of depth 3",
        (_many_models(*size) for size in ((200, 10), (1000, 10))),
    )
    table(
        "One boosted model: 100 rounds of depth 6; log loss or squared error",
        map(_one_model, _cases(folder)),
    )
    table("Test error on spambase, in %", _spambase(folder))
