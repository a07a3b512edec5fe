"""Unpack a compressed file into a scratch folder, unless it would expand out of all proportion."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from pathlib import Path, PurePosixPath
from typing import Any

#: A file may expand to this many bytes whatever its size, and beyond that by this factor.
FREE_BYTES, MOST_RATIO = 2**28, 100
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
PACKED = (*_OPENERS, ".zip")
#: What the libraries raise for a damaged file, besides an OSError.
DAMAGE = (EOFError, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, zlib.error)
_NOTES = re.compile(r"(?i)(^|/)(readme|licen[sc]e)(\.txt)?$|\.(md|pdf|html?|docx?|names)$")
_BLOCK = 2**22


def unpack(path: Path, folder: Path, member: str | None) -> Path:
    """The table's own file, in `folder`. `member` chooses among the files of a zip archive."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            entry = _choose(path, archive, member)
            check_expansion(path, entry.file_size, entry.compress_size)
            return Path(archive.extract(entry, folder))
    with (
        path.open("rb") as packed,
        _OPENERS[path.suffix.lower()](packed) as source,
        (folder / path.stem).open("wb") as target,
    ):
        while block := source.read(_BLOCK):
            target.write(block)
            check_expansion(path, target.tell(), packed.tell())
    return folder / path.stem


def check_expansion(path: Path, expanded: int, packed: int) -> None:
    """Refuse a file of which so many packed bytes become so many."""
    if expanded > max(FREE_BYTES, MOST_RATIO * packed):
        raise ValueError(
            f"{path} would expand past the limit: over {FREE_BYTES >> 20} MB, and over "
            f"{MOST_RATIO} times its size. If it really is a table, give it as a plain CSV file."
        )


def _choose(path: Path, archive: zipfile.ZipFile, member: str | None) -> zipfile.ZipInfo:
    # A Mac adds hidden files of its own to an archive.
    files = [e for e in archive.infolist() if not e.is_dir()]
    files = [e for e in files if not PurePosixPath(e.filename).name.startswith(".")]
    files = [e for e in files if not _NOTES.search(e.filename)] or files
    chosen = [entry for entry in files if len(files) == 1 or entry.filename == member]
    if len(chosen) != 1:
        names = [entry.filename for entry in files[:20]]
        raise ValueError(f"{path} holds the files {names}. Choose one with data.sheet.")
    if chosen[0].flag_bits & 1:
        raise ValueError(f"{path} needs a password. Unpack it first.")
    return chosen[0]
