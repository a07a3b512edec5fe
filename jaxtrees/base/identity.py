"""The keys of stored programs. Two programs share a key only if one can stand in for the other."""

import os
from collections.abc import Hashable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from importlib.metadata import version
from pathlib import Path
from types import FunctionType

import jax
import numpy as np
from jax.sharding import Mesh, Sharding
from jax.tree_util import PyTreeDef
from jaxlib.xla_client import get_topology_for_devices

from jaxtrees.base.files import checksum
from jaxtrees.base.runtime import platform

_PACKAGE = Path(__file__).parents[1]
#: Read on import, since an upgrade may replace the files under a running process.
_SOURCE = checksum(b"\0".join(path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))))
#: The JAX settings that change what a kernel's source is traced to.
_SETTINGS = (
    "jax_default_prng_impl",
    "jax_threefry_partitionable",
    "jax_random_seed_offset",
    "jax_default_matmul_precision",
)


class _ForeignError(Exception):
    """Raised for a value, such as a user's function, that this package does not define."""


def settings() -> tuple[Hashable, ...]:
    """The platform and the JAX settings, which change what a kernel is traced to."""
    return platform(), *[getattr(jax.config, name) for name in _SETTINGS]


def key_of_call(signature: tuple[Hashable, ...], device: jax.Device) -> str | None:
    """A key from a kernel and its arguments, with no tracing. None if they hold a user's code."""
    try:
        return checksum(f"{_SOURCE} {_libraries()} {_target(device)} {_text(signature)}".encode())
    except _ForeignError:
        return None


def key_of_code(code: str, options: dict[str, int | str], device: jax.Device) -> str | None:
    """A key from a program's StableHLO. None if that refers to outside arrays or functions."""
    if "jax.const" in code or "callback" in code:
        return None
    return checksum(f"{_target(device)} {options} {code}".encode())


@cache
def _libraries() -> str:
    """The versions of the libraries whose code or numbers are traced into kernels."""
    return " ".join(version(name) for name in ("numpy", "optax", "scipy"))


@cache
def _target(device: jax.Device) -> str:
    """The compiler and the hardware. A CPU's topology lists its instruction sets."""
    client = device.client
    hardware = get_topology_for_devices([device]).fingerprint()
    compiler = jax.__version__, version("jaxlib"), client.platform_version, os.getenv("XLA_FLAGS")
    return f"{compiler} {hardware} {device.device_kind} {device.id} of {client.device_count()}"


def _text(value: object) -> str:
    """A description that is the same in every process."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return repr(value)
    if isinstance(value, np.generic | np.dtype | Mesh | Sharding):
        return repr(value)
    if isinstance(value, PyTreeDef):
        return _text((value.node_data(), value.children()))
    if isinstance(value, FunctionType) and not value.__closure__:
        code = value.__code__
        if Path(code.co_filename).is_relative_to(_PACKAGE):
            return f"{value.__module__}.{code.co_qualname}{list(code.co_positions())}"
    if isinstance(value, type) and _is_known(value):
        return f"{value.__module__}.{value.__qualname__}"
    if _is_known(kind):
        if isinstance(value, Enum):
            return str(value)
        if isinstance(value, tuple | list):
            return f"{_text(kind)}({','.join(map(_text, value))})"
        if is_dataclass(value):
            return _text((kind, *(getattr(value, field.name) for field in fields(value))))
    raise _ForeignError


def _is_known(kind: type) -> bool:
    """Whether a class is Python's or this package's, so that its name says how it behaves."""
    return kind.__module__.partition(".")[0] in ("builtins", __name__.partition(".")[0])
