"""Give a file's column of text its type: numbers, times or levels. Refuse one that is in doubt."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd
import pyarrow
import pyarrow.compute as pc

from jaxtrees.columns.numerals import is_plain, may_be_number, stray_cell
from jaxtrees.columns.text import TEXT, Distinct
from jaxtrees.columns.times import Order, UnclearDateError, may_be_time, plain_dates, read_times
from jaxtrees.datasets.notation import Notation, listed, to_floats

_FEW_TEXTS = 1024
_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


class Typed(NamedTuple):
    """A column with its type, and the order in which it wrote day, month and year."""

    values: pd.Series
    order: Order | None = None


def is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def single_values(where: str, column: pd.Series) -> pd.Series:
    """Refuse a column of lists or records, as Parquet can hold."""
    for row, cell in column.dropna().head(1).items():
        if not isinstance(cell, Hashable):
            raise ValueError(
                f"{where}, row {row}: the cell holds several values. Name the column in data.drop."
            )
    return column


def as_levels(column: pd.Series, notation: Notation) -> pd.Series:
    """A category, whatever its cells look like."""
    return _filled(column, notation).as_category() if is_text(column) else column.astype("category")


def parse(where: str, column: pd.Series, notation: Notation, order: Order | None = None) -> Typed:
    """Text becomes numbers or times if every cell is one, and is refused if only most are.

    Errors start with `where`, which names the file and the column.
    """
    levels = _filled(column, notation)
    if len(levels.text) <= _FEW_TEXTS and not notation.date_format:
        texts = levels.text.tolist()
        if texts and not any(map(_may_be_value, texts)):
            return Typed(levels.as_category())
    if len(levels.text) and (dates := plain_dates(levels.text)) is not None:
        return Typed(levels.spread(dates))
    filled = levels.without(levels.text.isin(notation.marks(among_numbers=True)))
    if filled.text.empty and not levels.text.empty:
        return Typed(levels.as_category())
    text = filled.text
    plain = pd.Series(notation.in_plain_notation(pyarrow.array(text)), text.index, TEXT)
    if is_plain(plain).all():
        return Typed(filled.spread(_as_numbers(where, plain)))
    if text.str.lower().isin(["true", "false"]).all():
        return Typed(filled.spread(text.str.lower().eq("true").astype("float64")))
    if (failed := text.isin(_ERRORS)).any():
        row = failed.idxmax()
        raise ValueError(f"{where}, row {row}: {text[row]!r} is a spreadsheet's error.")
    try:
        if times := read_times(text, order, notation.date_format):
            zoned = isinstance(times.values.dtype, pd.DatetimeTZDtype)
            values = times.values.dt.tz_convert(None) if zoned else times.values
            return Typed(filled.spread(values), times.order)
    except UnclearDateError as error:
        raise ValueError(
            f"{where}, row {error.label}: {error}. Give the column's form, as in "
            "data.date_format=%d/%m/%Y, or name it in data.categorical."
        ) from None
    if (row := stray_cell(plain, filled.counts)) is not None:
        raise ValueError(
            f"{where}, row {row}: {text[row]!r} is not a plain number, unlike its column. "
            f"{_remedy(text[row], notation)} If the column holds levels, name it in "
            "data.categorical."
        )
    return Typed(levels.as_category())


@lru_cache(_FEW_TEXTS)
def _may_be_value(text: str) -> bool:
    """A quick test, which spares a column of words the work of `parse`."""
    flag = text.lower() in ("true", "false")
    return flag or text in _ERRORS or may_be_number(text) or may_be_time(text)


def _remedy(cell: str, notation: Notation) -> str:
    if "," in cell and notation.decimal == ".":
        return (
            "If the comma is a decimal mark, add data.decimal=\"','\"; if it groups thousands, "
            "data.thousands=\"','\"."
        )
    if "." in cell and notation.decimal == ",":
        return "If the decimal mark is a point, add data.decimal='.'."
    return "If it stands for a missing value, add it to data.blanks."


def _filled(column: pd.Series, notation: Notation) -> Distinct:
    distinct = Distinct.of(column)
    marks = pyarrow.array(notation.marks(among_numbers=False), pyarrow.large_string())
    return distinct.without(pc.is_in(pyarrow.array(distinct.text.array), marks))


def without_marked_numbers(cells: pd.DataFrame, notation: Notation) -> pd.DataFrame:
    """A mark such as -999 is a number by now, however the file wrote it."""
    marks = pd.to_numeric(
        pd.Series(listed(notation.blanks), dtype=object), errors="coerce"
    ).dropna()
    if marks.empty:
        return cells
    marked = cells.select_dtypes("number").isin(marks.tolist())
    return cells.assign(
        **{name: cells[name].mask(marked[name]) for name in marked.columns[marked.any()]}
    )


def _as_numbers(where: str, plain: pd.Series) -> pd.Series:
    """Refuse codes that would merge as numbers: by leading zeros, or past float64's 16 digits."""
    numbers = pd.Series(to_floats(pyarrow.array(plain)), plain.index)
    codes = plain[plain.str.fullmatch(r"\d+")].drop_duplicates()
    if (repeated := numbers[codes.index].duplicated()).any():
        row = repeated.idxmax()
        twin = codes[numbers[codes.index] == numbers[row]].iloc[0]
        raise ValueError(
            f"{where}, row {row}: {codes[row]!r} and {twin!r} would be read as one number. "
            "If the column holds codes, name it in data.categorical."
        )
    return numbers


def as_spelt_in(where: str, column: pd.Series, levels: Sequence[Hashable]) -> pd.Series:
    """Respell a category's cells as the training `levels` spell them.

    Programs write 10 as 10.0, or TRUE as True. A cell that differs from a level in its leading
    zeros may be another code, so it is refused.
    """
    known, cells = pd.Series([v for v in levels if isinstance(v, str)], dtype=TEXT), column.dropna()
    if not is_text(cells.astype(object)):
        return column

    def twins(form: Callable[[pd.Series], pd.Series]) -> pd.Series:
        """For each cell that is no level, the level that equals it once `form` reduces both."""
        by_form = known.set_axis(form(known))[lambda s: s.index.notna()].groupby(level=0).first()
        return form(cells[~cells.isin(known)].astype(TEXT)).map(by_form).dropna()

    respelt = twins(lambda text: text.str.lower().str.extract(r"^(true|false|-?\d+)(?:\.0+)?$")[0])
    doubtful = twins(lambda text: text.str.extract(r"^0*(\d+)(?:\.0+)?$")[0]).drop(
        respelt.index, errors="ignore"
    )
    if len(doubtful):
        row = doubtful.index[0]
        raise ValueError(
            f"{where}, row {row}: training had no {cells[row]!r}, but it had {doubtful[row]!r}. "
            "Write the codes with the same leading zeros."
        )
    return respelt.combine_first(column.astype(TEXT)).astype("category") if len(respelt) else column
