"""Read a user's table, and refuse one whose columns would silently change their type."""

import csv
import difflib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd
import pyarrow

from jaxtrees.base.arguments import as_int
from jaxtrees.datasets.cells import parquet_cells, sheet_cells, text_cells
from jaxtrees.datasets.values import Notation, listed

_UNREADABLE = (
    *(OSError, csv.Error, pd.errors.ParserError, pd.errors.EmptyDataError),
    *(pyarrow.ArrowException, BadZipFile, ParseError, KeyError),
)
_TOTAL = r"(?i)(grand |sub-? ?)?(totals?|sum|average|mean):?( \(.*\))?"


@dataclass(frozen=True, kw_only=True)
class Source(Notation):
    """A CSV, TSV, Parquet or xlsx file, and where its table lies."""

    path: str
    #: The sheet to read, which is needed if a workbook has several in use.
    sheet: str | None = None
    #: Rows above this one are skipped.
    header_row: int = 1
    #: Rows to skip at the end. Unless it is 0, a last row that looks like totals is refused.
    footer_rows: int | None = None
    #: Columns that hold levels, even if they look like numbers or dates.
    categorical: Sequence[str] | str = ()

    @property
    def location(self) -> Path:
        return Path(str(self.path)).expanduser()

    def cells(self) -> pd.DataFrame:
        """The named columns, untyped. The index holds row numbers as a spreadsheet shows them."""
        return self._contents[0]

    @property
    def form(self) -> str:
        """The file's format, with the delimiter if it is text."""
        return self._contents[1]

    @cached_property
    def _contents(self) -> tuple[pd.DataFrame, str]:
        self.check_notation()
        path, first = self.location, as_int("data.header_row", self.header_row, 1)
        suffix = path.suffix.lower()
        if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
            raise ValueError(f"Cannot read {path}: save it as .xlsx or .csv.")
        try:
            if suffix in (".parquet", ".pq"):
                frame, form = parquet_cells(path), "Parquet"
            elif suffix in (".xlsx", ".xlsm"):
                cells = sheet_cells(path, first, self.sheet, self.decimal)
                frame, form = self._name_columns(cells), "a workbook"
            else:
                cells, delimiter = text_cells(path, first)
                frame, form = self._name_columns(cells), f"text split by {delimiter!r}"
        except _UNREADABLE as error:
            raise ValueError(f"Cannot read {path}: {str(error).strip()}") from error
        frame = frame.iloc[: max(len(frame) - self._footer, 0)]
        if frame.empty:
            raise ValueError(f"{path} has no rows of data.")
        if frame.columns.has_duplicates:
            twice = frame.columns[frame.columns.duplicated()][0]
            raise ValueError(f"{path} has two columns named {twice!r}.")
        return frame, form

    def typed(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells with each column converted to numbers, dates or levels."""
        levels = listed(self.categorical)
        return pd.DataFrame(
            {
                name: self.as_levels(column)
                if name in levels
                else self.parse(self._where(name), column)
                for name, column in cells.items()
            }
        )

    def require(self, names: Iterable[str], columns: Iterable[str]) -> None:
        """Raise a ValueError that suggests the nearest column, if one is absent."""
        known = list(columns)
        for name in names:
            if name not in known:
                (nearest,) = difflib.get_close_matches(name, known, 1, 0)
                alike = [other for other in known if other.casefold() == name.casefold()]
                raise ValueError(
                    f"{self.path} has no column {name!r}. Did you mean {[*alike, nearest][0]!r}?"
                )

    def _where(self, column: Hashable) -> str:
        """How an error about a column starts."""
        return f"{self.path}, column {column!r}"

    def _name_columns(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The rows below the header, with the header's cells as their columns' names."""
        cells = cells.apply(lambda column: column.fillna("").str.strip())
        # Spreadsheets save rows and columns that were once formatted, though they hold nothing.
        filled = cells != ""
        cells = cells.loc[filled.any(axis=1), filled.any()]
        if len(cells) < 2:
            return pd.DataFrame()
        names, body = cells.iloc[0], cells.iloc[1:]
        for place, name in enumerate(names, 1):
            if not name:
                raise ValueError(
                    f"{self.path}, row {cells.index[0]}: column {place} has no name. Remove a "
                    "column of row numbers; if a title is above the header, set data.header_row."
                )
        repeated = body.eq(names).all(axis=1)
        if repeated.any():
            raise ValueError(f"{self.path}, row {repeated.idxmax()}: the header is repeated.")
        self._refuse_totals(names, body)
        return body.set_axis(list(names), axis=1)

    def _refuse_totals(self, names: pd.Series, body: pd.DataFrame) -> None:
        skipped = self._footer
        if self.footer_rows == 0 or skipped >= len(body):
            return
        last = body.iloc[-1 - skipped]
        for place in last.index[last.str.fullmatch(_TOTAL)]:
            if (body[place] == last[place]).sum() == 1:
                keep = "" if skipped else ", or keep it with 0"
                raise ValueError(
                    f"{self._where(names[place])}, row {last.name}: {last[place]!r} looks "
                    f"like a row of totals. Skip it with data.footer_rows={skipped + 1}{keep}."
                )

    @property
    def _footer(self) -> int:
        return as_int("data.footer_rows", self.footer_rows or 0, 0)
