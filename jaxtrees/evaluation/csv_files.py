"""Write tables of results as CSV."""

import re
import shutil
import tempfile
import weakref
from typing import BinaryIO

import pandas as pd

#: A spreadsheet would run such a text as a formula. A plain negative number is harmless.
_FORMULA = re.compile(r"[=+@\t\r]|-(?!\d+(\.\d+)?\Z)")


def as_csv(table: pd.DataFrame, header: bool = True) -> bytes:
    """A CSV file. Text that a spreadsheet would run as a formula gets a leading quote."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    table = table.copy()
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]:
        table[name] = pd.array([inert(cell) for cell in table[name].tolist()], dtype=object)
    text = table.rename(columns=inert).to_csv(index=False, header=header)
    return text.encode(errors="backslashreplace")


class SpooledTable:
    """A table that is built in pieces, in a temporary CSV file rather than in memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: pd.DataFrame) -> None:
        self._file.write(as_csv(rows, header=not self._file.tell()))

    def copy_to(self, target: BinaryIO) -> None:
        self._file.seek(0)
        shutil.copyfileobj(self._file, target)
