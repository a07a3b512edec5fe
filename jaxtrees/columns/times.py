"""Read text as dates or as durations, if it can mean only one thing.

Files and DataFrames are both read this way, in training and in prediction.
"""

import re
from typing import Literal, NamedTuple

import numpy as np

from jaxtrees.base.deferred import pd

#: The order of the day, the month and the year in a date such as 15/03/2024.
type Order = Literal["dmy", "mdy", "ymd"]

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4 if name == "september" else 3, None)
}
_MONTH = rf"(?P<m>{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<y>\d{4}|\d\d)"
_WEEKDAY, _CLOCK = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?",
    r"(?:[t, ]+(?P<clock>\d.*:.*))?",
)
_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?(?:[t ]\d\d?:\d\d.*)?"
_PERIOD = r"(?:19|20|21)\d\d(?:[-/](?:0[1-9]|1[0-2])|-?q[1-4])"
_MONTH_IN_DIGITS = r"(?P<m>0[1-9]|1[0-2])/(?P<y>(?:19|20)\d\d)"
_IN_WORDS = (
    rf"{_WEEKDAY}{_DAY}[- /]?{_MONTH}[-, /]*{_YEAR}{_CLOCK}",
    rf"{_WEEKDAY}{_MONTH} {_DAY},? (?P<y>\d{{4}}){_CLOCK}",
    rf"{_MONTH}[- ](?P<y>\d{{4}})",
)
_IN_DIGITS = rf"{_WEEKDAY}(?P<a>\d{{4}}|\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{{4}}|\d\d){_CLOCK}"
_DURATION = (
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<h>\d{1,4}):(?P<m>[0-5]\d)"
    r"(?::(?P<s>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[ap])\.?m\.?)?"
)
_DATE_LIKE = re.sub(r"\?P<\w+>", "?:", "|".join([_ISO, *_IN_WORDS[:2], _IN_DIGITS]))
_ANY_TIME = re.sub(
    r"\?P<\w+>", "?:", "|".join([_DATE_LIKE, _PERIOD, _MONTH_IN_DIGITS, _IN_WORDS[2], _DURATION])
)


class Times(NamedTuple):
    """Dates, in UTC if any has a zone, or durations. A time of day is the time since midnight."""

    values: "pd.Series"  # Without quotes, NamedTuple would import pandas.
    #: Known only for dates in digits that do not start with a four-digit year.
    order: Order | None = None


class UnclearDateError(ValueError):
    """Most cells are dates, and the one at this `label` is none, or has several readings."""

    def __init__(self, label: object, cell: str) -> None:
        super().__init__(f"{cell!r} is no date, or has more than one reading")
        self.label = label


def may_be_time(cell: object) -> bool:
    """A quick test of one cell, which spares most columns of text a closer look."""
    return isinstance(cell, str) and re.fullmatch(_ANY_TIME, cell.strip().lower()) is not None


def plain_dates(text: pd.Series) -> pd.Series | None:
    """Dates such as 2024-03-15 or 2024-03-15 14:05, if all cells are. It is quick."""
    import pyarrow

    try:
        return pd.Series(
            pyarrow.array(text.array).cast(pyarrow.timestamp("us")).to_numpy(), text.index
        )
    except pyarrow.ArrowInvalid:
        return None


def read_times(
    text: pd.Series, order: Order | None = None, form: str | None = None
) -> Times | None:
    """Read cells that are not missing, or return None if they are not times.

    `order` is how such dates were written before. `form` is a format for `strptime`, and applies
    unless the dates start with their year.
    """
    if (dates := plain_dates(text)) is not None:
        return Times(dates)
    lower = text.str.lower()
    if (iso := lower.str.fullmatch(_ISO)).mean() > 0.5 or form:
        written = text
        if iso.mean() > 0.5:
            form, written = "ISO8601", text.str.replace(" UTC", "Z")
        dates = pd.to_datetime(written, format=form, errors="coerce", utc=True)
        if dates.notna().mean() > 0.5 or lower.str.fullmatch(_DATE_LIKE).mean() > 0.5:
            zoned = lower.str.contains(r":\d\d(?:\.\d+)? ?(?:z|utc|[+-]\d\d:?\d*)$").any()
            return Times(_complete(text, dates if zoned else dates.dt.tz_convert(None)))
    if lower.str.fullmatch(_DURATION).all():
        return _durations(lower)
    if lower.str.fullmatch(_MONTH_IN_DIGITS).all():
        return Times(_dates(_parts(lower, _MONTH_IN_DIGITS)))
    if lower.str.fullmatch(_PERIOD).all():
        quarter = lower.str.replace("-q", "q").str[-1].astype(int) * 3 - 2
        month = quarter.astype(str).where(lower.str.contains("q"), lower.str[-2:])
        return Times(_dates(pd.DataFrame({"y": lower.str[:4], "m": month})))
    for pattern in _IN_WORDS:
        if lower.str.fullmatch(pattern).all():
            parts = _parts(lower, pattern)
            return Times(_complete(text, _dates(parts.assign(m=parts["m"].map(_MONTH_NUMBERS)))))
    if not (like := lower.str.fullmatch(_DATE_LIKE)).mean() > 0.5:
        return None
    _complete(text, text.where(like & lower.str.fullmatch(_IN_DIGITS)))
    return _in_digits(text, _parts(lower, _IN_DIGITS), order)


