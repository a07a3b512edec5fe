"""Names for the kinds of argument that the public interfaces take."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import jax
import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

#: An array on the host or on a device. With jaxtyping it takes a shape: `Float[AnyArray, "n d"]`.
AnyArray = np.ndarray | jax.Array
#: A table `[rows, features]`, whose columns may hold numbers, text, dates and blanks.
#: Tables and columns of Polars and Arrow are taken too.
type TableLike = ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix
#: One label, target or weight per row.
type VectorLike = ArrayLike | pd.Series | Sequence[Hashable]
#: Some columns of a table: their names, their positions or a mask; or a keyword such as "all".
type ColumnChoice = str | int | Sequence[str | int | bool] | np.ndarray
type ClassWeight = Mapping[Hashable, float] | Literal["balanced"] | None
#: As scikit-learn's `random_state`.
type Seed = int | np.random.RandomState | None
