"""Give a column of text its type: numbers, dates or levels. Where that is in doubt, refuse."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from jaxtrees.columns.numerals import is_plain, stray_cell
from jaxtrees.datasets.cells import TEXT

#: The usual marks of a missing value. "None" and "null" are left out: they are often real levels.
_BLANKS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "?")
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d.*)?"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ANY_DATE = (
    rf"(?i)([a-z]+,? )?(\d{{1,4}}[-/.]\d\d?[-/.]\d{{2,4}}|\d\d?(st|nd|rd|th|\.)?[- ]{_MONTH}[-., ]+"
    rf"\d{{2,4}}|{_MONTH}\.? \d\d?(st|nd|rd|th)?,? \d{{4}})([T, ]+\d\d?:\d\d.*)?"
)
_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")


@dataclass(frozen=True, kw_only=True)
class Notation:
    """How a file writes numbers and dates."""

    decimal: str = "."
    thousands: str | None = None
    #: As for `strptime`. Dates that start with their year need none.
    date_format: str | None = None
    #: What stands for a missing value, besides an empty cell. None takes the usual marks.
    blanks: Sequence[str] | str | None = None

    @property
    def notation(self) -> dict[str, Any]:
        """The fields of `Notation` as a dictionary, without those that a subclass adds."""
        return {field.name: getattr(self, field.name) for field in fields(Notation)}

    def check_notation(self) -> None:
        if self.decimal not in (".", ","):
            raise ValueError(f"data.decimal must be '.' or ',', not {self.decimal!r}.")
        if self.thousands not in {None, ".", ",", " ", "'"} - {self.decimal}:
            raise ValueError(
                "data.thousands must be a point, a comma, a space or an apostrophe, and differ "
                f"from data.decimal. It is {self.thousands!r}."
            )

    def parse(self, where: str, column: pd.Series) -> pd.Series:
        """Text becomes numbers or dates if every cell is one, and is refused if only most are.

        Errors start with `where`, which names the file and the column.
        """
        column = self._without_blanks(column)
        if _is_text(column):
            column = self._parse_text(where, column)
        if pd.api.types.is_float_dtype(column) and np.isinf(column).any():
            raise ValueError(f"{where}, row {np.isinf(column).idxmax()}: the value is infinite.")
        return column

    def as_levels(self, column: pd.Series) -> pd.Series:
        """A category, whatever its cells look like."""
        return self._without_blanks(column).astype("category")

    def _without_blanks(self, column: pd.Series) -> pd.Series:
        if self.blanks is not None and column.dtype.kind in "iuf":
            # A mark such as -999 is a number in a file that has types.
            marks = pd.to_numeric(pd.Series(listed(self.blanks)), errors="coerce").dropna()
            return column.mask(column.isin(marks)) if len(marks) else column
        if not _is_text(column):
            return column
        text = column.astype(TEXT)
        return text.mask(
            text.isin(["", *(_BLANKS if self.blanks is None else listed(self.blanks))])
        )

    def _parse_text(self, where: str, text: pd.Series) -> pd.Series:
        plain, filled = self._in_plain_notation(text), text.dropna()
        if is_plain(plain).all():
            return _as_numbers(where, plain)
        if filled.str.lower().isin(["true", "false"]).all():
            return text.str.lower().eq("true").astype("float64")
        if filled.isin(_ERRORS).any():
            row = filled.isin(_ERRORS).idxmax()
            raise ValueError(f"{where}, row {row}: {text[row]!r} is a spreadsheet's error.")
        dates = self._dates(where, text)
        if dates is not None:
            return dates
        row = stray_cell(plain)
        if row is not None:
            hint = (
                " If the comma is a decimal mark, add data.decimal=\"','\"; if it groups "
                "thousands, data.thousands=\"','\"."
            ) * ("," in text[row] and self.decimal == ".")
            raise ValueError(
                f"{where}, row {row}: {text[row]!r} is not a plain number, unlike its column.{hint}"
                " If the column holds levels, name it in data.categorical."
            )
        return text

    def _in_plain_notation(self, text: pd.Series) -> pd.Series:
        """Rewrite numbers with an ASCII minus, a decimal point and no thousands separators."""
        text = text.str.replace("−", "-")
        if self.thousands:
            mark = {" ": "[ \u00a0\u202f]", "'": "['’]"}.get(self.thousands)
            mark = mark or re.escape(self.thousands)
            grouped = rf"[+\-]?\d{{1,3}}({mark}\d{{3}})+({re.escape(self.decimal)}\d*)?"
            text = text.mask(
                text.str.fullmatch(grouped).fillna(False), text.str.replace(mark, "", regex=True)
            )
        return text.str.translate(str.maketrans(",.", ".,")) if self.decimal == "," else text

    def _dates(self, where: str, text: pd.Series) -> pd.Series | None:
        """The dates, or None unless most cells are dates. Times with a zone become UTC."""
        filled = text.dropna()
        iso = filled.str.fullmatch(_ISO_DATE)
        form = "ISO8601" if iso.mean() > 0.5 else self.date_format
        dates = pd.Series(pd.NaT, text.index)
        if form is not None:
            dates = pd.to_datetime(text, format=form, errors="coerce", utc=True).dt.tz_convert(None)
        unread = dates.isna() & text.notna()
        if not unread.any():
            return dates
        if (iso | filled.str.fullmatch(_ANY_DATE) | ~unread[filled.index]).mean() <= 0.5:
            return None
        row, like = unread.idxmax(), self.date_format or "2024-12-31"
        raise ValueError(
            f"{where}, row {row}: {text[row]!r} is not a date like {like}. Give the column's form, "
            "as in data.date_format=%d/%m/%Y, or name it in data.categorical."
        )


def listed(names: Sequence[str] | str | None) -> list[str]:
    """The value of a key that takes one name or several, as a list."""
    if names is None:
        return []
    return [str(name) for name in (names if isinstance(names, list | tuple) else [names])]


def _as_numbers(where: str, plain: pd.Series) -> pd.Series:
    """Refuse codes that would merge as numbers: by leading zeros, or past float64's 16 digits."""
    numbers = plain.astype("float64")
    codes = plain[plain.str.fullmatch(r"\d+").fillna(False)]
    if codes.str.match(r"0\d|\d{16}").any():
        codes = codes.drop_duplicates()
        repeated = numbers[codes.index].duplicated()
        if repeated.any():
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
    if not _is_text(cells.astype(object)):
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


def describe(column: pd.Series) -> dict[str, object]:
    """How a typed column was read."""
    filled = column.dropna()
    if filled.empty:
        kind, values = "empty", ""
    elif column.dtype.kind in "iuf":
        kind, values = "number", f"{filled.min():.6g} to {filled.max():.6g}"
    elif column.dtype.kind in "Mm":
        kind = "date" if column.dtype.kind == "M" else "duration"
        values = f"{filled.min()} to {filled.max()}".replace(" 00:00:00", "")
    else:
        counts = filled.value_counts()
        kind, values = "category", ", ".join(str(level)[:20] for level in counts.index[:3])
        values += ", …" * (len(counts) > 3)
    blanks = len(column) - len(filled)
    return {"read as": kind, "blanks": blanks, "distinct": filled.nunique(), "values": values}


def _is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"
