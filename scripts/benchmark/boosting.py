"""AdaBoost and gradient boosting beside their peers, at equal settings."""

from functools import partial
from pathlib import Path

import jax
import joblib
import numpy as np
import sklearn.ensemble
from cases import Case, load
from peers import BOOSTING, CATEGORICAL, GPU, boosted, installed
from sklearn.datasets import make_friedman1, make_hastie_10_2
from sklearn.metrics import log_loss, mean_squared_error
from timing import Timing, measure, race, table

import jaxtrees
from jaxtrees import functional


def one_model(entry: str, case: Case) -> Timing:
    X, X_test, y, y_test = (case if entry in CATEGORICAL else case.coded()).split()
    model = boosted(entry, case, 6)
    predict = model.predict_proba if case.n_classes else model.predict
    timing = measure(lambda: model.fit(X, y) and predict(X_test))
    loss = log_loss if case.n_classes else mean_squared_error
    return timing._replace(result=loss(y_test, timing.result))


def many_models(entry: str, rows: int) -> Timing:
    sets = (make_friedman1(rows, 10, random_state=i) for i in range(64))
    X, y = map(np.float32, zip(*sets, strict=True))
    if entry == "function":
        fit = jax.jit(jax.vmap(partial(functional.fit_boosting, **BOOSTING)))
        timings = [measure(partial(fit, jax.random.split(jax.random.key(0), 64), X, y))]
    else:
        cases = [Case("", *pair) for pair in zip(X, y, strict=True)]
        jobs = [joblib.delayed(boosted(entry, c, 3, 1).fit)(c.X, c.y) for c in cases]
        loops = (joblib.Parallel(1 if GPU else -1, prefer=p) for p in ("threads", "processes"))
        timings = [measure(partial(loop, jobs), 5) for loop in loops]
    return min(timings, key=lambda timing: timing.run)._replace(result=None)


def _adaboost(entry: str, rows: int, rounds: int) -> Timing:
    X, y = make_hastie_10_2(rows + 2000, random_state=0)
    module = jaxtrees if entry == "estimator" else sklearn.ensemble
    model = module.AdaBoostClassifier(n_estimators=rounds)
    return measure(lambda: 100 * model.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]))


def run(folder: Path | None) -> None:
    entries, sizes = ("estimator", "scikit-learn"), ((2000, 400), (50_000, 50))
    rows = (r for n, b in sizes for r in race(f"{n:,} × 10, {b} stumps", entries, _adaboost, n, b))
    table("AdaBoost: fit plus predict, and accuracy", rows)
    batch = installed("function", "XGBoost", "LightGBM")
    rows = (r for n in (200, 1000) for r in race(f"64 × {n:,} × 10", batch, many_models, n))
    table("64 boosted models, 100 rounds of depth 3: `vmap` beside a parallel loop", rows)
    single = installed("estimator", "function", "XGBoost", "LightGBM")
    cases = load("california adult synthetic covertype", folder)
    rows = (r for case in cases for r in race(case.label, single, one_model, case))
    table("One model, 100 rounds of depth 6: fit plus predict, and test loss", rows)
