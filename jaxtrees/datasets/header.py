"""Find a table's header among the first rows of a text file or a sheet, and name its columns."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow
from jaxtyping import Int

from jaxtrees.columns.times import may_be_time
from jaxtrees.datasets.notation import Notation

#: Some rows of cells, without the spaces around them.
type Rows = list[list[str]]
#: So many rows from the start, or from a header that was named, are enough to find the layout.
HEAD = 60
#: No name; or the one that pandas gives such a column, and writes if the table is saved again.
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?)?")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


class Block(NamedTuple):
    """Some rows of a table as text. An empty cell is null."""

    #: Their numbers, as a spreadsheet shows them.
    rows: Int[np.ndarray, " rows"]
    columns: list[pyarrow.Array]


def as_columns(rows: Rows) -> list[pyarrow.Array]:
    """Rows of one length as the columns of a `Block`."""
    return [
        pyarrow.array([c or None for c in cells], pyarrow.string())
        for cells in zip(*rows, strict=True)
    ]


class Header(NamedTuple):
    """Where a table starts, and what its columns are called."""

    #: The number of rows above the data.
    above: int
    #: One for each cell of a row, and empty for a column that should hold nothing.
    names: list[str]
    #: The leading columns that label the rows, as pandas and R write them.
    row_names: list[str]
    #: What was found without being told, for the summary.
    notes: list[str]


@dataclass(frozen=True)
class HeaderKeys:
    """What the user has said of the header, and the file to name in a message."""

    path: Path
    row: int | None
    names: list[str]
    #: The columns that other keys name, such as the target.
    wanted: list[str]

    def start(self, rows: Rows) -> int:
        """The place of the header, or of the data if there is none. Titles are passed over."""
        filled = [sum(map(bool, row)) for row in rows]
        first = next((i for i in range((self.row or 1) - 1, len(rows)) if filled[i]), None)
        if first is None:
            raise ValueError(
                f"Cannot read {self.path}: it holds nothing from row {self.row or 1} on."
            )
        if self.row or self.names:
            return first
        if (naming := self._row_of_wanted(rows)) is not None:
            return naming
        widest = max(filled)
        top = len(list(takewhile(lambda count: count <= max(widest - 2, 1), filled)))
        if top in (0, len(rows)) or not any(filled[top + 1 :]):
            return first
        lone_cells = max(filled[:top]) == 1 and widest > 2 and not any(map(_is_number, rows[top]))
        return top if lone_cells or not filled[top - 1] else first

    def _row_of_wanted(self, rows: Rows) -> int | None:
        """The only row that holds the wanted names, if it is the first or has no numbers."""
        places = [i for i, row in enumerate(rows) if any(name in row for name in self.wanted)]
        if (
            len(places) != 1
            or any(map(_is_value, self.wanted))
            or sum(map(any, rows[places[0] :])) < 2
        ):
            return None
        return None if places[0] and any(map(_is_value, rows[places[0]])) else places[0]

    def find(self, rows: Rows, quoted: bool = False, commas: bool = False) -> Header:
        """Raise a ValueError if the rows have no header, or one that leaves a doubt.

        The flags say whether rows start with a quotation mark, and whether commas split them.
        """
        start, notes = self.start(rows), []
        if not self.row and any(any(row) and row[0][:4] != "sep=" for row in rows[:start]):
            notes.append(f"The rows above row {start + 1} were skipped as a title.")
        above = start if self.names and not self.row else start + 1
        names, body = self.names or rows[start], [row for row in rows[above:] if any(row)]
        if not body:
            raise ValueError(f"{self.path} has no rows of data.")
        width = Counter(map(len, body)).most_common(1)[0][0]
        one_short = not self.names and width == len(names) + 1 and names[0]
        if one_short and _has_row_names(body, width, quoted, commas):
            names = ["", *names]
        named = max(place for place, name in enumerate(names, 1) if name)
        # Rows that all end in delimiters are read at their own width, which is quicker.
        if width >= named and not any(any(row[named:]) for row in body):
            names = names[:named] + [""] * (width - named)
        told = self.row or self.names or self._row_of_wanted(rows) == start
        if not told and _is_data(names, [row for row in body if len(row) == width]):
            raise ValueError(
                f"{self.path}, row {start + 1}: {', '.join(names[:4])[:60]!r} looks like data, not "
                "like a header. Name the columns, as in data.columns=[a,b,c]; or, if these are "
                f"their names, add data.header_row={start + 1}."
            )
        unnamed = takewhile(lambda j: _UNNAMED.fullmatch(names[j]), range(named - 1))
        labels = {j: _label(j, names) for j in unnamed if any(any(r[j : j + 1]) for r in body)}
        names = [labels.get(place, name) for place, name in enumerate(names)]
        return Header(above, names, list(labels.values()), notes)


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _is_value(cell: str) -> bool:
    return _is_number(cell) or may_be_time(cell)


def _label(place: int, names: list[str]) -> str:
    """A column's name, or else one like pandas' that no other column has."""
    label = names[place] or f"Unnamed: {place}"
    return label if names[place] or label not in names else f"{label}.{len(names)}"


def _has_row_names(body: Rows, width: int, quoted: bool, commas: bool) -> bool:
    """Whether a header that is one cell short lacks the first name, as R's does.

    It may as well lack the last, or each row may have a comma within a cell.
    """
    first = [row[0] for row in body]
    if not (any(len(row) == width and row[-1] for row in body) and len({*first}) == len(first) > 1):
        return False
    if all(map(str.isdecimal, first)):
        return quoted or (
            width > 2 and first == [str(int(first[0]) + i) for i in range(len(first))]
        )
    return (quoted or not commas) and all(cell and not _is_number(cell) for cell in first)


def _is_data(names: list[str], body: Rows) -> bool:
    """Whether a would-be header has numbers, dates and levels above their like."""
    numbers, repeated, others, dated = [], 0, 0, False
    for name, cells in _columns(names, body):
        if 2 * sum(map(may_be_time, cells)) > len(cells):
            if not may_be_time(name):
                return False
            dated = True
        elif 2 * sum(map(_is_number, cells)) > len(cells):
            if _is_number(name):
                numbers.append(float(name.replace(",", ".")))
            elif name not in Notation().marks(among_numbers=True):
                return False
        else:
            repeated, others = repeated + (name in cells), others + (name not in cells)
    if dated or not numbers:
        return dated or (len(body) > 2 and 2 * repeated > repeated + others > 1)
    # Positions, years and wavelengths are names that rise steadily.
    steps = [b - a for a, b in pairwise(numbers)]
    steady = bool(steps) and min(steps) > 0 and (len(steps) > 4 or set(steps) == {1})
    return repeated > 0 or not steady


def _columns(names: list[str], body: Rows) -> Iterator[tuple[str, list[str]]]:
    """Each name with the filled cells below it. A wide table is judged by its first columns."""
    for place, name in enumerate(names[:200]):
        if name and (cells := [row[place] for row in body if place < len(row) and row[place]]):
            yield name, cells
