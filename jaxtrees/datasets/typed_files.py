"""Read the formats that store their columns' types: Parquet, Feather and ARFF.

Rows are numbered from 2, as if the columns' names were in row 1.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow

from jaxtrees.columns.text import TEXT

#: The format of each suffix, by its name in messages and in Arrow.
ARROW = dict.fromkeys([".parquet", ".pq"], "Parquet") | dict.fromkeys(
    [".feather", ".arrow", ".ipc"], "Feather"
)
#: About how many cells make a piece.
_PIECE = 2**22
#: Such a file can hold a vast table in a few bytes. This many cells are read into memory at most.
MAX_CELLS = 2**31


def arrow_pieces(file: Path, form: str, whole: bool) -> Iterator[pd.DataFrame]:
    """A named index of pandas' becomes a column, and a decimal a float."""
    import pyarrow.dataset

    data, at = pyarrow.dataset.dataset(file, format=form.lower()), 0
    if whole and (cells := data.count_rows() * len(data.schema)) > MAX_CELLS:
        raise ValueError(f"{file} would expand to {cells:,} cells, and the limit is {MAX_CELLS:,}.")
    stored = data.schema.pandas_metadata or {"columns": [], "index_columns": []}
    # Arrow restores a category only if its levels are text.
    declared = [c["field_name"] for c in stored["columns"] if c["pandas_type"] == "categorical"]
    unnamed = [c["field_name"] for c in stored["columns"] if c["name"] is None]
    # An index that only counts is stored as its start and step.
    counting = [i for i in stored["index_columns"] if isinstance(i, dict) and i["name"] is not None]
    rows = max(_PIECE // max(len(data.schema), 1), 1024)
    for batch in _batches(file, form, rows):
        frame = _without_decimals(batch).to_pandas(ignore_metadata=True, date_as_object=False)
        frame = frame.drop(columns=unnamed).astype(
            dict.fromkeys(set(declared) - {*unnamed}, "category")
        )
        frame.index, at = range(at + 2, at + 2 + len(frame)), at + len(frame)
        for index in counting:
            if (name := str(index["name"])) not in frame:
                frame[name] = index["start"] + index["step"] * (frame.index - 2)
        yield frame


def _batches(file: Path, form: str, rows: int) -> Iterator[pyarrow.RecordBatch]:
    """A dataset's own batches are read far ahead, so their memory grows with the file."""
    import pyarrow.parquet

    if form == "Parquet":
        with pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**16) as parquet:
            yield from parquet.iter_batches(rows)
    else:
        with pyarrow.ipc.open_file(file) as feather:
            yield from map(feather.get_batch, range(feather.num_record_batches))


def _without_decimals(batch: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
    for place, field in enumerate(batch.schema):
        if pyarrow.types.is_decimal(field.type):
            # Through text, which alone rounds to the nearest float.
            floats = batch.column(place).cast(pyarrow.string()).cast(pyarrow.float64())
            batch = batch.set_column(place, field.name, floats)
    return batch


def arff_table(file: Path) -> pd.DataFrame:
    """A nominal attribute is a category, unless it is true or false. A date is read as text."""
    import arff

    text = file.read_text("utf-8-sig")
    # The library knows no dates.
    text = re.sub(r"""(?im)^(\s*@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""", r"\1string", text)
    try:
        content = arff.loads(text)
    except arff.ArffException as error:
        raise OSError(str(error)) from error
    names, kinds = zip(*content["attributes"], strict=True)
    frame = pd.DataFrame(content["data"], range(2, len(content["data"]) + 2), names)
    types = {}
    for name, kind in zip(names, kinds, strict=True):
        levels = isinstance(kind, list) and {level.lower() for level in kind} != {"true", "false"}
        types[name] = (
            "category" if levels else TEXT if isinstance(kind, list) or kind == "STRING" else float
        )
    return frame.astype(types)
