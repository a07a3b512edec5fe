"""Read a CSV file, or one with another delimiter, in blocks of text."""

import csv
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any, NoReturn

import numpy as np
import pyarrow
import pyarrow.csv

from jaxtrees.datasets.header import HEAD, Block, Header, HeaderKeys, Rows, as_columns

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_DELIMITERS = ",\t;| "
#: The least and the most bytes in a block, and the rows that it should have between those.
_BLOCK_BYTES, _BLOCK_ROWS = (2**21, 2**26), 256
#: The head of a wide file stops at this many characters, once it has a few rows.
_HEAD_TEXT = 2**20


def as_utf8(path: Path, folder: Path) -> Path:
    """The file itself if it is UTF-8, and otherwise a copy in `folder` that is."""
    with path.open("rb") as file:
        # Only bytes beyond ASCII can tell one encoding from another.
        blocks = iter(lambda: file.read(2**17), b"")
        telling = next((block for block in blocks if not block.isascii() or b"\0" in block), None)
        if telling is None:
            return path
        # In whole lines, so that no character is cut in two.
        telling += file.readline(2**16)
    import chardet

    encoding = chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    if encoding.lower().startswith("utf-8"):
        return path
    with (
        path.open(encoding=encoding, newline="") as source,
        (folder / "as utf-8").open("w", encoding="utf-8", newline="") as target,
    ):
        shutil.copyfileobj(source, target)
    return folder / "as utf-8"


