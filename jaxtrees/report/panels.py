"""Layout that the reports on a forest's inner workings share."""

import textwrap
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from jaxtrees.base.deferred import mpl_figure
from jaxtrees.report.records import Results
from jaxtrees.report.style import clipped, colours, data_caption, is_numeric, label, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BARS = "bars: ±2 standard errors"
_JOBS_PER_PAGE = 4


def jobs_of(results: Results) -> list[pd.DataFrame]:
    """Each job's rows."""
    return [rows for _, rows in results.table.groupby(level=0)]


def error_name(rows: pd.DataFrame) -> str:
    """What the error columns of these rows hold."""
    names = {"classification": "error rate", "regression": "mean squared error"}
    return " or ".join(names[task] for task in rows["task"].unique())


def caption(figure: Figure, table: pd.DataFrame, note: str = BARS) -> Figure:
    """State the data and the training size above a figure."""
    width = int(13 * figure.get_figwidth())
    figure.suptitle(textwrap.fill(f"{data_caption(table)}; {note}", width))
    return figure


def pages(
    name: str,
    results: Results,
    draw: Callable[[list[Axes], pd.DataFrame], None],
    *,
    across: int,
    height: float,
    note: str,
) -> Iterator[tuple[str, Figure]]:
    """A strip of `across` panels for each job, a few strips to a figure."""
    jobs = jobs_of(results)
    for page, first in enumerate(range(0, len(jobs), _JOBS_PER_PAGE), 1):
        shown = jobs[first : first + _JOBS_PER_PAGE]
        figure = mpl_figure.Figure((8, 0.5 + height * len(shown)))
        strips = figure.subfigures(len(shown), squeeze=False).flat
        for strip, rows in zip(strips, shown, strict=True):
            draw(list(strip.subplots(1, across, squeeze=False).flat), rows)
            if results.swept:
                strip.suptitle(textwrap.fill(label(rows.iloc[0], results.swept), 100))
        yield name if page == 1 else f"{name}_{page}", caption(figure, pd.concat(shown), note)


def feature_bars(axes: Axes, rows: pd.DataFrame, column: str, named: bool = True) -> None:
    """A bar for each row's feature, from the top down."""
    places = np.arange(len(rows))
    axes.barh(places, rows[column], xerr=2 * rows[f"{column}_se"], color=colours(3)[1])
    names = [clipped(name) for name in rows["feature"]]
    axes.set_yticks(places, names if named else [""] * len(rows))
    axes.set(ylim=(len(rows) - 0.4, -0.6), axisbelow=True)
    axes.locator_params("x", nbins=4)
    axes.grid(axis="y", visible=False)


def against_sweep(
    figure: Figure, jobs: pd.DataFrame, swept: list[str], panels: dict[str, str]
) -> None:
    """Four columns of one row per job, against the swept key that has the most values."""
    key = max(swept, key=lambda k: jobs[k].map(repr).nunique(), default="model.max_features")
    others = [k for k in swept if k != key]
    if key == "model.max_features" and jobs["features_per_node"].notna().all():
        key = "features_per_node"
    elif key not in jobs:
        key = "model"
    numeric = is_numeric(jobs[key])
    jobs = jobs.assign(x=jobs[key].astype(float) if numeric else [str(v) for v in jobs[key]])
    jobs = jobs.sort_values("x") if numeric else jobs
    series = list(
        jobs.groupby(np.array([label(r, others) for _, r in jobs.iterrows()]), sort=False)
    )
    for axes, (column, name) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for (text, rows), colour in zip(series, colours(len(series)), strict=True):
            style = {"fmt": "o-" if numeric else "o", "color": colour, "label": text}
            axes.errorbar(rows["x"], rows[column], 2 * rows[f"{column}_se"], **style)
        axes.set(xlabel=short(key).replace("_", " "), ylabel=name)
    if others:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)


def text_table(rows: pd.DataFrame, swept: list[str], columns: dict[str, str]) -> pd.DataFrame:
    """The swept keys and some renamed columns as text, each number with its standard error."""

    def cell(value: object, error: float) -> str:
        if pd.isna(value) or isinstance(value, str):
            return value if isinstance(value, str) else ""
        return f"{value:.4g}" if np.isnan(error) else f"{value:.3g}\n±{error:.1g}"

    shown = {short(key): [str(value) for value in rows[key]] for key in swept}
    for column, name in columns.items():
        errors = rows.get(f"{column}_se", np.full(len(rows), np.nan))
        shown[name] = list(map(cell, rows[column], errors, strict=False))
    return pd.DataFrame(shown)
