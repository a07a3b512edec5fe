"""Open a user's file, whatever its format, and give its rows whole or in pieces."""

import csv
import difflib
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress
from pathlib import Path
from xml.etree.ElementTree import ParseError

import pandas as pd
import pyarrow

from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import intruders, unpacking
from jaxtrees.datasets.delimited import Delimited, as_utf8
from jaxtrees.datasets.header import Block, Header, HeaderKeys
from jaxtrees.datasets.notation import Notation, listed
from jaxtrees.datasets.pieces import are_numeric, as_frames, sample_of
from jaxtrees.datasets.regular import read_regular
from jaxtrees.datasets.typed_files import ARROW, arff_table, arrow_pieces

_UNREADABLE = (
    *(OSError, UnicodeError, csv.Error, pyarrow.ArrowException, ParseError, KeyError),
    *unpacking.DAMAGE,
)


@dataclass
class Opened:
    """A file whose format and layout are known."""

    #: The format, with the delimiter if it is text.
    form: str
    #: The user's keys, with any marks of numbers that the cells have settled.
    notation: Notation
    #: From the columns that must stay text, and whether all pieces will be kept in memory.
    pieces: Callable[[Collection[str], bool], Iterable[pd.DataFrame]]
    header: Header = field(default_factory=lambda: Header(1, [], [], []))
    #: Whether a comma within a cell may be a decimal mark.
    decimal_commas: bool = False


