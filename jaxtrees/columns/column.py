"""Learn what one column holds, and encode cells as that column's."""

import datetime as dt
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from jaxtrees.base.deferred import pd
from jaxtrees.columns.matching import places_among
from jaxtrees.columns.numerals import FEW_LEVELS, stray_cell
from jaxtrees.columns.text import Distinct
from jaxtrees.columns.times import Order, Times, UnclearDateError, may_be_time, read_times

Kind = Literal["number", "date", "duration", "category"]

#: A category's levels are coded from 1, in sorted order. These are the codes of a missing cell,
#: and of a level that training did not have.
MISSING_LEVEL, NEW_LEVEL = 0, -1
MAX_LEVELS = 2**16 - 2
#: A column's kind by the result of pandas' `infer_dtype`. Any other result makes a category.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "mixed-integer-float", "decimal", "empty"], "number"),
    **dict.fromkeys(["datetime64", "datetime", "date", "period"], "date"),
    **dict.fromkeys(["timedelta64", "timedelta", "time"], "duration"),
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
    #: How training's text wrote a date such as 15/03/2024, by which later text is read.
    order: Order | None = None

    @classmethod
    def learn(
        cls, name: str, cells: pd.Series, as_category: bool, parameter: str = "categorical_features"
    ) -> Column:
        """Infer the kind and levels. Errors name `parameter` as the way to declare a category."""
        found, order = pd.api.types.infer_dtype(cells), None
        if found == "string" and not as_category:
            with suppress(UnclearDateError):  # Such text stays a category, as its dtype says.
                cells, order = _as_times(cells, None) or (cells, None)
                found = pd.api.types.infer_dtype(cells)
        kind = _KINDS.get(found, "category")
        if kind != "category" and not as_category:
            zoned = kind == "date" and _dates(name, cells).dt.tz is not None
            return cls(name, kind, zoned=zoned, order=order)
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
        if found == "string" and self.kind != "number":
            cells = self._times(cells)
            found = pd.api.types.infer_dtype(cells)
        if _KINDS.get(found, "number" if found == "boolean" else None) != self.kind:
            raise ValueError(
                f"Column {self.name!r} held {self.kind}s in training, not {found} values."
            )
        if self.kind == "number":
            return _floats(self.name, cells)
        if self.kind == "duration":
            if found == "time":
                cells = cells.astype(object).map(dt.time.isoformat, na_action="ignore")
            times = pd.to_timedelta(cells).to_numpy("m8[us]")
        else:
            dates = _dates(self.name, cells)
            if (dates.dt.tz is not None) != self.zoned:
                had = "a" if self.zoned else "no"
                raise ValueError(f"Column {self.name!r} had {had} time zone in training.")
            times = (dates.dt.tz_convert(None) if self.zoned else dates).to_numpy("M8[us]")
        return np.where(np.isnat(times), np.nan, times.view(np.int64))

    def _times(self, text: pd.Series) -> pd.Series:
        """The dates or durations that some text holds, or the text itself if it holds none."""
        try:
            times, _ = _as_times(text, self.order) or (text, None)
        except UnclearDateError as error:
            raise ValueError(
                f"Column {self.name!r} held {self.kind}s in training, but in row {error.label}, "
                f"{error}. Convert the column with pandas.to_datetime."
            ) from None
        # A model that was fitted from a file knows its times in UTC, without the zone.
        has_zone = isinstance(times.dtype, pd.DatetimeTZDtype)
        return times.dt.tz_convert(None) if has_zone and not self.zoned else times

    def _codes(self, cells: pd.Series) -> Float[np.ndarray, " rows"]:
        codes, seen = pd.factorize(cells)
        place = places_among(self.name, seen, self.levels)
        return np.append(np.where(place < 0, NEW_LEVEL, place + 1.0), MISSING_LEVEL)[codes]


def _as_times(cells: pd.Series, order: Order | None) -> Times | None:
    """`read_times` for a whole column of text, in which an empty cell is missing."""
    if not may_be_time(
        next((cell for cell in cells if isinstance(cell, str) and cell.strip()), None)
    ):
        return None
    distinct = Distinct.of(cells)
    distinct = distinct._replace(text=distinct.text.str.strip())
    distinct = distinct.without(distinct.text == "")
    times = read_times(distinct.text, order)
    return times and times._replace(values=distinct.spread(times.values))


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
    distinct = Distinct.of(cells.reset_index(drop=True))
    if (row := stray_cell(distinct.text.str.strip(), distinct.counts)) is not None:
        raise ValueError(
            f"Column {name!r} looks numeric, but row {cells.index[row]} holds {cells.iloc[row]!r}. "
            f"Convert it to numbers, or, if these are levels, name it in {parameter}."
        )
