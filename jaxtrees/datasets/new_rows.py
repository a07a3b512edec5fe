"""Read a file in pieces, with each column as a fitted model had it in training."""

import json
import shlex
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

import pandas as pd

from jaxtrees.columns import Column, Schema
from jaxtrees.datasets.files import File
from jaxtrees.datasets.notation import listed
from jaxtrees.datasets.summary import Summary
from jaxtrees.datasets.values import as_spelt_in, is_text


class Piece(NamedTuple):
    """Some rows of the file."""

    #: Every column, as the file has it.
    cells: pd.DataFrame
    #: The model's columns, then the target if there is one.
    frame: pd.DataFrame


@dataclass(frozen=True)
class NewRows:
    """A file, and what a model knows of the table that it was trained on."""

    file: File
    schema: Schema
    #: Empty in regression.
    classes: tuple[Hashable, ...]
    #: The `form` and the notation of the training file. Empty if there was no file.
    reading: Mapping[str, Any]

    def pieces(self) -> Iterator[Piece]:
        file, rest = self.file, self._cells()
        first = next(rest)
        file.require([*self.schema.names, *file.named], first.columns)
        for name in {*listed(file.target), *listed(file.drop)} & {*self.schema.names}:
            raise ValueError(f"The model needs {name!r}, so it cannot be dropped or be the target.")
        for column in self.schema.columns:
            if column.kind == "date" and is_text(first[column.name]):
                self._settle_order(column)
        for cells in chain([first], rest):
            yield Piece(cells, self._typed(cells[list(self._columns)]))

    def summary(self) -> Summary:
        """How the first piece was read."""
        (cells, frame), *more = islice(self.pieces(), 2)
        rows = f"{'the first ' * len(more)}{len(frame):,} rows"
        return self.file.summary_of(cells, frame, bool(self.classes), rows)

    def notation(self, untyped: list[str]) -> dict[str, Any]:
        """The values that these keys take from the way that the training file was read.

        A file of the training file's form takes them all. Another takes none, and is refused if
        they would give any of its cells another value.
        """
        file, stored = self.file, self.reading or self.file.notation
        keys = {key: stored[key] for key in untyped if stored[key] != file.notation[key]}
        if (both := file.notation | keys)["decimal"] == both["thousands"]:
            # The one that was typed has taken the other's mark.
            keys = {key: keys[key] for key in keys if key not in ("decimal", "thousands")}
        if not keys or self._has_training_form:
            return keys
        if "thousands" not in keys:
            keys.pop("decimal", None)  # By itself, it gives no cell a second value.
        # Keys that cannot read a column at all leave no doubt, but its blanks may still.
        for changed in (keys, {key: keys[key] for key in keys if key == "blanks"}):
            if changed and (found := self._first_difference(replace(file, **changed))):
                was, plain = (_as_typed(changed, values) for values in (changed, file.notation))
                raise ValueError(
                    f"{found} has two readings. The training file was {stored['form']}, read with "
                    f"{was}, and this one is {file.opened.form}. Add that to read it alike, or "
                    f"else {plain}."
                )
        return {}

    @property
    def _has_training_form(self) -> bool:
        return not self.reading or self.reading["form"] == self.file.opened.form

    @cached_property
    def _columns(self) -> dict[str, Column]:
        kind: Any = "category" if self.classes else "number"
        target = [Column(name, kind, self.classes) for name in listed(self.file.target)]
        return {column.name: column for column in (*self.schema.columns, *target)}

    @cached_property
    def _labels(self) -> list[str]:
        """The columns that held text. These rows may have only the levels that are digits."""
        columns = self._columns.values()
        return [c.name for c in columns if any(isinstance(level, str) for level in c.levels)]

    def _cells(self, text: Iterable[str] = ()) -> Iterator[pd.DataFrame]:
        named = listed(self.file.id) + listed(self.file.categorical)
        return self.file.pieces([*self._labels, *named, *text])

    def _settle_order(self, column: Column) -> None:
        """Learn whether days or months come first: from training, or else from enough rows."""
        name, seen = column.name, pd.DataFrame()
        if column.order and self._has_training_form:
            self.file.date_orders[name] = column.order
            return
        for cells in self._cells([name]):
            seen = pd.concat([seen, cells[[name]]]).drop_duplicates()
            with suppress(ValueError):  # If it lasts, the first piece to be typed raises it again.
                self.file.typed(seen)
                return

    def _typed(self, cells: pd.DataFrame) -> pd.DataFrame:
        frame = self.file.typed(cells, self._labels)
        for name in frame.select_dtypes("category").columns:
            column, where = self._columns[name], self.file.where(name)
            if name in self._labels:
                _refuse_lost_levels(where, cells[name], frame[name], column)
                frame[name] = as_spelt_in(where, frame[name], column.levels)
            elif column.kind != "category" and is_text(text := frame[name].dropna().astype(object)):
                row = pd.to_numeric(text, errors="coerce").isna().idxmax()
                raise ValueError(
                    f"{where}, row {row}: {text[row]!r} is not a {column.kind}, as this column's "
                    "cells were in training."
                )
        return frame

    def _first_difference(self, file: File) -> str | None:
        """Name the first cell to which `file` gives another value."""
        other = replace(self, file=file)
        for (cells, frame), theirs in zip(self.pieces(), other._cells(), strict=True):
            for name in frame.columns:
                with suppress(ValueError):
                    a, b = (f[name].astype(object) for f in (frame, other._typed(theirs[[name]])))
                    differs = (a.isna() != b.isna()) | (a.fillna(0) != b.fillna(0))
                    if differs.any():
                        row = differs.idxmax()
                        return f"{file.where(name)}, row {row}: '{cells.at[row, name]}'"
        return None


def _refuse_lost_levels(where: str, cells: pd.Series, typed: pd.Series, column: Column) -> None:
    """A text such as NA may have been a level in training, and now be taken for a blank."""
    blanks = cells[typed.isna()]
    if len(lost := blanks[blanks.isin([level for level in column.levels if level != ""])]):
        raise ValueError(
            f"{where}, row {lost.index[0]}: {lost.iloc[0]!r} was a level in training, but would "
            "be read as a blank. Add data.blanks=[]."
        )


def _as_typed(keys: Iterable[str], values: dict[str, Any]) -> str:
    return " ".join(f"data.{key}={shlex.quote(json.dumps(values[key]))}" for key in keys)
