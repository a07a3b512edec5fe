"""The peak memory of a whole process that fits a large forest."""

import multiprocessing
import resource
import sys
from pathlib import Path
from typing import Any

import numpy as np
from timing import table

from jaxtrees import RandomForestRegressor


def _fit() -> dict[str, Any]:
    """A continuous target gives every row a leaf, which is the most that a forest can store."""
    X = np.random.default_rng(0).normal(size=(1_000_000, 28))
    forest = RandomForestRegressor(max_features="sqrt").fit(X, X[:, :5].sum(1))
    forest.predict(X[:10_000])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "data": "1,000,000 × 28, 100 regression trees",
        "leaves": f"{forest.predictor_.forest.bounds[-1]:,}",
        "peak GB": peak / 1e9,
    }


def run(folder: Path | None) -> None:
    with multiprocessing.get_context("spawn").Pool(1) as process:
        table("Memory", [process.apply(_fit)])
