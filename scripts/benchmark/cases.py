"""The data sets that suites share."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

#: The file and the target column of each public set.
FILES = {
    "spambase": ("spambase.parquet", "type"),
    "letters": ("letters.parquet", "lettr"),
    "covertype": ("covertype_93k.parquet", "Cover_Type"),
    "california": ("california_housing.parquet", "MedHouseVal"),
}
GENERATED = {
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "synthetic": lambda: datasets.make_classification(
        125_000, 28, n_informative=14, random_state=0
    ),
    "friedman": lambda: datasets.make_friedman1(5_000, 20, noise=1.0, random_state=0),
}


class Case(NamedTuple):
    name: str
    X: Any
    y: np.ndarray

    @property
    def classify(self) -> bool:
        return self.y.dtype.kind != "f"

    def split(self, seed: int = 0) -> list[Any]:
        """X_train, X_test, y_train, y_test, with a fifth held out."""
        return train_test_split(self.X, self.y, test_size=0.2, random_state=seed)


def load(names: str, folder: Path | None) -> Iterator[Case]:
    """The named sets that are at hand. Classes become indices."""
    for name in names.split():
        if name in GENERATED:
            yield Case(name, *GENERATED[name]())
        elif folder and (folder / FILES[name][0]).exists():
            frame = pd.read_parquet(folder / FILES[name][0])
            y = frame.pop(FILES[name][1]).to_numpy()
            y = y.astype(float) if name == "california" else np.unique(y, return_inverse=True)[1]
            yield Case(name, np.ascontiguousarray(frame.to_numpy(float)), y)
        else:
            print(f"(skipped {name}: --data has no {FILES[name][0]})", file=sys.stderr)
