"""What both kinds of boosting share: their data, their interface, and the loop over rounds."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxtrees.base.ops import sum_of
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.depthwise.bins import Binned
from jaxtrees.engine.depthwise.grow import DepthwiseGrower
from jaxtrees.engine.depthwise.search import DepthSearch, SplitRules
from jaxtrees.engine.inputs import Options, Table
from jaxtrees.engine.plan import row_bits
from jaxtrees.engine.split.fixed_point import to_fixed_whole
from jaxtrees.engine.split.scoring import Scorer, counted


class Data(NamedTuple):
    """A training set. Rows with no weight are padding, or held out for validation."""

    table: Table
    columns: Float[Array, "features rows"]
    weight: Float[Array, " rows"]
    seed: UInt32[Array, ""]
    #: Each row's weight in validation, if any row has one.
    held: Float[AnyArray, " rows"] | None = None
    #: None if the trees are too deep for fixed bins.
    binned: Binned | None = None


class Counted(Protocol):
    """A state that knows how many rounds have run."""

    @property
    def rounds(self) -> Int[Array, ""]: ...


class Booster[Params, State: Counted, Result](Protocol):
    """A way to boost, with the choices that are compiled in. `Params` are those that are data.

    `batching/boosting.py` drives it, with 64-bit types on.
    """

    @property
    def options(self) -> Options: ...
    @property
    def depth(self) -> int: ...

    def is_depthwise(self, rows: int) -> bool:
        """Whether its trees grow over fixed bins, which `Data.binned` must then hold."""

    def start(self, data: Data, params: Params) -> State:
        """The state before the first round."""

    def goes_on(self, params: Params, state: State) -> Bool[Array, ""]:
        """Whether another round may run."""

    def round(self, data: Data, params: Params, state: State, rate: Array) -> tuple[State, Result]:
        """Add one round's trees, at this learning rate."""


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
    count_bits, drawn = row_bits(len(weight)), weight > 0
    digits, unit = to_fixed_whole(weight, 62 - count_bits)
    digits = counted(digits, drawn, count_bits)
    scorer = Scorer(options.criterion, jnp.float64, count_bits, unit[None, None], None, prior)
    if statistic is None:
        place, planes, chance = data.table.y, options.n_classes or 1, jnp.zeros(())
    else:
        more, unit = to_fixed_whole(statistic, 62)
        digits = jnp.stack([digits, jnp.where(drawn, more, 0)], 1)
        scorer = replace(scorer, statistic_unit=unit[None, None, None])
        place, planes, chance = None, 2, sum_of(statistic**2) / sum_of(weight)
    search = DepthSearch(data.binned, data.table.shuffles, options, rules, scorer, chance)
    return DepthwiseGrower(search, data.columns, digits, place, planes, platform)


def run_rounds[S, R](
    one_round: Callable[[S, Int[Array, ""]], tuple[S, R]],
    going: Callable[[S], Bool[Array, ""]],
    state: S,
    rounds: int,
) -> tuple[S, R]:
    """Up to `rounds` rounds, while `going`. Results are stacked, with zeros after the last."""
    # As a jitted function it is traced once, for its shapes and for the loop.
    one_round = jax.jit(one_round)
    shapes = jax.eval_shape(one_round, state, jnp.int32(0))[1]

    def step(carry: tuple[Array, S, R]) -> tuple[Array, S, R]:
        index, state, results = carry
        state, result = one_round(state, index)
        return index + 1, state, jax.tree.map(lambda a, x: a.at[index].set(x), results, result)

    empty = jax.tree.map(lambda a: jnp.zeros((rounds, *a.shape), a.dtype), shapes)
    start = jnp.int32(0), state, empty
    return lax.while_loop(lambda carry: (carry[0] < rounds) & going(carry[1]), step, start)[1:]
