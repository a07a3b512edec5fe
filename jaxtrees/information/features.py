"""A user's table and target as coded variables."""

import math
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
from jaxtyping import Real

from jaxtrees.base.arguments import as_int
from jaxtrees.base.runtime import map_threads, thread_count
from jaxtrees.base.types import ColumnChoice, TableLike, VectorLike
from jaxtrees.columns.schema import Schema, as_table
from jaxtrees.information import checks
from jaxtrees.information.binning import FEW_VALUES, Discrete, bin_count, discretize
from jaxtrees.information.labels import Coded, as_series, encode

#: A row-major matrix is transposed in blocks of this many columns and rows, which fit the cache.
_COLUMNS, _ROWS = 16, 1024


@dataclass(frozen=True)
class Features:
    """A table of numbers and level codes, which can be binned at any resolution."""

    matrix: Real[np.ndarray, "rows features"]
    #: One entry per column.
    discrete: list[Discrete]
    threads: int

    @classmethod
    def of(
        cls,
        X: TableLike,
        discrete_features: bool | ColumnChoice = "auto",
        n_jobs: int | None = None,
    ) -> Features:
        """Check and encode a user's table."""
        if isinstance(X, list | tuple | np.ndarray) and len(X) == 0:
            raise ValueError("X is empty: it has no rows.")
        table, threads = as_table(X), thread_count(n_jobs)
        # `picks` chooses columns to be categories, and `rule` decides for the other numeric ones.
        rule: Discrete = False
        picks: ColumnChoice | None = None
        if isinstance(discrete_features, bool | np.bool_):
            rule = bool(discrete_features)
        elif isinstance(discrete_features, str) and discrete_features == "auto":
            rule = "auto"
        else:
            picks = discrete_features
        if picks is None and (integers := _as_integer_matrix(table)) is not None:
            return cls(integers, [rule] * table.shape[1], threads)
        if rule is True and isinstance(table, pd.DataFrame):
            picks = [kind.kind == "O" for kind in table.dtypes]
        schema, matrix = Schema.learn(table, picks, "discrete_features")
        return cls(matrix, [bool(levels) or rule for levels in schema.levels], threads)

    def __len__(self) -> int:
        return len(self.matrix)

    def coded(self, bins: int, few: int | None = None) -> list[Coded]:
        """Each column's codes. `few` is the most values that discrete whole numbers may take."""
        bins = as_int("bins", bins, 2)
        most = max(FEW_VALUES, math.isqrt(len(self))) if few is None else few

        def code_block(first: int) -> list[Coded]:
            span = slice(first, first + _COLUMNS)
            pairs = zip(_transposed(self.matrix[:, span]), self.discrete[span], strict=True)
            return [discretize(column, bins, rule, most) for column, rule in pairs]

        blocks = map_threads(code_block, range(0, len(self.discrete), _COLUMNS), self.threads)
        return list(chain.from_iterable(blocks))


def code_target(y: VectorLike, discrete_target: bool | str = "auto", name: str = "y") -> Coded:
    """Encode a target: one code per class, or per bin if it is continuous.

    With "auto", numbers are classes if they fit the bins, or are whole and either few or
    repeated ten times on average.
    """
    if discrete_target not in ("auto", True, False):
        raise ValueError(f"discrete_target must be 'auto', True or False, not {discrete_target!r}.")
    series = as_series(name, y).infer_objects()
    if (missing := series.isna().to_numpy()).any():
        raise ValueError(f"{name} is missing at position {missing.argmax()}. Drop such rows.")
    rule: Discrete = "auto" if discrete_target == "auto" else bool(discrete_target)
    if rule is True or (rule == "auto" and series.dtype.kind not in "iufmM"):
        return encode(name, series)
    if series.dtype.kind in "mM":
        series = series.astype(np.int64)
    values = series.to_numpy() if series.dtype.kind in "iu" else checks.numbers(name, series)
    return discretize(
        values, bin_count(len(values), None), rule, max(FEW_VALUES, len(values) // 10)
    )


def _as_integer_matrix(table: pd.DataFrame | np.ndarray) -> np.ndarray | None:
    """The table as it is, if it has one NumPy integer type: that needs no checks or copy."""
    kind, *others = set(table.dtypes) if isinstance(table, pd.DataFrame) else {table.dtype}
    if others or not isinstance(kind, np.dtype) or kind.kind not in "iu":
        return None
    return np.asarray(table)


def _transposed(block: Real[np.ndarray, "rows columns"]) -> Real[np.ndarray, "columns rows"]:
    if block.flags.f_contiguous:
        return block.T
    columns = np.empty(block.shape[::-1], block.dtype)
    for first in range(0, len(block), _ROWS):
        columns[:, first : first + _ROWS] = block[first : first + _ROWS].T
    return columns
