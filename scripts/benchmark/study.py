"""The variance study, beside the same study as a parallel scikit-learn loop."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from timing import measure, table

from jaxtrees.datasets import Bundled, Generated
from jaxtrees.studies import Model, VarianceStudy
from jaxtrees.studies.replicates import replicates_of

TREES = 100


def _moments(
    model: Any, X: np.ndarray, y: np.ndarray, test: np.ndarray
) -> tuple[np.ndarray, float]:
    """One forest's mean prediction, and the variance among its trees."""
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    trees = model.fit(X, y).estimators_
    P = np.stack([getattr(tree, method)(test, check_input=False) for tree in trees])
    return P.mean(0), P.var(0, ddof=1).sum() / len(test)


def _loop(model: Any, X: np.ndarray, y: np.ndarray, test: np.ndarray) -> tuple[float, float]:
    """ρ and σ² from training sets `X[rounds, sets, rows, features]`."""
    jobs = (
        joblib.delayed(_moments)(model, X[index], y[index], test.astype(np.float32))
        for index in np.ndindex(y.shape[:2])
    )
    means, within = zip(*joblib.Parallel(-1)(jobs), strict=True)
    between = np.reshape(means, (*y.shape[:2], -1)).var(1, ddof=1).sum(1).mean() / len(test)
    floor = between - np.mean(within) / TREES
    return floor / (floor + np.mean(within)), floor + np.mean(within)


def _compare(name: str, m: int, ours: Any, theirs: Any) -> dict[str, Any]:
    timing, loop = measure(ours, 1), measure(theirs, 1)
    row = timing.result[-1]
    return {
        "data": name,
        "`max_features`": m,
        "ρ": f"{row['rho']:.4f} ± {row['rho_se']:.4f}",
        "ρ, loop": f"{loop.result[0]:.4f}",
        "σ²": row["tree_variance"],
        "σ², loop": loop.result[1],
        "seconds": timing.run,
        "compile": timing.compile,
        "seconds, loop": loop.run,
        "× loop": loop.run / timing.run,
    }


def _esl_rows() -> Iterator[dict[str, Any]]:
    """500 training sets in all on both sides. The study uses 100 of them to check the law."""
    data = Generated(name="esl_linear", n_train=100, n_test=600, n_features=50, noise=1.0)
    study, random = VarianceStudy(replicates=400, check_replicates=100), np.random.default_rng(0)
    X, test = random.normal(size=(1, 500, 100, 50)), random.normal(size=(600, 50))
    y = X.sum(-1) / 50**0.5 + random.normal(size=X.shape[:-1])
    ours = theirs = 0.0
    for m in (1, 7, 25, 49):
        row = _compare(
            "`esl_linear`",
            m,
            lambda m=m: study.run(data, Model("forest", {"max_features": m})),
            lambda m=m: _loop(RandomForestRegressor(max_features=m), X, y, test),
        )
        ours, theirs = ours + row["seconds"], theirs + row["seconds, loop"]
        yield row
    total = {"seconds": ours, "seconds, loop": theirs, "× loop": theirs / ours}
    yield dict.fromkeys(row, "") | {"data": "`esl_linear`, all four"} | total


def _classification_rows() -> Iterator[dict[str, Any]]:
    """The loop gets the study's test points, and its own partitions of the other rows."""
    data, study = Bundled(name="breast_cancer"), VarianceStudy(replicates=300, check_replicates=100)
    test, (X, y) = replicates_of(data, 300, 0).test.X, load_breast_cancer(return_X_y=True)
    pool = np.flatnonzero(~(X[:, None] == test[None]).all(-1).any(-1))
    random = np.random.default_rng(1)
    rows = np.stack([random.choice(pool, (2, len(pool) // 2), False) for _ in range(200)])
    for m in (1, 30):
        params = {"criterion": "entropy", "max_features": m}
        yield _compare(
            "`breast_cancer`",
            m,
            lambda p=params: study.run(data, Model("forest", p)),
            lambda p=params: _loop(RandomForestClassifier(**p), X[rows], y[rows], test),
        )


def _command_rows(folder: Path | None) -> Iterator[dict[str, Any]]:
    commands = {"`jaxtrees`": []}
    if folder and (path := folder / "california_housing.parquet").exists():
        commands["California housing, 20 + 20 sets"] = [
            *("data=file", f"data.path='{path}'", "data.target=MedHouseVal", "study.replicates=20")
        ]
    for name, arguments in commands.items():
        with tempfile.TemporaryDirectory() as scratch:
            row: dict[str, Any] = {"command": name}
            for cache in ("empty", "filled"):
                start = time.perf_counter()
                subprocess.run(
                    [sys.executable, "-m", "jaxtrees", *arguments, f"out='{scratch}/{cache}'"],
                    env=os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{scratch}/cache"},
                    check=True,
                    capture_output=True,
                )
                row[f"{cache} compile cache"] = time.perf_counter() - start
            yield row


def run(folder: Path | None) -> None:
    rows = (row for part in (_esl_rows(), _classification_rows()) for row in part)
    table(f"The variance study, {TREES} trees per forest", rows)
    table("Seconds for a whole process", _command_rows(folder))
