"""Training sets, ranked on the host and padded to a size that compiled code is shared across."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Shaped

from jaxtrees.batching.runtime import aligned_zeros, map_threads, to_device
from jaxtrees.engine.inputs import Table
from jaxtrees.engine.plan import bucket
from jaxtrees.engine.ranking import rank_dtype, rank_on_host

#: Cells ranked in one go: enough to outweigh NumPy's overhead, few enough to stay in cache.
_BLOCK = 2**16


@dataclass(frozen=True)
class TrainingSets:
    """Sets of equal size, stacked in one `Table`. Set s starts at row `s * capacity`."""

    table: Table
    rows: int
    capacity: int
    #: Whether any feature repeats a value within a set.
    ties: bool
    #: A bound on the number of distinct values in a feature.
    levels: int

    @classmethod
    def rank(
        cls,
        X: Float[np.ndarray, "sets rows features"],
        y: Shaped[np.ndarray, "sets rows"],
        threads: int = 1,
    ) -> "TrainingSets":
        """Rank every feature within every set. y holds class indices, or floats to regress."""
        sets, n, d = X.shape
        capacity = bucket(n, 64)
        values = aligned_zeros((sets, capacity, d), np.float64)
        ranks = aligned_zeros((sets, capacity, d), rank_dtype(capacity))
        # A row of 8 float64 features fills a cache line, so narrower blocks would read it again.
        width = max(_BLOCK // (sets * n), min(d // threads, 8 if n < 2**19 else 2), 1)

        def rank_block(first: int) -> np.ndarray:
            block = np.s_[:, :n, first : first + width]
            rank, value = rank_on_host(np.ascontiguousarray(X[block].swapaxes(1, 2)))
            levels = rank.max(-1) + 1
            ranks[block] = rank.swapaxes(1, 2)
            values[:, : levels.max(), block[2]] = value[..., : levels.max()].swapaxes(1, 2)
            return levels.ravel()

        levels = np.concatenate(list(map_threads(rank_block, range(0, d, width), threads)))
        targets = aligned_zeros((sets, capacity), np.float64 if y.dtype.kind == "f" else np.int32)
        targets[:, :n] = y
        bound = next((size for size in (2, 16, 2**8, 2**16) if levels.max() <= size), 2**31)
        narrow: np.ndarray = ranks.reshape(-1, d).astype(
            rank_dtype(min(bound, capacity)), copy=False
        )
        table = Table(narrow, values.reshape(-1, d), targets.ravel())  # type: ignore[arg-type]
        return cls(to_device(table), n, capacity, bool(levels.min() < n), bound)
