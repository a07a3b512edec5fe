"""Every library's forest and boosted model behind `fit` and `predict`, at equal settings."""

import importlib
import importlib.util
import math
import shutil
from dataclasses import dataclass
from typing import Any, Self

import jax
import joblib
import numpy as np
import pandas as pd
from cases import Case

from jaxtrees import functional

CORES = joblib.cpu_count()
#: Asking JAX would take the GPU's memory from the processes that are timed.
GPU = shutil.which("nvidia-smi") is not None
BOOSTING = {"n_estimators": 100, "learning_rate": 0.1, "reg_lambda": 1.0, "min_child_weight": 1.0}
_MODULES = {
    "estimator": "jaxtrees",
    "function": "jaxtrees",
    "scikit-learn": "sklearn.ensemble",
    "oneDAL": "sklearnex.ensemble",
    "YDF": "ydf",
    "cuML": "cuml.ensemble",
    "XGBoost": "xgboost",
    "LightGBM": "lightgbm",
}
#: These read a DataFrame's categories. The others get codes.
CATEGORICAL = ("estimator", "YDF", "XGBoost", "LightGBM")


def installed(*entries: str) -> list[str]:
    """Those of the entries that can run here."""
    return [
        entry
        for entry in entries
        if importlib.util.find_spec(_MODULES[entry].split(".")[0]) and (GPU or entry != "cuML")
    ]


def _class(entry: str, name: str) -> Any:
    return getattr(importlib.import_module(_MODULES[entry]), name)


def forest(entry: str, case: Case, trees: int, max_depth: int | None = None, **params: Any) -> Any:
    """Bootstrapped trees that draw √d features per node, or all d in regression."""
    d = case.X.shape[1]
    drawn = max(math.isqrt(d), 1) if case.n_classes else d
    if entry == "YDF":
        return _Ydf(trees, drawn, max_depth, bool(case.n_classes))
    if entry == "XGBoost":
        own = {"subsample": 0.632, "colsample_bynode": drawn / d, "reg_lambda": 0}
        own |= {"device": "cuda" if GPU else "cpu", "min_child_weight": 0}
        return _class(entry, f"XGBRF{case.role}")(n_estimators=trees, max_depth=max_depth, **own)
    params = {"n_estimators": trees, "max_features": drawn, "max_depth": max_depth} | params
    if entry == "function":
        return _Function(functional.fit_forest, params | {"n_classes": case.n_classes})
    own = {"max_depth": max_depth or 64} if entry == "cuML" else {"n_jobs": CORES}
    return _class(entry, f"RandomForest{case.role}")(**{"random_state": 0} | own | params)


def boosted(entry: str, case: Case, depth: int, jobs: int = CORES) -> Any:
    """Gradient boosting with XGBoost's regularisation."""
    params = BOOSTING | {"max_depth": depth}
    if entry == "function":
        return _Function(functional.fit_boosting, params | {"n_classes": case.n_classes})
    prefix, own = {
        "estimator": ("GradientBoosting", {}),
        "XGBoost": ("XGB", {"enable_categorical": True, "device": "cuda" if GPU else "cpu"}),
        "LightGBM": ("LGBM", {"num_leaves": 2**depth, "min_child_samples": 1, "verbose": -1}),
    }[entry]
    return _class(entry, prefix + case.role)(n_jobs=jobs, **params | own)


@dataclass
class _Function:
    """`jaxtrees.functional`, from host arrays to host arrays."""

    function: Any
    params: dict[str, Any]
    model: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        self.model = None
        self.model = jax.block_until_ready(self.function(jax.random.key(0), X, y, **self.params))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.asarray(functional.predict(self.model, X))

    def predict(self, X: Any) -> np.ndarray:
        outputs = self.predict_proba(X)
        return outputs.argmax(1) if self.params["n_classes"] else outputs


@dataclass
class _Ydf:
    trees: int
    drawn: int
    max_depth: int | None
    classify: bool
    model: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        learner = _class("YDF", "RandomForestLearner")(
            label="y",
            task=_class("YDF", "Options")["CLASSIFICATION" if self.classify else "REGRESSION"],
            num_trees=self.trees,
            num_candidate_attributes=self.drawn,
            max_depth=-1 if self.max_depth is None else self.max_depth + 1,
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=CORES,
        )
        self.model = learner.train(self._columns(X) | {"y": y}, verbose=0)
        return self

    def predict(self, X: Any) -> np.ndarray:
        if self.classify:
            return self.model.predict_class(self._columns(X)).astype(int)
        return self.model.predict(self._columns(X))

    @staticmethod
    def _columns(X: Any) -> dict[str, np.ndarray]:
        if not isinstance(X, pd.DataFrame):
            return {"x": X}
        return {n: c.to_numpy(str if c.dtype == "category" else float) for n, c in X.items()}
