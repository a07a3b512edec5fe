"""The few sizes of the general growers, and a table laid out in arrays of those sizes.

A general grower takes the table's size as data, so that one compiled program serves many tables.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxtrees.base.ranking import rank_dtype
from jaxtrees.base.runtime import bucket, padded, platform
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.criteria import Criterion, is_built_in
from jaxtrees.engine.inputs import LEADING, Extent, Options, Table, Traits
from jaxtrees.engine.plan import GENERAL_ROWS


class Size(NamedTuple):
    """What one general grower has room for."""

    #: Rows in one training set, and cells in all sets together.
    rows: int
    cells: int
    #: Places and trees in a batch.
    pool: int
    trees: int


_CPU_SIZES = (Size(2**15, 2**22, 2**15, 2**9), Size(GENERAL_ROWS, 2**24, 2**18, 2**9))
_GPU_SIZES = (Size(GENERAL_ROWS, 2**22, 2**20, 2**13),)
#: The most rows in all sets together.
STACKED_ROWS = GENERAL_ROWS
#: The widths of general programs that pad a table with columns.
WIDTHS = (16, 64, 256)
#: The most features. The `Shuffles` of more would not fit the array that all tables share.
_FEATURES = 2**11
#: Classes are padded to one of these numbers.
_CLASSES = (8, 32)
#: Small nodes score up to this many classes by another formula, which rounds differently.
_FEW_CLASSES = 4


def sizes() -> tuple[Size, ...]:
    """The sizes for the default device, smallest first."""
    return _CPU_SIZES if platform() == "cpu" else _GPU_SIZES


def size_for(sets: TrainingSets, n_classes: int | None) -> Size | None:
    """The smallest size that holds these sets, if any does."""
    stacked, features = sets.table.ranks.shape
    if stacked > STACKED_ROWS or features > _FEATURES or (n_classes or 0) > _CLASSES[-1]:
        return None
    if sets.table.entries is not None:
        return None
    cells = stacked * features + LEADING
    return next((s for s in sizes() if sets.capacity <= s.rows and cells <= s.cells), None)


def padded_classes(criterion: Criterion, classes: int | None) -> int | None:
    """The classes that a general program has room for. A user's criterion sees only real ones."""
    if classes is None or not is_built_in(criterion):
        return classes
    return next((size for size in _CLASSES if size >= classes), classes)


def general_options(options: Options, small_nodes: bool = False) -> Options:
    """The options with most traits of the table forgotten, so that other tables share them.

    `small_nodes` asks for those of the stage whose nodes fit one tile.
    """
    levels = options.traits.category_levels and bucket(options.traits.category_levels, 2**8)
    traits = Traits(category_levels=levels, counts=options.traits.counts)
    classes = padded_classes(options.criterion, options.n_classes)
    few = 0 < (options.n_classes or 0) <= _FEW_CLASSES
    if small_nodes and few and is_built_in(options.criterion):
        classes = _FEW_CLASSES
    return replace(options, n_classes=classes, traits=traits)


def general_table(sets: TrainingSets, size: Size, n_classes: int | None) -> Table:
    """The table at the start of flat NumPy arrays. The rest is never touched, and takes no RAM."""
    table = sets.table
    features, dtype = table.ranks.shape[1], rank_dtype(size.rows + 1)
    ranks = padded(table.ranks.ravel(), size.cells, dtype)
    if sets.traits.missing:
        ranks[np.flatnonzero(table.ranks == np.iinfo(table.ranks.dtype).max)] = np.iinfo(dtype).max
    numbers = np.array([sets.capacity, features, table.values.shape[1], n_classes or 0], np.int32)
    extent = Extent._make([*numbers, padded(np.array(sets.traits.categorical, bool), _FEATURES)])
    values, y = padded(table.values.ravel(), size.cells), padded(table.y, STACKED_ROWS)
    return table._replace(ranks=ranks, values=values, y=y, columns=None, extent=extent)
