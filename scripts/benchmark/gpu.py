"""Check a GPU's trees against the CPU's, and time its main jobs beside the installed peers."""

from pathlib import Path

import agreement
import numpy as np
import study
from boosting import many_models, one_model
from cases import Case, synthetic
from forests import score
from peers import forest, installed
from timing import Timing, measure, race, table


def _forest(entry: str, case: Case, depth: int | None) -> Timing:
    X, X_test, y, y_test = case.split()
    model = forest(entry, case, 100, depth)
    timing = measure(lambda: model.fit(X, y))
    return timing._replace(result=score(case, y_test, model.predict(X_test)))


def run(_: Path | None, rows: int = 1_000_000, sets: int = study.SETS) -> None:
    """The tests run this with fewer `rows` and `sets`."""
    agreement.check(rows)
    study.compare(installed("estimator", "scikit-learn"), sets)
    X, y = synthetic(rows, 28)
    case = Case("synthetic", X.astype(np.float32), y)
    forests = (("fully grown", "cuML", None), ("depth 16", "XGBoost", 16))
    table(
        f"100 trees on {case.label}: fit, and accuracy",
        (
            row
            for job, peer, depth in forests
            for row in race(job, installed("estimator", peer), _forest, case, depth)
        ),
    )
    table(
        "100 rounds of depth 6: fit plus predict, and test loss",
        race(case.label, installed("estimator", "XGBoost"), one_model, case),
    )
    few = min(rows, 1000)
    table(
        "64 boosted models, 100 rounds of depth 3: `vmap` beside a loop",
        race(f"64 × {few:,} × 10", installed("function", "XGBoost"), many_models, few),
    )
