"""Find a category's levels among those of training, though they may come in another type."""

import datetime as dt
from collections.abc import Hashable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxtrees.base.deferred import pd


def places_among(name: str, seen: pd.Index, levels: Sequence[Hashable]) -> Int[np.ndarray, " seen"]:
    """The place of each of a column's distinct values among the levels, or -1 for a new one.

    Raise a ValueError if a value cannot be told from a level, or is of a kind that none has.
    """
    stored = np.asarray(seen)
    values = _object_index(np.asarray(seen.astype(object)))
    place = _object_index(levels).get_indexer(values)
    narrow = stored.dtype in (np.float16, np.float32)
    if not len(levels) or (place.min(initial=0) >= 0 and not narrow):
        return place
    known, given = [_comparable(level) for level in levels], [_comparable(v) for v in values]
    kinds, texts = {kind for kind, _ in known}, {str(level) for level in levels}
    place_of = {level: i for i, level in enumerate(known)}
    no_kind_shared = kinds.isdisjoint(kind for kind, _ in given)
    for i in np.flatnonzero(place < 0):
        place[i] = place_of.get(given[i], -1)
        new_kind = given[i][0] not in kinds
        if place[i] < 0 and new_kind and (no_kind_shared or str(values[i]) in texts):
            raise ValueError(
                f"Column {name!r} holds {values[i]!r}, but its levels in training were of "
                f"another type, such as {levels[0]!r}."
            )
    cells, numbers = (
        np.array([float(v) if kind == "number" else np.nan for kind, v in side])
        for side in (given, known)
    )
    # 0.1 in float32 is not 0.1 in float64. So a column of narrow floats is matched with the levels
    # rounded to its type, and so is an unmatched fraction if it, or every level, may have been a
    # float32. Unmatched whole numbers are left alone: they are mostly codes, and a code that rounds
    # to a level is still another code.
    with np.errstate(over="ignore", invalid="ignore"):
        dtype = stored.dtype if narrow else np.float32
        rounded_cells, rounded_levels = cells.astype(dtype), numbers.astype(dtype)
        levels_fit = (rounded_levels == numbers)[~np.isnan(numbers)].all()
        was_narrow = (rounded_cells == cells) | levels_fit
        match_rounded = narrow | ((place < 0) & (cells % 1 > 0) & was_narrow)
    order = rounded_levels.argsort()
    first = rounded_levels[order].searchsorted(rounded_cells, "left")
    last = rounded_levels[order].searchsorted(rounded_cells, "right")
    for i in np.flatnonzero(match_rounded & (last > first)):
        place[i] = order[first[i]]
        if last[i] > first[i] + 1:
            raise ValueError(
                f"Column {name!r} holds {rounded_cells[i]} as {rounded_cells.dtype}, which cannot "
                f"tell the levels {levels[int(place[i])]!r} and "
                f"{levels[int(order[first[i] + 1])]!r} apart."
            )
    return place


def _object_index(values: Sequence[Hashable] | np.ndarray) -> pd.Index:
    return pd.Index(values, dtype=object, tupleize_cols=False)


def _comparable(value: object) -> tuple[str, Any]:
    """A value's kind, and a form in which equal values of that kind compare equal."""
    if isinstance(value, str):
        return "text", value
    if isinstance(value, dt.timedelta | np.timedelta64):
        return "duration", pd.Timedelta(value)
    if isinstance(value, dt.date | np.datetime64):
        time = pd.Timestamp(value)
        return "date" if time.tz is None else "zoned date", time
    if isinstance(value, Real | Decimal | np.bool_):
        return "number", int(value) if isinstance(value, Integral) else float(value)
    return f"{type(value).__name__} {getattr(value, 'freqstr', '')}", value
