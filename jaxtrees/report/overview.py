"""A study's overview as a table of text, and such a table in the terminal."""

import re
from collections.abc import Iterator
from numbers import Real

import numpy as np
import pandas as pd
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxtrees.evaluation.results import Results, short
from jaxtrees.evaluation.study import Overview

#: A number with any error bar, or nothing. A column of these is never wrapped.
_NUMBER = re.compile(r"((-?[\d.,]+(e[-+]\d+)?|-?inf|nan)( ±\S+)?)?")
#: The characters that a column of other text may be wrapped to, and the gap between columns.
_TEXT_WIDTH, _GAP = 16, 2


def cell_text(value: object, error: float = np.nan) -> str:
    """A number to four digits, or to three with its error. A missing one is a blank."""
    if not isinstance(value, Real) or isinstance(value, bool):
        return "" if value is None else str(value)
    if value != value:
        return ""
    if not np.isnan(error):
        return f"{value:.3g} ±{error:.1g}"
    return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e9 else f"{value:.4g}"


def as_text(overview: Overview, results: Results) -> pd.DataFrame:
    """The columns under their headings. Those that name a row, swept keys first, are the index."""
    rows, keys = overview.rows, list(results.deciding_keys()) if overview.swept else []
    columns = [pd.Index([str(value) for value in rows[key]], name=short(key)) for key in keys]
    for column, heading in overview.columns.items():
        errors = rows.get(f"{column}_se", [np.nan] * len(rows))
        columns.append(pd.Index(map(cell_text, rows[column], errors, strict=True), name=heading))
    names = len(keys) + overview.names
    return pd.DataFrame({c.name: list(c) for c in columns[names:]}, columns[:names] or None)


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """With a named index as its first columns."""
    return table.reset_index(drop=not any(table.index.names), allow_duplicates=True)


def print_table(console: Console, title: str, table: pd.DataFrame) -> None:
    """Columns that do not fit the terminal go on in a further table, which repeats the index."""
    flat = flattened(table)
    keys = flat.shape[1] - table.shape[1]
    columns = [[str(name), *map(str, cells)] for name, cells in flat.items()]
    room = console.width - sum(map(_least_width, columns[:keys]))
    console.print(Text(title, "italic"))
    for part in _fitting(columns[keys:], room):
        shown = Table(box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False, show_edge=False)
        for column in columns[:keys] + part:
            kept_whole = _is_numbers(column)
            shown.add_column(Text(column[0]), justify="right", overflow="fold", no_wrap=kept_whole)
        for row in list(zip(*columns[:keys], *part, strict=True))[1:]:
            shown.add_row(*map(Text, row))
        console.print(shown, "")


def _is_numbers(column: list[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in column[1:])


def _least_width(column: list[str]) -> int:
    widest = max(map(cell_len, column))
    return _GAP + (widest if _is_numbers(column) else min(widest, _TEXT_WIDTH))


def _fitting(columns: list[list[str]], room: int) -> Iterator[list[list[str]]]:
    part: list[list[str]] = []
    for column in columns:
        if part and sum(map(_least_width, [*part, column])) > room:
            yield part
            part = []
        part.append(column)
    yield part
