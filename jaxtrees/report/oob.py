"""The figure and the summary of the oob study."""

from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxtrees.report.panels import (
    caption,
    error_name,
    jobs_of,
    text_table,
)
from jaxtrees.report.records import Results
from jaxtrees.report.style import colours, label


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    tasks = list(results.table.groupby("task"))
    figure = Figure((7.2, 0.6 + 3.4 * len(tasks)))
    for axes, (_, table) in zip(
        figure.subplots(len(tasks), squeeze=False).flat, tasks, strict=True
    ):
        _curves(axes, Results(table, results.swept))
    note = "bands: ±2 standard errors over folds"
    yield "oob_error", caption(figure, results.table, note)


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job, for its full forest."""
    columns = {"n_trees": "trees", "oob_error": "out-of-bag error", "test_error": "held-out error"}
    return text_table(results.table.groupby(level=0).tail(1), results.swept, columns)


def _curves(axes: Axes, results: Results) -> None:
    jobs = jobs_of(results)
    lines = {"oob_error": ("-", "out of bag"), "test_error": ("--", "held out")}
    for dashes, name in lines.values():
        axes.plot([], [], dashes, color="0.3", label=name)
    for rows, colour in zip(jobs, colours(len(jobs)), strict=True):
        axes.plot([], [], color=colour, lw=5, label=label(rows.iloc[0], results.swept))
        for column, (dashes, _) in lines.items():
            trees, error, band = rows["n_trees"], rows[column], 2 * rows[f"{column}_se"]
            axes.plot(trees, error, dashes, color=colour)
            axes.fill_between(trees, error - band, error + band, color=colour, alpha=0.12, lw=0)
    axes.set(xscale="log", xlabel="trees", ylabel=error_name(results.table))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
