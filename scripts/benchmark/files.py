"""Read CSV files beside `pandas.read_csv`, and predict one row of a wide frame."""

import resource
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from timing import RSS_UNIT, Timing, isolated, measure, race, table

import jaxtrees
from jaxtrees.datasets import File

#: Each file's rows, columns and kind of cells.
FILES = [
    (1_000_000, 20, "17 digits"),
    (1_000_000, 20, "short numbers"),
    (1_000_000, 20, "mixed"),
    (1_000, 20_000, "17 digits"),
    (1_000, 20_000, "short numbers"),
    (1_000, 20_000, "mixed"),
]


def _write(path: Path, rows: int, columns: int, cells: str) -> None:
    """In a mixed file, two columns of ten are levels, one is dates, and the numbers have blanks."""
    rng = np.random.default_rng(0)
    days = pd.date_range("2020", periods=1500).strftime("%Y-%m-%d").to_numpy()
    towns = np.array([f"town {number}" for number in range(50)], object)

    def column(place: int) -> np.ndarray:
        numbers = rng.normal(size=rows)
        if cells == "17 digits":
            return numbers
        numbers = numbers.round(3) if place % 2 else rng.integers(0, 100, rows)
        if cells == "short numbers" or place == 0:
            return numbers
        if place % 10 in (1, 2, 3):
            return rng.choice(days if place % 10 == 1 else towns, rows)
        return np.where(rng.random(rows) < 0.05, np.nan, numbers)

    pd.DataFrame({f"c{place}": column(place) for place in range(columns)}).to_csv(path, index=False)


def _peak() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT / 10**6


def _read(path: Path, ours: bool) -> tuple[float, float]:
    """The seconds of a process's first reading, and the MB that it added to the peak."""
    before, start = _peak(), time.perf_counter()
    if ours:
        _ = File(name="file", path=str(path), target="c0").frame
    else:
        pd.read_csv(path)
    return time.perf_counter() - start, _peak() - before


def _readings(folder: Path) -> Iterator[dict[str, Any]]:
    for rows, columns, cells in FILES:
        isolated(_write, path := folder / "table.csv", rows, columns, cells)
        ours, theirs = (min(isolated(_read, path, o) for _ in range(3)) for o in (True, False))
        yield {
            "file": f"{rows:,} × {columns:,}, {cells}",
            **{"seconds": ours[0], "pandas": theirs[0], "ratio": ours[0] / theirs[0]},
            **{"MB": round(ours[1]), "pandas, MB": round(theirs[1])},
        }


def _one_row(entry: str) -> Timing:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 50_000))).add_prefix("c")
    library = jaxtrees if entry == "estimator" else ensemble
    model = library.RandomForestClassifier(random_state=0).fit(X, X["c0"] > 0)
    return measure(lambda: model.predict(X.iloc[:1]))._replace(result=None)


def run(_: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        table("Reading a CSV file, with all checks and types", _readings(Path(folder)))
    table("Predicting", race("one row of 50,000 columns", ["estimator", "scikit-learn"], _one_row))
