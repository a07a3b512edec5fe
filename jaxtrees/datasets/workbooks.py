"""Read a sheet of an xlsx workbook as text. Cells give their values, whatever their format."""

import warnings
import zipfile
from collections.abc import Collection
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
from openpyxl import Workbook
from openpyxl.worksheet.worksheet import Worksheet

from jaxtrees.datasets.header import HEAD, Block, Header, HeaderKeys, as_columns
from jaxtrees.datasets.unpacking import check_expansion

#: A workbook is held in memory whole, at many times the size of its XML. These bound the bytes
#: of that, and the rows times the columns in use.
MAX_BYTES, MAX_CELLS = 2**29, 2**25


def read_sheet(
    file: Path, keys: HeaderKeys, sheet: str | None, decimal: str
) -> tuple[Header, Block]:
    """The header, and all rows below it. Numbers are written with this decimal mark.

    Unless a sheet is named, it is the only one in use, or the only one with the wanted columns.
    """
    with zipfile.ZipFile(file) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
    check_expansion(keys.path, size, file.stat().st_size)
    _check_size(keys.path, size, MAX_BYTES, "bytes")
    page, notes = _choose_sheet(keys.path, _load(file, data_only=True), sheet, keys.wanted)
    # `iter_rows` would make every cell up to the farthest one that was ever formatted.
    filled = {at: cell.value for at, cell in page._cells.items() if cell.value is not None}
    numbers, columns = (sorted({at[axis] for at in filled}) for axis in (0, 1))
    _check_size(keys.path, len(numbers) * len(columns), MAX_CELLS, "cells")

    def text_of(row: int) -> list[str]:
        return [_as_text(filled.get((row, column)), decimal) for column in columns]

    head = range(1, min(max([keys.row or 0, *numbers[:1]]) + HEAD, max(numbers, default=0) + 1))
    in_use = set(numbers)
    header = keys.find([text_of(row) if row in in_use else [] for row in head])
    _refuse_merged_cells(keys.path, page, header, columns)
    _refuse_bare_formulas(keys.path, file, page, header.above)
    rows = [row for row in numbers if row > header.above]
    header.notes[:0] = notes
    return header, Block(np.array(rows), as_columns([text_of(row) for row in rows]))


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise ValueError(
            f"{path} would expand to {size:,} {unit}, and a workbook's limit is {limit:,}. "
            "Save the table as CSV."
        )


def _load(file: Path, data_only: bool) -> Workbook:
    with warnings.catch_warnings(), file.open("rb") as content:
        # These are about styles and extensions, which would be lost only by saving.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        return openpyxl.load_workbook(content, data_only=data_only)


def _refuse_merged_cells(path: Path, page: Worksheet, header: Header, columns: list[int]) -> None:
    """pandas merges equal row names, which are no part of the table."""
    labels = [c for c, name in zip(columns, header.names, strict=False) if name in header.row_names]
    for merged in page.merged_cells.ranges:
        if merged.max_row >= header.above and merged.max_col not in labels:
            raise ValueError(
                f"{path}, row {merged.min_row}: cells {merged.coord} are merged. Give each its own "
                "value, or, if they are above the header, set data.header_row."
            )


def _refuse_bare_formulas(path: Path, file: Path, page: Worksheet, first_row: int) -> None:
    # A formula whose result is empty text has the type "str".
    unset = [c for c in page._cells.values() if c.value is None and c.data_type == "n"]
    if unset := [cell for cell in unset if cell.row >= first_row]:
        formulas = _load(file, data_only=False)[page.title]
        for cell in unset:
            if formulas.cell(cell.row, cell.column).data_type == "f":
                raise ValueError(
                    f"{path}, cell {cell.coordinate}: the formula has no stored result. Open the "
                    "workbook in a spreadsheet program, and save it."
                )


def _choose_sheet(
    path: Path, book: Workbook, sheet: str | None, wanted: Collection[str]
) -> tuple[Worksheet, list[str]]:
    """The sheet, and a note if it was picked from several."""
    if sheet is not None:
        if str(sheet) not in book.sheetnames:
            raise ValueError(f"{path} has no sheet {sheet!r}. It has {book.sheetnames}.")
        return book[str(sheet)], []
    used = [
        page.title
        for page in book.worksheets
        if page.sheet_state == "visible" and any(c.value is not None for c in page._cells.values())
    ]
    if len(used) < 2:
        return book[used[0]] if used else book.worksheets[0], []
    tables = [title for title in used if _may_be_table(book[title], wanted)]
    if len(tables) != 1:
        raise ValueError(f"{path} has the sheets {used}. Choose one with data.sheet.")
    return book[tables[0]], [f"Of the sheets {used}, only {tables[0]!r} can hold the table."]


def _may_be_table(page: Worksheet, wanted: Collection[str]) -> bool:
    """Whether a sheet names these columns. If there are none, any but a column of notes may."""
    cells = {at: cell.value for at, cell in page._cells.items() if cell.value is not None}
    if wanted:
        return {str(value).strip() for value in cells.values()}.issuperset(wanted)
    return len({column for _, column in cells}) > 1 or {*map(type, cells.values())} != {str}


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value).strip()
