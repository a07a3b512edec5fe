"""Find a category's levels among those of training, though they may come in another type."""

import datetime as dt
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxtrees.base.deferred import pd


def places_among(name: str, seen: pd.Index, levels: Sequence[Any]) -> Int[np.ndarray, " seen"]:
    """The place of each of a column's distinct values among the levels, or -1 for a new one.

    Raise a ValueError if a value cannot be told from a level, or is of a kind that none has.
    """
    stored = np.asarray(seen)
    values = _objects(np.asarray(seen.astype(object)))
    place = _objects(levels).get_indexer(values)
    narrow = stored.dtype in (np.float16, np.float32)
    if not len(levels) or (place.min(initial=0) >= 0 and not narrow):
        return place
    known, forms = [_form(level) for level in levels], [_form(value) for value in values]
    kinds = {kind for kind, _ in known}
    by_form, texts = {form: i for i, form in enumerate(known)}, {str(v) for v in levels}
    foreign = kinds.isdisjoint(kind for kind, _ in forms)
    for i in np.flatnonzero(place < 0):
        place[i] = by_form.get(forms[i], -1)
        if place[i] < 0 and forms[i][0] not in kinds and (foreign or str(values[i]) in texts):
            raise ValueError(
                f"Column {name!r} holds {values[i]!r}, but its levels in training were of "
                f"another type, such as {levels[0]!r}."
            )
    cells, numbers = (
        np.array([float(v) if kind == "number" else np.nan for kind, v in side])
        for side in (forms, known)
    )
    # 0.1 is another number in float32, whichever side it came on. Whole numbers are mostly codes,
    # whose neighbours are other levels.
    with np.errstate(over="ignore", invalid="ignore"):
        own, rounded = (a.astype(stored.dtype if narrow else np.float32) for a in (cells, numbers))
        either = (own == cells) | (rounded == numbers)[~np.isnan(numbers)].all()
        doubtful = narrow | ((place < 0) & (cells % 1 > 0) & either)
    order = rounded.argsort()
    first, last = (rounded[order].searchsorted(own, side) for side in ("left", "right"))
    for i in np.flatnonzero(doubtful & (last > first)):
        place[i] = order[first[i]]
        if last[i] > first[i] + 1:
            raise ValueError(
                f"Column {name!r} holds {own[i]} as {own.dtype}, which cannot tell the levels "
                f"{levels[int(place[i])]!r} and {levels[int(order[first[i] + 1])]!r} apart."
            )
    return place


def _objects(values: Any) -> pd.Index:
    return pd.Index(values, dtype=object, tupleize_cols=False)


def _form(value: Any) -> tuple[str, Any]:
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
