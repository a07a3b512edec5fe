"""Learn what each column of a table holds, and encode any table with those columns alike."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from sklearn.utils import check_array

from jaxtrees.base.deferred import as_pandas, is_pandas, pd
from jaxtrees.base.sparse_rows import SparseRows, densified
from jaxtrees.base.types import ColumnChoice, TableLike
from jaxtrees.columns.column import Column
from jaxtrees.columns.numerals import is_plain
from jaxtrees.columns.times import Order

Matrix = Float[np.ndarray, "rows features"]
#: What `as_table` returns.
type Table = pd.DataFrame | np.ndarray

#: The types of array that the trees read as they are.
_FLOATS = (np.float32, np.float64)
#: About how many cells are copied at a time.
_BLOCK = 2**20


@dataclass(frozen=True, eq=False)
class Schema:
    """The columns of a training table."""

    columns: tuple[Column, ...]
    #: Whether the table was a DataFrame, in which even the labels 0, 1, 2 and so on are names.
    from_frame: bool = False

    @classmethod
    def learn(
        cls,
        X: TableLike,
        categorical: ColumnChoice | None = None,
        parameter: str = "categorical_features",
    ) -> tuple[Schema, Matrix]:
        """The schema and the encoded table.

        Text, boolean and `category` columns are categories, and so are those that `categorical`
        picks: by names, positions or a mask, or with "all". Errors call it `parameter`.
        """
        table = as_table(X)
        picked, schema = _pick(categorical, _labels(table), parameter), cls.of_names(table)
        columns = list(schema.columns)
        for j in np.flatnonzero(picked | ~_plain_numbers(table)).tolist():
            columns[j] = Column.learn(columns[j].name, _cells(table, j), picked[j], parameter)
        schema = replace(schema, columns=tuple(columns))
        return schema, schema.encode(table)

    @classmethod
    def of_names(cls, table: Table, from_frame: bool = False) -> Schema:
        """Numeric columns with the names of a DataFrame's, or the positions of a matrix's."""
        names = (label if isinstance(label, str) else f"x{label}" for label in _labels(table))
        return cls(tuple(map(Column, names)), from_frame)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def with_date_orders(self, orders: Mapping[str, Order]) -> Schema:
        """For dates that were read from text before they came here, by their columns' names."""
        columns = (
            replace(c, order=orders[c.name]) if c.name in orders else c for c in self.columns
        )
        return replace(self, columns=tuple(columns))

    def check_names(self, X: TableLike) -> None:
        """Refuse a DataFrame with other columns than in training, or in another order.

        scikit-learn does so only if the names are text on both sides, and years or dates are not.
        """
        if not is_pandas(X) or len(labels := _labels(X)) != len(self.columns):
            return
        names = self.names
        if names == labels:
            return
        for name, label in zip(names, labels, strict=True):
            if name in (str(label), f"x{label}"):
                continue
            numbered = [f"x{j}" for j in range(len(names))]
            # An array has no names, and neither has a DataFrame that was just made from one.
            if names == numbered and not self.from_frame:
                return
            if labels == list(range(len(names))) and set(names) != set(numbered):
                return
            raise ValueError(
                "The feature names should match those that were passed during fit, in the same "
                f"order. X has the column {label!r} where the model has {name!r}."
            )

    @cached_property
    def levels(self) -> Int[np.ndarray, " features"]:
        """How many codes each column can take in training; 0 unless it is a category."""
        return np.array([len(c.levels) + 1 if c.kind == "category" else 0 for c in self.columns])

    def encode(self, X: TableLike) -> Matrix:
        """X as a matrix of floats. An array of floats is not copied."""
        table = as_table(X)
        if table.shape[1] != len(self.columns):
            raise ValueError(f"X has {table.shape[1]} features, not {len(self.columns)}.")
        if isinstance(table, np.ndarray) and table.dtype in _FLOATS and self.are_numbers.all():
            matrix = table
        else:
            matrix = self._converted(table)
        infinite = np.isinf(matrix)
        if infinite.any():
            self._refuse_infinity(*divmod(int(infinite.argmax()), matrix.shape[1]))
        return matrix

    def encode_sparse(self, X: Any) -> SparseRows:
        """`encode` for a sparse matrix, if every column is a number. It stays sparse."""
        rows = SparseRows.of(X)
        if np.isinf(rows.matrix.data).any():
            cells = rows.matrix.tocoo()
            self._refuse_infinity(*(int(a[np.isinf(cells.data).argmax()]) for a in cells.coords))
        return rows

    def _refuse_infinity(self, row: int, column: int) -> NoReturn:
        raise ValueError(f"Column {self.columns[column].name!r} holds infinity, at position {row}.")

    def _converted(self, table: Table) -> Matrix:
        """Plain numbers are converted all at once, and any other column by itself."""
        plain = self.are_numbers & _plain_numbers(table)
        if plain.all():
            matrix = np.asarray(table, float)
        else:
            matrix = np.empty(table.shape, order="F")
            places = np.flatnonzero(plain)
            for some in np.array_split(places, len(places) * len(table) // _BLOCK + 1):
                matrix[:, some] = table.take(some, axis=1)
        # Whole numbers from 2^53 on may have been rounded, which `Column.encode` looks into.
        rounded = _is_kind(table, "iu") & plain
        if rounded.any():
            rounded &= np.fmax(np.fmax.reduce(matrix), -np.fmin.reduce(matrix)) >= 2**53
        for j in np.flatnonzero(~plain | rounded).tolist():
            values = self.columns[j].encode(_cells(table, j))
            if not plain[j]:
                matrix[:, j] = values
        return matrix

    @cached_property
    def are_numbers(self) -> Bool[np.ndarray, " features"]:
        return np.array([column.kind == "number" for column in self.columns], bool)


def as_table(X: Any) -> Table:
    """Any table that a user may pass, as a DataFrame or as a NumPy matrix of numbers."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X
    if sparse.issparse(X):
        X = densified(X)
    if is_pandas(X := as_pandas(X)):
        if X.empty:
            raise ValueError(f"X is empty: it has {len(X)} rows and {X.shape[1]} columns.")
        return X
    if isinstance(X, np.ma.MaskedArray):
        X = X.astype(float).filled(np.nan)
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind in "biuf":
        return array
    # NumPy turns the numbers in rows of mixed types into text.
    frame = pd.DataFrame(np.array(X, object) if isinstance(X, list | tuple) else array)
    if isinstance(X, np.ndarray) and array.dtype.kind == "U":
        return frame.apply(_numbers_if_all_are)
    return frame.infer_objects()


def _labels(table: Any) -> list[Hashable]:
    return table.columns.tolist() if is_pandas(table) else list(range(table.shape[1]))


def _cells(table: Table, column: int) -> pd.Series:
    return pd.Series(table[:, column]) if isinstance(table, np.ndarray) else table.iloc[:, column]


def _is_kind(table: Table, kinds: str) -> Bool[np.ndarray, " features"]:
    """Which columns have a NumPy dtype of one of these kinds."""
    if isinstance(table, np.ndarray):
        return np.full(table.shape[1], table.dtype.kind in kinds)
    return np.array([isinstance(t, np.dtype) and t.kind in kinds for t in table.dtypes.tolist()])


def _plain_numbers(table: Table) -> Bool[np.ndarray, " features"]:
    """Booleans are numbers in an array, and a category in a DataFrame."""
    return _is_kind(table, "biuf" if isinstance(table, np.ndarray) else "iuf")


def _numbers_if_all_are(text: pd.Series) -> pd.Series:
    return text.astype(float) if (is_plain(text) | (text == "nan")).all() else text


def _pick(
    categorical: ColumnChoice | None, names: list[Hashable], parameter: str
) -> Bool[np.ndarray, " features"]:
    """A mask of the columns that `categorical` picks."""
    keyword = isinstance(categorical, str) and categorical in ("all", "from_dtype")
    if categorical is None or keyword:
        return np.full(len(names), categorical == "all")
    picks: list[Any] = [categorical] if np.isscalar(categorical) else list(categorical)
    if picks and all(isinstance(pick, bool | np.bool_) for pick in picks):
        if len(picks) != len(names):
            raise ValueError(f"{parameter} has {len(picks)} flags, for {len(names)} columns.")
        return np.array(picks)
    mask = np.zeros(len(names), bool)
    for pick in picks:
        if pick not in (names if isinstance(pick, str) else range(len(names))):
            raise ValueError(f"{parameter} names {pick!r}, which is no column of X.")
        mask[names.index(pick) if isinstance(pick, str) else int(pick)] = True
    return mask
