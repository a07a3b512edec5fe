"""Score every column of a wide table against a class label, beside `mutual_info_classif`."""

import math
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.feature_selection import mutual_info_classif
from timing import measure, table

from jaxtrees import MutualInfoSelector, information

ROWS, FEATURES = 100_000, 200


def _row(discrete: bool) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=ROWS)
    X = rng.normal(size=(ROWS, FEATURES))
    X[:, :20] += np.outer(y, np.linspace(0.1, 2, 20))
    if discrete:
        X = np.digitize(X, np.linspace(-2, 2, 9))
    ours = measure(lambda: information.mutual_info_scores(X, y))
    options = {"discrete_features": discrete, "n_jobs": joblib.cpu_count(), "random_state": 0}
    peer = measure(lambda: mutual_info_classif(X, y, **options), 1)
    selector = measure(lambda: MutualInfoSelector().fit(X, y), 1)
    return {
        "columns": "10 levels" if discrete else "continuous",
        "`mutual_info_scores`": ours.run,
        "compile": ours.compile,
        "scikit-learn": peer.run,
        "× scikit-learn": peer.run / ours.run,
        "largest difference, bits": float(np.abs(ours.result - peer.result / math.log(2)).max()),
        "`MutualInfoSelector`": selector.run,
    }


def run(folder: Path | None) -> None:
    table(f"Seconds to score {ROWS:,} × {FEATURES}", map(_row, (False, True)))
