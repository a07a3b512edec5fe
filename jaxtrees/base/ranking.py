"""Replace feature values by their dense ranks, which is all that split search needs."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxtrees.base.ops import from_ordinal, to_ordinal


def rank_on_device(
    X: Float[Array, "rows features"],
) -> tuple[Int[Array, "rows features"], Float[Array, "features rows"]]:
    """Each cell's dense rank within its column, and each column's distinct values in order.

    It can be traced. A NaN gets the largest value of the ranks' type.
    """
    n, d = X.shape
    keys = to_ordinal(jnp.where(jnp.isnan(X), jnp.nan, X).T)
    keys, order = lax.sort_key_val(keys, lax.broadcasted_iota(jnp.int32, (d, n), 1))
    dense = jnp.cumsum(jnp.diff(keys, prepend=keys[:, :1]) != 0, 1, jnp.int32)
    column, dtype = lax.broadcasted_iota(jnp.int32, (d, n), 0), rank_dtype(n + 1)
    ranks = jnp.zeros((n, d), dtype).at[order, column].set(dense.astype(dtype))
    values = jnp.zeros_like(X.T).at[column, dense].set(from_ordinal(keys))
    return jnp.where(jnp.isnan(X), jnp.iinfo(dtype).max, ranks), values


def rank_on_host(
    columns: Float[np.ndarray, "*batch rows"],
) -> tuple[Int[np.ndarray, "*batch rows"], Float[np.ndarray, "*batch rows"]]:
    """Dense ranks and distinct values along the last axis, with NumPy.

    Its sort is ten times as fast as XLA's on a CPU. Each NaN gets a rank of its own, above the
    numbers'.
    """
    # Flat indices are three times as fast as `take_along_axis`.
    first = np.arange(0, columns.size, columns.shape[-1]).reshape(*columns.shape[:-1], 1)
    order = columns.argsort(-1)
    order += first
    ordered, dense = columns.take(order), np.zeros(columns.shape, np.int32)
    rises = ordered[..., 1:] != ordered[..., :-1]
    np.cumsum(rises, -1, out=dense[..., 1:])
    ranks = np.empty_like(dense)
    ranks.ravel()[order] = dense
    if rises.all():
        return ranks, ordered
    values = np.zeros(columns.shape, columns.dtype)
    values.ravel()[dense + first] = ordered
    return ranks, values


def rank_by_counting(
    columns: Float[np.ndarray, "*batch rows"],
) -> tuple[Int[np.ndarray, "*batch rows"], Float[np.ndarray, "*batch levels"]] | None:
    """`rank_on_host` without a sort, for whole numbers in a short range, such as flags or pixels.

    Other columns give None.
    """
    if any((part != np.rint(part)).any() for part in (columns[..., :32], columns)):
        return None
    low, high = (f(columns, -1, keepdims=True) for f in (np.min, np.max))
    # Float32 subtracts whole numbers exactly up to 2^24.
    if (high / 2 - low / 2).max() >= min(columns.shape[-1], 2**24) / 2:
        return None
    cell, span = (columns - low).astype(np.intp), int((high - low).max()) + 1
    cell += np.arange(low.size).reshape(low.shape) * span
    seen = np.zeros((*low.shape[:-1], span), bool)
    seen.ravel()[cell] = True
    values = low + np.argsort(~seen, -1, stable=True)
    return (seen.cumsum(-1, np.int32) - 1).take(cell), values


def rank_dtype(levels: int) -> type:
    """The narrowest type for ranks below `levels`. Narrow ranks keep more of a table in cache."""
    return np.uint8 if levels <= 2**8 else np.uint16 if levels <= 2**16 else np.int32
