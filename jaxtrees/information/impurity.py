"""Impurity of class proportions: the formulas that trees and feature scores share."""

import math
from functools import reduce
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

#: Up to this many classes are combined one by one. XLA fuses that into the surrounding loop, and
#: on a CPU it runs several times as fast as a reduction over so short an axis.
_UNROLLED = 32


def over_classes(combine: Any, x: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """Reduce the axis of classes with a ufunc, such as `jnp.add`."""
    if x.shape[axis] > _UNROLLED:
        return combine.reduce(x, axis)
    return reduce(combine, jnp.unstack(x, axis=axis))


def _sum(terms: Float[Array, "..."], axis: int) -> Float[Array, "..."]:
    """Sum terms that are never negative over the classes."""
    # `abs` changes no value. It keeps the compiler from fusing a multiplication into the sum, which
    # would make the rounding differ between programs.
    return over_classes(jnp.add, jnp.abs(terms), axis)


def entropy(p: Float[Array, "..."], axis: int = -1) -> Float[Array, "..."]:
    """Shannon entropy in bits, -Σ p log2 p, with 0 log 0 = 0."""
    return _sum(-p * jnp.log(jnp.where(p > 0, p, 1)), axis) * (1 / math.log(2))


def gini(p: Float[Array, "..."], axis: int = -1) -> Float[Array, "..."]:
    """The chance that two draws differ in class, Σ p (1 - p)."""
    return _sum(p * (1 - p), axis)


def misclassification(p: Float[Array, "..."], axis: int = -1) -> Float[Array, "..."]:
    """The error of always answering the likeliest class, 1 - max p."""
    return 1 - over_classes(jnp.maximum, p, axis)
