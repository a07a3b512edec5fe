"""Row weights and statistics as integers, scaled within each node.

Integer sums are exact, so they do not depend on the order in which a device adds them.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, Shaped

from jaxtrees.base.ops import barrier, exponent_above, from_ordinal, power_of_two, to_ordinal
from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.plan import row_bits


class Groups(Protocol):
    """Rows grouped into nodes: the tiles of a step, or the leaves of a finished pool.

    `count` is each node's number of rows. `spread` gives each row its node's value, and `max` and
    `sum` reduce over each node's rows.
    """

    @property
    def count(self) -> Int[Array, " nodes"]: ...
    def spread(self, x: Shaped[Array, "... nodes"]) -> Array: ...
    def max(self, x: Array) -> Shaped[Array, "... nodes"]: ...
    def sum(self, x: Array) -> Int[Array, "... nodes"]: ...


@dataclass(frozen=True)
class Segments:
    """`Groups` of rows in one flat array. A row whose `group` is past the last is in none."""

    group: Int[Array, " rows"]
    count: Int[Array, " groups"]

    def spread(self, x: Shaped[Array, "*batch groups"]) -> Shaped[Array, "*batch rows"]:
        return x.at[..., self.group].get(mode="clip", wrap_negative_indices=False)

    def max(self, x: Shaped[Array, "*batch rows"]) -> Shaped[Array, "*batch groups"]:
        return jax.ops.segment_max(x.T, self.group, len(self.count)).T

    def sum(self, x: Int[Array, "*batch rows"]) -> Int[Array, "*batch groups"]:
        return jax.ops.segment_sum(x.T, self.group, len(self.count)).T


class Fixed(NamedTuple):
    """Fixed-point numbers: a row's value is its entry in `integers` times its node's `unit`."""

    integers: Int[Array, "..."]
    unit: Float[Array, "... nodes"]


class Scaled(NamedTuple):
    """Targets as a criterion sees them. The raw target is `centre + scale * y`."""

    y: Shaped[Array, "..."]
    centre: Float[Array, " nodes"]
    scale: Float[Array, " nodes"]


def to_fixed(groups: Groups, x: Shaped[Array, "..."], bits: int) -> Fixed:
    """Scale by a power of two, which keeps whole numbers whole, until a node's sum fills `bits`.

    Integers stay as they are, so their sums must fit.
    """
    dtype = jnp.int32 if bits < 32 else jnp.int64
    if jnp.issubdtype(x.dtype, jnp.integer):
        return Fixed(x.astype(dtype), jnp.ones(groups.count.shape))
    largest = groups.max(exponent_above(jnp.abs(x)))
    exponent = largest + jnp.broadcast_to(32 - lax.clz(groups.count) - bits, largest.shape)
    integers = jnp.rint(x * groups.spread(power_of_two(-exponent)))
    return Fixed(integers.astype(dtype), power_of_two(exponent))


def scale_targets(groups: Groups, criterion: Criterion, y: Shaped[Array, "..."]) -> Scaled:
    """Map each node's targets into (-2, 2), if the criterion asks. A constant target maps to 0."""
    if not criterion.standardize:
        return Scaled(y, jnp.zeros(groups.count.shape), jnp.ones(groups.count.shape))
    ordinal = to_ordinal(y)
    high, low = from_ordinal(groups.max(ordinal)), from_ordinal(-groups.max(-ordinal))
    # Halving first keeps the range of two huge targets finite.
    exponent = exponent_above(high / 2 - low / 2)
    shrink = power_of_two(-exponent - 1)
    centre = jnp.where(high == low, high, high / 2 + low / 2)
    y = (y - groups.spread(centre)) * groups.spread(shrink)
    return Scaled(barrier(y), centre, 1 / shrink)


def recentre(groups: Groups, y: Float[Array, "..."], real: Array) -> Float[Array, "..."]:
    """Subtract each node's rough mean. Beside an outlier, float32 scores would otherwise tie."""
    total = groups.sum(jnp.where(real, y * 2.0**24, 0).astype(jnp.int64))
    return y - groups.spread(total / jnp.maximum(groups.count, 1) * 2.0**-24)


def row_statistics(
    groups: Groups, criterion: Criterion, y: Array, weight: Shaped[Array, "..."], bits: int
) -> Fixed | None:
    """The criterion's weighted statistics, on a leading axis. None stands for class indicators."""
    if criterion.statistics is None:
        return None
    return to_fixed(groups, criterion.statistics(y) * weight[None].astype(jnp.float64), bits)


def to_fixed_whole(x: Float[Array, " rows"], bits: int) -> Fixed:
    """`to_fixed` with one unit for all the rows of a table, whose sum then fills at most `bits`."""
    exponent = exponent_above(jnp.abs(x)).max() + row_bits(len(x)) - bits
    return Fixed(jnp.rint(x * power_of_two(-exponent)).astype(jnp.int64), power_of_two(exponent))
