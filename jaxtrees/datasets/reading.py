"""Read a user's table, and refuse one whose numbers would silently become text."""

import csv
import io
from pathlib import Path

import charset_normalizer
import pandas as pd
import pyarrow

from jaxtrees.columns.numerals import is_plain, stray_cell

#: Cells that stand for a missing value. "None" and "null" are left out: they name real levels.
_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "?")


def read_table(path: Path, decimal: str = ".") -> pd.DataFrame:
    """A table whose index holds row numbers as a spreadsheet shows them, the header being row 1."""
    if decimal not in (".", ","):
        raise ValueError(f"data.decimal must be '.' or ',', not {decimal!r}.")
    try:
        frame = (
            _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_text(path)
        )
    except (
        OSError,
        pyarrow.ArrowException,
        pd.errors.ParserError,
        pd.errors.EmptyDataError,
    ) as error:
        raise ValueError(f"Cannot read {path}: {str(error).strip()}") from error
    if frame.empty:
        raise ValueError(f"{path} has no rows of data.")
    if frame.columns.has_duplicates:
        raise ValueError(
            f"{path} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}."
        )
    return pd.DataFrame(
        {
            name: _typed(f"{path}, column {name!r}", column, decimal)
            for name, column in frame.items()
        }
    )


def _read_parquet(path: Path) -> pd.DataFrame:
    frame = pd.read_parquet(path).rename(columns=str)
    return frame.set_axis(range(2, len(frame) + 2))


def _read_text(path: Path) -> pd.DataFrame:
    match = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if match is None:
        raise ValueError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
    text = str(match)
    skipped = text[: len(text) - len(text.lstrip())].count("\n")
    header = text.lstrip().split("\n", 1)[0].split("\r", 1)[0]
    delimiter = max(",;\t|", key=lambda mark: len(next(csv.reader([header], delimiter=mark), [])))
    cells = pd.read_csv(
        io.StringIO(text, newline=None),
        sep=delimiter,
        header=None,
        dtype="string[pyarrow]",
        na_filter=False,
        skiprows=skipped,
        skip_blank_lines=False,
        skipinitialspace=delimiter != "\t",
    ).apply(lambda column: column.fillna("").str.strip())
    cells.index += skipped + 1
    # Spreadsheets save rows and columns that were once formatted, though they hold nothing.
    filled = cells != ""
    cells = cells.loc[filled.any(axis=1), filled.any()]
    names = cells.iloc[0] if len(cells) else []
    for place, name in enumerate(names, 1):
        if not name:
            raise ValueError(
                f"{path}, row {cells.index[0]}: column {place} has no name. The first row must "
                "name every column, with no title above it and no column of row numbers."
            )
    return cells.iloc[1:].set_axis(list(names), axis=1)


def _typed(where: str, column: pd.Series, decimal: str) -> pd.Series:
    """Text becomes numbers if every cell is one, and is refused if most cells look like one."""
    if not pd.api.types.is_string_dtype(column) or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    text = column.astype("string[pyarrow]")
    text = text.mask(text.isin(_BLANKS))
    plain = text.str.translate(str.maketrans(",.", ".,")) if decimal == "," else text
    if is_plain(plain).all():
        return plain.astype("float64")
    if text.str.lower().dropna().isin(["true", "false"]).all():
        return text.str.lower().eq("true").astype("float64")
    row = stray_cell(plain)
    if row is not None:
        hint = " If the comma is a decimal mark, add data.decimal=\"','\"." * ("," in plain[row])
        raise ValueError(
            f"{where}, row {row}: {text[row]!r} is not a plain number, unlike its column.{hint}"
        )
    return text
