"""Lay a plot's panels out in figures, each with its caption and legend."""

import textwrap
from collections.abc import Iterator
from itertools import batched
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from jaxtrees.base.deferred import mpl_figure
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results, data_caption, short
from jaxtrees.report.marks import KINDS, Key, Style
from jaxtrees.report.points import points_of
from jaxtrees.report.sweeps import DATA_KEYS, with_roles

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: The most panels side by side, and the most rows of them before another figure begins.
_ACROSS, _DOWN = 3, 4
#: The inches that each name takes in a panel that lists them.
_PER_NAME = {"bars": 0.17, "intervals": 0.34}


class Drawing(NamedTuple):
    """A figure, with the name of its file and what it shows."""

    name: str
    caption: str
    figure: Figure


def draw_plot(plot: Plot, results: Results) -> Iterator[Drawing]:
    """One of a study's plots, for whichever keys were swept."""
    plot, table = with_roles(plot, results)
    if len(table):
        shared_scale = not set(DATA_KEYS) & set(results.swept)
        yield from draw(points_of(table, plot), plot, data_caption(results.table), shared_scale)


def draw(
    points: pd.DataFrame, plot: Plot, data: str, shared_scale: bool = True
) -> Iterator[Drawing]:
    """As many figures as the panels fill. Points that have a `source` are other people's."""
    if points.empty:
        return
    points = points.assign(source=points.get("source", "")).reset_index(drop=True)
    key = Key.of(plot, points, [source for source in points["source"].unique() if source])
    titles = points["panel"].unique()
    panels = [
        rows
        for title in titles
        for _, rows in points[points["panel"] == title].groupby("axis", sort=False)
    ]
    across = _across(len(panels), len(titles), plot)
    bars = "; bars: 95% intervals" if points["margin"].notna().any() else ""
    caption = f"{plot.caption}\n{data}{bars}"
    for page, shown in enumerate(batched(panels, across * _DOWN, strict=False), 1):
        figure = _figure(shown, across, key, caption, shared_scale and plot.kind == "lines")
        yield Drawing(plot.name if page == 1 else f"{plot.name}_{page}", caption, figure)


def _across(panels: int, titles: int, plot: Plot) -> int:
    """The measures of one title share a row if they fit. Long names need a row to themselves."""
    if plot.kind == "intervals":
        return 1
    if 1 < titles < panels <= 4 * titles:
        return -(-panels // titles)
    return 2 if panels == 4 else min(panels, _ACROSS)


def _figure(
    panels: tuple[pd.DataFrame, ...], across: int, key: Key, caption: str, shared_scale: bool
) -> Figure:
    plot, down = key.plot, -(-len(panels) // across)
    width, height = (6.8, 3.4) if across == 1 else (max(8, 2.4 * across), 2.6)
    if plot.kind in _PER_NAME:
        height = 1 + _PER_NAME[plot.kind] * max(rows["x"].nunique() for rows in panels)
    figure = mpl_figure.Figure((width, 1 + height * down))
    first_of_axis: dict[str | None, Axes] = {}
    for place, rows in enumerate(panels):
        title, axis = rows["panel"].iloc[0], rows["axis"].iloc[0]
        axes = figure.add_subplot(down, across, place + 1, sharey=first_of_axis.get(axis))
        first_of_axis.setdefault(axis if shared_scale else None, axes)
        KINDS[plot.kind](axes, rows, key)
        axes.set_title(textwrap.fill(_text(plot.panels, title), int(12 * width / across)))
        beside = place % across and list(rows["x"]) == list(panels[place - 1]["x"])
        if plot.kind == "bars" and beside:
            axes.tick_params(labelleft=False)
    _add_legend(figure, pd.concat(panels), key)
    figure.suptitle("\n".join(textwrap.fill(line, int(14 * width)) for line in caption.split("\n")))
    return figure


def _add_legend(figure: Figure, points: pd.DataFrame, key: Key) -> None:
    """Below the panels. The figure grows by its height."""
    plot, axes = key.plot, figure.axes[0]
    entries: dict[str, tuple[str, Style]] = {}
    if plot.kind in ("lines", "intervals"):
        for name in points["series"].unique():
            entries[_text(plot.series, name)] = "o-", {"color": key.colour[name]}
        if (points.groupby("axis")["measure"].nunique() > 1).any():
            entries |= {m: (key.format[m], {"color": "0.3"}) for m in points["measure"].unique()}
        entries |= {name: (" ", {"color": "0.3", **key.source(name)}) for name in key.marker}
    for name, (form, style) in entries.items():
        axes.plot([], [], form, label=name, **style)
    handles, names = axes.get_legend_handles_labels()
    if names:
        columns = max(min(int(15 * figure.get_figwidth() / (max(map(len, names)) + 6)), 5), 1)
        figure.legend(handles, names, loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.17 * -(-len(names) // columns))


def _text(key: str | None, value: object) -> str:
    """A word speaks for itself, and a number needs its key."""
    if isinstance(value, str):
        return value.replace("_", " ") if value.isidentifier() else value
    return f"{short(key or '')} = {value}".replace("_", " ")
