"""Work on a column of text through its distinct values, which are often few."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from jaxtrees.base.deferred import pd

#: The dtype of text, whose string methods run in Arrow.
TEXT = "string[pyarrow]"


class Distinct(NamedTuple):
    """A column's different texts, and where they stand."""

    # NamedTuple reads its annotations at once, which would import pandas if they had no quotes.
    #: In the order of their first rows, and labelled by those rows.
    text: "pd.Series"
    #: Each cell's place in `text`, or -1 if it is missing.
    places: Int[np.ndarray, " rows"]
    rows: "pd.Index"

    @classmethod
    def of(cls, cells: pd.Series) -> Distinct:
        places, distinct = pd.factorize(cells.array)
        first = np.maximum.accumulate(places).searchsorted(np.arange(len(distinct)))
        if isinstance(cells.dtype, pd.CategoricalDtype):
            distinct = np.asarray(distinct)
        return cls(pd.Series(distinct, cells.index[first], TEXT), places, cells.index)

    def without(self, blank: pd.Series | Bool[np.ndarray, " distinct"]) -> Distinct:
        """With some of the texts counted as missing."""
        kept = ~np.asarray(blank, bool)
        if kept.all():
            return self
        place = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        return Distinct(self.text[kept], place[self.places], self.rows)

    @property
    def counts(self) -> Int[np.ndarray, " distinct"]:
        return np.bincount(self.places + 1, minlength=len(self.text) + 1)[1:]

    def spread(self, values: pd.Series) -> pd.Series:
        """The whole column, from one value for each distinct text."""
        return pd.Series(values.array.take(self.places, allow_fill=True), self.rows)

    def as_category(self) -> pd.Series:
        levels = pd.Index(self.text.array)
        return pd.Series(pd.Categorical.from_codes(self.places, levels, validate=False), self.rows)
