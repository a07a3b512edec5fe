"""Run boosting from the host, a fixed number of rounds per call, and compact its trees."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxtrees.base.kernels import kernel
from jaxtrees.base.ranking import rank_dtype
from jaxtrees.base.runtime import aligned_zeros, close_bucket, padded, to_device
from jaxtrees.batching.general import WIDTHS
from jaxtrees.batching.payoff import Payoff
from jaxtrees.batching.training import TrainingSets
from jaxtrees.boosting.gradient import Booster
from jaxtrees.boosting.rounds import Data
from jaxtrees.engine.depthwise.bins import bin_table
from jaxtrees.engine.depthwise.bundles import BUNDLE_BINS, bundle
from jaxtrees.engine.inputs import Options, Table, Traits
from jaxtrees.engine.plan import BOOSTED_BINS, BOOSTED_ROWS
from jaxtrees.engine.sampling import seed_of
from jaxtrees.engine.tree import Forest, Tree

#: Few enough that Ctrl-C is prompt, and any number of rounds shares one compiled loop.
_ROUNDS = 16
#: The seconds that the rounds take to compile, and those that they take per row, depth and feature.
_PRICE, _PER_CELL = 7.0, 3e-9
#: Deeper trees would spend too long on the histograms of padding.
_GENERAL_DEPTH = 6
#: From three classes up to this many share a general program.
_GENERAL_CLASSES = 8

_bin_table = kernel("options")(bin_table)
_seed = kernel()(lambda seed: seed_of(jax.random.key(seed)))


class Shape(NamedTuple):
    """What a boosting program is compiled for."""

    rows: int
    features: int
    traits: Traits


def own_shape(sets: TrainingSets) -> Shape:
    """Padding costs as much in every round as a row does, so a large table gets less of it."""
    rows = close_bucket(sets.rows) if sets.rows > BOOSTED_ROWS else sets.capacity
    return Shape(rows, sets.table.ranks.shape[1], sets.traits)


def general_shape(sets: TrainingSets, rows: int = BOOSTED_ROWS) -> Shape | None:
    """A shape that many numeric tables of up to so many rows share, if this is one of them."""
    width = next((w for w in WIDTHS if w >= sets.table.ranks.shape[1]), None)
    if sets.rows > rows or width is None or sets.traits.categorical:
        return None
    return Shape(rows, width, Traits())


@contextmanager
def suited(booster: Booster, sets: TrainingSets, rounds: int) -> Iterator[tuple[Booster, Shape]]:
    """The booster and shape that will finish these rounds soonest. The trees are the same."""
    own, shared, bins = own_shape(sets), general_shape(sets), booster.options.max_bins
    if shared is None or bins is None or bins > BOOSTED_BINS or booster.depth > _GENERAL_DEPTH:
        yield booster, own
        return
    general = replace(booster, options=replace(booster.options, traits=shared.traits))
    if isinstance(booster.loss.given, str) and 1 < booster.loss.outputs <= _GENERAL_CLASSES:
        general = replace(general, loss=replace(booster.loss, n_classes=_GENERAL_CLASSES))
    cells = own.features * (own.rows * booster.depth + 4 * 2**booster.depth * bins)
    seconds = rounds * booster.loss.outputs * cells * _PER_CELL
    payoff = Payoff((booster, own), (general, shared), seconds, _PRICE)
    with payoff.charging():
        yield (booster, own) if payoff.specialised else (general, shared)


def boosting_data(
    sets: TrainingSets,
    shape: Shape,
    X: Float[np.ndarray, "rows features"],
    weight: Float[np.ndarray, " rows"],
    seed: int,
    options: Options | None,
    depth: int,
) -> Data:
    """The one training set of `sets`, binned if there is a `options`. Padding repeats row 0."""
    own: Any = sets.table
    (n, d), size = X.shape, shape.rows
    # Fixed bins know a blank by its value, so any type will do for their ranks.
    ranks = aligned_zeros(shape[:2], own.ranks.dtype if options is None else rank_dtype(size))
    columns, y = aligned_zeros(ranks.shape[::-1], np.float64), padded(own.y[:n], size)
    ranks[:n, :d], columns[:d, :n] = own.ranks[:n], X.T
    for array in (ranks, columns.T, y):
        array[n:] = array[0]
    table = Table(ranks, own.values if options is None else None, y, own.shuffles)  # type: ignore[arg-type]
    arrays: tuple[Table, Any, Any] = table, columns, padded(weight, size)
    data = Data(*to_device(arrays), _seed(seed))
    if options is None:
        return data
    binned = _bin_table(data.table, data.columns, data.weight, options)
    # A bundle's bins must be few beside the rows that fill them, in the deepest nodes too.
    if sets.rows > BOOSTED_ROWS and 2**depth * BUNDLE_BINS <= 8 * sets.rows:
        parts: Any = to_device(bundle(np.asarray(binned.bin)))
        binned = binned._replace(bin=parts[0], bundles=parts[1])
    return data._replace(binned=binned)


def in_calls(
    run: Callable[[Any, Any], tuple[Any, Any]], state: Any, rates: np.ndarray
) -> Iterator[tuple[Any, Any]]:
    """The state after each call of `run(state, rates)`, and the results of its rounds."""
    for first in range(0, len(rates), _ROUNDS):
        state, results = run(state, padded(rates[first : first + _ROUNDS], _ROUNDS))
        done = int(state.rounds.block_until_ready()) - first  # This wait can be interrupted.
        if done:
            yield state, jax.tree.map(lambda a, done=done: np.asarray(a)[:done], results)
        if done < _ROUNDS:
            return


def as_forest(trees: Any, lists: np.ndarray | None = None) -> Forest:
    """A stack of padded trees, end to end. `lists` marks the levels that each slot lists."""
    size, axes = trees.rows.shape[-1], trees.rows.ndim
    slots: Tree = jax.tree.map(lambda a: a.reshape(-1, *a.shape[axes:]), trees)
    bounds: Any = np.arange(0, len(slots.rows) + 1, size)
    if lists is None:
        return Forest(slots, bounds)
    count = lists.sum(-1).ravel()
    listed: Any = np.stack([count.cumsum() - count, count.cumsum()], 1)
    return Forest(slots._replace(listed=listed), bounds, lists.nonzero()[-1])
