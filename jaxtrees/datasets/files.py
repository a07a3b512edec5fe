"""A user's file as features and a target."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jaxtrees.base.files import checksum
from jaxtrees.base.runtime import map_threads, thread_count
from jaxtrees.columns.times import Order, may_be_time
from jaxtrees.datasets.notation import listed
from jaxtrees.datasets.reading import Source
from jaxtrees.datasets.summary import Line, Summary, describe
from jaxtrees.datasets.tables import Finite, Labelled
from jaxtrees.datasets.values import (
    Typed,
    as_levels,
    is_text,
    parse,
    single_values,
    without_marked_numbers,
)

#: With `task=auto`, whole numbers are classes if they take no more values than the first, and
#: amounts if they take more than the second. In between they could be either.
_SURELY_CLASSES, _PERHAPS_CLASSES = 10, 30
_LONG = 50_000
_FIRST = {"d": "day", "m": "month", "y": "year"}


@dataclass(frozen=True, kw_only=True)
class File(Finite, Source):
    """A table with a header row. Every column but the target is a feature, unless it is dropped."""

    #: None for rows that are yet to be predicted.
    target: str | None
    task: str = "auto"
    drop: Sequence[str] | str = ()
    #: Columns that identify rows. They are no features, and go into the predictions as written.
    id: Sequence[str] | str = ()
    #: Columns that hold levels, even if they look like numbers or dates.
    categorical: Sequence[str] | str = ()

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any byte of the file."""
        return checksum(self.location)

    @cached_property
    def raw(self) -> pd.DataFrame:
        """Every column. Those that are text still lack their type."""
        cells = self.cells([*listed(self.categorical), *listed(self.id), *listed(self.drop)])
        self.require(self.named, cells.columns)
        return cells

    @property
    def named(self) -> list[str]:
        return [
            name
            for key in (self.target, self.drop, self.id, self.categorical)
            for name in listed(key)
        ]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The features and the target."""
        for key in ("drop", "id"):
            if str(self.target) in listed(getattr(self, key)):
                raise ValueError(f"data.{key} names the target, {self.target!r}.")
        unused = [*listed(self.drop), *listed(self.id)]
        unused += [name for name in self.opened.header.row_names if name not in self.named]
        # Classes such as 2021-07 keep their spelling.
        labels = [name for name in listed(self.target) if may_be_time(self.raw[name].iloc[0])]
        return self.typed(self.raw.drop(columns=unused) if unused else self.raw, labels)

    @cached_property
    def date_orders(self) -> dict[str, Order]:
        """For the columns that have been typed, how they write dates such as 15/03/2024."""
        return {}

    def typed(self, cells: pd.DataFrame, labels: Collection[str] = ()) -> pd.DataFrame:
        """The cells with each column converted to numbers, times or levels, as `labels` are."""
        notation, levels = self.opened.notation, {*listed(self.categorical), *labels}
        cells = without_marked_numbers(cells, notation)
        kinds = zip(cells.columns.tolist(), cells.dtypes.tolist(), strict=True)
        columns = {
            name: cells[name] for name, dtype in kinds if dtype.kind == "O" or name in levels
        }
        orders = self.date_orders

        def convert(name: str) -> Typed:
            if name in levels:
                return Typed(as_levels(columns[name], notation))
            if not is_text(columns[name]):
                return Typed(single_values(self.where(name), columns[name]))
            return parse(self.where(name), columns[name], notation, orders.get(name))

        # Threads gain only on long columns, whose time goes outside Python.
        threads = thread_count(None) if len(cells) > _LONG else 1
        changed = dict(zip(columns, map_threads(convert, columns, threads), strict=True))
        orders |= {name: order for name, (_, order) in changed.items() if order}
        if changed:
            values = {name: typed.values.array for name, typed in changed.items()}
            parts = cells.drop(columns=list(changed)), pd.DataFrame(values, cells.index, copy=False)
            cells = pd.concat(parts, axis=1)[cells.columns]
        floats = cells.select_dtypes("float")
        if (infinite := np.isinf(floats)).any(axis=None):
            row = infinite[name := infinite.any().idxmax()].idxmax()
            raise ValueError(f"{self.where(name)}, row {row}: the value is infinite.")
        return cells

    @cached_property
    def table(self) -> Labelled:
        return Labelled.of(*self.examples())

    def examples(self, without: Collection[str] = ()) -> tuple[pd.DataFrame, pd.Series, bool]:
        """The features, the target, and whether it holds classes."""
        if self.task not in ("auto", "classification", "regression"):
            raise ValueError(
                f"data.task must be auto, classification or regression, not {self.task!r}."
            )
        if self.target is None:
            raise ValueError("Give a value for data.target.")
        y = self.complete(self.frame[str(self.target)])
        classify = self._classifies(y)
        if not classify and not pd.api.types.is_numeric_dtype(y):
            row = pd.to_numeric(y.astype(object), errors="coerce").isna().idxmax()
            raise ValueError(
                f"{self.where(y.name)}, row {row}: data.task=regression needs numbers, "
                f"not {y[row]!r}."
            )
        y = as_classes(y) if classify else y
        X = self.frame.drop(columns=[y.name, *without], errors="ignore")
        if X.empty:
            raise ValueError(f"{self.path} has no column to predict {y.name!r} from.")
        return X, y, classify

    def _classifies(self, y: pd.Series) -> bool:
        if self.task != "auto":
            return self.task == "classification"
        if not pd.api.types.is_numeric_dtype(y):
            return True
        if (y.astype(float) % 1).any() or y.nunique() > _PERHAPS_CLASSES:
            return False
        if y.nunique() > _SURELY_CLASSES:
            raise ValueError(
                f"{self.where(y.name)}: the target holds {y.nunique()} different whole "
                f"numbers, from {y.min():g} to {y.max():g}. If they are counts or amounts, add "
                "data.task=regression. If they are labels, add data.task=classification."
            )
        return True

    def complete(self, column: pd.Series, cells: pd.DataFrame | None = None) -> pd.Series:
        """Refuse a column that has a blank. `cells` are those that it was read from."""
        if column.isna().any():
            row = column.isna().idxmax()
            cell = (self.raw if cells is None else cells).at[row, column.name]
            mark = isinstance(cell, str) and cell
            hint = f" If {mark!r} is a level, add data.blanks=[]." if mark else ""
            raise ValueError(f"{self.where(column.name)}, row {row}: the value is missing.{hint}")
        return column

    @cached_property
    def summary(self) -> Summary:
        """How the whole file was read for training."""
        classify = self._classifies(self.frame[str(self.target)].dropna())
        return self.summary_of(self.raw, self.frame, classify, f"{len(self.frame):,} rows")

    def summary_of(
        self, cells: pd.DataFrame, frame: pd.DataFrame, classify: bool, rows: str
    ) -> Summary:
        """How some `cells` became `frame`."""
        lines, blank = describe(frame), dict.fromkeys(["blanks", "distinct", "values"], "")
        roles = dict.fromkeys(self.opened.header.row_names, "row names, not used")
        roles |= dict.fromkeys(listed(self.id), "identifier")
        for name in self.date_orders.keys() & lines.keys():
            lines[name]["read as"] = f"date, {_FIRST[self.date_orders[name][0]]} first"
        if self.target is not None:
            lines[str(self.target)]["read as"] = f"{'classes' if classify else 'number'} (target)"
        columns: list[Line] = [
            {"column": name, "read as": roles.get(name, "not used"), **lines.get(name, blank)}
            for name in cells.columns.tolist()
        ]
        notation, notes = self.opened.notation, list(self.opened.header.notes)
        if notation.decimal != self.decimal:
            notes.append("Numbers were read with a decimal comma.")
        if notation.thousands != self.thousands:
            notes.append(f"Thousands were read as grouped by {notation.thousands!r}.")
        return Summary(rows, columns, notes)

    def identified(self, table: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
        """Predictions, with the identifiers of their rows in `cells` after the column `row`."""
        for place, name in enumerate(listed(self.id), table.columns.get_loc("row") + 1):
            values = cells.loc[table["row"], name].array
            table.insert(place, f"{name} (id)" if name in table else name, values)
        return table


def as_classes(y: pd.Series) -> pd.Series:
    """Labels that are whole numbers lose their decimal point."""
    return y.astype(np.int64) if pd.api.types.is_float_dtype(y) and not (y % 1).any() else y
