"""Measures of count or probability tables, as pure functions that `jit` and `vmap` accept.

A table need not sum to 1. A joint table is `[..., x, y]`, and leading axes are batches. Results
have JAX's precision. A bad table raises a ValueError, or gives NaN if it is traced.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import ArrayLike

from jaxtrees.base.arguments import as_int, is_traced
from jaxtrees.base.context import standard_rules
from jaxtrees.information import checks, impurity
from jaxtrees.information.checks import per_bit

__all__ = [
    "conditional_entropy",
    "conditional_gini",
    "entropy",
    "gain_ratio",
    "gini",
    "joint_entropy",
    "kl_divergence",
    "mutual_information",
]

#: One result for each table of a batch.
Batch = Float[Array, " *batch"]


class Entropies[A: (np.ndarray, Array)](NamedTuple):
    """H(X), H(Y) and H(X, Y) in bits, as JAX or NumPy arrays. The rest follows from them."""

    x: A
    y: A
    joint: A

    @property
    def shared(self) -> A:
        """I(X; Y). Rounding cannot take it below 0 or above either entropy."""
        return (self.x + self.y - self.joint).clip(0, self.x.clip(max=self.y))

    @property
    def remaining(self) -> A:
        """H(Y | X)."""
        return self.y - self.shared

    @property
    def gain_ratio(self) -> A:
        """I(X; Y) / H(X), and 0 for a constant X."""
        return self.shared / (self.x + (self.x == 0))


@standard_rules()
def entropy(counts: ArrayLike, *, base: float = 2) -> Batch:
    """Compute the entropy of a distribution.

        H = -Σ p log p

    Parameters
    ----------
    counts : array-like of shape (..., n_labels)
        Counts or probabilities, which need not sum to 1. Leading axes are batches.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    jax.Array of shape (...)
        The entropy of each distribution.

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.entropy([2, 1, 1])), 4)
    1.5
    """
    return bits(_checked("counts", counts, 1)) * per_bit(base)


@standard_rules()
def gini(counts: ArrayLike) -> Batch:
    """Compute the Gini impurity of a distribution.

        G = Σ p (1 - p)

    Parameters
    ----------
    counts : array-like of shape (..., n_labels)
        Counts or probabilities, which need not sum to 1. Leading axes are batches.

    Returns
    -------
    jax.Array of shape (...)
        The chance that two draws differ, for each distribution.

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.gini([2, 1, 1])), 4)
    0.625
    """
    return impurity.gini(proportions(_checked("counts", counts, 1)))


@standard_rules()
def joint_entropy(joint: ArrayLike, *, base: float = 2) -> Batch:
    """Compute the entropy of a joint distribution.

        H(X, Y) = -Σ p(x, y) log p(x, y)

    Parameters
    ----------
    joint : array-like of shape (..., n_x, n_y)
        Counts or probabilities, with a row for each value of X and a column for each value of Y.
        They need not sum to 1. Leading axes are batches.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    jax.Array of shape (...)
        The entropy of each table.

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.joint_entropy([[2, 2], [4, 0]])), 4)
    1.5
    """
    return entropies(_checked("joint", joint, 2)).joint * per_bit(base)


@standard_rules()
def conditional_entropy(
    joint: ArrayLike, *, value: int | Array | None = None, base: float = 2
) -> Batch:
    """Compute the entropy that is left in Y once X is known.

        H(Y | X) = Σ p(x) H(Y | X = x)

    Parameters
    ----------
    joint : array-like of shape (..., n_x, n_y)
        Counts or probabilities, with a row for each value of X and a column for each value of Y.
        They need not sum to 1. Leading axes are batches.
    value : int, default=None
        The index of one row, for H(Y | X = value). None averages over the rows.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    jax.Array of shape (...)
        The conditional entropy of each table.

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.conditional_entropy([[2, 2], [4, 0]])), 4)
    0.5
    >>> round(float(tables.conditional_entropy([[2, 2], [4, 0]], value=0)), 4)
    1.0
    """
    table = _checked("joint", joint, 2)
    if value is None:
        return entropies(table).remaining * per_bit(base)
    if not is_traced(value):
        as_int("value", value, 0, table.shape[-2] - 1)
    row = jnp.take(table, value, axis=-2, mode="fill")
    return bits(_checked(f"Row {value} of joint", row, 1)) * per_bit(base)


@standard_rules()
def conditional_gini(joint: ArrayLike) -> Batch:
    """Compute the Gini impurity of Y that is left after a split on X.

        G(Y | X) = Σ p(x) G(Y | X = x)

    Parameters
    ----------
    joint : array-like of shape (..., n_x, n_y)
        Counts or probabilities, with a row for each value of X and a column for each value of Y.
        They need not sum to 1. Leading axes are batches.

    Returns
    -------
    jax.Array of shape (...)
        The remaining impurity of each table.

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.conditional_gini([[2, 2], [4, 0]])), 4)
    0.25
    """
    return after_split(impurity.gini, _checked("joint", joint, 2))


@standard_rules()
def mutual_information(joint: ArrayLike, *, base: float = 2) -> Batch:
    """Compute the mutual information of X and Y, which is the gain of a split on X.

        I(X; Y) = H(Y) - H(Y | X)

    Parameters
    ----------
    joint : array-like of shape (..., n_x, n_y)
        Counts or probabilities, with a row for each value of X and a column for each value of Y.
        They need not sum to 1. Leading axes are batches.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    jax.Array of shape (...)
        The mutual information of each table, from 0 to the smaller of H(X) and H(Y).

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.mutual_information([[2, 2], [4, 0]])), 4)
    0.3113
    """
    return entropies(_checked("joint", joint, 2)).shared * per_bit(base)


@standard_rules()
def gain_ratio(joint: ArrayLike) -> Batch:
    """Compute the information gain of a split on X, relative to the entropy of X.

        I(X; Y) / H(X)

    Parameters
    ----------
    joint : array-like of shape (..., n_x, n_y)
        Counts or probabilities, with a row for each value of X and a column for each value of Y.
        They need not sum to 1. Leading axes are batches.

    Returns
    -------
    jax.Array of shape (...)
        The ratio of each table, from 0 to 1. It is 0 for a constant X.

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.gain_ratio([[1, 0], [1, 0], [0, 1], [0, 1]])), 4)
    0.5
    """
    return entropies(_checked("joint", joint, 2)).gain_ratio


@standard_rules()
def kl_divergence(p: ArrayLike, q: ArrayLike, *, base: float = 2) -> Batch:
    """Compute the Kullback-Leibler divergence of one distribution from another.

        D(p ‖ q) = Σ p log(p / q)

    Parameters
    ----------
    p : array-like of shape (..., n_labels)
        Counts or probabilities, which need not sum to 1. Leading axes are batches.
    q : array-like of shape (..., n_labels)
        The reference distribution, in the same form. Its batches broadcast with those of p.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    jax.Array of shape (...)
        The divergence. It is infinite if q is 0 where p is not.

    Examples
    --------
    >>> from jaxtrees.information import tables
    >>> round(float(tables.kl_divergence([1, 1, 0], [1, 1, 2])), 4)
    1.0
    """
    p, q = proportions(_checked("p", p, 1)), proportions(_checked("q", q, 1))
    if p.shape[-1] != q.shape[-1]:
        raise ValueError(f"p and q must have the same length, not {p.shape[-1]} and {q.shape[-1]}.")
    p, q = jnp.broadcast_arrays(p, q)
    ratio = jnp.log2(jnp.where(p == 0, 1, p)) - jnp.log2(jnp.where(p == 0, 1, q))
    return jnp.maximum((p * ratio).sum(-1), 0) * per_bit(base)


# Kernels call the next four functions, which do not check their input.


def proportions(counts: Float[Array, "*batch cells"]) -> Float[Array, "*batch cells"]:
    """Scale to a sum of 1. An empty distribution stays 0."""
    total = counts.sum(-1, keepdims=True)
    # XLA may multiply by a reciprocal, which would leave a pure distribution short of 1.
    return jnp.where(counts == total, jnp.sign(counts), counts / jnp.where(total == 0, 1, total))


def bits(counts: Float[Array, "*batch cells"]) -> Batch:
    """The entropy of counts, never -0."""
    return jnp.abs(impurity.entropy(proportions(counts)))


def entropies(joint: Float[Array, "*batch x y"]) -> Entropies[Array]:
    """The entropies of both margins of a joint table, and of the whole."""
    cells = joint.reshape(*joint.shape[:-2], -1)
    return Entropies(bits(joint.sum(-1)), bits(joint.sum(-2)), bits(cells))


def after_split(measure: Callable[[Array], Array], joint: Float[Array, "*batch x y"]) -> Batch:
    """The mean impurity of the rows, each weighted by its total."""
    return (proportions(joint.sum(-1)) * measure(proportions(joint))).sum(-1)


def _checked(name: str, table: ArrayLike, axes: int) -> Float[Array, "..."]:
    """A table as floats. A bad one raises a ValueError, or becomes NaN if it is traced."""
    over = tuple(range(-axes, 0))
    if not any(map(is_traced, jax.tree.leaves(table))):
        host = checks.masses(name, table, axes)
        # Scaled on the host, no count overflows 32 bits.
        return jnp.asarray(host / host.max(over, keepdims=True))
    traced = jnp.asarray(table)
    checks.has_axes(name, traced.shape, axes)
    traced = traced.astype(jnp.result_type(traced.dtype, float, jnp.float32))
    valid = (traced >= 0).all(over, keepdims=True) & (traced > 0).any(over, keepdims=True)
    return jnp.where(valid, traced, jnp.nan)
