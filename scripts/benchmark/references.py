"""Out-of-bag measures, the jackknife and test errors, beside values known from elsewhere."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cases import load
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from timing import table

from jaxtrees import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
    analysis,
)
from jaxtrees.datasets import Generated
from jaxtrees.evaluation.replicates import Draws
from jaxtrees.studies import Model, VarianceStudy

#: Each file, with the strength and correlation of 200 scikit-learn trees on its complete rows.
STRENGTHS = {"sonar.csv": (0.39, 0.15), "breast_cancer_wisconsin.csv": (0.89, 0.43)}


def _strengths(folder: Path | None) -> Iterator[dict[str, Any]]:
    for name, expected in STRENGTHS.items():
        if not (folder and (folder / name).exists()):
            print(f"(skipped {name}: --data has no such file)", file=sys.stderr)
            continue
        X = pd.read_csv(folder / name).dropna()
        y, drawn = X.pop("Class"), int(math.log2(X.shape[1]) + 1)
        forests = (
            RandomForestClassifier(200, max_features=drawn, random_state=s) for s in range(10)
        )
        found = np.mean([analysis.strength_correlation(f.fit(X, y), X, y)[:4] for f in forests], 0)
        names = ("strength", "correlation", "bound", "out-of-bag error")
        row = {"data": name, "rows": len(y)} | dict(zip(names, found.tolist(), strict=True))
        yield row | {"scikit-learn's trees, uncorrected": "{}, {}".format(*expected)}


def _wine() -> Iterator[dict[str, Any]]:
    X, y = load_wine(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=42)
    forest = RandomForestClassifier(300, criterion="entropy", min_samples_leaf=2, oob_score=True)
    scores = [
        (forest.set_params(random_state=seed).fit(X, y).score(X_test, y_test), forest.oob_score_)
        for seed in range(20)
    ]
    known = {"test": "0.981 to 1.000", "out-of-bag": "0.960 to 0.984"}
    for (name, peer), values in zip(known.items(), np.transpose(scores), strict=True):
        ours = f"{values.min():.3f} to {values.max():.3f}"
        yield {"accuracy": name, "jaxtrees": ours, "scikit-learn": peer}


def _jackknife(setting: tuple[int, int]) -> dict[str, Any]:
    data = Generated(name="friedman1", n_train=200, n_test=128, n_features=10, noise=1.0)
    params = dict(zip(("max_features", "min_samples_leaf"), setting, strict=True))
    study = VarianceStudy(replicates=600, check_replicates=100)
    truth = study.run(data, Model("forest", params | {"n_estimators": 32}))[-1]
    source, found = Draws(data, 0, 10), []
    for seed, (X, y) in enumerate(zip(*source.arrays(range(2)), strict=True)):
        forest = RandomForestRegressor(1000, random_state=seed, **params).fit(X, y)
        result = analysis.infinitesimal_jackknife(forest, X, y, source.test(seed).X)
        found.append((result.rho, result.floor / truth["floor"]))
    rho, ratio = np.transpose(found)
    return params | {
        "true ρ": float(truth["rho"]),
        "jackknife ρ": float(rho.mean()),
        "jackknife / true floor": f"{ratio.mean():.2f} ± {ratio.std(ddof=1):.2f}",
    }


def _spambase(folder: Path | None) -> Iterator[dict[str, Any]]:
    """Hastie, Tibshirani and Friedman's figure 15.1, on the book's split."""
    if not folder or not (folder / "spambase_esl_split.parquet").exists():
        return
    (case,) = load("spambase", folder)
    test = pd.read_parquet(folder / "spambase_esl_split.parquet")["is_test"].to_numpy(bool)
    models = {
        "forest": (4.9, RandomForestClassifier(500)),
        "bagging": (5.4, RandomForestClassifier(500, max_features=None)),
        "gradient boosting": (
            4.5,
            GradientBoostingClassifier(n_estimators=1000, learning_rate=0.05),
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
    table("Strength and correlation: 200 trees, mean of 10 seeds", _strengths(folder))
    table("Wine: 300 trees, 20 seeds", _wine())
    title = "Jackknife on friedman1: 200 rows, 1,000 trees, mean ± spread of 20 forests"
    table(title, map(_jackknife, [(1, 1), (3, 1), (10, 1), (3, 5), (10, 5), (3, 20)]))
    table("Test error on spambase, in %", _spambase(folder))
