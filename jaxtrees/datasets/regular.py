"""Read a regular CSV file at once, with the parallel parser of pandas.

That parser pads a short row, and reads the codes 01 and 1 as one number, without a word. So the
file's delimiters and leading zeros are counted, and must all be found again in the result. A file
that fails this test, or that pandas cannot read, is left to `pieces.py`, which names the cause.
"""

import csv
import warnings
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute as pc
from jaxtyping import Bool, Int, UInt8

from jaxtrees.base.runtime import map_threads, thread_count
from jaxtrees.columns.numerals import PLAIN
from jaxtrees.columns.text import TEXT
from jaxtrees.datasets.delimited import Delimited
from jaxtrees.datasets.notation import Notation
from jaxtrees.datasets.pieces import LONG_CODE, as_text

#: So many bytes are counted at a time, which fit the processor's cache.
_BLOCK = 2**18
#: A wider file is read as quickly in pieces.
_MOST_COLUMNS = 1000
_FEW_ROWS = 1000
_DOUBTS = pd.errors.ParserWarning, pd.errors.DtypeWarning
_NO_WORD = rf"^\s*({PLAIN}|(?i:true|false|nan)|[-+]?[\d,]*)\s*$"


def read_regular(
    file: Delimited,
    notation: Notation,
    numeric: Bool[np.ndarray, " columns"],
    sample: list[pyarrow.Array],
) -> pd.DataFrame | None:
    """The frame that all pieces would make if these columns hold numbers, or else None."""
    header = file.header
    if notation.thousands or notation.blanks is not None or len(numeric) > _MOST_COLUMNS:
        return None
    if not all(header.names) or file.lines_above != header.above:
        return None
    try:
        frame = _parsed(file, notation, numeric, sample)
    except (ValueError, *_DOUBTS):
        return None
    names = frame.columns[~numeric].tolist()
    numbers = [frame[name].to_numpy() for name in frame.columns[numeric]]
    if any(frame.dtypes[names] != "str"):
        return None
    texts = [pyarrow.chunked_array(pyarrow.array(frame[name].array)) for name in names]
    threads = thread_count(None)
    if any(largest >= LONG_CODE for largest in map_threads(np.fmax.reduce, numbers, threads)):
        return None
    for name, cells in zip(names, map_threads(as_text, texts, threads), strict=True):
        frame[name] = cells
    frame.index += header.above + 1
    last = frame.iloc[:, -1]
    may_be_padded = (last.isna() if numeric[-1] else last == "").any()
    if not may_be_padded and all((column[:_FEW_ROWS] % 1 > 0).any() for column in numbers):
        return frame  # No row was short, and no column holds codes.
    frame = _without_empty_rows(frame) if may_be_padded else frame
    return frame if _is_accounted_for(file, len(frame), texts) else None


def _parsed(
    file: Delimited,
    notation: Notation,
    numeric: Bool[np.ndarray, " columns"],
    sample: list[pyarrow.Array],
) -> pd.DataFrame:
    names, types = file.header.names, dict[str, object]()
    for name, is_number, cells in zip(names, numeric, sample, strict=True):
        # pandas is three times as fast on text that it finds by itself.
        if is_number or pc.match_substring_regex(cells, _NO_WORD).fill_null(True).false_count == 0:
            types[name] = float if is_number else "str"
    with warnings.catch_warnings():
        for doubt in _DOUBTS:
            warnings.simplefilter("error", doubt)
        return pd.read_csv(
            file.file,
            sep=file.delimiter,
            header=None,
            names=names,
            index_col=False,
            skiprows=file.lines_above,
            skip_blank_lines=False,
            compression=None,
            quoting=csv.QUOTE_MINIMAL if file.quotes else csv.QUOTE_NONE,
            decimal=notation.decimal,
            dtype=types,
            na_values=dict.fromkeys(compress(names, numeric), notation.marks(among_numbers=True)),
            keep_default_na=False,
        )


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    empty = np.arange(len(frame))
    for _, column in frame.items():
        cells = column if len(empty) == len(frame) else column.iloc[empty]
        if not len(empty := empty[cells == "" if cells.dtype == TEXT else cells.isna()]):
            return frame
    return frame.drop(frame.index[empty])


def _is_accounted_for(file: Delimited, rows: int, texts: list[pyarrow.ChunkedArray]) -> bool:
    """Whether all delimiters but those between cells, and all leading zeros, lie within text."""
    with file.file.open(encoding="utf-8", newline="") as lines:
        start = sum(len(lines.readline().encode()) for _ in range(file.lines_above))
    unexplained = _count(np.memmap(file.file, np.uint8, "r")[start:], file.delimiter)
    unexplained[0] -= rows * (len(file.header.names) - 1)
    if unexplained.any() and texts:
        cells = pyarrow.concat_arrays([chunk for text in texts for chunk in text.chunks])
        line_end = pyarrow.scalar("\n", cells.type)
        joined = pc.binary_join(
            pyarrow.LargeListArray.from_arrays([0, len(cells)], cells), line_end
        )
        unexplained -= _count(np.frombuffer(joined[0].as_buffer(), np.uint8), file.delimiter)
    return not unexplained.any()


def _count(content: UInt8[np.ndarray, " bytes"], delimiter: str) -> Int[np.ndarray, " 3"]:
    """The delimiters, the whole numbers with a leading zero, and NUL bytes, which end a cell."""
    content, line_ends = np.asarray(content), np.full(2, ord("\n"), np.uint8)

    def in_block(first: int) -> tuple[int | np.integer, ...]:
        # With one byte of context before the block, and two after it.
        block = content[max(first - 1, 0) : first + _BLOCK + 2]
        if first == 0 or first + _BLOCK + 2 > len(content):
            size = min(_BLOCK, len(content) - first) + 3
            block = np.concatenate([line_ends[: int(first == 0)], block, line_ends])[:size]
        is_mark = block == ord(delimiter)
        is_edge, is_digit = is_mark | (block <= ord('"')), block - ord("0") < 10
        zeros = is_edge[:-3] & (block[1:-2] == ord("0")) & is_digit[2:-1]
        codes = np.count_nonzero(zeros & (is_digit | is_edge)[3:]) if zeros.any() else 0
        nuls = 0 if block.min() else np.count_nonzero(block[1:-2] == 0)
        return np.count_nonzero(is_mark[1:-2]), codes, nuls

    counts = map_threads(in_block, range(0, len(content), _BLOCK), thread_count(None))
    return np.sum([(0, 0, 0), *counts], 0)
