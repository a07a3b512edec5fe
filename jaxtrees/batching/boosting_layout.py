"""Choose the shape that an estimator boosts in, pad its table to it, and unpad its trees.

A table has a shape of its own. A small one also fits a general shape, whose program many share.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jaxtrees.base.kernels import kernel
from jaxtrees.base.ranking import rank_dtype
from jaxtrees.base.runtime import aligned_zeros, close_bucket, padded, to_device
from jaxtrees.batching.general import WIDTHS
from jaxtrees.batching.payoff import Payoff
from jaxtrees.batching.training import TrainingSets
from jaxtrees.boosting.adaptive import AdaBooster
from jaxtrees.boosting.gradient import GradientBooster
from jaxtrees.boosting.rounds import Booster, Data
from jaxtrees.engine.inputs import Table, Traits
from jaxtrees.engine.plan import BOOSTED_BINS, BOOSTED_DEPTH, BOOSTED_ROWS
from jaxtrees.engine.sampling import seed_of
from jaxtrees.engine.tree import Forest, Tree
from jaxtrees.trees.nodes import spans_of

#: The seconds that the rounds take to compile.
_COMPILE_SECONDS = 7.0
#: The seconds that a round takes per row, depth and feature.
_PER_CELL = 3e-9
#: From three classes up to this many share a general program.
_GENERAL_CLASSES = 8
#: AdaBoost's exact search pays for every row of padding, so only tables this small share programs.
_ADABOOST_ROWS = 512

_seed = kernel()(lambda seed: seed_of(jax.random.key(seed)))


class Shape(NamedTuple):
    """What a boosting program is compiled for."""

    rows: int
    features: int
    traits: Traits


def own_shape(sets: TrainingSets) -> Shape:
    """The sets' own shape. Large sets are padded less, since every round pays for padding."""
    rows = close_bucket(sets.rows) if sets.rows > BOOSTED_ROWS else sets.capacity
    return Shape(rows, sets.table.ranks.shape[1], sets.traits)


def general_shape(sets: TrainingSets, rows: int = BOOSTED_ROWS) -> Shape | None:
    """A shape that many numeric tables of up to so many rows share, if this is one of them."""
    width = next((w for w in WIDTHS if w >= sets.table.ranks.shape[1]), None)
    if sets.rows > rows or width is None or sets.traits.categorical:
        return None
    return Shape(rows, width, Traits())


@contextmanager
def gradient_program(
    booster: GradientBooster, sets: TrainingSets, rounds: int
) -> Iterator[tuple[GradientBooster, Shape]]:
    """The booster and shape that will finish these rounds soonest. The trees are the same."""
    exact, shared, bins = own_shape(sets), general_shape(sets), booster.options.max_bins
    if shared is None or bins is None or bins > BOOSTED_BINS or booster.depth > BOOSTED_DEPTH:
        yield booster, exact
        return
    general = replace(booster, options=replace(booster.options, traits=shared.traits))
    if isinstance(booster.loss.given, str) and 1 < booster.loss.outputs <= _GENERAL_CLASSES:
        general = replace(general, loss=replace(booster.loss, n_classes=_GENERAL_CLASSES))
    cells = exact.features * (exact.rows * booster.depth + 4 * 2**booster.depth * bins)
    seconds = rounds * booster.loss.outputs * cells * _PER_CELL
    payoff = Payoff((booster, exact), (general, shared), seconds, _COMPILE_SECONDS)
    with payoff.charging():
        yield (booster, exact) if payoff.specialised else (general, shared)


def adaboost_program(booster: AdaBooster, sets: TrainingSets) -> tuple[AdaBooster, Shape]:
    """The general booster and its shape if they serve these sets, or else the sets' own."""
    exact, shared = own_shape(sets), general_shape(sets, _ADABOOST_ROWS)
    if shared and booster.is_depthwise(exact.rows):
        general = replace(booster, options=replace(booster.options, traits=shared.traits))
        if general.is_depthwise(shared.rows):
            return general, shared
    return booster, exact


def boosting_data(
    booster: Booster,
    sets: TrainingSets,
    shape: Shape,
    X: Float[np.ndarray, "rows features"],
    weight: Float[np.ndarray, " rows"],
    seed: int,
) -> Data:
    """The one training set of `sets`, on the device, padded with weightless copies of row 0."""
    table = sets.table
    (n, d), depthwise = X.shape, booster.is_depthwise(shape.rows)
    # Fixed bins know a blank by its value, so any type will do for their ranks.
    ranks = aligned_zeros(shape[:2], rank_dtype(shape.rows) if depthwise else table.ranks.dtype)
    columns, y = aligned_zeros(ranks.shape[::-1], np.float64), padded(table.y[:n], shape.rows)
    ranks[:n, :d], columns[:d, :n] = table.ranks[:n], X.T
    for array in (ranks, columns.T, y):
        array[n:] = array[0]
    # Fixed bins never read `values`, whose shape would only keep tables from sharing a program.
    table = Table(ranks, None if depthwise else table.values, y, table.shuffles)  # type: ignore[arg-type]
    arrays = to_device((table, columns, padded(weight, shape.rows)))
    return Data(*arrays, _seed(seed))  # type: ignore[arg-type]


def as_forest(trees: Tree, lists: np.ndarray | None = None) -> Forest:
    """A stack of padded trees, end to end. `lists` marks the levels that each slot lists."""
    size, axes = trees.rows.shape[-1], trees.rows.ndim
    slots: Tree = jax.tree.map(lambda a: a.reshape(-1, *a.shape[axes:]), trees)
    bounds = np.arange(0, len(slots.rows) + 1, size)
    if lists is None:
        return Forest(slots, bounds)
    count = lists.sum(-1).ravel()
    return Forest(slots._replace(listed=spans_of(count)), bounds, lists.nonzero()[-1])
