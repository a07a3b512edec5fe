"""One versioned file of JSON and plain arrays. Reading it runs no code from the file."""

import datetime as dt
import decimal
import json
import zipfile
import zlib
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxtrees.base.files import replacing

FORMAT = 1
_HEADER = "jaxtrees.json"

#: Scalars that are kept as text, most specific type first: name, type, reader.
_SCALARS: list[tuple[str, type, Any]] = [
    ("timestamp", pd.Timestamp, pd.Timestamp),
    ("timedelta", dt.timedelta, pd.Timedelta),
    ("datetime", dt.datetime, dt.datetime.fromisoformat),
    ("date", dt.date, dt.date.fromisoformat),
    ("time", dt.time, dt.time.fromisoformat),
    ("decimal", decimal.Decimal, decimal.Decimal),
]


def write(path: Path, content: Any, records: dict[str, type]) -> None:
    """Replace the file whole or not at all. `records` names the classes that `content` may hold."""
    arrays: list[np.ndarray] = []
    header = json.dumps({"format": FORMAT, "content": _encode(content, records, arrays)})
    try:
        with (
            replacing(path) as file,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            archive.writestr(_HEADER, header)
            for index, array in enumerate(arrays):
                with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)
    except OSError as error:
        raise OSError(error.errno, f"Cannot save the model: {error.strerror}", str(path)) from error


def read(path: Path, records: dict[str, type]) -> Any:
    """The content that `write` was given."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["format"] <= FORMAT:
                return _decode(header["content"], records, archive)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        NotImplementedError,
    ) as error:
        raise ValueError(
            f"{path} is not a jaxtrees model, or it is truncated or damaged ({error})."
        ) from error
    raise ValueError(
        f"{path} has format {header['format']}, and this jaxtrees reads up to {FORMAT}. Upgrade it."
    )


def _encode(value: Any, records: dict[str, type], arrays: list[np.ndarray]) -> Any:
    """JSON's own scalars stay as they are. Anything else becomes `[tag, ...]`."""

    def each(items: Any) -> list[Any]:
        return [_encode(item, records, arrays) for item in items]

    if isinstance(value, np.generic) and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    for name, kind in records.items():
        if type(value) is kind:
            names = [f.name for f in fields(value)] if is_dataclass(value) else kind._fields
            return [
                "record",
                name,
                dict(zip(names, each(getattr(value, n) for n in names), strict=True)),
            ]
    for name, kind, _ in _SCALARS:
        if isinstance(value, kind):
            return [name, str(value)]
    if isinstance(value, bytes):
        return ["bytes", value.hex()]
    if isinstance(value, pd.Interval):
        return ["interval", each([value.left, value.right, value.closed])]
    if isinstance(value, pd.Period):
        return ["period", [str(value), value.freqstr]]
    if isinstance(value, list | tuple | range):
        return ["list" if isinstance(value, list) else "tuple", each(value)]
    if isinstance(value, dict):
        return ["dict", each(value.items())]
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype == object:
            return ["objects", each(array)]
        arrays.append(array)
        return ["array", len(arrays) - 1]
    raise TypeError(f"A {type(value).__name__} cannot be saved without pickle: {value!r}.")


def _decode(value: Any, records: dict[str, type], archive: zipfile.ZipFile) -> Any:
    if not isinstance(value, list):
        return value
    tag, body = value[0], value[-1]
    if tag == "record":
        return records[value[1]](**{k: _decode(v, records, archive) for k, v in body.items()})
    if tag == "array":
        with archive.open(f"{body}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)[()]
    if isinstance(body, str):
        return ({name: reader for name, _, reader in _SCALARS} | {"bytes": bytes.fromhex})[tag](
            body
        )
    containers: dict[str, Any] = {
        "list": list,
        "tuple": tuple,
        "dict": dict,
        "objects": lambda items: np.fromiter(items, object),
        "interval": lambda items: pd.Interval(*items),
        "period": lambda items: pd.Period(*items),
    }
    return containers[tag]([_decode(item, records, archive) for item in body])
