"""What both kinds of boosting share: their data, and the loop over rounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxtrees.base.ops import exponent_above, power_of_two, sum_of
from jaxtrees.engine.depthwise.bins import Binned
from jaxtrees.engine.depthwise.grow import DepthwiseGrower, SplitRules
from jaxtrees.engine.inputs import Options, Table
from jaxtrees.engine.plan import row_bits
from jaxtrees.engine.split.scoring import Scorer, counted


class Data(NamedTuple):
    """A training set. Rows with no weight are padding, or held out for validation."""

    table: Table
    columns: Float[Array, "features rows"]
    weight: Float[Array, " rows"]
    seed: UInt32[Array, ""]
    #: None if the trees are too deep for fixed bins.
    binned: Binned | None = None


def depthwise_grower(
    data: Data,
    options: Options,
    rules: SplitRules,
    weight: Float[Array, " rows"],
    statistic: Float[Array, " rows"] | None,
    prior: Float[Array, ""] | None,
    platform: str,
) -> DepthwiseGrower:
    """A grower for weighted classes, or for one statistic that is weighted already."""
    assert data.binned is not None
    n, drawn = len(weight), weight > 0
    count_bits = row_bits(n)

    def fixed(x: Float[Array, " rows"], bits: int) -> tuple[Array, Array]:
        exponent = exponent_above(jnp.abs(x)).max() + count_bits - bits
        return jnp.rint(x * power_of_two(-exponent)).astype(jnp.int64), power_of_two(exponent)

    digits, unit = fixed(weight, 62 - count_bits)
    digits, place, planes = counted(digits, drawn, count_bits), data.table.y, options.n_classes or 1
    scorer = Scorer(options.criterion, jnp.float64, count_bits, unit[None, None], None, prior)
    chance = jnp.zeros(())
    if statistic is not None:
        more, unit = fixed(statistic, 62)
        digits, planes = jnp.stack([digits, jnp.where(drawn, more, 0)], 1), 2
        scorer, chance = (
            replace(scorer, statistic_unit=unit[None, None, None]),
            sum_of(statistic**2) / sum_of(weight),
        )
    own = place if statistic is None else None
    return DepthwiseGrower(
        data.binned,
        data.columns,
        data.table.shuffles,
        options,
        rules,
        scorer,
        digits,
        own,
        planes,
        chance,
        platform,
    )


def run_rounds[S](
    one_round: Callable[[S, Int[Array, ""]], tuple[S, Any]],
    going: Callable[[S], Bool[Array, ""]],
    state: S,
    rounds: int,
) -> tuple[S, Any]:
    """Up to `rounds` rounds, while `going`. Results are stacked, with zeros after the last."""
    # As a jitted function it is traced once, for its shapes and for the loop.
    one_round = jax.jit(one_round)
    shapes = jax.eval_shape(one_round, state, jnp.int32(0))[1]

    def step(carry: tuple[Array, S, Any]) -> tuple[Array, S, Any]:
        index, state, results = carry
        state, result = one_round(state, index)
        return index + 1, state, jax.tree.map(lambda a, x: a.at[index].set(x), results, result)

    empty = jax.tree.map(lambda a: jnp.zeros((rounds, *a.shape), a.dtype), shapes)
    start = jnp.int32(0), state, empty
    return lax.while_loop(lambda carry: (carry[0] < rounds) & going(carry[1]), step, start)[1:]
