"""Find rows that are not data: totals, a repeated header, and rows swallowed by a stray quote."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow
from jaxtyping import Bool

from jaxtrees.datasets.delimited import Delimited
from jaxtrees.datasets.pieces import text_bytes

_TOTAL = r"(?i)(grand |sub-? ?)?(totals?|sum|average|mean):?( \(.*\))?"
#: A sum of fractions may be off by this share, from rounding.
_ROUNDING = 1e-3
#: Totals are looked for in so many last rows.
_FOOTER_ROWS = 3
_FEW_CELLS = 2**17


def text_columns(frame: pd.DataFrame) -> list[str]:
    return frame.columns[[isinstance(dtype, pd.StringDtype) for dtype in frame.dtypes]].tolist()


def without_footer(
    path: object, pieces: Iterable[pd.DataFrame], footer: int | None
) -> Iterator[pd.DataFrame]:
    """Drop the last `footer` rows. Unless that is 0, refuse totals among the last rows left."""
    waiting, sums, skipped = None, pd.Series(dtype=float), footer or 0
    for piece in pieces:
        if waiting is not None and len(piece) <= skipped + _FOOTER_ROWS:
            piece = _joined(waiting, piece)
        elif waiting is not None:
            sums = _numbers(waiting).sum().add(sums, fill_value=0)
            yield waiting
        waiting = piece
    if waiting is None or (len(waiting) <= skipped and sums.empty):
        raise ValueError(f"{path} has no rows of data.")
    last = waiting.iloc[: len(waiting) - skipped]
    for rows in range(1, min(_FOOTER_ROWS, len(last)) + 1) if footer != 0 else ():
        table = last.iloc[: len(last) - rows + 1]
        if found := _total_label(table) or _total_number(table, sums, sure=rows > 1):
            (name, cell), keep = found, "" if skipped else ", or keep it with 0"
            raise ValueError(
                f"{path}, column {name!r}, row {table.index[-1]}: {cell} looks like a row of "
                f"totals. Skip it with data.footer_rows={skipped + rows}{keep}."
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
        if re.search("(?i)average|mean", cell):  # It may be a rating.
            is_label = (frame[name] == cell).sum() == 1 and _ends_in_means(_numbers(frame))
        else:
            is_label = (frame[name] == cell).sum() <= max(min(len(frame) // 3, 3), 1)
        if is_label:
            return name, repr(cell)
    return None


def _ends_in_means(numbers: pd.DataFrame) -> bool:
    """Whether some last cell is near the mean of those above, or there is nothing to tell by."""
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    return last.isna().all() or ((last - above.mean()).abs() <= above.std() / 4).any()


def _total_number(frame: pd.DataFrame, earlier: pd.Series, sure: bool) -> tuple[str, str] | None:
    """A column whose last cell is the sum of those above, if most filled cells of that row are.

    To be `sure`, or in a few rows, where a sum may match by chance, it takes two such columns.
    """
    numbers = _numbers(frame)
    # A sum tells only if it exceeds its parts, which the last rows rule out for most columns.
    last, rows = numbers.iloc[-1:].to_numpy()[0], len(frame) + 10 * len(earlier)
    telling = _last_is_largest(numbers.iloc[-2 - _FEW_CELLS // frame.shape[1] :])
    telling[telling] = _last_is_largest(numbers.loc[:, telling])
    telling[telling] = _last_is_sum(numbers.loc[:, telling], earlier)
    if rows < 5 or telling.sum() < (2 if sure or rows == 5 else 1):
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
        slack = _ROUNDING * np.abs(values[-1]) * (values % 1 > 0).any(0)
        return (np.abs(above - values[-1]) <= slack) & (values[-1] != 0)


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


def refuse_swallowed_rows(file: Delimited, frame: pd.DataFrame, names: list[str]) -> None:
    """A cell may run over several lines, unless most of them would make a row of the table."""
    mark = file.delimiter
    for name in names:
        cells, before = frame[name], file.header.names.index(name)
        numeric = pd.Index(file.header.names).isin(_numbers(frame).columns)
        for row, cell in cells[cells.str.contains("\n|\r")].items():
            first, *middle, last = (line.split(mark) for line in re.split("\r\n?|\n", cell))
            # The first line ends a row. The last starts one, unless no mark closed the cell.
            lines = [[""] * before + first, *(line for line in middle if any(line))]
            ends_well = len(last) in (before + 1, len(numeric))
            rows = [_is_row(line, numeric, file.spaced) for line in lines]
            if (ends_well and rows[0] and len(rows) < 3) or 2 * sum(rows) > max(len(rows), 2):
                start, end, _ = next(islice(file.records(), row - file.header.above - 1, None))
                file.refuse_quotes(start, end)


def columns_with_line_breaks(frame: pd.DataFrame) -> list[str]:
    """Or with tabs. A search of a column's bytes is far quicker than one of each cell."""

    def has_breaks(name: str) -> bool:
        chunks = text_bytes(pyarrow.array(frame[name].array))
        return any(content.min() <= ord("\r") for content, _ in chunks)

    return list(filter(has_breaks, text_columns(frame)))


def _is_row(cells: list[str], numeric: Bool[np.ndarray, " columns"], spaced: bool) -> bool:
    """Whether there is a cell for each column, with no words where the others have numbers."""
    if not spaced and cells[-1].startswith(" "):
        return False  # The delimiter is punctuation.
    return len(cells) == len(numeric) > 1 and not any(
        is_number and len(cell.strip()) > 4 and not any(map(str.isdigit, cell))
        for cell, is_number in zip(cells, numeric, strict=True)
    )
