"""Which code produced a result: library versions, and a hash of our source and the user's."""

import ast
import hashlib
import platform
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = ("jaxtrees", "jax", "jaxlib", "numpy", "pandas", "scikit-learn", "scipy")
_first_seen: dict[Path, bytes] = {}
_distributions = cache(packages_distributions)


@cache
def versions() -> dict[str, str]:
    """The releases that can change a result."""
    return {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}


@cache
def code_hash(targets: tuple[str, ...]) -> str:
    """A hash of this package, and of the code behind dotted names that have been imported."""
    digest = hashlib.sha256()
    for file in sorted(_PACKAGE.rglob("*.py")):
        digest.update(_source(file))
    seen = {_PACKAGE.name}
    for target in targets:
        # A function typed into a notebook has no file to compare, so it never counts as unchanged.
        typed = target.startswith("__main__") and not hasattr(sys.modules["__main__"], "__file__")
        for part in [uuid.uuid4().bytes] if typed else _sources(target.replace(":", "."), seen):
            digest.update(part)
    return digest.hexdigest()


def _sources(name: str, seen: set[str]) -> Iterator[bytes]:
    """The source of each module along a dotted name, and of all that those import."""
    parts = name.split(".")
    if parts[0] == _PACKAGE.name or parts[0] in sys.stdlib_module_names:
        return
    for module in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
        file = _file_of(module)
        if file is None:
            continue
        if _is_installed(file):
            yield _release(parts[0]).encode()
            return
        if module not in seen:
            seen.add(module)
            yield _source(file)
            package = module if file.stem == "__init__" else module.rpartition(".")[0]
            for imported in _imports(file, package):
                yield from _sources(imported, seen)


def _source(file: Path) -> bytes:
    """After an edit, a live process may still run the old code, so both versions then count."""
    now = file.read_bytes()
    first = _first_seen.setdefault(file, now)
    return now if now == first else first + b"\0" + now


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        # The last parts of a dotted name are attributes, not modules.
        with suppress(ImportError, AttributeError, ValueError):
            file = getattr(find_spec(module), "origin", None)
    return Path(file) if file and Path(file).is_file() else None


def _is_installed(file: Path) -> bool:
    return "site-packages" in file.parts or file.is_relative_to(sysconfig.get_path("purelib"))


def _imports(file: Path, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(file.read_bytes() if file.suffix == ".py" else "")):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _release(package: str) -> str:
    """The version of an installed package, whether or not it has been imported yet."""
    names = [package] if package in _LIBRARIES else _distributions().get(package, [])
    return " ".join(f"{name}=={version(name)}" for name in sorted(names))
