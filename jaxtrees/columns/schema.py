"""Learn what each column of a table holds, and encode any table with those columns alike."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from sklearn.utils import check_array

from jaxtrees.base.deferred import is_pandas, pd
from jaxtrees.base.types import ColumnChoice, TableLike
from jaxtrees.columns.matching import places_among
from jaxtrees.columns.numerals import FEW_LEVELS, is_plain, stray_cell

Kind = Literal["number", "date", "duration", "category"]
Matrix = Float[np.ndarray, "rows features"]
#: What `as_table` returns.
type Table = pd.DataFrame | np.ndarray

#: A category's levels are coded from 1, in sorted order. These are the codes of a missing cell,
#: and of a level that training did not have.
MISSING_LEVEL, NEW_LEVEL = 0, -1
MAX_LEVELS = 2**16 - 2
#: A sparse matrix is made dense, up to this many cells.
MAX_SPARSE_CELLS = 2**30

#: A column's kind by the result of pandas' `infer_dtype`. Any other result makes a category.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta"], "duration"),
}


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a training table, and how its cells are encoded.

    Numbers stay as they are, dates and durations become microseconds, and levels get codes.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Hashable, ...] = ()
    #: Whether dates have a time zone. They are then compared in UTC.
    zoned: bool = False

    @classmethod
    def learn(
        cls, name: str, cells: pd.Series, as_category: bool, parameter: str = "categorical_features"
    ) -> Column:
        """Infer the kind and levels. Errors name `parameter` as the way to declare a category."""
        kind = _KINDS.get(pd.api.types.infer_dtype(cells), "category")
        if kind != "category" and not as_category:
            return cls(name, kind, zoned=kind == "date" and _dates(name, cells).dt.tz is not None)
        try:
            levels = pd.Series(cells.dropna().unique()).astype(object)
        except TypeError as error:
            raise TypeError(
                f"Column {name!r}: a cell of the X argument must be a string, a date or a number "
                f"({error})."
            ) from error
        if len(levels) > MAX_LEVELS:
            raise ValueError(
                f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
                "If it identifies rows, drop it."
            )
        declared = as_category or isinstance(cells.dtype, pd.CategoricalDtype)
        if not declared and len(levels) > FEW_LEVELS:
            _refuse_stray_cell(name, cells, parameter)
        values = [level.item() if isinstance(level, np.generic) else level for level in levels]
        return cls(name, "category", tuple(sorted(values, key=_level_order)))

    def encode(self, cells: pd.Series) -> Float[np.ndarray, " rows"]:
        """Missing cells become NaN, or `MISSING_LEVEL` in a category."""
        if self.kind == "category":
            return self._codes(cells)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.astype(object)
        found = pd.api.types.infer_dtype(cells)
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        if _KINDS.get(found, "number" if found == "boolean" else None) != self.kind:
            raise ValueError(
                f"Column {self.name!r} held {self.kind}s in training, not {found} values."
            )
        if self.kind == "number":
            return _floats(self.name, cells)
        if self.kind == "duration":
            times = pd.to_timedelta(cells).to_numpy("m8[us]")
        else:
            dates = _dates(self.name, cells)
            if (dates.dt.tz is not None) != self.zoned:
                had = "a" if self.zoned else "no"
                raise ValueError(f"Column {self.name!r} had {had} time zone in training.")
            times = (dates.dt.tz_convert(None) if self.zoned else dates).to_numpy("M8[us]")
        return np.where(np.isnat(times), np.nan, times.view(np.int64))

    def _codes(self, cells: pd.Series) -> Float[np.ndarray, " rows"]:
        codes, seen = pd.factorize(cells)
        place = places_among(self.name, seen, self.levels)
        return np.append(np.where(place < 0, NEW_LEVEL, place + 1.0), MISSING_LEVEL)[codes]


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
        if is_pandas(table) or picked.any():
            cells = (cells for _, cells in pd.DataFrame(table, copy=False).items())
            learn = partial(Column.learn, parameter=parameter)
            schema = replace(
                schema, columns=tuple(map(learn, schema.names, cells, picked, strict=True))
            )
        return schema, schema.encode(table)

    @classmethod
    def of_names(cls, table: Table, from_frame: bool = False) -> Schema:
        """Numeric columns with the names of a DataFrame's, or the positions of a matrix's."""
        names = (label if isinstance(label, str) else f"x{label}" for label in _labels(table))
        return cls(tuple(map(Column, names)), from_frame)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def check_names(self, X: TableLike) -> None:
        """Refuse a DataFrame with other columns than in training, or in another order.

        scikit-learn does so only if the names are text on both sides, and years or dates are not.
        """
        if not is_pandas(X) or len(labels := _labels(X)) != len(self.columns):
            return
        names = self.names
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

    @property
    def levels(self) -> Int[np.ndarray, " features"]:
        """How many codes each column can take in training; 0 unless it is a category."""
        return np.array([len(c.levels) + 1 if c.kind == "category" else 0 for c in self.columns])

    def encode(self, X: TableLike) -> Matrix:
        """X as a matrix of floats. An array of floats is not copied."""
        table = as_table(X)
        if table.shape[1] != len(self.columns):
            raise ValueError(f"X has {table.shape[1]} features, not {len(self.columns)}.")
        plain = isinstance(table, np.ndarray) and all(c.kind == "number" for c in self.columns)
        if plain and table.dtype in (np.float32, np.float64):
            matrix = table
        elif plain and table.dtype.kind in "biu" and -(2**53) < table.min() <= table.max() < 2**53:
            matrix = table.astype(float)
        else:
            matrix = np.empty(table.shape, order="F")
            for j, (_, cells) in enumerate(pd.DataFrame(table, copy=False).items()):
                matrix[:, j] = self.columns[j].encode(cells)
        infinite = np.isinf(matrix)
        if infinite.any():
            row, j = divmod(int(infinite.argmax()), matrix.shape[1])
            raise ValueError(f"Column {self.columns[j].name!r} holds infinity, at position {row}.")
        return matrix


def as_table(X: Any) -> Table:
    """Any table that a user may pass, as a DataFrame or as a NumPy matrix of numbers."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X
    if sparse.issparse(X):
        if np.prod(X.shape, dtype=float) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"Sparse X has the shape {X.shape}; the limit is {MAX_SPARSE_CELLS:,} cells."
            )
        X = X.toarray()
    elif hasattr(X, "to_pandas"):
        X = X.to_pandas()
    if is_pandas(X):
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
    return list(table.columns if is_pandas(table) else range(table.shape[1]))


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


