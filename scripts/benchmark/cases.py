"""The data sets that suites share."""

import gzip
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split

Arrays = tuple[np.ndarray, np.ndarray]

#: The file and the target column of each public set.
FILES = {
    "adult": ("adult.parquet", "income"),
    "california": ("california_housing.parquet", "MedHouseVal"),
    "covertype": ("covertype_93k.parquet", "Cover_Type"),
    "diamonds": ("diamonds.parquet", "price"),
    "letters": ("letters.parquet", "lettr"),
    "mushroom": ("mushroom.csv", "class"),
    "spambase": ("spambase.parquet", "type"),
    "titanic": ("titanic.csv", "survived"),
    "vowel": ("vowel.csv", "y"),
}
REGRESSION = ("california", "diamonds")
#: Where Debian's dataset-fashion-mnist installs.
FASHION = Path("/usr/share/datasets/fashion-mnist")


def synthetic(rows: int, features: int, classes: int = 2) -> Arrays:
    """A quarter more rows than asked for, since a fifth is held out."""
    informative = min(features // 2, 20)
    return datasets.make_classification(
        rows * 5 // 4, features, n_informative=informative, n_classes=classes, random_state=0
    )


def _sparse(rows: int, features: int, density: float) -> Arrays:
    """Words in documents: binary columns, a tenth of which bear on the label."""
    random = np.random.default_rng(0)
    X = (random.random((rows * 5 // 4, features)) < density).astype(np.float32)
    score = X[:, ::10] @ random.normal(size=features // 10) + random.normal(0, 0.3, len(X))
    return X, (score > 0).astype(int)


def _missing() -> Arrays:
    X, y = synthetic(20_000, 20)
    return np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X), y


def _fashion() -> Arrays:
    def read(kind: str, header: int) -> np.ndarray:
        files = (FASHION / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k"))
        return np.concatenate(
            [np.frombuffer(gzip.decompress(f.read_bytes()), np.uint8, offset=header) for f in files]
        )

    images = read("images-idx3", 16).reshape(-1, 784)
    return images.astype(np.float32), read("labels-idx1", 8).astype(int)


BUILT: dict[str, Callable[[], Arrays]] = {
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "fashion": _fashion,
    "friedman": lambda: datasets.make_friedman1(5_000, 20, noise=1.0, random_state=0),
    "iris": lambda: tuple(a[np.arange(150) % 6 > 0] for a in datasets.load_iris(return_X_y=True)),
    "linear": lambda: datasets.make_regression(12_000, 60, noise=20.0, random_state=0),
    "million": lambda: synthetic(1_000_000, 28),
    "missing": _missing,
    "multiclass": lambda: synthetic(30_000, 100, 5),
    "sparse": lambda: _sparse(10_000, 2_000, 0.01),
    "synthetic": lambda: synthetic(100_000, 28),
    "tags": lambda: _sparse(24_000, 300, 0.04),
    "wide": lambda: synthetic(1_000, 2_000),
    "wine": lambda: datasets.load_wine(return_X_y=True),
}


class Case(NamedTuple):
    name: str
    #: A matrix, or a DataFrame if there are categories.
    X: Any
    y: np.ndarray

    @property
    def n_classes(self) -> int | None:
        return None if self.y.dtype.kind == "f" else int(self.y.max()) + 1

    @property
    def role(self) -> str:
        return "Classifier" if self.n_classes else "Regressor"

    @property
    def label(self) -> str:
        """With the size of the training part."""
        classes = f", {self.n_classes} classes" if (self.n_classes or 0) > 2 else ""
        return f"{self.name}, {len(self.y) * 4 // 5:,} × {self.X.shape[1]:,}{classes}"

    def coded(self) -> Case:
        """With categories as numbers, the fastest form for a library that has no categories."""
        if not isinstance(self.X, pd.DataFrame):
            return self
        X = self.X.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
        return self._replace(X=np.ascontiguousarray(X.to_numpy(float)))

    def split(self, seed: int = 0) -> list[Any]:
        """X_train, X_test, y_train, y_test, with a fifth held out."""
        return train_test_split(self.X, self.y, test_size=0.2, random_state=seed)


def path_of(name: str, folder: Path | None) -> Path | None:
    """A public set's file, if it is at hand."""
    if folder and (folder / FILES[name][0]).exists():
        return folder / FILES[name][0]
    print(f"(skipped {name}: --data has no {FILES[name][0]})", file=sys.stderr)
    return None


def load(names: str, folder: Path | None) -> Iterator[Case]:
    """The named sets that are at hand. Classes become indices."""
    for name in names.split():
        if name == "fashion" and not FASHION.exists():
            print("(skipped fashion: install Debian's dataset-fashion-mnist)", file=sys.stderr)
        elif name in BUILT:
            yield Case(name, *BUILT[name]())
        elif path := path_of(name, folder):
            X = (pd.read_csv if path.suffix == ".csv" else pd.read_parquet)(path)
            y = X.pop(FILES[name][1]).to_numpy()
            y = y.astype(float) if name in REGRESSION else np.unique(y, return_inverse=True)[1]
            text = dict.fromkeys(X.select_dtypes(exclude="number"), "category")
            yield Case(name, X.astype(text) if text else np.ascontiguousarray(X, float), y)
