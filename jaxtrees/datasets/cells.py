"""Read a file's cells into a DataFrame whose index holds row numbers, counted from 1.

The cells are text, except those of a Parquet file, which keep their types.
"""

import csv
import io
import warnings
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

TEXT = "string[pyarrow]"


def text_cells(path: Path, first_row: int) -> tuple[pd.DataFrame, str]:
    """The cells, and their delimiter: the one that cuts the header into the most cells."""
    from bs4 import UnicodeDammit  # Imported here, so that reading other formats does not load it.

    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    if "\0" in text:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    lines = io.StringIO(text, newline=None).readlines()
    filled = (n for n in range(first_row - 1, len(lines)) if lines[n].strip())
    start = next(filled, len(lines))
    # Skip a line such as "sep=;", with which Excel names the delimiter.
    start += any(line.strip()[:-1] == "sep=" for line in lines[start : start + 1])
    if start >= len(lines):
        raise ValueError(f"Cannot read {path}: it holds nothing from row {first_row} on.")
    delimiter = max(",;\t|", key=lambda mark: len(next(csv.reader([lines[start]], delimiter=mark))))
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=delimiter != "\t")
    width, last = 0, 0
    # pandas would pad a short row with blanks, wherever its cells went missing.
    for row in reader:
        width = width or len(row)
        if any(cell.strip() for cell in row[width:]) or (len(row) < width and "".join(row).strip()):
            raise ValueError(
                f"{path}, line {start + last + 1}: {len(row)} cells, starting with "
                f"{row[0][:40]!r}, and the header on line {start + 1} has {width}. If a title is "
                "above the header, set data.header_row. Text that holds the delimiter needs quotes."
            )
        last = reader.line_num
    cells = pd.read_csv(
        io.StringIO("".join(lines[start:])),
        sep=delimiter,
        header=None,
        usecols=range(width),
        dtype=TEXT,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=delimiter != "\t",
    )
    return cells.set_axis(cells.index + start + 1), delimiter


def parquet_cells(path: Path) -> pd.DataFrame:
    """The rows are numbered from 2, as if the columns' names were in row 1."""
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(path)
    # Arrow restores a category only if its levels are text.
    columns = (table.schema.pandas_metadata or {}).get("columns", ())
    declared = {str(c["name"]) for c in columns if c["pandas_type"] == "categorical"}
    frame = table.to_pandas().rename(columns=str)
    frame = frame.astype(dict.fromkeys(declared & set(frame), "category"))
    return frame.set_axis(range(2, len(frame) + 2))


def sheet_cells(path: Path, first_row: int, sheet: str | None, decimal: str) -> pd.DataFrame:
    """The cells of a workbook's sheet, with their stored values and not their displayed ones."""
    import openpyxl

    with warnings.catch_warnings(), path.open("rb") as file:
        # These are about styles and extensions, which would be lost only by saving.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        values = _choose_sheet(path, openpyxl.load_workbook(file, data_only=True), sheet)
        formulas = openpyxl.load_workbook(file)[values.title]
    for merged in values.merged_cells.ranges:
        if merged.max_row >= first_row:
            raise ValueError(
                f"{path}, row {merged.min_row}: cells {merged.coord} are merged. Give each its own "
                "value, or, if they are above the header, set data.header_row."
            )
    rows = []
    for row in values.iter_rows(min_row=first_row):
        for cell in row:
            # A formula whose result is empty text has the type "str".
            unset = cell.value is None and cell.data_type == "n"
            if unset and formulas.cell(cell.row, cell.column).data_type == "f":
                raise ValueError(
                    f"{path}, cell {cell.coordinate}: the formula has no stored result. Open the "
                    "workbook in a spreadsheet program, and save it."
                )
        rows.append([_as_text(cell.value, decimal) for cell in row])
    return pd.DataFrame(rows, range(first_row, first_row + len(rows)), dtype=TEXT)


def _choose_sheet(path: Path, book: Workbook, sheet: str | None) -> Worksheet:
    if sheet is not None:
        if str(sheet) not in book.sheetnames:
            raise ValueError(f"{path} has no sheet {sheet!r}. It has {book.sheetnames}.")
        return book[str(sheet)]
    used = [
        page.title
        for page in book.worksheets
        if page.sheet_state == "visible" and any(v is not None for row in page.values for v in row)
    ]
    if len(used) > 1:
        raise ValueError(f"{path} has the sheets {used}. Choose one with data.sheet.")
    return book[used[0]] if used else book.worksheets[0]


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)
