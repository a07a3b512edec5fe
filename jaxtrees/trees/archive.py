"""One zip file of JSON and plain arrays. Reading it runs no code from the file."""

import datetime as dt
import decimal
import json
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from jaxtrees.base.files import replacing

_HEADER = "jaxtrees.json"

#: Scalars that are kept as text, most specific type first: name, type, reader.
_SCALARS: list[tuple[str, type, Callable[[str], object]]] = [
    ("timestamp", pd.Timestamp, pd.Timestamp),
    ("timedelta", dt.timedelta, pd.Timedelta),
    ("datetime", dt.datetime, dt.datetime.fromisoformat),
    ("date", dt.date, dt.date.fromisoformat),
    ("time", dt.time, dt.time.fromisoformat),
    ("decimal", decimal.Decimal, decimal.Decimal),
]
_READERS = {name: reader for name, _, reader in _SCALARS} | {"bytes": bytes.fromhex}
_CONTAINERS: dict[str, Callable[[list[Any]], object]] = {
    "list": list,
    "tuple": tuple,
    "dict": dict,
    "objects": lambda items: np.fromiter(items, object),
    "interval": lambda items: pd.Interval(*items),
    "period": lambda items: pd.Period(*items),
}
#: What `read` raises for a file that is not a whole archive.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError),
    *(AttributeError, KeyError, TypeError, ValueError),
)


def write(path: Path, content: dict[str, object]) -> None:
    """Replace the file whole or not at all."""
    arrays: dict[str, np.ndarray] = {}
    header = json.dumps(_encode(content, "", arrays))
    try:
        with (
            replacing(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr(_HEADER, header)
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
    except OSError as error:
        raise OSError(error.errno, f"Cannot save the model: {error.strerror}", str(path)) from error


def read(path: Path, check: Callable[[int], None]) -> dict[str, Any]:
    """The content that `write` was given. `check` sees its format before anything is decoded."""
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read(_HEADER))
        check(header["format"])
        return _decode(header, archive)


def _encode(value: object, place: str, arrays: dict[str, np.ndarray]) -> object:
    """JSON's own scalars and objects stay as they are. Anything else becomes `[tag, body]`.

    An array goes into `arrays`, under its `place` in the content, such as `trees/threshold`.
    """

    def each(items: Iterable[object]) -> list[object]:
        return [_encode(item, f"{place}/{index}", arrays) for index, item in enumerate(items)]

    if isinstance(value, np.generic) and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    for name, kind, _ in _SCALARS:
        if isinstance(value, kind):
            return [name, str(value)]
    match value:
        case bytes():
            return ["bytes", value.hex()]
        case pd.Interval():
            return ["interval", each([value.left, value.right, value.closed])]
        case pd.Period():
            return ["period", [str(value), value.freqstr]]
        case list() | tuple() | range():
            return ["list" if isinstance(value, list) else "tuple", each(value)]
        case dict() if all(type(key) is str and key.isidentifier() for key in value):
            return {key: _encode(item, f"{place}/{key}", arrays) for key, item in value.items()}
        case dict():
            return ["dict", each(value.items())]
    if not hasattr(value, "__array__"):
        raise TypeError(f"A {type(value).__name__} cannot be saved without pickle: {value!r}.")
    array = np.asarray(value)
    if array.dtype == object:
        return ["objects", each(array)]
    arrays[place[1:]] = array
    return ["array", place[1:]]


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case dict():
            return {key: _decode(item, archive) for key, item in value.items()}
        case ["array", name]:
            with archive.open(f"{name}.npy") as member:
                return np.lib.format.read_array(member, allow_pickle=False)[()]
        case ["record", _, fields]:  # An object of one of jaxtrees' classes, in format 1.
            return SimpleNamespace(**_decode(fields, archive))
        case [tag, str(text)]:
            return _READERS[tag](text)
        case [tag, items]:
            return _CONTAINERS[tag]([_decode(item, archive) for item in items])
    return value
