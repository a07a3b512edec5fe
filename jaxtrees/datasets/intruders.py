"""Find rows that are not data: totals, a repeated header, and rows swallowed by a stray quote."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow
from jaxtyping import Bool

from jaxtrees.datasets.delimited import Delimited
from jaxtrees.datasets.pieces import text_bytes

_TOTAL = r"(?i)(grand |sub-? ?)?(totals?|sum|average|mean):?( \(.*\))?"
#: A sum that a person typed may be off by this share, from rounding.
_ROUNDING = 1e-3
_FEW_CELLS = 2**17


def text_columns(frame: pd.DataFrame) -> list[str]:
    return frame.columns[[isinstance(dtype, pd.StringDtype) for dtype in frame.dtypes]].tolist()


def without_footer(
    path: object, pieces: Iterable[pd.DataFrame], footer: int | None
) -> Iterator[pd.DataFrame]:
    """Drop the last `footer` rows. Unless that is 0, refuse a last row that looks like totals."""
    waiting, sums, skipped = None, pd.Series(dtype=float), footer or 0
    for piece in pieces:
        if waiting is not None and len(piece) <= skipped + 1:
            piece = _joined(waiting, piece)
        elif waiting is not None:
            sums = _numbers(waiting).sum().add(sums, fill_value=0)
            yield waiting
        waiting = piece
    if waiting is None or (len(waiting) <= skipped and sums.empty):
        raise ValueError(f"{path} has no rows of data.")
    last = waiting.iloc[: len(waiting) - skipped]
    if footer != 0 and (found := _total_label(last) or _total_number(last, sums)):
        (name, cell), keep = found, "" if skipped else ", or keep it with 0"
        raise ValueError(
            f"{path}, column {name!r}, row {last.index[-1]}: {cell} looks like a row of totals. "
            f"Skip it with data.footer_rows={skipped + 1}{keep}."
        )
    yield last


def _joined(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """A column that is numbers in one and text in the other becomes text."""
    text = text_columns(second)
    return pd.concat([first.astype(second.dtypes[text].to_dict()), second])


def _numbers(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.select_dtypes("float")


def _total_label(frame: pd.DataFrame) -> tuple[str, str] | None:
    names = text_columns(frame)
    last = frame.iloc[-1:][names].iloc[0].astype("string").dropna()
    for name, cell in last[last.str.fullmatch(_TOTAL)].items():
        if (frame[name] == cell).sum() == 1:
            return name, repr(cell)
    return None


def _total_number(frame: pd.DataFrame, earlier: pd.Series) -> tuple[str, str] | None:
    """A column whose last cell is the sum of those above, if most filled cells of that row are."""
    numbers = _numbers(frame)
    # A sum tells only if it exceeds its parts, which the last rows rule out for most columns.
    last, rows = numbers.iloc[-1:].to_numpy()[0], len(frame) + 10 * len(earlier)
    telling = _last_is_largest(numbers.iloc[-2 - _FEW_CELLS // frame.shape[1] :])
    telling[telling] = _last_is_largest(numbers.loc[:, telling])
    telling[telling] = _last_is_sum(numbers.loc[:, telling], earlier)
    if rows <= 5 or not telling.any():  # In a few rows, a sum may match by chance.
        return None
    if 2 * _last_is_sum(numbers, earlier).sum() < np.count_nonzero(last[~np.isnan(last)]):
        return None
    place = telling.argmax()
    return numbers.columns[place], f"{last[place]:g}, the sum of the cells above,"


def _last_is_largest(numbers: pd.DataFrame) -> Bool[np.ndarray, " columns"]:
    sizes = np.abs(numbers.to_numpy(float))
    return sizes[-1] > np.fmax.reduce(sizes[:-1], initial=0)


def _last_is_sum(numbers: pd.DataFrame, earlier: pd.Series) -> Bool[np.ndarray, " columns"]:
    values = numbers.to_numpy(float)
    with np.errstate(invalid="ignore"):
        above = (
            np.nansum(values[:-1], 0) + earlier.reindex(numbers.columns, fill_value=0).to_numpy()
        )
        return (np.abs(above - values[-1]) <= _ROUNDING * np.abs(values[-1])) & (values[-1] != 0)


def refuse_repeated_header(path: object, frame: pd.DataFrame, row_names: list[str]) -> None:
    """Files that were joined end to end have their header again further down."""
    names = [name for name in text_columns(frame) if name not in row_names]
    repeated = np.full(len(frame), len(names) + len(row_names) == frame.shape[1])
    for name in names:
        if not repeated.any():
            return
        repeated &= (frame[name] == name).to_numpy(bool)
    if repeated.any():
        raise ValueError(f"{path}, row {frame.index[repeated.argmax()]}: the header is repeated.")


def refuse_swallowed_rows(file: Delimited, frame: pd.DataFrame) -> None:
    """A cell may run over several lines, unless each of them would make a row of the table."""
    mark = file.delimiter
    for name in (name for name in text_columns(frame) if _may_break_lines(frame[name])):
        cells, before = frame[name], file.header.names.index(name)
        numeric = pd.Index(file.header.names).isin(_numbers(frame).columns)
        for row, cell in cells[cells.str.contains("\n|\r")].items():
            first, *middle, last = (line.split(mark) for line in cell.splitlines())
            # The first line ends a row. The last starts one, unless no mark closed the cell.
            lines = [[""] * before + first, *middle, last + [""] * (len(numeric) - len(last))]
            if len(last) in (before + 1, len(numeric)) and all(
                _is_row(line, numeric) for line in lines
            ):
                start, end, _ = next(islice(file.records(), row - file.header.above - 1, None))
                file.refuse_quotes(start, end)


def _may_break_lines(text: pd.Series) -> bool:
    """A search of all the column's bytes at once, which is far quicker than one of each cell."""
    return any(content.min() <= ord("\r") for content, _ in text_bytes(pyarrow.array(text.array)))


def _is_row(cells: list[str], numeric: Bool[np.ndarray, " columns"]) -> bool:
    """Whether there is a cell for each column, with no words where the others have numbers."""
    return len(cells) == len(numeric) > 1 and not any(
        is_number and len(cell.strip()) > 4 and not any(map(str.isdigit, cell))
        for cell, is_number in zip(cells, numeric, strict=True)
    )
