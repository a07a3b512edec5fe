"""The threshold between two neighbouring values, as a person would write it."""

import numpy as np
from jaxtyping import Float

from jaxtrees.base.types import AnyArray

#: The powers of ten that float64 holds exactly.
_POWERS = np.array([float(10**k) for k in range(23)])


def midpoint(low: Float[np.ndarray, "*shape"], high: Float[np.ndarray, "*shape"]) -> np.ndarray:
    """A threshold t with low <= t < high, or infinity if `high` is. Kernels use `ops.between`."""
    with np.errstate(over="ignore", invalid="ignore"):
        point = middle(low, high)
    return np.where(((low <= point) & (point < high)) | np.isinf(high), point, low)


def middle[A: AnyArray](low: A, high: A) -> A:
    """Halfway between two float64 arrays, of NumPy or JAX.

    Halfway between 4.6 and 4.8 is 4.699999999999999 in float64, and 4.700000047683716 if they came
    as float32. Both become 4.7, so that a printed rule is short and still is the model's own.
    The caller checks that the result lies below `high`, which between adjacent floats it may not.
    """
    xp = low.__array_namespace__()
    exponent = xp.frexp(xp.maximum(xp.abs(low), xp.abs(high)))[1]
    short_low, short_high = (_rounded(end, exponent, 17) for end in (low, high))
    narrow = (short_low.astype(np.float32) == low) & (short_high.astype(np.float32) == high)
    # Halving first cannot overflow.
    low, high = xp.where(narrow, short_low, low) / 2, xp.where(narrow, short_high, high) / 2
    short = _rounded(low + high, exponent, 40)
    rounding_error = (xp.abs(low) + xp.abs(high)) * 2.0**-51
    return xp.where(xp.abs(short - (low + high)) <= rounding_error, short, low + high)


def _rounded(x: AnyArray, exponent: AnyArray, bits: int) -> AnyArray:
    """x below 2^exponent, rounded to as many decimal digits as `bits` hold."""
    xp = x.__array_namespace__()
    # 77 / 256 is log10(2).
    places, powers = ((bits - exponent) * 77) >> 8, xp.asarray(_POWERS)
    up, down = (powers[xp.clip(k, 0, len(powers) - 1)] for k in (places, -places))
    return xp.rint(x * up / down) * down / up