@dataclass(frozen=True, kw_only=True)
class Source(Notation):
    """A file, and where its table lies."""

    path: str
    #: The sheet of a workbook or the file of a zip archive, which is needed if there are several.
    sheet: str | None = None
    #: The row that holds the names. None finds it.
    header_row: int | None = None
    #: The names, for a file that has none. With `header_row`, they replace the file's.
    columns: Sequence[str] | str = ()
    #: Rows to skip at the end. Unless it is 0, a last row that looks like totals is refused.
    footer_rows: int | None = None
    #: Whether quotation marks enclose cells. None says so too, unless a cell seems to hold rows.
    quotes: bool | None = None

    @property
    def location(self) -> Path:
        return Path(str(self.path)).expanduser()

    @property
    def named(self) -> list[str]:
        """The columns that the user has named, and that the table must have."""
        return []

    @cached_property
    def opened(self) -> Opened:
        """Nothing but the first rows of a text file has been read yet."""
        self.check_notation()
        if self.quotes not in (None, True, False):
            raise ValueError(f"data.quotes is true or false, not {self.quotes!r}.")
        with self._naming_the_file():
            file = self.location
            if file.suffix.lower() in unpacking.PACKED:
                file = unpacking.unpack(file, self._scratch, self.sheet)
            return self._open(file)

    def pieces(self, text: Collection[str] = (), whole: bool = False) -> Iterator[pd.DataFrame]:
        """The rows, indexed by their numbers as a spreadsheet shows them.

        In a text file or a sheet, plain numbers are floats already, except in the columns `text`.
        """
        footer = self.footer_rows and as_int("data.footer_rows", self.footer_rows, 0)
        with self._naming_the_file():
            pieces = (piece for piece in self.opened.pieces(text, whole) if len(piece))
            has_totals = footer or self.opened.header.names  # Only people add them.
            for piece in intruders.without_footer(self.path, pieces, footer if has_totals else 0):
                self._refuse_twins(piece.columns)
                yield piece

    def cells(self, text: Collection[str] = ()) -> pd.DataFrame:
        """All pieces as one, in which a column is text if it is so in any of them."""
        opened, pieces = self.opened, list(self.pieces(text, whole=True))
        late = intruders.text_columns(pieces[-1])
        if late != intruders.text_columns(pieces[0]):
            pieces = list(self.pieces([*text, *late], whole=True))
        frame = _joined(pieces)
        # The cell that settles the notation may come late.
        if opened.header.names:
            texts = (frame[name].array for name in late if name not in text)
            columns = [pyarrow.array(t).unique() for t in texts if _starts_like_numbers(t[:20])]
            commas = opened.decimal_commas and bool(columns) and not _has_fractions(frame)
            settled = opened.notation.settled_by(columns, commas)
            if settled != opened.notation:
                opened.notation = settled
                return self.cells(text)
        return frame

    def require(self, names: Iterable[str], columns: pd.Index) -> None:
        """Raise a ValueError that suggests the nearest column, if one is absent."""
        for name in (name for name in names if name not in columns):
            (nearest,) = difflib.get_close_matches(name, columns.tolist(), 1, 0)
            alike = [other for other in columns if other.casefold() == name.casefold()]
            raise ValueError(
                f"{self.path} has no column {name!r}. Did you mean {[*alike, nearest][0]!r}? "
                "If the names are not in the first row, set data.header_row or data.columns."
            )

    def where(self, column: Hashable) -> str:
        """How an error about a column starts."""
        return f"{self.path}, column {column!r}"

    def _open(self, file: Path) -> Opened:
        suffix, notation = file.suffix.lower(), Notation(**self.notation)
        row = None if self.header_row is None else as_int("data.header_row", self.header_row, 1)
        keys = HeaderKeys(self.location, row, listed(self.columns), self.named)
        if suffix in (".xls", ".xlsb", ".ods", ".numbers", ".json", ".jsonl", ".tar", ".7z"):
            raise ValueError(f"Cannot read {self.path}: save it as .csv, .parquet or .xlsx.")
        if suffix in ARROW:
            form = ARROW[suffix]
            file.stat()  # Arrow's own message for an absent file gives only its name.
            return Opened(form, notation, lambda _, whole: arrow_pieces(file, form, whole))
        if suffix == ".arff":
            table = arff_table(as_utf8(file, self._scratch))
            return Opened("ARFF", notation, lambda *_: [table])
        if suffix in (".xlsx", ".xlsm"):
            from jaxtrees.datasets.workbooks import read_sheet  # openpyxl is slow to import.

            header, block = read_sheet(file, keys, self.sheet, self.decimal)
            return self._open_text("a workbook", header, lambda: [block], None)
        file = as_utf8(file, self._scratch)
        text = Delimited.open(file, keys, self.quotes is not False, self.decimal)
        form, footer = f"text split by {text.delimiter!r}", self.footer_rows or 0
        return self._open_text(form, text.header, lambda: text.blocks(footer), text)

    def _open_text(
        self,
        form: str,
        header: Header,
        blocks: Callable[[], Iterable[Block]],
        file: Delimited | None,
    ) -> Opened:
        self._refuse_twins(pd.Index([name for name in header.names if name]))

        def pieces(text: Collection[str], whole: bool) -> Iterator[pd.DataFrame]:
            numeric = ~pd.Index(header.names).isin([*text, ""])
            if (first := next(rest := iter(blocks()), None)) is None:
                return
            untyped = list(compress(sample := sample_of(first), numeric))
            opened.notation = notation = opened.notation.settled_by(untyped, opened.decimal_commas)
            numeric[numeric] = are_numeric(untyped, notation)
            regular = whole and not self.footer_rows
            at_once = read_regular(file, notation, numeric, sample) if file and regular else None
            in_pieces = as_frames(self.location, header, chain([first], rest), notation, numeric)
            for frame in in_pieces if at_once is None else [at_once]:
                intruders.refuse_repeated_header(self.path, frame, header.row_names)
                broken = intruders.columns_with_line_breaks(frame)
                if file and self.quotes is None:
                    intruders.refuse_swallowed_rows(file, frame, broken)
                for name in broken:
                    frame[name] = frame[name].str.strip()
                yield frame

        commas = file is not None and file.delimiter != ","
        opened = Opened(form, Notation(**self.notation), pieces, header, commas)
        return opened

    def _refuse_twins(self, names: pd.Index) -> None:
        if names.has_duplicates:
            twice = names[names.duplicated()][0]
            raise ValueError(f"{self.path} has two columns named {twice!r}. Rename one.")

    @cached_property
    def _scratch(self) -> Path:
        """A private folder for an unpacked copy, which lasts as long as this object."""
        folder = tempfile.mkdtemp(prefix="jaxtrees-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            raise ValueError(f"Cannot read {self.path}: {str(error).strip()}") from error


def _has_fractions(frame: pd.DataFrame) -> bool:
    return bool((frame.select_dtypes("float") % 1 > 0).any(axis=None))


def _starts_like_numbers(cells: Iterable[str]) -> bool:
    """Whether the first cells have no words, apart from the short ones that mark blanks."""
    return not any(re.search(r"[^\W\d]{5}|\d[-/:]\d", cell) for cell in cells)


def _joined(pieces: list[pd.DataFrame]) -> pd.DataFrame:
    """pandas would turn a category whose pieces have different levels into plain objects."""
    if len(pieces) == 1:
        return pieces[0]
    categories = dict.fromkeys(pieces[0].select_dtypes("category").columns, "category")
    frame = pd.concat(pieces)
    return frame.astype(categories) if categories else frame
