"""Check the arguments that all measures share."""

import math
from collections.abc import Collection, Sized
from numbers import Real

import numpy as np
from jaxtyping import Float


def per_bit(base: float) -> float:
    """What one bit is worth in logarithms to another base."""
    if not isinstance(base, Real) or not 1 < base < math.inf:
        raise ValueError(f"base must be a number above 1, such as 2 or math.e, not {base!r}.")
    return 1 / math.log2(base)


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")


def same_length(**named: Sized) -> None:
    """Refuse arguments that do not describe the same rows."""
    if len({len(rows) for rows in named.values()}) > 1:
        lengths = ", ".join(f"{name} has {len(rows):,}" for name, rows in named.items())
        raise ValueError(f"The inputs must have the same length, but {lengths} rows.")


def numbers(name: str, values: object) -> Float[np.ndarray, "..."]:
    """The values as float64. There must be at least one, and all must be finite."""
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    if array.size == 0:
        raise ValueError(f"{name} is empty.")
    _refuse(name, array, ~np.isfinite(array), "a missing or infinite value")
    return array


def masses(name: str, values: object, axes: int = 1) -> Float[np.ndarray, "..."]:
    """Counts, weights or probabilities, with a positive total over the last `axes` axes."""
    array = numbers(name, values)
    has_axes(name, array.shape, axes)
    _refuse(name, array, array < 0, "a negative value")
    if not array.any(tuple(range(-axes, 0))).all():
        raise ValueError(f"{name} sums to zero, so it describes no distribution.")
    return array


def has_axes(name: str, shape: tuple[int, ...], axes: int) -> None:
    """Refuse a table that has too few axes, or no cells."""
    if 0 in shape:
        raise ValueError(f"{name} is empty.")
    if len(shape) < axes:
        raise ValueError(f"{name} needs at least {axes} axes, but its shape is {shape}.")


def _refuse(name: str, array: np.ndarray, bad: np.ndarray, what: str) -> None:
    if bad.any():
        place = np.argwhere(np.atleast_1d(bad))[0].tolist()
        raise ValueError(f"{name} holds {what}, {array[bad][0]}, at position {place}.")
