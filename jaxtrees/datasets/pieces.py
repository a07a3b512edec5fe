"""Turn blocks of text into DataFrames, in which the columns that plainly are numbers are floats.

All such columns of a block are converted in one call, so the work does not grow with their number.
Any column that needs a closer look stays text, for `values.py`.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as pc
from jaxtyping import Bool, Float, Int, UInt8

from jaxtrees.columns.text import TEXT
from jaxtrees.datasets.header import Block, Header
from jaxtrees.datasets.notation import Notation, to_floats

#: The cells at the start of a table that suggest which columns are numbers.
_SAMPLE = 2**14
_SPACES = "".join(c for c in map(chr, range(0x3001)) if c.isspace() and c not in "\r\n")
#: From here on, whole numbers that differ may be one float.
LONG_CODE = 1e15


def sample_of(block: Block) -> list[pyarrow.Array]:
    """The first cells of each column."""
    return [column[: max(_SAMPLE // len(block.columns), 4)] for column in block.columns]


def are_numeric(sample: list[pyarrow.Array], notation: Notation) -> Bool[np.ndarray, " columns"]:
    """Which columns start with nothing but plain numbers and blanks."""
    return _floats(sample, notation)[1]


def as_frames(
    path: Path,
    header: Header,
    blocks: Iterable[Block],
    notation: Notation,
    numeric: Bool[np.ndarray, " columns"],
) -> Iterator[pd.DataFrame]:
    """A frame per block, without empty rows.

    A `numeric` column is floats, up to the first block in which a cell of it is no number.
    """
    names, numeric = np.array(header.names, object), numeric.copy()
    named = names != ""
    for block in map(_without_empty_rows, blocks):
        if not len(block.rows):
            continue
        _refuse_unnamed(path, header, block)
        numbers, converted = _floats([block.columns[j] for j in np.flatnonzero(numeric)], notation)
        numeric[numeric] = converted
        numbers = numbers.reshape(-1, len(block.rows))
        frame = pd.DataFrame(numbers.T, block.rows, names[numeric], copy=False)
        if len(places := np.flatnonzero(named & ~numeric)):
            cells, rows = (
                as_text(pyarrow.concat_arrays([block.columns[j] for j in places])),
                len(frame),
            )
            texts = {names[j]: cells[i * rows : (i + 1) * rows] for i, j in enumerate(places)}
            text = pd.DataFrame(texts, block.rows, copy=False)
            frame = pd.concat([frame, text], axis=1)[names[named]]
        yield frame


def _floats(
    columns: list[pyarrow.Array], notation: Notation
) -> tuple[Float[np.ndarray, " cells"], np.ndarray]:
    """The values of the columns that are numbers, end to end, and which columns those are."""
    kept = np.ones(len(columns), bool)
    if not columns:
        return np.zeros(0), kept
    text, values = pyarrow.concat_arrays(columns), None
    # Each attempt is several times as slow as the one before, and most files pass the first.
    if (notation.decimal, notation.thousands) == (".", None):
        with suppress(pyarrow.ArrowInvalid):
            values = to_floats(text)
    if values is None:
        with suppress(pyarrow.ArrowInvalid):
            values = to_floats(text := notation.cleaned(text))
    if values is None:
        if not (kept := notation.are_numbers(columns)).any():
            return np.zeros(0), kept
        values = to_floats(text := text.filter(np.repeat(kept, len(columns[0]))))
    # Codes such as 01, or of 16 digits, may differ as text and not as numbers.
    padded = np.asarray(pc.starts_with(text, "0").fill_null(False)) & (values >= 1)
    codes = padded | (values >= LONG_CODE)
    if notation.blanks is not None:
        codes |= np.isnan(values) & np.asarray(text.is_valid())  # The text "nan" is then no blank.
    doubtful = codes.reshape(kept.sum(), -1).any(1)
    kept[kept] = ~doubtful
    return values.reshape(len(doubtful), -1)[~doubtful] if doubtful.any() else values, kept


def as_text(column: pyarrow.Array | pyarrow.ChunkedArray) -> pd.api.extensions.ExtensionArray:
    """Cells without the spaces around them. An empty one is empty text.

    Line breaks stay, since they may betray a stray quotation mark.
    """
    column = column.cast(pyarrow.large_string())
    if any(_may_be_padded(*chunk) for chunk in text_bytes(column)):
        # Parsers take no quotes after a space, as in `a, "b"`.
        column = pc.utf8_trim(pc.replace_substring_regex(column, r'^ +"(.*)" *$', r"\1"), _SPACES)
    return pd.array(column.fill_null(""), TEXT)


def text_bytes(
    column: pyarrow.Array | pyarrow.ChunkedArray,
) -> Iterator[tuple[UInt8[np.ndarray, " bytes"], Int[np.ndarray, " bounds"]]]:
    """For each chunk of `large_string` that holds any text: its bytes, and its cells' bounds."""
    for chunk in pyarrow.chunked_array(column).chunks:
        _, offsets, content = chunk.buffers()
        bounds = np.frombuffer(offsets, np.int64)[chunk.offset : chunk.offset + len(chunk) + 1]
        if bounds[-1] > bounds[0]:
            yield np.frombuffer(content, np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def _may_be_padded(
    content: UInt8[np.ndarray, " bytes"], bounds: Int[np.ndarray, " bounds"]
) -> bool:
    """Whether a cell starts or ends with other than visible ASCII, whose signed bytes exceed 32."""
    return any(
        content.view(np.int8).take(bounds - back, mode="clip").min() <= 32 for back in (0, 1)
    )


def _is_filled(column: pyarrow.Array) -> np.ndarray:
    return np.asarray(pc.invert(pc.utf8_is_space(column)).fill_null(False))


def _without_empty_rows(block: Block) -> Block:
    """Spreadsheets save rows that were once formatted, though they hold nothing."""
    empty = np.ones(len(block.rows), bool)
    for column in block.columns:
        if not (empty := empty & ~_is_filled(column)).any():
            return block
    return Block(block.rows[~empty], [column.filter(~empty) for column in block.columns])


def _refuse_unnamed(path: Path, header: Header, block: Block) -> None:
    for place in (place for place, name in enumerate(header.names) if not name):
        if (filled := _is_filled(block.columns[place])).any():
            raise ValueError(
                f"{path}, row {header.above}: column {place + 1} has no name, but row "
                f"{block.rows[filled.argmax()]} has a cell there. Name it; or, if a title is above "
                "the header, set data.header_row."
            )