def _in_digits(text: pd.Series, parts: pd.DataFrame, known: Order | None) -> Times:
    """The one order that fits every cell. An order that is known is the only one tried."""
    orders: list[Order] = ["dmy", "mdy", "ymd"]
    if (parts["a"].str.len() == 4).all():
        orders, known = ["ymd"], None
    elif text.str.fullmatch(r"\d+\.\d+\.\d\d").all():
        # Version numbers are written 1.10.12 or 10.14.15, and dates 01.10.12.
        _complete(text, text.where(text.str.len() == 8))
        orders.remove("mdy")
    readings = {
        order: _dates(parts.rename(columns=dict(zip("abc", order, strict=True))))
        for order in ([known] if known else orders)
    }
    best = max(readings, key=lambda order: readings[order].count())
    dates = _complete(text, readings[best])
    fitting = [other for other in readings.values() if other.notna().all()]
    for other in fitting:
        _complete(text, dates.where(other == dates))
    # Dates such as 01/01/2024 have one reading, and tell nothing of the order.
    return Times(dates, best if len(orders) > 1 and len(fitting) == 1 else None)


def _dates(parts: pd.DataFrame) -> pd.Series:
    """From the text of the year, and of the month, day and clock if there are any."""
    year = parts["y"].astype(float).where(parts["y"].str.len() > 1)
    # A year of two digits gets the usual century, unless it might as well have the other.
    year = year.mask(year < 40, year + 2000).mask(year.between(69, 99), year + 1900)
    numbers = {"year": year.where(year > 99), "month": parts["m"].astype(float)}
    numbers["day"] = parts["d"].astype(float) if "d" in parts else 1
    # pandas adds up the three as digits, so a day of 2024 would spill over into the month.
    numbers["year"] = numbers["year"].where((numbers["month"] <= 12) & (numbers["day"] <= 31))
    dates = pd.to_datetime(pd.DataFrame(numbers), errors="coerce")
    if "clock" not in parts or not (timed := parts["clock"] != "").any():
        return dates
    return dates + _since_midnight(_parts(parts["clock"].where(timed, "0:00"), _DURATION))


def _durations(text: pd.Series) -> Times | None:
    parts = _parts(text, _DURATION)
    # Beside 1:02:10, the cell 59:30 may well count minutes.
    if (short := parts["s"] == "").any() and not short.all() and parts["h"].astype(int).max() > 24:
        return None
    return Times(_since_midnight(parts))


def _since_midnight(parts: pd.DataFrame) -> pd.Series:
    days, hours, minutes, seconds = (
        parts[p].replace("", "0").astype(float) for p in ("days", *"hms")
    )
    hours = hours.where(parts["half"] == "", hours % 12 + 12 * (parts["half"] == "p"))
    return pd.to_timedelta(
        np.rint((((days * 24 + hours) * 60 + minutes) * 60 + seconds) * 1e6), "us"
    )


def _parts(text: pd.Series, pattern: str) -> pd.DataFrame:
    """A column for each named group. Arrow's expressions are many times as fast as Python's."""
    import pyarrow
    import pyarrow.compute

    found = pyarrow.compute.extract_regex(pyarrow.array(text), f"^{pattern}$")
    return pyarrow.Table.from_struct_array(found).to_pandas().set_axis(text.index)


def _complete(text: pd.Series, values: pd.Series) -> pd.Series:
    if values.isna().any():
        first = values.isna().to_numpy().argmax()
        raise UnclearDateError(text.index[first], text.iloc[first])
    return values
