"""Say how each column of a file was read."""

from typing import NamedTuple

import numpy as np
import pandas as pd

#: About how many cells are sorted at a time, to count the distinct numbers.
_BLOCK = 2**20
Line = dict[str, object]


class Summary(NamedTuple):
    """How a file was read."""

    #: How many rows it describes, in words.
    rows: str
    columns: list[Line]
    #: What else was done without being told.
    notes: list[str]


def describe(frame: pd.DataFrame) -> dict[str, Line]:
    """For each typed column: what it was read as, its blanks and distinct values, and a glimpse."""
    is_number = np.array([dtype.kind in "iuf" for dtype in frame.dtypes], bool)
    lines, places = {}, np.flatnonzero(is_number)
    for some in np.array_split(places, len(places) * len(frame) // _BLOCK + 1):
        numbers = frame.take(some, axis=1)
        ordered = np.sort(np.ascontiguousarray(numbers.to_numpy(float, na_value=np.nan).T))
        filled = np.count_nonzero(~np.isnan(ordered), 1)
        distinct = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], 1) + (filled > 0)
        ends = ordered[:, 0].tolist(), ordered[np.arange(len(some)), filled - 1].tolist()
        for name, count, kinds, low, high in zip(
            numbers.columns, filled.tolist(), distinct.tolist(), *ends, strict=True
        ):
            lines[name] = _line("number", len(frame) - count, kinds, f"{low:.6g} to {high:.6g}")
    return lines | {name: _describe(frame[name]) for name in frame.columns[~is_number]}


def _describe(column: pd.Series) -> Line:
    blanks = int(column.isna().sum())
    if column.dtype.kind in "Mm":
        values = f"{column.min()} to {column.max()}"
        if column.dtype.kind == "M":
            return _line("date", blanks, column.nunique(), values.replace(" 00:00:00", ""))
        return _line("time", blanks, column.nunique(), values.replace("0 days ", ""))
    counts = column.value_counts()
    counts = counts[counts > 0]
    values = ", ".join(str(level)[:20] for level in counts.index[:3]) + ", …" * (len(counts) > 3)
    return _line("category", blanks, len(counts), values)


def _line(kind: str, blanks: int, distinct: int, values: str) -> Line:
    kind, values = (kind, values) if distinct else ("empty", "")
    return {"read as": kind, "blanks": blanks, "distinct": distinct, "values": values}
