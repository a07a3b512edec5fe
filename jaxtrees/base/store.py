"""Compiled programs on disk, so that a new process neither traces nor compiles them again.

Loading a program runs its code, so only a folder that is private to this user is read. The store
holds nothing that cannot be made again, and a failure to read or write it only costs time.
"""

import logging
import os
import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import jax
import platformdirs
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.stages import Compiled
from jax.tree_util import PyTreeDef

from jaxtrees.base.files import DRAFT, replacing

#: The environment variable that moves the store, or turns it off with the value `off`.
VARIABLE = "JAXTREES_CACHE_DIR"
#: Beyond this many bytes, the entries that were used longest ago are deleted.
LIMIT = 2**29
_SUFFIX = ".program"
_log = logging.getLogger(__name__)
#: The folders that have been warned about.
_refused: set[Path] = set()


class Program(NamedTuple):
    """An executable from flat arguments to flat results, and the pytree that those results form."""

    executable: Compiled
    results: PyTreeDef
    #: About its number of operations, which its memory follows.
    size: int


def folder() -> Path | None:
    """The store's folder, created if need be. None if it is off, out of reach or not private."""
    chosen = os.environ.get(VARIABLE)
    if chosen == "off":
        return None
    path = Path(os.path.expanduser(chosen or platformdirs.user_cache_dir("jaxtrees")), "programs")  # noqa: PTH111
    try:
        if not path.exists():
            path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
    except OSError:
        return None
    if _is_ours(status) and not (os.name == "posix" and status.st_mode & 0o077):
        return path
    if path not in _refused:
        _refused.add(path)
        _log.warning(
            f"jaxtrees will not keep compiled programs in {path}, because other users have access "
            f"to it. Delete that folder, or set {VARIABLE} to another."
        )
    return None


def holds(key: str) -> bool:
    """Whether there is an entry under this key. It may be empty or damaged."""
    place = folder()
    return place is not None and os.access(place / f"{key}{_SUFFIX}", os.R_OK)


def load(key: str, platform: str) -> Program | None:
    """The stored program, or None if its entry is absent or damaged. `save` then replaces it."""
    if (place := folder()) is None:
        return None
    path = place / f"{key}{_SUFFIX}"
    try:
        with path.open("rb") as file:
            if not _is_ours(os.fstat(file.fileno())):
                return None
            # zlib's own checksum finds an entry that is cut short or altered.
            (code, inputs, outputs), ids, *rest = pickle.loads(zlib.decompress(file.read()))
        devices = {device.id: device for device in jax.local_devices(backend=platform)}
        loaded = deserialize_and_load(code, inputs, outputs, platform, [devices[i] for i in ids])
    except Exception as error:
        _log.debug("No usable program in %s: %r", path, error)
        return None
    with suppress(OSError):
        os.utime(path)
    return Program(loaded, *rest)


def save(keys: list[str], program: Program) -> None:
    """Store a program that XLA compiled in this process under each key, if the disk allows."""
    if not keys or (place := folder()) is None:
        return
    try:
        devices = program.executable.runtime_executable().local_devices()  # type: ignore[union-attr]
        entry = serialize(program.executable), [device.id for device in devices], *program[1:]
        _write(place, keys, zlib.compress(pickle.dumps(entry), 1))
    except Exception as error:
        _log.debug("Could not store a program in %s: %r", place, error)


def mark(key: str) -> None:
    """Leave an empty entry, which only `holds` looks for."""
    if (place := folder()) is not None:
        with suppress(OSError):
            (place / f"{key}{_SUFFIX}").touch()


def copy(source: str, key: str) -> None:
    """Store an entry under another key too."""
    if (place := folder()) is not None:
        with suppress(OSError):
            _write(place, [key], (place / f"{source}{_SUFFIX}").read_bytes())


def _write(place: Path, keys: list[str], content: bytes) -> None:
    for key in keys:
        with replacing(place / f"{key}{_SUFFIX}") as file:
            file.write(content)
    _trim(place)


def _trim(place: Path) -> None:
    """Delete the entries that were used longest ago, until the rest fit `LIMIT`."""
    entries = []
    for path in place.iterdir():
        # The folder may be a user's own, and another process may be trimming it too.
        if path.suffix in (_SUFFIX, DRAFT):
            with suppress(FileNotFoundError):
                entries.append((path.stat(), path))
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += status.st_size
        if total > LIMIT:
            path.unlink(missing_ok=True)


def _is_ours(status: os.stat_result) -> bool:
    """Whether this user owns a file. Windows keeps a user's cache folder private itself."""
    return os.name != "posix" or status.st_uid == os.getuid()
