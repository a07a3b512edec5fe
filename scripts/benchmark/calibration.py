"""How far each number moves between seeds, over the standard error that its study states."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import isolated, table

from jaxtrees.datasets import Bundled, Generated
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.pairing import fold_estimate
from jaxtrees.studies import STUDIES, Model

SEEDS, TREES = 50, 32
DATA: dict[str, Any] = {
    "breast_cancer": Bundled(name="breast_cancer"),
    "diabetes": Bundled(name="diabetes"),
    "friedman1": Generated(name="friedman1", n_train=100, n_test=200, n_features=10, noise=1.0),
    "nested_spheres": Generated(
        name="nested_spheres", n_train=100, n_test=200, n_features=10, noise=0.0
    ),
}
#: Each study's keys, which are cut down where that leaves the method as it is.
KEYS: dict[str, dict[str, Any]] = {
    "variance": {"replicates": 60},
    "decomposition": {"replicates": 60},
    "oob": {},
    "strength": {},
    "importance": {"n_repeats": 1},
    "diversity": {"shown_trees": 2},
    "selection": {"n_permutations": 19, "max_kept": 4},
    "compare": {},
}


def _estimates(study: str, data: str, seed: int, features: int) -> list[dict[str, Estimate]]:
    model = Model("forest", {"n_estimators": TREES, "max_features": features})
    found: Any = STUDIES[study](**KEYS[study]).run(DATA[data], model, seed)
    if study != "compare":
        return found.estimates
    folds = pd.DataFrame(found).assign(data=data).query("part == 'cv'")
    return [{"score": fold_estimate(folds[found[0]["metric"]], folds)}]


def _ratios(study: str, data: str) -> dict[str, float]:
    """For each column, spread over stated error, as a root mean square over the study's rows."""
    seen = defaultdict(list)
    for seed in range(SEEDS):
        rows = _estimates(study, data, seed, 3)
        if study == "variance":
            other = _estimates(study, data, seed, 1)[-1]
            paired = {f"{n}, paired": rows[-1][n].minus(other[n]) for n in ("rho", "mse")}
            rows = [*rows, paired]
        for place, row in enumerate(rows):
            for name, estimate in row.items():
                seen[name, place].append((estimate.mean, estimate.error))
    squares = defaultdict(list)
    for (name, _), pairs in seen.items():
        means, errors = np.transpose(pairs)
        if np.isfinite(errors).all() and errors.any():
            squares[name].append(means.var(ddof=1) / np.square(errors).mean())
    return {name: float(np.sqrt(np.mean(values))) for name, values in squares.items()}


def _rows() -> Iterator[dict[str, Any]]:
    for study in KEYS:
        suited = [d for d in DATA if study != "strength" or d not in ("diabetes", "friedman1")]
        found = {data: isolated(_ratios, study, data) for data in suited}
        for name in dict.fromkeys(name for ratios in found.values() for name in ratios):
            cells = {data: found.get(data, {}).get(name) for data in DATA}
            shown = {data: "" if value is None else f"{value:.2f}" for data, value in cells.items()}
            yield {"study": study, "column": name, **shown}


def run(folder: Path | None) -> None:
    table(f"The spread between {SEEDS} seeds, over the stated standard error", _rows())
