"""Training sets, ranked, and on the host padded to a size that compiled code is shared across."""

from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxtrees.base.kernels import kernel
from jaxtrees.base.ranking import rank_by_counting, rank_dtype, rank_on_device, rank_on_host
from jaxtrees.base.runtime import (
    aligned_zeros,
    bucket,
    close_bucket,
    map_threads,
    platform,
    to_device,
)
from jaxtrees.base.sparse_rows import SparseRows
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.entries import Entries
from jaxtrees.engine.inputs import Options, Table, Traits
from jaxtrees.engine.sampling import Sampler, gives_counts
from jaxtrees.engine.shuffles import shuffles

#: Cells ranked in one go: enough to outweigh NumPy's overhead, few enough to stay in cache.
_BLOCK = 2**16
#: A table whose rows of ranks take more bytes than this is kept by column too.
_WIDE = 256
#: A table with more rows than this is kept by column too, and is padded less.
_TALL = 2**17


@dataclass(frozen=True)
class TrainingSets:
    """Equal-sized sets, stacked in one `Table`. Set s starts at row `s * capacity`."""

    table: Table
    #: The rows in each set, without and with its padding.
    rows: int
    capacity: int
    traits: Traits
    #: Each row's positive weight, or None if all are equal.
    weight: Float[np.ndarray, " stacked"] | None
    #: The level codes of the categories, if there are any.
    codes: Int[np.ndarray, "stacked features"] | None

    @classmethod
    def rank(
        cls,
        X: Float[np.ndarray, "sets rows features"],
        y: Shaped[np.ndarray, "sets rows"],
        threads: int = 1,
        *,
        levels: Int[np.ndarray, " features"] | None = None,
        weight: Float[np.ndarray, "sets rows"] | None = None,
        traits: Traits | None = None,
        least_rows: int = 64,
    ) -> TrainingSets:
        """Rank every feature within every set.

        y holds class indices, or floats to regress. `levels` is `Schema.levels`. Sets that come
        from one table can take its `traits`, and then share their compiled code.
        """
        sets, n, d = X.shape
        capacity = _capacity(n, least_rows)
        ranks = aligned_zeros((d, sets, capacity), rank_dtype(max(capacity, n + 1)))
        # A row of 8 float64 features fills a cache line, so narrower blocks would read it again.
        width = max(_BLOCK // (sets * n), min(d // threads, 8 if n <= _TALL else 2), 1)

        def rank_block(first: int) -> tuple[int, bool, np.ndarray]:
            """Fill in some ranks. Return the fewest distinct values, any blanks, and the values."""
            features = slice(first, min(first + width, d))
            part = np.ascontiguousarray(X[..., features].swapaxes(1, 2))
            rank, value = rank_by_counting(part) or rank_on_host(part)
            blank = np.isnan(part)
            distinct = rank.max(-1) + 1 - np.maximum(np.count_nonzero(blank, -1) - 1, 0)
            # A blank's rank is its type's largest, which this still is in a narrower unsigned type.
            rank[blank] = 2**31 - 1
            ranks[features, :, :n] = rank.swapaxes(0, 1)
            value = np.ascontiguousarray(value[..., : distinct.max()])
            return int(distinct.min()), bool(blank.any()), value

        fewest, blanks, parts = zip(
            *map_threads(rank_block, range(0, d, width), threads), strict=True
        )
        most = max(part.shape[-1] for part in parts)
        bound = next((size for size in (2, 16, 2**8, 2**16) if most <= size), 2**31)
        if traits is None:
            traits = Traits(min(fewest) < n, any(blanks), bound)
        codes = None
        if levels is not None and levels.any():
            mask, codes = levels > 0, np.zeros((sets * capacity, d), np.uint16)
            codes.reshape(sets, capacity, d)[:, :n, mask] = X[..., mask]
            most_levels = bucket(int(levels.max()), 64)
            traits = replace(traits, categorical=tuple(mask.tolist()), category_levels=most_levels)
        values = aligned_zeros((sets, d, min(traits.levels, capacity)), np.float64)
        for first, part in zip(range(0, d, width), parts, strict=True):
            values[:, first : first + part.shape[1], : part.shape[2]] = part
        # If any column has blanks, the type's largest value stands for them in every column.
        dtype = rank_dtype(max(values.shape[2], most + traits.missing))
        by_column: np.ndarray = ranks.reshape(d, -1).astype(dtype, copy=False)
        by_row = _transposed(by_column, threads)
        targets, weights = _targets_and_weights(y, weight, capacity)
        table = Table(by_row, values.reshape(sets * d, -1), targets, shuffles(d))
        if (by_row.strides[0] > _WIDE or n > _TALL) and platform() == "cpu":
            table = table._replace(columns=by_column)
        return cls(table, n, capacity, traits, weights, codes)

    @classmethod
    def rank_on_device(
        cls, X: Float[AnyArray, "sets rows features"], y: Shaped[AnyArray, "sets rows"]
    ) -> TrainingSets:
        """`rank` for sets of numbers, whose table stays on the device. It suits a GPU."""
        (_, n, d), (arrays, flags) = X.shape, _rank_sets(X, y)
        traits = Traits(*np.asarray(flags).tolist())
        return cls(Table(*arrays, to_device(shuffles(d))), n, n, traits, None, None)

    @classmethod
    def rank_sparse(
        cls,
        X: SparseRows,
        y: Shaped[np.ndarray, "1 rows"],
        weight: Float[np.ndarray, "1 rows"] | None,
    ) -> TrainingSets:
        """`rank` for one sparse set of numbers, in memory that follows its stored values."""
        (n, d), (entries, values) = X.shape, Entries.of(X)
        capacity, lengths = _capacity(n), np.diff(entries.start)
        traits = Traits(
            missing=X.has_blanks,
            mean_entries=bucket(int(lengths.mean())),
            most_entries=bucket(int(lengths.max()), 2**12),
        )
        targets, weights = _targets_and_weights(y, weight, capacity)
        table = Table(np.zeros((0, d), np.int32), values, targets, shuffles(d), entries=entries)
        return cls(table, n, capacity, traits, weights, None)

    def specialise(self, options: Options, sampler: Sampler | None = None) -> Options:
        """The options, narrowed by what is known of these sets, such as that no value is missing.

        The sampler tells whether the rows' weights will be small whole numbers.
        """
        return replace(
            options, traits=replace(self.traits, counts=gives_counts(sampler, self.weight))
        )


@kernel()
def _rank_sets(
    X: Float[AnyArray, "sets rows features"], y: Shaped[AnyArray, "sets rows"]
) -> tuple[tuple[Array, Array, Array], Bool[Array, "2"]]:
    """The ranks, values and targets of a `Table`; and whether there are ties, and any blanks."""
    _, n, d = X.shape
    (ranks, values), blanks = jax.vmap(rank_on_device)(jnp.asarray(X)), jnp.isnan(X).any()
    targets = jnp.ravel(y).astype(float if y.dtype.kind == "f" else jnp.int32)
    flags = jnp.stack([blanks | (ranks.max(1) < n - 1).any(), blanks])
    return (ranks.reshape(-1, d), values.reshape(-1, n), targets), flags


def _capacity(rows: int, least: int = 64) -> int:
    """A set's rows with their padding."""
    return bucket(rows, least) if rows <= _TALL else close_bucket(rows)


def _targets_and_weights(
    y: Shaped[np.ndarray, "sets rows"], weight: Float[np.ndarray, "sets rows"] | None, capacity: int
) -> tuple[Shaped[np.ndarray, " stacked"], Float[np.ndarray, " stacked"] | None]:
    targets = _stacked(y, capacity, np.float64 if y.dtype.kind == "f" else np.int32)
    return targets, None if weight is None else _stacked(weight, capacity, np.float64)


def _stacked(
    a: Shaped[np.ndarray, "sets rows"], capacity: int, dtype: type
) -> Shaped[np.ndarray, " stacked"]:
    """The sets end to end, each padded with zeros to `capacity`."""
    out = aligned_zeros((len(a), capacity), dtype)
    out[:, : a.shape[1]] = a
    return out.ravel()


def _transposed(
    a: Int[np.ndarray, "features rows"], threads: int
) -> Int[np.ndarray, "rows features"]:
    """A contiguous transpose, copied a few rows at a time so that they stay in cache."""
    out, step = aligned_zeros(a.shape[::-1], a.dtype), max(_BLOCK // len(a), 64)

    def copy(first: int) -> None:
        # Straight from `a`, whose stride is a power of two, its rows would evict each other.
        out[first : first + step] = a[:, first : first + step].copy().T

    list(map_threads(copy, range(0, len(out), step), threads))
    return out
