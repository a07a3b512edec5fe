"""Draw one panel of points, in each of the kinds that a `Plot` can name."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import is_numeric, short
from jaxtrees.report.style import clipped, colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Keyword arguments of matplotlib's.
Style = dict[str, Any]


@dataclass(frozen=True)
class Key:
    """How each series, measure and outside source looks in all the panels of a plot."""

    plot: Plot
    colour: dict[object, str]
    format: dict[str, str]
    marker: dict[str, str]

    @classmethod
    def of(cls, plot: Plot, points: pd.DataFrame, sources: list[str]) -> Key:
        series = points["series"].unique()
        # The palette's lightest end is too faint to be one line of two.
        palette = colours(4)[::2] if len(series) == 2 else colours(len(series))
        usual = cycle(["o-", "o--", "o:"] if plot.y_label else ["o-"])
        formats = {m.name: m.style or form for m, form in zip(plot.measures, usual, strict=False)}
        colour = dict(zip(series, palette, strict=True))
        return cls(plot, colour, formats, dict(zip(sources, cycle("Ds^"))))

    def shift(self, rows: pd.DataFrame) -> pd.Series:
        """How far each series lies from the tick of a name, so that series do not overlap."""
        shifts = np.linspace(-0.4, 0.4, len(self.colour) + 2)[1:-1]
        return rows["series"].map(dict(zip(self.colour, shifts, strict=True)))

    def source(self, name: str) -> Style:
        return {"marker": self.marker[name], "mfc": "none", "ms": 7}

    @property
    def x_label(self) -> str:
        plot = self.plot
        return short(plot.x or "").replace("_", " ") if plot.x_label is None else plot.x_label


def lines(axes: Axes, points: pd.DataFrame, key: Key) -> None:
    """Points along a number, joined by lines; or over names, side by side."""
    numeric, names = is_numeric(points["x"]), list(points["x"].unique())
    points = points.assign(
        at=points["x"] if numeric else points["x"].map(names.index) + key.shift(points)
    ).sort_values("at", kind="stable")
    for (name, measure, source), rows in points.groupby(
        ["series", "measure", "source"], sort=False
    ):
        form, colour = key.format[measure] if numeric else "o", key.colour[name]
        if source:
            axes.plot(rows["at"], rows["value"], " ", color=colour, **key.source(source))
        else:
            bars = rows["margin"] if "o" in form else None
            axes.errorbar(rows["at"], rows["value"], bars, fmt=form, color=colour)
    axes.set(xlabel=key.x_label, ylabel=textwrap.fill(points["axis"].iloc[0], 34))
    first = points.loc[points["measure"] == next(iter(key.format)), "value"]
    if "y" in key.plot.log and (first > 0).all():
        _logarithmic(axes, "y")
    elif points["value"].min() < 0 < points["value"].max():
        axes.axhline(0, color="0.3", lw=0.8)
    if not numeric:
        axes.set_xticks(range(len(names)), [clipped(str(n)).replace("_", "\n") for n in names])
        axes.set_xlim(-0.5, len(names) - 0.5)
        axes.grid(axis="x", visible=False)
    elif "x" in key.plot.log:
        _logarithmic(axes, "x")
    else:
        axes.locator_params("x", nbins=6, integer=not (points["at"] % 1).any())


def _logarithmic(axes: Axes, name: str) -> None:
    """With plain numbers as ticks, at 2 and 5 too where there is room."""
    axes.set(**{f"{name}scale": "log"})
    axis = getattr(axes, f"{name}axis")
    low, high = axis.get_view_interval()
    axis.get_major_locator().set_params(subs=(1, 2, 5) if high < 300 * low else (1,))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")


def bars(axes: Axes, points: pd.DataFrame, key: Key) -> None:
    """A bar for each name. A second measure lies on the first, narrower and darker."""
    places, measures = _list_down(axes, points, clipped), points.groupby("measure", sort=False)
    for layer, (name, rows) in enumerate(measures):
        style: Style = {"color": colours(3)[1], "height": 0.8 / (layer + 1)}
        if len(measures) > 1:
            style |= {"color": colours(1)[0] if layer else "0.78", "label": name}
        axes.barh(places[rows.index], rows["value"], xerr=rows["margin"], **style)


def intervals(axes: Axes, points: pd.DataFrame, key: Key) -> None:
    """A point with its bar for each name."""
    places = _list_down(axes, points, lambda name: textwrap.fill(name, 40)) + key.shift(points)
    for name, rows in points.groupby("series", sort=False):
        style: Style = {"xerr": rows["margin"], "fmt": "o", "color": key.colour[name]}
        axes.errorbar(rows["value"], places[rows.index], **style)
    if key.plot.series is None:
        axes.axvline(0, color="0.3", lw=0.8)


def _list_down(axes: Axes, points: pd.DataFrame, text: Callable[[str], str]) -> pd.Series:
    """List the names from the top down, and return each point's place among them."""
    places, names = pd.factorize(points["x"])
    axes.set_yticks(range(len(names)), [text(str(name)) for name in names])
    axes.set(xlabel=textwrap.fill(points["axis"].iloc[0], 32), ylim=(len(names) - 0.4, -0.6))
    axes.locator_params("x", nbins=4)
    axes.grid(axis="y", visible=False)
    return pd.Series(places, points.index)


def heatmap(axes: Axes, points: pd.DataFrame, key: Key) -> None:
    """A symmetric matrix, from the cells on one side of its diagonal."""
    a, b = points[["x", "series"]].to_numpy(int).T
    matrix = np.full((max(*a, *b) + 1,) * 2, np.nan)
    matrix[a, b] = matrix[b, a] = points["value"]
    axes.figure.colorbar(axes.imshow(matrix), ax=axes, label=points["axis"].iloc[0])
    axes.set(xlabel=key.x_label, ylabel=key.x_label)
    axes.locator_params(integer=True)
    axes.grid(visible=False)


def histogram(axes: Axes, points: pd.DataFrame, key: Key) -> None:
    """How the values are spread, with their mean."""
    axes.hist(points["value"], 30, color=colours(3)[1])
    axes.axvline(points["value"].mean(), color="0.2", ls="--", label="mean")
    axes.set(xlabel=points["axis"].iloc[0], ylabel=key.x_label)
    axes.locator_params("x", nbins=5)


KINDS = {draw.__name__: draw for draw in (lines, bars, intervals, heatmap, histogram)}
