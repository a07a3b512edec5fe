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
from jaxtrees.engine.split.scoring import Scorer, with_count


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
    """A grower of one tree, for the weighted classes or else for `statistic`.

    The statistic includes each row's weight already. `prior` is added to every node's weight, as λ
    is in gradient boosting.
    """
    assert data.binned is not None
    count_bits, drawn = row_bits(len(weight)), weight > 0
    words, unit = to_fixed_whole(weight, 62 - count_bits)
    words = with_count(words, drawn, count_bits)
    scorer = Scorer(options.criterion, jnp.float64, count_bits, unit[None, None], None, prior)
    if statistic is None:
        plane, planes, chance = data.table.y, options.n_classes or 1, jnp.zeros(())
    else:
        integers, unit = to_fixed_whole(statistic, 62)
        words = jnp.stack([words, jnp.where(drawn, integers, 0)], 1)
        scorer = replace(scorer, statistic_unit=unit[None, None, None])
        plane, planes, chance = None, 2, sum_of(statistic**2) / sum_of(weight)
    search = DepthSearch(data.binned, data.table.shuffles, options, rules, scorer, chance)
    return DepthwiseGrower(search, data.columns, words, plane, planes, platform)


def run_rounds[S, R](
    one_round: Callable[[S, Int[Array, ""]], tuple[S, R]],
    goes_on: Callable[[S], Bool[Array, ""]],
    state: S,
    rounds: int,
) -> tuple[S, R]:
    """Up to `rounds` rounds, while `goes_on`. Results are stacked, with zeros after the last."""
    # With `jit`, one trace serves both `eval_shape` and the loop.
    one_round = jax.jit(one_round)
    shapes = jax.eval_shape(one_round, state, jnp.int32(0))[1]

    def step(carry: tuple[Array, S, R]) -> tuple[Array, S, R]:
        index, state, results = carry
        state, result = one_round(state, index)
        return index + 1, state, jax.tree.map(lambda a, x: a.at[index].set(x), results, result)

    empty = jax.tree.map(lambda a: jnp.zeros((rounds, *a.shape), a.dtype), shapes)
    start = jnp.int32(0), state, empty
    return lax.while_loop(lambda carry: (carry[0] < rounds) & goes_on(carry[1]), step, start)[1:]
