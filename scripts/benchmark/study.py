"""The variance study, beside the same study as a parallel loop over a peer's forests."""

from itertools import count
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from cases import Case
from peers import forest, installed
from timing import Timing, measure, race, table

from jaxtrees.datasets import Generated
from jaxtrees.studies import Model, VarianceStudy

TREES, SETS, ROWS, FEATURES, POINTS = 100, 300, 100, 50, 600


def _moments(
    entry: str, drawn: int, seed: int, X: np.ndarray, y: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, float]:
    """One forest's mean prediction, and the variance among its trees."""
    model = forest(entry, Case("", X, y), TREES, max_features=drawn, n_jobs=1, random_state=seed)
    P = np.stack([tree.predict(test, check_input=False) for tree in model.fit(X, y).estimators_])
    return P.mean(0), P.var(0, ddof=1).mean()


def _mean(
    entry: str, drawn: int, seed: int, X: np.ndarray, y: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, float]:
    """The mean alone. Reading oneDAL's trees one by one would take it far longer."""
    model = forest(entry, Case("", X, y), TREES, max_features=drawn, n_jobs=1, random_state=seed)
    return model.fit(X, y).predict(test), np.nan


def _loop(entry: str, drawn: int, sets: int) -> float | None:
    random = np.random.default_rng(0)
    X, test = random.normal(size=(sets, ROWS, FEATURES)), random.normal(size=(POINTS, FEATURES))
    y = X.sum(-1) / FEATURES**0.5 + random.normal(size=(sets, ROWS))
    job = joblib.delayed(_moments if entry == "scikit-learn" else _mean)
    jobs = (job(entry, drawn, i, X[i], y[i], test.astype(np.float32)) for i in range(sets))
    means, within = zip(*joblib.Parallel(-1)(jobs), strict=True)
    floor = np.var(means, 0, ddof=1).mean() - np.mean(within) / TREES
    return None if np.isnan(floor) else floor / (floor + np.mean(within))


def run_study(drawn: int, sets: int = SETS, seed: int = 0) -> float:
    """It fits as many sets as the loop, and uses a third of them to check the law."""
    sizes = {"n_train": ROWS, "n_test": POINTS, "n_features": FEATURES}
    study = VarianceStudy(replicates=sets * 2 // 3, check_replicates=sets // 3)
    model = Model("forest", {"max_features": drawn, "n_estimators": TREES})
    return study.run(Generated(name="esl_linear", noise=1.0, **sizes), model, seed)[-1]["rho"]


def _time(entry: str, drawn: int, sets: int) -> Timing:
    if entry == "estimator":
        seeds = count()  # With one seed, a GPU would keep its training sets from call to call.
        timing = measure(lambda: run_study(drawn, sets, next(seeds)))
        return timing._replace(result=run_study(drawn, sets))
    # Starting the workers and their imports is left out, as our compilation is.
    X = np.eye(4)
    joblib.Parallel(-1)(joblib.delayed(_mean)(entry, 1, 0, X, X[0], X) for _ in range(50))
    return measure(lambda: _loop(entry, drawn, sets))


def run(folder: Path | None) -> None:
    compare(installed("estimator", "scikit-learn", "oneDAL"), SETS)


def compare(entries: list[str], sets: int) -> None:
    """Time the study at four values of `max_features`."""
    rows: Any = (
        r for m in (1, 7, 25, 49) for r in race(f"`max_features={m}`", entries, _time, m, sets)
    )
    rows = table(f"The variance study on `esl_linear`, {sets} sets. The score is ρ", rows)
    total = {e: sum(row["seconds"] for row in rows if row["run by"] == e) for e in entries}
    table(
        "All four",
        ({"run by": e, "seconds": s, "relative": s / total["estimator"]} for e, s in total.items()),
    )
