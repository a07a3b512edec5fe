"""A sparse matrix that stands in for a dense one, and is made dense a few rows at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import DTypeLike
from scipy import sparse

#: What needs all of a sparse matrix at once makes it dense, up to this many cells.
MAX_DENSE_CELLS = 2**30
#: Up to this many cells, a dense copy takes little memory.
LIGHT_CELLS = 2**27


@dataclass(frozen=True)
class SparseRows:
    """Rows of floats. It stores no zero, and no cell twice."""

    matrix: sparse.csr_array

    @classmethod
    def of(cls, X: sparse.sparray | sparse.spmatrix | np.ndarray) -> SparseRows:
        matrix = sparse.csr_array(X, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        return cls(matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def has_blanks(self) -> bool:
        return bool(np.isnan(self.matrix.data).any())

    @property
    def is_light(self) -> bool:
        """Whether a dense copy would take little memory."""
        return self.shape[0] * self.shape[1] <= LIGHT_CELLS

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Int[np.ndarray, " picked"]) -> SparseRows:
        return SparseRows(self.matrix[rows])

    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> Float[np.ndarray, "rows features"]:
        return np.asarray(densified(self.matrix), dtype)


def densified(X: sparse.sparray | sparse.spmatrix) -> np.ndarray:
    """All cells of a sparse matrix, unless they are too many."""
    if np.prod(X.shape, dtype=float) > MAX_DENSE_CELLS:
        raise ValueError(
            f"Sparse X has the shape {X.shape}. This needs it dense, for which the limit is "
            f"{MAX_DENSE_CELLS:,} cells."
        )
    return X.toarray()


def stays_sparse(X: Any) -> bool:
    """Whether it is a sparse matrix with short columns, or one too large to make dense lightly."""
    if not (sparse.issparse(X) and X.ndim == 2 and X.dtype.kind in "biuf"):
        return False
    (rows, columns), stored = X.shape, X.nnz
    cells = rows * columns
    short_columns = columns > 2**11 and cells > 2**20 and stored <= 64 * columns
    return short_columns or cells > max(LIGHT_CELLS, 16 * stored)
