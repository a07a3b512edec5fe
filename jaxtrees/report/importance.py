"""The figure and the summary of the importance study."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxtrees.report.panels import (
    BARS,
    error_name,
    feature_bars,
    jobs_of,
    pages,
    text_table,
)
from jaxtrees.report.records import Results

_MOST_BARS, _MOST_LINES = 20, 10
_MEASURES = {
    "impurity": "impurity",
    "permutation": "held-out permutation",
    "oob_permutation": "out-of-bag permutation",
}


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    most = max(map(len, jobs_of(results)))
    note = f"{BARS} over folds" + (f"; the top {_MOST_BARS} features" if most > _MOST_BARS else "")
    height = 1.4 + 0.17 * min(most, _MOST_BARS)
    return pages("importance", results, _draw, across=3, height=height, note=note)


def summary(results: Results) -> pd.DataFrame:
    """Each job's most important features."""
    top = pd.concat(_ranked(rows).head(_MOST_LINES) for rows in jobs_of(results))
    return text_table(top, results.swept, {"feature": "feature"} | _MEASURES)


def _ranked(rows: pd.DataFrame) -> pd.DataFrame:
    """Every row is out of bag for some tree, so that measure is the steadier of the two."""
    return rows.sort_values(["oob_permutation", "permutation", "impurity"], ascending=False)


def _draw(panels: list[Axes], rows: pd.DataFrame) -> None:
    rows, error = _ranked(rows).head(_MOST_BARS), error_name(rows)
    units = (
        "share of the fall in impurity",
        f"rise in the forest's\n{error}",
        f"rise in a tree's\n{error}",
    )
    for axes, (column, name), unit in zip(panels, _MEASURES.items(), units, strict=True):
        feature_bars(axes, rows, column, named=axes is panels[0])
        axes.set_title(name if rows[column].notna().any() else "no out-of-bag rows", size="medium")
        axes.set_xlabel(unit)
