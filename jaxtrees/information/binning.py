"""Cut numbers into bins by their ranks, so that scale, skew and outliers do not matter."""

import math
from typing import Literal

import numpy as np
from jaxtyping import Int, Real

from jaxtrees.base.ranking import rank_dtype
from jaxtrees.information.labels import Coded

#: Whole numbers are discrete while they take no more values than this, or than √rows.
FEW_VALUES = 32
#: With one more code for missing values, the codes of this many bins still fit a byte.
_MOST_BINS = 254

#: Whether a variable is discrete. "auto" decides by its values.
type Discrete = bool | Literal["auto"]


def bin_count(rows: int, classes: int | None) -> int:
    """How many bins a variable gets in a count table against one with `classes` levels.

    With None, the other variable is binned too, into as many bins. More bins lose less
    information, but a table's noise grows with the square root of its number of cells.
    """
    cells = min(rows / 5, 4 * math.sqrt(rows))
    return _even(math.sqrt(cells) if classes is None else min(cells / classes, math.sqrt(rows)))


def pair_bin_count(rows: int, classes: int) -> int:
    """How many bins each of two variables gets in one count table with `classes` levels."""
    return min(max(_even(math.sqrt(rows / (4 * classes))), 4), 14)


def _even(bins: float) -> int:
    """Round to an even number of bins, which puts a cut at the median."""
    return min(max(2 * round(bins / 2), 2), _MOST_BINS)


def quantile_places(rows: int, bins: int) -> Int[np.ndarray, " cuts"]:
    """Where bins start among sorted rows. They narrow towards both tails, where rare signal is."""
    shares = np.sin(np.arange(1, bins) * (np.pi / 2 / bins)) ** 2
    return np.rint(shares * rows).astype(np.int64).clip(0, rows - 1)


def bin_starts(ordered: Real[np.ndarray, " rows"], bins: int) -> Int[np.ndarray, " cuts"]:
    """Where each bin but the first starts. Equal values always share a bin.

    A value that is common enough to span two cuts gets a bin to itself.
    """
    changes = ordered[1:] != ordered[:-1]
    if np.count_nonzero(changes) < bins:
        return np.flatnonzero(changes) + 1
    cuts = ordered[quantile_places(len(ordered), bins)]
    common = cuts[1:][cuts[1:] == cuts[:-1]]
    starts = np.union1d(ordered.searchsorted(cuts), ordered.searchsorted(common, "right"))
    return starts[(starts > 0) & (starts < len(ordered))]


def discretize(
    values: Real[np.ndarray, " rows"],
    bins: int,
    discrete: Discrete = "auto",
    few: int = FEW_VALUES,
) -> Coded:
    """Code a column by its values or by bins. NaN gets a code of its own.

    With "auto", it is discrete if its values fit the bins, or are at most `few` whole numbers.
    """
    low, high = values.min(), values.max()
    whole = values.dtype.kind != "f" or bool((values == np.rint(values)).all())
    if whole and discrete is not False and (span := int(high) - int(low) + 1) <= min(few, 128):
        return Coded((values - low).astype(np.uint8), span)
    ordered = np.sort(values)
    present = len(values) - (np.count_nonzero(np.isnan(values)) if np.isnan(low) else 0)
    ordered = ordered[:present]
    starts = np.flatnonzero(ordered[1:] != ordered[:-1]) + 1
    if discrete == "auto":
        discrete = len(starts) < bins or (len(starts) < few and (ordered == np.rint(ordered)).all())
    if not discrete:
        starts = bin_starts(ordered, bins)
    levels = len(starts) + 1 + int(present < len(values))
    codes: np.ndarray = ordered[starts].searchsorted(values, "right").astype(rank_dtype(levels))
    if present < len(values):
        codes[np.isnan(values)] = levels - 1
    return Coded(codes, levels, not discrete)
