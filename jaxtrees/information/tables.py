"""Measures of count or probability tables, as pure functions that `jit` and `vmap` accept.

A table need not sum to 1. A joint table is `[..., x, y]`, and leading axes are batches. Results
have JAX's precision. A bad table raises a ValueError, or gives NaN if it is traced.

>>> round(float(mutual_information([[5, 0], [1, 4]])), 4)
0.61
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxtrees.base.arguments import as_int, is_traced
from jaxtrees.base.context import standard_rules
from jaxtrees.information import checks, impurity
from jaxtrees.information.checks import per_bit

Batch = Float[Array, " *batch"]


class Entropies(NamedTuple):
    """H(X), H(Y) and H(X, Y) in bits, as JAX or NumPy arrays. The rest follows from them."""

    x: Any
    y: Any
    joint: Any

    @property
    def shared(self) -> Any:
        """I(X; Y). Rounding cannot take it below 0 or above either entropy."""
        return (self.x + self.y - self.joint).clip(0, self.x.clip(max=self.y))

    @property
    def remaining(self) -> Any:
        """H(Y | X)."""
        return self.y - self.shared

    @property
    def gain_ratio(self) -> Any:
        """I(X; Y) / H(X), and 0 for a constant X."""
        return self.shared / (self.x + (self.x == 0))


@standard_rules()
def entropy(counts: Any, *, base: float = 2) -> Batch:
    """H = -Σ p log p over the last axis."""
    return bits(_checked("counts", counts, 1)) * per_bit(base)


@standard_rules()
def gini(counts: Any) -> Batch:
    """Σ p (1 - p) over the last axis."""
    return impurity.gini(proportions(_checked("counts", counts, 1)))


@standard_rules()
def joint_entropy(joint: Any, *, base: float = 2) -> Batch:
    """H(X, Y)."""
    return entropies(_checked("joint", joint, 2)).joint * per_bit(base)


@standard_rules()
def conditional_entropy(joint: Any, *, value: Any = None, base: float = 2) -> Batch:
    """H(Y | X), or H(Y | X = value) for the index of one row."""
    table = _checked("joint", joint, 2)
    if value is None:
        return entropies(table).remaining * per_bit(base)
    if not is_traced(value):
        as_int("value", value, 0, table.shape[-2] - 1)
    row = jnp.take(table, value, axis=-2, mode="fill")
    return bits(_checked(f"Row {value} of joint", row, 1)) * per_bit(base)


@standard_rules()
def conditional_gini(joint: Any) -> Batch:
    """The Gini impurity of Y that is left after a split on X."""
    return after_split(impurity.gini, _checked("joint", joint, 2))


@standard_rules()
def mutual_information(joint: Any, *, base: float = 2) -> Batch:
    """I(X; Y) = H(Y) - H(Y | X), the information gain of a split on X."""
    return entropies(_checked("joint", joint, 2)).shared * per_bit(base)


@standard_rules()
def gain_ratio(joint: Any) -> Batch:
    """I(X; Y) / H(X), and 0 for a constant X."""
    return entropies(_checked("joint", joint, 2)).gain_ratio


@standard_rules()
def kl_divergence(p: Any, q: Any, *, base: float = 2) -> Batch:
    """D(p ‖ q) = Σ p log(p / q) over the last axis. It is infinite if q rules out what p allows."""
    p, q = proportions(_checked("p", p, 1)), proportions(_checked("q", q, 1))
    if p.shape[-1] != q.shape[-1]:
        raise ValueError(f"p and q must have the same length, not {p.shape[-1]} and {q.shape[-1]}.")
    p, q = jnp.broadcast_arrays(p, q)
    ratio = jnp.log2(jnp.where(p == 0, 1, p)) - jnp.log2(jnp.where(p == 0, 1, q))
    return jnp.maximum((p * ratio).sum(-1), 0) * per_bit(base)


def proportions(counts: Float[Array, "*batch cells"]) -> Float[Array, "*batch cells"]:
    """Scale to a sum of 1. An empty distribution stays 0. This and the helpers below trust you."""
    total = counts.sum(-1, keepdims=True)
    # XLA may multiply by a reciprocal, which would leave a pure distribution short of 1.
    return jnp.where(counts == total, jnp.sign(counts), counts / jnp.where(total == 0, 1, total))


def bits(counts: Float[Array, "*batch cells"]) -> Batch:
    """The entropy of counts, never -0."""
    return jnp.abs(impurity.entropy(proportions(counts)))


def entropies(joint: Float[Array, "*batch x y"]) -> Entropies:
    """Of both margins and of the whole."""
    cells = joint.reshape(*joint.shape[:-2], -1)
    return Entropies(bits(joint.sum(-1)), bits(joint.sum(-2)), bits(cells))


def after_split(measure: Callable[[Array], Array], joint: Float[Array, "*batch x y"]) -> Batch:
    """The mean impurity of the rows, each weighted by its total."""
    return (proportions(joint.sum(-1)) * measure(proportions(joint))).sum(-1)


def _checked(name: str, table: Any, axes: int) -> Float[Array, "..."]:
    over = tuple(range(-axes, 0))
    if not any(map(is_traced, jax.tree.leaves(table))):
        host = checks.masses(name, table, axes)
        # Scaled on the host, no count overflows 32 bits.
        return jnp.asarray(host / host.max(over, keepdims=True))
    table = jnp.asarray(table)
    checks.has_axes(name, table.shape, axes)
    table = table.astype(jnp.result_type(table.dtype, float, jnp.float32))
    valid = (table >= 0).all(over, keepdims=True) & (table > 0).any(over, keepdims=True)
    return jnp.where(valid, table, jnp.nan)
