"""Spot a column of numbers that was read as text, and would silently become categories."""

import re
from collections.abc import Hashable

import numpy as np
from jaxtyping import Int

from jaxtrees.base.deferred import pd

#: A number as a program writes it.
PLAIN = r"[+\-]?((\d+\.?\d*|\.\d+)([eE][+\-]?\d+)?|(?i:inf(inity)?))"
_CURRENCY = r"([A-Z]{3} |[A-Z]{1,2}\$ ?)?"
_UNIT = r"(\s?[^\d\s]{0,4}|\s[^\d\s]\S{0,7}( [^\d\s]{1,4})?|[a-z]{1,2}[23])"
#: A number as people write it: with separators, a currency, brackets or a short unit.
_WRITTEN = _CURRENCY + "[-(+−$€£¥' ]*[0-9][0-9.,'’ \u00a0\u202f]*" r"(?:[eE][+\-]?\d+)?" + _UNIT
#: A rank or an open class, such as 1st, 3+ or <5.
_RANK = r"(?i)\d+(st|nd|rd|th|\+| or (more|less))|[<>≤≥]=? ?\d+"
#: As `pandas.cut` and R write one.
_INTERVAL = r"[(\[][^,]+,[^,]+\]|\[[^,]+,[^,]+\)"
#: Text such as "2", "4" and "5+" is taken for levels while it has no more values than this.
FEW_LEVELS = 12


def is_plain(text: pd.Series) -> pd.Series:
    """Whether each text is a number as a program writes it."""
    return text.str.fullmatch(PLAIN).astype(bool)


def may_be_number(text: str) -> bool:
    """False for a text that is no number in any notation."""
    return re.fullmatch(rf"\W*\d.*|{PLAIN}|{_WRITTEN}", text) is not None


def stray_cell(text: pd.Series, counts: Int[np.ndarray, " distinct"]) -> Hashable | None:
    """The label of the first text that keeps a column of numbers from being one, or None.

    `text` holds the column's distinct cells, and `counts` how often each occurs.
    """
    plain = is_plain(text).to_numpy()
    if plain.all() or text.str.fullmatch(_INTERVAL).all() or _are_levels(text, plain, counts):
        return None
    # Many different numbers beside a single placeholder, such as a dash, make a column of numbers
    # however common the placeholder is.
    marked = plain.sum() > FEW_LEVELS and (~plain).sum() == 1
    numeric = plain | text.str.fullmatch(_WRITTEN).to_numpy(bool)
    if not marked and np.average(numeric, weights=counts) < 0.5:
        return None
    # Codes such as ticket numbers are mostly digits too, but their other cells take many forms.
    # Forms are told apart by their letters alone, so "3 kg" and "4 kg" are one.
    forms = text[~plain].str.replace(r"[^A-Za-z]", "", regex=True).nunique()
    return text.index[plain.argmin()] if forms <= max(5, counts.sum() // 1000) else None


def _are_levels(text: pd.Series, plain: np.ndarray, counts: np.ndarray) -> bool:
    """Whether a few texts that start with digits name levels, rather than amounts in a unit."""
    if len(text) > FEW_LEVELS or text.str.contains(r"\d[.,]\d").any():
        return False
    if text.str.fullmatch(_RANK).any():
        return True
    # As 2WD and 4WD, or 3G, 4G and LTE. Amounts would take more values in their one unit.
    named = text.str.fullmatch(r"\d* ?[A-Za-z][\w ]*").all() and counts.mean() >= 3
    return named and (len(text) <= 3 or text.str.replace(r"^\d* ?", "", regex=True).nunique() > 1)
