"""Labels of any type as integer codes, and weights as integers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int, Integer

from jaxtrees.base.deferred import as_pandas
from jaxtrees.base.types import VectorLike
from jaxtrees.information import checks


class Coded(NamedTuple):
    """One variable, with a code per row."""

    codes: Integer[np.ndarray, " rows"]
    #: All codes are below this.
    levels: int
    #: Whether the codes are bins of a continuous variable.
    binned: bool = False

    def take(self, rows: Int[np.ndarray, " picked"] | slice) -> Coded:
        return self._replace(codes=self.codes[rows])


def as_series(name: str, labels: VectorLike) -> pd.Series:
    """One label per row. A matrix with a single column counts as a vector."""
    labels = as_pandas(labels)
    if isinstance(labels, str | bytes) or not hasattr(labels, "__len__"):
        if not hasattr(labels, "__array__") or np.ndim(np.asarray(labels)) == 0:
            raise ValueError(f"{name} must hold one value per row, not {labels!r}.")
        labels = np.asarray(labels)
    if isinstance(labels, Sequence) and not any(isinstance(row, list) for row in labels[:1]):
        # NumPy would turn 1 and "1" into the same text, and tuples into rows.
        series = pd.Series(list(labels), dtype=object).infer_objects()
    elif isinstance(labels, pd.Series | pd.Index | pd.Categorical | np.ma.MaskedArray):
        series = pd.Series(labels)
    else:
        array = np.asarray(labels)
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise ValueError(f"{name} must hold one value per row, but its shape is {array.shape}.")
        series = pd.Series(array.ravel())
    if series.empty:
        raise ValueError(f"{name} is empty.")
    return series


def encode(name: str, labels: VectorLike) -> Coded:
    """Equal labels get equal codes. NaN, None and NaT are all one further label."""
    try:
        codes, seen = pd.factorize(as_series(name, labels))
    except TypeError as error:
        raise ValueError(f"{name} holds a value that cannot be a label: {error}") from error
    missing = codes < 0
    return Coded(np.where(missing, len(seen), codes), len(seen) + bool(missing.any()))


def combine(a: Coded, b: Coded) -> Coded:
    """The pair of two variables as one."""
    codes, levels = a.codes.astype(np.int64) * b.levels + b.codes, a.levels * b.levels
    return Coded(codes, levels) if levels <= len(codes) else encode("pairs", codes)


def checked_weights(weights: VectorLike | None, rows: int) -> Float[np.ndarray, " rows"]:
    """One weight per row, as float64. None stands for equal weights."""
    if weights is None:
        return np.ones(rows)
    array = checks.masses("weights", weights)
    if array.shape != (rows,):
        raise ValueError(f"weights must have the length {rows:,}, but its shape is {array.shape}.")
    return array


def as_integers(weights: Float[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """The weights as integers, whose sums are exact in any order.

    They are scaled by a power of two that lets the sum fit 63 bits. No positive weight becomes 0.
    """
    shift = 62 - len(weights).bit_length() - np.frexp(weights.max())[1]
    return np.maximum(np.rint(np.ldexp(weights, shift)).astype(np.int64), weights > 0)
