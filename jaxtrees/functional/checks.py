"""Check arrays on the host. Of a traced array, only the shape and type can be checked."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Shaped

from jaxtrees.base.arguments import is_traced


def as_features(X: ArrayLike) -> Float[Array, "rows features"]:
    """X as a matrix of floats."""
    X = _as_floats(X)
    if X.ndim != 2:
        raise ValueError(f"X must have the shape [rows, features], not {X.shape}.")
    _refuse(np.isinf, "X", X)
    return X


def as_targets(y: ArrayLike, rows: int, n_classes: int | None) -> Shaped[Array, " rows"]:
    """y as class indices, or as floats if `n_classes` is None."""
    y = _as_floats(y) if n_classes is None else jnp.asarray(y)
    if y.shape != (rows,):
        raise ValueError(f"y must have one entry per row of X, ({rows},), not the shape {y.shape}.")
    if n_classes is None:
        _refuse(lambda a: ~np.isfinite(a), "y", y)
        return y
    if not is_traced(y):
        wrong = np.setdiff1d(np.asarray(y), np.arange(n_classes))
        if len(wrong):
            raise ValueError(
                f"y must hold class indices from 0 to {n_classes - 1}, not {wrong[0]}."
            )
    return y.astype(jnp.int32)


def as_weights(name: str, weight: ArrayLike | None, rows: int) -> Float[Array, " rows"]:
    """One weight per row, by default 1."""
    weight = _as_floats(np.ones(rows) if weight is None else weight)
    if weight.shape != (rows,):
        raise ValueError(f"{name} must have one entry per row, ({rows},), not {weight.shape}.")
    _refuse(lambda a: ~np.isfinite(a) | (a < 0) | ~a.any(), name, weight)
    return weight


def _as_floats(a: ArrayLike) -> Float[Array, "..."]:
    a = jnp.asarray(a)
    if a.dtype in (jnp.float32, jnp.float64):
        return a
    return a.astype(float)


def may_be_missing(X: Float[Array, "rows features"]) -> bool:
    """Whether X holds a NaN, or could because it is traced."""
    return is_traced(X) or bool(np.isnan(np.asarray(X)).any())


def _refuse(wrong: Callable[[np.ndarray], np.ndarray], name: str, a: Float[Array, "..."]) -> None:
    """Raise a ValueError that names the first entry for which `wrong` holds."""
    if is_traced(a):
        return
    values = np.asarray(a)
    if wrong(values).any():
        where = np.argwhere(wrong(values))[0].tolist()
        raise ValueError(f"{name}{where} is {values[tuple(where)]} as {a.dtype}.")
