"""Jobs that are far from a dense numeric forest, beside the tool that a user already has."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree
from cases import Case, synthetic
from peers import boosted, installed
from scipy import sparse
from sklearn.datasets import make_classification, make_regression
from timing import Timing, measure, race, table

import jaxtrees


def _sparse(rows: int, features: int) -> Case:
    random = np.random.default_rng(0)
    X = sparse.random_array((rows * 5 // 4, features), density=0.002, rng=random, format="csr")
    return Case("sparse", X, (X @ random.normal(size=features) > 0).astype(int))


def _many_classes() -> Case:
    settings = {"n_informative": 15, "n_classes": 300, "n_clusters_per_class": 1}
    return Case("classes", *make_classification(7500, 20, random_state=0, **settings))


def _linear(rows: int) -> Case:
    return Case("linear", *make_regression(rows * 5 // 4, 20, noise=20, random_state=0))


def _forest(trees: int, entry: str, case: Case) -> Any:
    module = jaxtrees if entry == "estimator" else sklearn.ensemble
    return getattr(module, f"RandomForest{case.role}")(trees, n_jobs=-1, random_state=0)


def _tree(entry: str, _: Case) -> Any:
    return (jaxtrees if entry == "estimator" else sklearn.tree).DecisionTreeClassifier()


def _boosted(depth: int, rounds: int, entry: str, case: Case) -> Any:
    return boosted(entry, case, depth).set_params(n_estimators=rounds)


#: Each job's peer, its table, and its model for an entry.
FITS: dict[str, tuple[str, Callable[[], Case], Callable[[str, Case], Any]]] = {
    "100 trees, sparse 4,000 × 20,000": (
        "scikit-learn",
        partial(_sparse, 4000, 20_000),
        partial(_forest, 100),
    ),
    "4 trees, sparse 20,000 × 100,000": (
        "scikit-learn",
        partial(_sparse, 20_000, 100_000),
        partial(_forest, 4),
    ),
    "one tree, 6,000 × 20, 300 classes": ("scikit-learn", _many_classes, _tree),
    "one tree, 4,000 × 36, 6 classes": (
        "scikit-learn",
        lambda: Case("", *synthetic(4000, 36, 6)),
        _tree,
    ),
    "100 rounds of depth 12, 1,000 × 20": (
        "XGBoost",
        partial(_linear, 1000),
        partial(_boosted, 12, 100),
    ),
    "5 rounds of depth 3, 200 × 50,000": (
        "XGBoost",
        lambda: Case("", *synthetic(200, 50_000)),
        partial(_boosted, 3, 5),
    ),
}


def _fit(entry: str, job: str) -> Timing:
    _, make_case, make_model = FITS[job]
    X, X_test, y, y_test = (case := make_case()).split()
    model = make_model(entry, case)
    return measure(lambda: 100 * model.fit(X, y).score(X_test, y_test))


def _convert(_: str) -> Timing:
    forest = jaxtrees.RandomForestClassifier(20_000).fit(*synthetic(80, 10))
    return measure(forest.to_sklearn)._replace(result=None)


def run(_: Path | None) -> None:
    jobs = ((job, installed("estimator", peer)) for job, (peer, *_) in FITS.items())
    rows = (row for job, entries in jobs for row in race(job, entries, _fit, job))
    table("Fit plus predict, and accuracy or R²", rows)
    table("`to_sklearn()`", race("20,000 trees of 100 rows", ["estimator"], _convert))
