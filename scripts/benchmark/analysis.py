"""Out-of-bag scores and importances, beside those of the peers' own forests."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cases import Case, load
from peers import CORES, forest, installed
from sklearn.inspection import permutation_importance
from timing import Timing, measure, race, table

from jaxtrees import analysis


def _out_of_bag(entry: str, case: Case) -> Timing:
    X, _, y, _ = case.split()
    model = forest(entry, case, 100, oob_score=True)
    return measure(lambda: 100 * float(model.fit(X, y).oob_score_))


def _impurity(entry: str, case: Case) -> Timing:
    X, _, y, _ = case.split()
    model = forest(entry, case, 100).fit(X, y)

    def first_use() -> float:
        vars(model).pop("importances_", None)  # Ours are kept once they are measured.
        return model.feature_importances_.max()

    return measure(first_use)


def _permutation(entry: str, case: Case) -> Timing:
    X, X_test, y, y_test = case.split()
    model = forest(entry, case, 100).fit(X, y)
    if entry == "estimator":
        timing = measure(lambda: analysis.permutation_importance(model, X_test, y_test))
        unit = 1 if case.n_classes else y_test.var()  # Ours is in squared error, not R².
    else:
        model.set_params(n_jobs=1)
        unit = 1
        permutation_importance(model, X_test[:9], y_test[:9], n_repeats=1, n_jobs=CORES)
        timing = measure(lambda: permutation_importance(model, X_test, y_test, n_jobs=CORES))
    return timing._replace(result=float(timing.result.importances_mean.max() / unit))


def _rows(case: Case) -> Iterator[dict[str, Any]]:
    entries = installed("estimator", "scikit-learn", "oneDAL")
    yield from race(f"{case.name}: fit with `oob_score`", entries, _out_of_bag, case)
    yield from race(f"{case.name}: `feature_importances_`", entries[:2], _impurity, case)
    yield from race(f"{case.name}: permutation importance", entries, _permutation, case)


def run(folder: Path | None) -> None:
    rows = [row for case in load("spambase california", folder) for row in _rows(case)]
    for case in load("letters", folder):
        job = f"{case.name}: `feature_importances_`"
        rows += race(job, ("estimator", "scikit-learn"), _impurity, case)
    table("100 trees. The score is the out-of-bag score, or the largest importance", rows)