@dataclass(frozen=True)
class Delimited:
    """A UTF-8 file whose delimiter and header have been found."""

    file: Path
    #: What messages call it.
    path: Path
    delimiter: str
    #: False if quotation marks are text like any other.
    quotes: bool
    header: Header
    #: The lines above the data, and the bytes in a line of it.
    lines_above: int
    line_size: int
    #: Whether the header has a space after a delimiter.
    spaced: bool

    @classmethod
    def open(cls, file: Path, keys: HeaderKeys, quotes: bool, decimal: str) -> Delimited:
        lines, size, skipped = list[str](), 0, keys.row or 0
        with file.open(encoding="utf-8-sig") as text:
            for line in islice(text, skipped + HEAD):
                lines.append(line)
                if (size := size + len(line)) > _HEAD_TEXT and len(lines) > skipped + 8:
                    break
        if any("\0" in line for line in lines):
            raise ValueError(f"{keys.path} is not text in UTF-8, UTF-16 or Windows-1252.")
        if lines and lines[0].strip()[:-1] == "sep=":  # Excel's way to name the delimiter.
            lines[0] = "\n"

        def rows_by(mark: str) -> Rows:
            return [[cell.strip() for cell in row] for row in _reader(lines, mark, quotes)]

        # The first wins a tie, as in a file of one column.
        marks = [";" if decimal == "," else ","]
        marks += [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
        delimiter = max(marks, key=lambda mark: _fit(mark, rows_by(mark), keys))
        quoted = 2 * sum(line[0] == '"' for line in lines[1:]) >= len(lines)
        header = keys.find(rows_by(delimiter), quoted, delimiter == ",")
        deque(islice(reader := _reader(lines, delimiter, quotes), header.above), 0)
        above = reader.line_num
        spaced = f"{delimiter} " in lines[max(above - 1, 0)]
        return cls(file, keys.path, delimiter, quotes, header, above, size // len(lines), spaced)

    def blocks(self, footer: int) -> Iterator[Block]:
        """The rows below the header. Only the last `footer` of them may lack cells."""
        width = len(self.header.names)
        at = first = self.header.above + 1
        # Rows with other than `width` cells, which Arrow hands over: their numbers and cells.
        odd, short = deque[tuple[int, list[str]]](), list[int]()

        def take_odd_row(row: pyarrow.csv.InvalidRow) -> str:
            cells: list[str] = next(_reader([row.text], self.delimiter, self.quotes), [])
            number = row.number - self.lines_above + self.header.above
            if self._is_short(cells):
                short.append(number)
            if any(cell.strip() for cell in cells[width:]) or len(short) > footer:
                return "error"
            odd.append((number, (cells + [""] * width)[:width]))
            return "skip"

        try:
            for batch in self._batches(take_odd_row):
                block = _with_odd_rows(batch, at, odd)
                at += len(block.rows)
                yield block
        except pyarrow.ArrowInvalid as error:
            self._refuse(error)
        if odd:
            yield Block(np.array([number for number, _ in odd]), as_columns([c for _, c in odd]))
        if (
            short
            and sum(any(c) for *_, c in islice(self.records(), short[0] - first, None)) > footer
        ):
            self._refuse("a row above the footer lacks cells")

    def _batches(
        self, take_odd_row: Callable[[pyarrow.csv.InvalidRow], str]
    ) -> Iterator[pyarrow.RecordBatch]:
        names = [str(place) for place in range(len(self.header.names))]
        return pyarrow.csv.open_csv(
            self.file,
            pyarrow.csv.ReadOptions(
                use_threads=False,  # With threads, Arrow does not number the odd rows.
                block_size=int(np.clip(_BLOCK_ROWS * self.line_size, *_BLOCK_BYTES)),
                skip_rows=self.lines_above,
                column_names=names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char='"' if self.quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=take_odd_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pyarrow.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def _is_short(self, cells: list[str]) -> bool:
        return any(self.header.names[len(cells) :]) and any(cell.strip() for cell in cells)

    def records(self) -> Iterator[tuple[int, int, list[str]]]:
        """The first line, the last line and the cells of each row of data. It is slow."""
        with self.file.open(encoding="utf-8-sig") as text:
            reader, first = _reader(text, self.delimiter, self.quotes), 1
            try:
                for cells in reader:
                    if first > self.lines_above:
                        yield first, reader.line_num, cells
                    first = reader.line_num + 1
            except csv.Error:  # A cell is longer than any table's.
                self.refuse_quotes(first, reader.line_num)

    def refuse_quotes(self, first: int, last: int) -> NoReturn:
        """Say that a quotation mark has swallowed these lines."""
        raise ValueError(
            f"{self.path}, line {first}: a quotation mark opens a cell that runs on to line "
            f"{last}, over what look like rows. If the marks are part of the text, add "
            "data.quotes=false; if it is one cell, data.quotes=true."
        )

    def _refuse(self, error: object) -> NoReturn:
        """Find the row that Arrow has stopped at, to name its line."""
        width = len(self.header.names)
        for first, last, cells in self.records():
            if self._is_short(cells) or any(cell.strip() for cell in cells[width:]):
                if last > first:
                    self.refuse_quotes(first, last)
                raise ValueError(
                    f"{self.path}, line {first}: {len(cells)} cells, starting with "
                    f"{cells[0][:40]!r}, where the header has {width}. Text that holds the "
                    "delimiter needs quotes. data.header_row skips a title, and data.footer_rows "
                    "any notes below the table."
                )
        raise ValueError(f"Cannot read {self.path}: {error}")


def _reader(lines: Iterable[str], delimiter: str, quotes: bool) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(
        lines, delimiter=delimiter, quoting=quoting, skipinitialspace=delimiter not in "\t "
    )


def _fit(mark: str, rows: Rows, keys: HeaderKeys) -> tuple[int, ...]:
    """How well a delimiter suits the first rows. It should cut the header as it does the data."""
    start = keys.start(rows)
    cells = len(keys.names or rows[start])
    width = median_low([len(row) for row in rows[start + 1 :] if any(row)] or [cells])
    if mark == " ":  # Spaces are in most text, so they count only if nothing else cuts at all.
        digits = any(cell[-1:].isdigit() for row in rows[start + 1 :] for cell in row)
        return 0, int(cells > 1 and width in (cells, cells + 1) and (digits or cells > 2)), 1
    # Commas may be decimal marks, so another delimiter that cuts as evenly goes first.
    return (cells == width > 1) * (1 if mark == "," else 2), int(cells > 1), cells


def _with_odd_rows(batch: pyarrow.RecordBatch, at: int, odd: deque[tuple[int, list[str]]]) -> Block:
    """A batch that starts at row `at`, with the odd rows that lay within it put back."""
    taken = list[tuple[int, list[str]]]()
    while odd and odd[0][0] < at + len(batch) + len(taken):
        taken.append(odd.popleft())
    rows = np.arange(at, at + len(batch) + len(taken))
    if not taken:
        return Block(rows, batch.columns)
    numbers, cells = zip(*taken, strict=True)
    order = np.append(np.setdiff1d(rows, numbers), numbers).argsort()
    pairs = zip(batch.columns, as_columns(list(cells)), strict=True)
    return Block(rows, [pyarrow.concat_arrays(pair).take(order) for pair in pairs])
