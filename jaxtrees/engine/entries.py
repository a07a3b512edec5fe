"""A sparse table's ranks: for each column, only the cells that are not zero."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxtrees.base.ops import any_of, barrier, take
from jaxtrees.base.runtime import close_bucket, padded
from jaxtrees.base.sparse_rows import SparseRows
from jaxtrees.base.types import AnyArray

#: The row of the one entry that stands for all of a column's zeros.
ZEROS = 2**30


class Entries(NamedTuple):
    """Each column's entries, column after column, in two orders."""

    #: Column j owns entries `start[j]` to `start[j + 1] - 1`.
    start: Int[AnyArray, " features+1"]
    zero_rank: Int[AnyArray, " features"]
    #: In the order of the rows: each entry's row and rank.
    row: Int[AnyArray, " entries"]
    rank: Int[AnyArray, " entries"]
    #: In the order of the values: each entry's row, and 2 * its rank + (1 if the next is higher).
    sorted_row: Int[AnyArray, " entries"]
    sorted_rank: Int[AnyArray, " entries"]

    @classmethod
    def of(cls, X: SparseRows) -> tuple[Entries, Float[np.ndarray, " entries"]]:
        """Also return the values. That of rank r in column j is at `start[j] + r`."""
        by_column, features = X.matrix.tocsc(), X.shape[1]
        start = by_column.indptr + np.arange(features + 1)
        if start[-1] >= 2**30:
            raise ValueError(f"Sparse X stores {start[-1]:,} values, and the limit is {2**30:,}.")
        row = np.insert(by_column.indices, by_column.indptr[1:], ZEROS)
        value = np.insert(by_column.data, by_column.indptr[1:], 0)
        column = np.repeat(np.arange(features, dtype=np.int32), np.diff(start))
        order = np.lexsort((value, column))
        ordered = value[order]
        rises = np.append(ordered[1:] != ordered[:-1], True)
        dense = rises.cumsum(dtype=np.int32) - rises
        dense -= dense[start[:-1]][column]
        values, rank = np.zeros_like(value), np.empty_like(dense)
        values[start[column] + dense], rank[order] = ordered, dense
        rank[np.isnan(value)] = np.iinfo(np.int32).max
        size, per_column = close_bucket(len(row)), (start, rank[start[1:] - 1])
        per_entry = (padded(a, size, np.int32) for a in (row, rank, row[order], 2 * dense + rises))
        return cls(*(a.astype(np.int32) for a in per_column), *per_entry), padded(values, size)

    def span(self, feature: Int[Array, "*shape"]) -> tuple[Array, Array]:
        """Each column's first entry, and how many it has."""
        first = take(self.start, feature)
        return barrier((first, take(self.start, feature + 1) - first))

    def ranks(
        self, feature: Int[Array, "1 tiles"], row: Int[Array, "width tiles"]
    ) -> Int[Array, "width tiles"]:
        """Look cells up by bisection. Every column ends in `ZEROS`, which no row lies beyond."""

        def halve(state: tuple[Array, Array]) -> tuple[Array, Array]:
            low, length = state
            half = length // 2
            beyond = barrier(take(self.row, low + jnp.maximum(half - 1, 0))) < row
            return low + jnp.where(beyond, half, 0), length - half

        first, length = self.span(feature)
        start = jnp.broadcast_to(first, row.shape), length
        entry = lax.while_loop(lambda state: any_of(state[1] > 1), halve, start)[0]
        found, rank = barrier((take(self.row, entry), take(self.rank, entry)))
        return barrier(jnp.where(found == row, rank, barrier(take(self.zero_rank, feature))))
