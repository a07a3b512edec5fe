"""Spot a column of numbers that was read as text, and would silently become categories."""

from jaxtrees.base.deferred import pd

_PLAIN = r"(?i)[+\-]?((\d+\.?\d*|\.\d+)(e[+\-]?\d+)?|inf(inity)?)"
_CURRENCY = r"([A-Z]{3} |[A-Z]{1,2}\$ ?)?"
_UNIT = r"(\s?[^\d\s]{0,4}|\s[^\d\s]\S{0,7}( [^\d\s]{1,4})?|[a-z]{1,2}[23])"
#: A number as people write it: with separators, a currency, brackets or a short unit.
_WRITTEN = _CURRENCY + "[-(+−$€£¥' ]*[0-9][0-9.,'’ \u00a0\u202f]*" r"(?:[eE][+\-]?\d+)?" + _UNIT
#: Text such as "2", "4" and "5+" is taken for levels while it has no more values than this.
FEW_LEVELS = 12


def is_plain(text: pd.Series) -> pd.Series:
    """Whether each cell that is not missing is a number as a program writes it."""
    return text.dropna().str.fullmatch(_PLAIN).astype(bool)


def stray_cell(text: pd.Series) -> int | None:
    """The index of the first cell that keeps a column of numbers from being one, or None.

    Codes such as ticket numbers are mostly digits too, but their other cells take many forms.
    """
    plain = is_plain(text)
    if plain.all():
        return None
    filled = text.dropna()
    # Many different numbers beside a single placeholder, such as a dash, make a column of numbers
    # however common the placeholder is.
    marked = filled[plain].nunique() > FEW_LEVELS and filled[~plain].nunique() == 1
    if not marked and (plain | filled.str.fullmatch(_WRITTEN)).mean() < 0.5:
        return None
    # The other cells' forms are told apart by their letters alone, so "3 kg" and "4 kg" are one.
    forms = filled[~plain].str.replace(r"[^A-Za-z]", "", regex=True).nunique()
    return plain.idxmin() if forms <= max(5, len(filled) // 1000) else None