def _level_order(level: object) -> tuple[int, float | str]:
    """A sort key that puts numbers first, and orders all other levels by their text."""
    return (0, level) if isinstance(level, int | float) else (1, str(level))


def _floats(name: str, cells: pd.Series) -> Float[np.ndarray, " rows"]:
    values = cells.mask(cells.isna()).astype(float) if cells.dtype == object else cells
    values = values.to_numpy(np.float64, na_value=np.nan)
    whole = cells.dtype.kind in "iuO" and (np.abs(values) >= 2**53).any()
    if whole and cells.nunique() > pd.Series(values).nunique():
        raise ValueError(f"Column {name!r} holds numbers that float64 cannot tell apart.")
    return values


def _dates(name: str, cells: pd.Series) -> pd.Series:
    if isinstance(cells.dtype, pd.PeriodDtype):
        return cells.dt.start_time
    try:
        return pd.to_datetime(cells)
    except ValueError as error:
        raise ValueError(f"Column {name!r}: {error}") from error


def _refuse_stray_cell(name: str, cells: pd.Series, parameter: str) -> None:
    row = stray_cell(cells.astype("string[pyarrow]").reset_index(drop=True).str.strip())
    if row is not None:
        raise ValueError(
            f"Column {name!r} looks numeric, but row {cells.index[row]} holds {cells.iloc[row]!r}. "
            f"Convert it to numbers, or, if these are levels, name it in {parameter}."
        )
