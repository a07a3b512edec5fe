"""What the grower is given."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped, UInt32

from jaxtrees.base.ops import barrier, iota, put, running_count, take
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.entries import Entries
from jaxtrees.engine.shuffles import Shuffles

#: How many cells `Table.leading_ranks` reads from the start of a row of a flat table. Such a table
#: has this many spare cells at its end, so that the last row can be read too.
LEADING = 256


class Extent(NamedTuple):
    """The real size of a table, as data, so that one program serves tables of many sizes."""

    #: The rows from the start of one set to that of the next.
    capacity: Int[AnyArray, ""]
    features: Int[AnyArray, ""]
    #: The length of a row of `Table.values`.
    levels: Int[AnyArray, ""]
    classes: Int[AnyArray, ""]
    categorical: Bool[AnyArray, " most_features"]


class Table(NamedTuple):
    """One or more training sets, stacked. Each is ranked by itself."""

    #: Dense ranks: equal values share one, and none is skipped. The type's largest means missing.
    ranks: Int[AnyArray, "rows features"]
    #: A row for each feature of each set, which holds its values in the order of their ranks.
    values: Float[AnyArray, "sets*features levels"]
    #: Class indices, or regression targets.
    y: Shaped[AnyArray, " targets"]
    #: Permutations of the real features. Any further columns are padding.
    shuffles: Shuffles
    #: `ranks` transposed, for a large table. A large node reads one feature faster from this.
    columns: Int[AnyArray, "features rows"] | None = None
    #: If given, `ranks` and `values` are flat, and the table fills only the start of each array.
    extent: Extent | None = None
    #: If given, the table is one sparse set. `ranks` then has no rows, and `values` is flat.
    entries: Entries | None = None

    @property
    def width(self) -> int | Int[AnyArray, ""]:
        """The distance from one row to the next in the flattened `ranks`."""
        return self.ranks.shape[1] if self.extent is None else self.extent.features

    @property
    def leading_width(self) -> int:
        """How many cells of each row `leading_ranks` gives."""
        return self.ranks.shape[1] if self.extent is None else LEADING

    def leading_ranks(self, row: Int[Array, "*rows"]) -> Int[Array, "*rows columns"]:
        """Whole rows; or, if their width is data, a fixed number of cells from each one's start."""
        if self.extent is None:
            return take(self.ranks, row)
        numbers = lax.GatherDimensionNumbers((row.ndim,), (), (0,))
        start = (row * self.width)[..., None]
        return lax.gather(self.ranks, start, numbers, (LEADING,), mode="promise_in_bounds")

    def value(
        self, offset: Int[Array, "..."], feature: Int[Array, "..."], rank: Int[Array, "..."]
    ) -> Float[Array, "..."]:
        """A feature's value of some rank, in the set that starts at row `offset`."""
        capacity: ArrayLike
        levels: ArrayLike
        if self.entries is not None:
            return take(self.values, take(self.entries.start, feature) + rank)
        if self.extent is None:
            (rows, width), (columns, levels) = self.ranks.shape, self.values.shape
            capacity = rows * width // columns
        else:
            capacity, levels = self.extent.capacity, self.extent.levels
        index = jnp.int32 if self.values.size < 2**31 else jnp.int64
        column = lax.div(offset, jnp.int32(capacity)) * self.width + feature
        return take(self.values.ravel(), column.astype(index) * levels + rank)


class Limits(NamedTuple):
    """Hyperparameters. They are traced, so changing one compiles nothing."""

    max_features: Int[AnyArray, " *trees"]
    max_depth: Int[AnyArray, " *trees"]
    min_samples_split: Int[AnyArray, " *trees"]
    min_samples_leaf: Int[AnyArray, " *trees"]
    min_impurity_decrease: Float[AnyArray, " *trees"]
    #: The least share of a tree's weight in a leaf. None saves compiling the test.
    min_weight_fraction_leaf: Float[AnyArray, " *trees"] | None
    #: None draws features evenly.
    feature_weights: Float[AnyArray, "*trees features"] | None
    #: Weight that the criterion sees in every node besides its rows', as boosting's λ.
    prior: Float[AnyArray, " *trees"] | None = None


class Roots(NamedTuple):
    """What sets each tree of a batch apart."""

    seed: UInt32[AnyArray, " trees"]
    #: Where the tree's training set starts in the table's features, and in its targets.
    x_offset: Int[AnyArray, " trees"]
    y_offset: Int[AnyArray, " trees"]


class Bags(NamedTuple):
    """The bags of a batch of trees, end to end: the rows that have a positive weight in each."""

    #: Counted from the start of the tree's training set.
    row: Int[AnyArray, " pool"]
    #: Tree t owns places `bounds[t]` to `bounds[t + 1] - 1`. A tree with none is skipped.
    bounds: Int[AnyArray, " trees+1"]
    #: Row r weighs `weight[offset[t] + r]` in tree t.
    weight: Shaped[AnyArray, " cells"]
    offset: Int[AnyArray, " trees"]
    #: The summed weight of each tree's rows.
    total: Float[AnyArray, " trees"]

    @classmethod
    def pack(
        cls,
        weight: Shaped[Array, " cells"],
        total: Float[Array, " trees"],
        rows: int | Int[Array, ""],
        size: int,
    ) -> Bags:
        """Fill a pool of `size` places with as many of the leading trees as fit.

        `weight` holds `rows` weights for the first tree, then for the second, and so on.
        """
        cells, rows, drawn = len(weight), jnp.int32(rows), weight > 0
        ends = barrier(running_count(drawn))
        offset = jnp.minimum(iota(len(total)), cells // rows) * rows
        bounds = take(ends, jnp.minimum(offset + rows, cells) - 1)
        used = jnp.where(bounds <= size, bounds, 0).max()
        place = jnp.where(drawn & (ends <= used), ends - 1, size)
        row = put(jnp.zeros(size, jnp.int32), place, lax.rem(iota(cells), rows))
        bounds = jnp.pad(jnp.minimum(bounds, used), (1, 0))
        return cls(row, bounds, weight, jnp.minimum(offset, cells - rows), total)


@dataclass(frozen=True)
class Traits:
    """What is known about a table and its weights.

    The defaults suit any table of numbers, and tighter ones only make the grower faster.
    """

    #: Whether a feature may repeat a value.
    ties: bool = True
    missing: bool = True
    #: A bound on the number of distinct values in a feature.
    levels: int = 2**31
    #: Which features are categories, if any is and the table has no `Extent` to say so.
    categorical: tuple[bool, ...] = ()
    #: A bound on the levels of a category, or 0 if there is none.
    category_levels: int = 0
    #: Whether each weight is how often a row came up in an even draw, and so a small whole number.
    counts: bool = False
    #: In a sparse table, bounds on the entries of an average column and of the longest. Else 0.
    mean_entries: int = 0
    most_entries: int = 0


@dataclass(frozen=True)
class Options:
    """The choices that are compiled into the grower."""

    criterion: Criterion
    #: None for regression.
    n_classes: int | None
    #: The most histogram bins that a node may use. None tries every threshold.
    max_bins: int | None
    #: Whether a feature offers one random threshold, as in extra trees.
    random_thresholds: bool = False
    traits: Traits = Traits()


def of_trees(
    limit: Shaped[AnyArray, "trees ..."], tree: Int[AnyArray, " n"]
) -> Shaped[Array, "n ..."]:
    """Look up a limit that is given once per tree, or once for all."""
    if len(limit) == 1:
        return jnp.broadcast_to(limit, (len(tree), *limit.shape[1:]))
    return take(limit, tree)
