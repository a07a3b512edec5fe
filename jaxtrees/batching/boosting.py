"""Drive the rounds of boosting, for `functional` and the estimators alike."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxtrees.base.arguments import is_traced
from jaxtrees.base.kernels import THREADING, kernel
from jaxtrees.base.runtime import map_threads, padded, platform, to_device
from jaxtrees.base.types import AnyArray
from jaxtrees.boosting.gradient import GradientBooster, Pulls, Round
from jaxtrees.boosting.rounds import Booster, Counted, Data, run_rounds
from jaxtrees.engine.depthwise.bins import Binned, bin_table
from jaxtrees.engine.depthwise.bundles import BUNDLE_BINS, bundle
from jaxtrees.engine.plan import BOOSTED_ROWS

#: The rounds in one kernel call. They are few, so that Ctrl-C is prompt, and their number is fixed,
#: so that any `n_estimators` shares one compiled loop.
_ROUNDS = 16

_bin_table = kernel("options")(bin_table)


def boost[Params, State: Counted, Result](
    booster: Booster[Params, State, Result],
    data: Data,
    params: Params,
    rates: AnyArray,
    threads: int = 1,
) -> Iterator[tuple[State, Result]]:
    """Run a round per learning rate, until the booster stops. Yield the state and stacked results.

    From the host, they come for a few rounds at a time, with the results in NumPy. Under a caller's
    `jit` they come once, for all rounds, with zeros for those that did not run.
    """
    if booster.is_depthwise(len(data.weight)):
        data = data._replace(binned=_bins(booster, data))
    state = _start(booster, data, params)
    if is_traced(data.weight):
        yield _run(booster, data, params, state, rates, len(rates))
        return
    # A small table's trees take less time than a call from the host, and share general programs.
    apart = platform() == "cpu" and len(data.weight) > BOOSTED_ROWS
    if apart and isinstance(booster, GradientBooster) and booster.loss.outputs > 1:
        yield from _class_by_class(booster, data, params, state, rates, threads)
        return
    for first in range(0, len(rates), _ROUNDS):
        some = padded(np.asarray(rates[first : first + _ROUNDS]), _ROUNDS)
        state, results = _run(booster, data, params, state, some, len(rates))
        done = int(state.rounds.block_until_ready()) - first  # Ctrl-C can end this wait.
        if done:
            yield state, jax.tree.map(lambda a, done=done: np.asarray(a)[:done], results)
        if done < _ROUNDS:
            return


def _class_by_class(
    booster: GradientBooster, data: Data, params: Any, state: Any, rates: AnyArray, threads: int
) -> Iterator[Any]:
    """The same rounds, with the classes' trees on threads, since a kernel uses only one."""
    for rate in np.asarray(rates):
        job = booster, data, params, state, _pulls(booster, data, params, state)

        def fit(output: np.int32, job: Any = job, rate: Any = rate) -> Any:
            return jax.tree.map(np.asarray, _fit(*job, rate, output))

        fits = map_threads(fit, np.arange(booster.loss.outputs, dtype=np.int32), threads)
        trees, steps = jax.tree.map(lambda *parts: np.stack(parts), *fits)
        state, train, validation, goes_on = _advance(*job, steps)
        yield state, jax.tree.map(lambda a: np.asarray(a)[None], Round(trees, train, validation))
        if not goes_on:
            return


def _bins(booster: Booster, data: Data) -> Binned:
    """Bin the table. In a large one, also pack two-valued features into bundles."""
    binned = _bin_table(data.table, data.columns, data.weight, booster.options)
    rows = len(data.weight)
    # A bundle's bins must be few beside the rows that fill them, in the deepest nodes too.
    if is_traced(data.weight) or rows <= BOOSTED_ROWS or 2**booster.depth * BUNDLE_BINS > 8 * rows:
        return binned
    columns, bundles = to_device(bundle(np.asarray(binned.bin)))
    return binned._replace(bin=columns, bundles=bundles)


@kernel("booster")
def _start(booster: Booster, data: Data, params: object) -> Any:
    return booster.start(data, params)


@kernel("booster")
def _pulls(booster: GradientBooster, *arguments: Any) -> Pulls:
    return booster.pulls(*arguments)


@kernel("booster", without=(THREADING,))
def _fit(booster: GradientBooster, *arguments: Any) -> Any:
    return booster.fit(*arguments)


@kernel("booster")
def _advance(booster: GradientBooster, data: Data, params: Any, *arguments: Any) -> Any:
    state, *losses = booster.advance(data, params, *arguments)
    return state, *losses, booster.goes_on(params, state)


@kernel("booster")
def _run(
    booster: Booster, data: Data, params: object, state: Counted, rates: AnyArray, last: int
) -> Any:
    """A round per learning rate, up to round `last` in all."""
    return run_rounds(
        lambda state, index: booster.round(data, params, state, jnp.asarray(rates)[index]),
        lambda state: (state.rounds < last) & booster.goes_on(params, state),
        state,
        len(rates),
    )
