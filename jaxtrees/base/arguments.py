"""Check a single setting, and name it if it is wrong."""

import math
from numbers import Integral, Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def is_traced(value: object) -> bool:
    """Whether a value belongs to a caller's `jit` or `vmap`, and so cannot be checked."""
    return isinstance(value, jax.core.Tracer)


def as_int(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """Check that a setting is a whole number in a range."""
    if is_traced(value) and jnp.issubdtype(value.dtype, jnp.integer):
        return jnp.maximum(value, least)  # type: ignore[return-value]
    value = _scalar(value)
    if (
        not isinstance(value, Integral)
        or isinstance(value, bool)
        or not least <= int(value) <= most
    ):
        span = f"at least {least}" if most == math.inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number, {span}, not {value!r}.")
    return int(value)


def non_negative(name: str, value: Any, most: float = math.inf) -> float:
    """Check that a setting is a finite number from 0 to `most`."""
    value = _scalar(value)
    if is_traced(value):
        return value
    if not (isinstance(value, Real) and 0 <= float(value) <= most and math.isfinite(value)):
        span = "at least 0" if most == math.inf else f"from 0 to {most}"
        raise ValueError(f"{name} must be a number, {span}, not {value!r}.")
    return float(value)


def _scalar(value: Any) -> Any:
    """A NumPy or JAX scalar as a Python number. Other values stay as they are."""
    concrete = isinstance(value, np.ndarray | np.generic | jax.Array) and not is_traced(value)
    return value.item() if concrete and value.ndim == 0 else value


def as_share(name: str, value: object) -> float | None:
    """Check a float as a share of the whole, as in scikit-learn. Any other value gives None."""
    value = _scalar(value)
    if not isinstance(value, float):
        return None
    if not 0 < value <= 1:
        raise ValueError(f"{name} must be a whole number or a share in (0, 1], not {value!r}.")
    return value
