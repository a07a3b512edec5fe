"""Decide which keys of a sweep go along a figure's axis, into its colours and into its panels."""

from dataclasses import replace

import pandas as pd

from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results, label, short

#: Jobs that differ in one of these keys have no scale in common, and so no panel.
DATA_KEYS = ("data", "data.path", "data.sheet", "data.target")


def with_roles(plot: Plot, results: Results) -> tuple[Plot, pd.DataFrame]:
    """The plot with a column for each role, and the rows to draw, which have those columns."""
    table = results.table if plot.table is None else plot.table
    if plot.sweep == "none" or table.empty:
        return plot, table
    jobs = results.last_rows
    counts = results.deciding_keys(without=() if plot.sweep == "panels" else ("seed",))
    free = sorted((key for key in counts if key not in DATA_KEYS), key=counts.__getitem__)

    def names(keys: list[str]) -> pd.Index:
        return table.index.map({job: label(row, keys) for job, row in jobs.iterrows()})

    if plot.x is None or plot.sweep == "along":
        # Numbers make a better axis than names do.
        key = max(free, key=lambda k: (results.is_quantity(k), counts[k]), default=None)
        free, counts = [k for k in free if k != key], {k: n for k, n in counts.items() if k != key}
        if plot.x is None:
            plot, table = _along(plot, table, key or "model", results)
    if free and plot.series is None and plot.sweep != "panels":
        del counts[free[-1]]
        plot, table = replace(plot, series="series"), table.assign(series=names(free[-1:]))
    if counts:
        titles = names(list(counts))
        if plot.panels:
            titles = [
                f"{job}: {part}" for job, part in zip(titles, table[plot.panels], strict=True)
            ]
        plot, table = replace(plot, panels="panel"), table.assign(panel=titles)
    return plot, table


def _along(
    plot: Plot, table: pd.DataFrame, key: str, results: Results
) -> tuple[Plot, pd.DataFrame]:
    """Put a key on the x axis. `max_features` goes as the count that it came to."""
    if key == "model.max_features" and table["features_per_node"].notna().all():
        return replace(plot, x="features_per_node"), table
    values = table[key] if results.is_quantity(key) else [str(value) for value in table[key]]
    return replace(plot, x="x", x_label=short(key).replace("_", " ")), table.assign(x=values)
