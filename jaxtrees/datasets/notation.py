"""How a file writes numbers and blanks: as the user says, or as its cells leave no doubt of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from jaxtrees.columns.numerals import PLAIN

#: The usual marks of a missing value, and those that are one only among numbers or dates, since
#: they are often real levels.
_BLANKS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "?", r"\N", "<NA>", "NaT")
_BLANK_AMONG_NUMBERS = ("null", "None")
#: Each decimal mark, with a mark that may group thousands beside it.
_WAYS = [(",", None), (".", ","), (",", "."), (".", " "), (",", " "), (".", "'")]
_GROUPING = {" ": "[ \u00a0\u202f]", "'": "['’]", ".": r"\.", ",": ","}


@dataclass(frozen=True, kw_only=True)
class Notation:
    """How a file writes its values."""

    decimal: str = "."
    thousands: str | None = None
    #: As for `strptime`. Dates that can be read in only one way need none.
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
        if self.thousands not in {None, *_GROUPING} - {self.decimal}:
            raise ValueError(
                "data.thousands must be a point, a comma, a space or an apostrophe, and differ "
                f"from data.decimal. It is {self.thousands!r}."
            )

    def marks(self, among_numbers: bool) -> list[str]:
        """The texts that stand for a missing value."""
        if self.blanks is not None:
            return ["", *listed(self.blanks)]
        return ["", *_BLANKS, *_BLANK_AMONG_NUMBERS * among_numbers]

    def in_plain_notation(self, text: pyarrow.Array) -> pyarrow.Array:
        """Rewrite numbers with an ASCII minus, a decimal point and no grouped thousands."""
        text = pc.replace_substring(text, "−", "-")
        if self.thousands:
            mark = _GROUPING[self.thousands]
            grouped = rf"^[+\-]?[1-9]\d{{0,2}}({mark}\d{{3}})+({re.escape(self.decimal)}\d*)?$"
            joined = pc.replace_substring_regex(text, mark, "")
            text = pc.if_else(pc.match_substring_regex(text, grouped), joined, text)
        if self.decimal == ",":
            # A point is then no decimal mark, so it must not pass for one.
            text = pc.replace_substring(pc.replace_substring(text, ".", "'"), ",", ".")
        return text

    def cleaned(self, text: pyarrow.Array) -> pyarrow.Array:
        """Cells that may be numbers, in plain notation, with null for a blank."""
        text = pc.utf8_trim_whitespace(text)
        blank = pc.is_in(text, pyarrow.array(self.marks(among_numbers=True), text.type))
        return self.in_plain_notation(pc.if_else(blank, None, text))

    def are_numbers(self, columns: list[pyarrow.Array]) -> Bool[np.ndarray, " columns"]:
        """Whether each column holds nothing but numbers and blanks."""
        plain = pc.match_substring_regex(
            self.cleaned(pyarrow.concat_arrays(columns)), f"^(?:{PLAIN})$"
        )
        owner = np.repeat(np.arange(len(columns)), [len(column) for column in columns])
        return np.bincount(owner[~np.asarray(plain.fill_null(True))], minlength=len(columns)) == 0

    def settled_by(self, columns: list[pyarrow.Array], decimal_commas: bool) -> Notation:
        """The one notation that makes numbers of more of these columns, or else this one.

        `decimal_commas` says whether a comma within a cell may be a decimal mark.
        """
        if self.thousands or not columns:
            return self
        numeric = self.are_numbers(columns)
        others = [column for column, known in zip(columns, numeric, strict=True) if not known]
        if not others:
            return self
        ways = [
            replace(self, decimal=decimal, thousands=thousands)
            for decimal, thousands in _WAYS
            if self.decimal in (".", decimal)
        ]
        fits = np.array([way.are_numbers(others) for way in ways])
        doubted = [column for column, fit in zip(others, fits.any(0), strict=True) if fit]
        ways = [way for way, fit in zip(ways, fits[:, fits.any(0)].all(1), strict=True) if fit]
        if not doubted or not ways:
            return self
        cells = pyarrow.concat_arrays(doubted)
        first, *rest = (to_floats(way.cleaned(cells)) for way in ways)
        if not all(np.array_equal(first, other, equal_nan=True) for other in rest):
            return self  # As for 1,234 alone.
        # The columns that were numbers already must stay so.
        ways = [way for way in ways if way.are_numbers(columns)[numeric].all()]
        return next((way for way in ways if decimal_commas or way.decimal == self.decimal), self)


def to_floats(plain: pyarrow.Array) -> Float[np.ndarray, " cells"]:
    """Null becomes NaN. Text that is no number raises an ArrowInvalid."""
    return plain.cast(pyarrow.float64()).to_numpy(zero_copy_only=False)


def listed(names: Sequence[str] | str | None) -> list[str]:
    """The value of a key that takes one name or several, as a list."""
    if names is None:
        return []
    return [str(name) for name in (names if isinstance(names, list | tuple) else [names])]
