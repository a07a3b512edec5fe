"""Measures of any study against one column, from a short description of the figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxtrees.base.deferred import mpl_figure
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.report.pairing import interval, margin, over_folds
from jaxtrees.report.style import colours, is_numeric, short

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_POINT = ["panel", "series", "x", "measure"]
_MOST_ACROSS = 3


@dataclass(frozen=True, kw_only=True)
class Plot:
    """What a figure shows. Columns are those of `results.csv`."""

    x: str
    #: Each measure's name, with its column or a pandas expression.
    y: dict[str, str]
    x_label: str | None = None
    #: If given, all measures share an axis of this name. Otherwise each has a panel.
    y_label: str | None = None
    #: The columns whose values get a colour each, and a panel each.
    series: str | None = None
    panels: str | None = None
    #: A pandas query that picks the rows.
    rows: str | None = None
    #: A series by which all are divided, seed by seed and split by split.
    relative_to: str | None = None
    #: The axes that are logarithmic, of "x" and "y".
    log: Sequence[str] = ()

    @property
    def keys(self) -> dict[str, str]:
        """The columns that tell points apart, under their names in a table of points."""
        keys = {"panel": self.panels, "series": self.series, "x": self.x}
        return {role: key for role, key in keys.items() if key}


def points_of(table: pd.DataFrame, plot: Plot) -> pd.DataFrame:
    """One row per `panel`, `series`, `x` and `measure`, with its `value` and `margin`."""
    # A setting of null is a value like any other, though groupby would drop it.
    keys = {role: table[key].map(_or_null) for role, key in plot.keys.items()}
    table = table.assign(**{"panel": "", "series": ""} | keys).infer_objects()
    table = table.query(plot.rows) if plot.rows else table
    lines = []
    for measure, expression in plot.y.items():
        rows = table.assign(value=table.eval(expression), se=table.get(f"{expression}_se", np.nan))
        rows = rows if plot.relative_to is None else _ratios(rows, plot.relative_to)
        for place, own in rows.dropna(subset="value").groupby(_POINT[:3], sort=False):
            lines.append((*place, measure, *_estimate(own)))
    return pd.DataFrame(lines, columns=[*_POINT, "value", "margin"])


def _or_null(value: Any) -> Any:
    return "null" if pd.isna(value) else value


def _ratios(rows: pd.DataFrame, series: str) -> pd.DataFrame:
    """Divide each value by that of one series on the same data."""
    pairs = [rows[key] for key in ("panel", "x", "seed", "split") if key in rows]
    base = rows["value"].where(rows["series"] == series).groupby(pairs).transform("first")
    return rows.assign(value=rows["value"] / base, se=np.nan)


def _estimate(rows: pd.DataFrame) -> tuple[float, float]:
    """The mean and half of its 95% interval: a study's own, or from several folds or seeds."""
    if len(rows) == 1:
        return rows["value"].item(), margin(rows["se"].item(), rows.iloc[0].get("n_rounds", np.nan))
    if "part" in rows and (rows["part"] == "cv").all():
        return over_folds(rows["value"], rows)[:2]
    return interval(Estimate(rows["value"].to_numpy(float)))[:2]


def draw(points: pd.DataFrame, plot: Plot, marks: pd.DataFrame | None = None) -> Figure:
    """`marks` are other people's points, which have a `source` and no `margin`."""
    marks = points[:0].assign(source="") if marks is None else marks
    panels = points.groupby(["panel"] if plot.y_label else ["panel", "measure"], sort=False)
    across = min(len(panels), _MOST_ACROSS)
    down = -(-len(panels) // across)
    figure = mpl_figure.Figure(
        (6.8 if across == 1 else 8, 0.9 + (3.2 if across == 1 else 2.6) * down)
    )
    series = points["series"].unique()
    # The palette's lightest end is too faint to be one line of two.
    palette = colours(4)[::2] if len(series) == 2 else colours(len(series))
    legend = _Legend(
        dict(zip(series, palette, strict=False)),
        dict(zip(plot.y, cycle(["-", "--", ":"] if plot.y_label else ["-"]))),
        dict(zip(marks["source"].unique(), cycle("Ds^"))),
    )
    for place, ((panel, *_), rows) in enumerate(panels, 1):
        # Panels of one measure share its scale.
        alike = figure.axes[0] if figure.axes and (plot.y_label or len(plot.y) == 1) else None
        axes = figure.add_subplot(down, across, place, sharey=alike)
        own = marks[(marks["panel"] == panel) & marks["measure"].isin(rows["measure"])]
        _panel(axes, rows, own, legend)
        axes.set_title(_text(plot.panels, panel), size="medium")
        axes.set_xlabel(short(plot.x).replace("_", " ") if plot.x_label is None else plot.x_label)
        axes.set_ylabel(plot.y_label or rows["measure"].iloc[0])
        for name in plot.log if is_numeric(rows["x"]) else set(plot.log) - {"x"}:
            axes.set(**{f"{name}scale": "log"})
            getattr(axes, f"{name}axis").set_major_formatter("{x:g}")
            getattr(axes, f"{name}axis").set_minor_formatter("")
    if handles := legend.handles(axes, plot):
        figure.legend(handles=handles, loc="outside lower center", ncols=min(len(handles), 4))
    return figure


@dataclass(frozen=True)
class _Legend:
    colour: dict[Any, Any]
    dashes: dict[str, str]
    marker: dict[str, str]

    def mark(self, source: str) -> dict[str, Any]:
        return {"marker": self.marker[source], "ls": "", "mfc": "none", "ms": 7}

    def handles(self, axes: Axes, plot: Plot) -> list[Any]:
        styles: dict[str, Any] = {
            _text(plot.series, name): {"color": colour, "marker": "o"}
            for name, colour in self.colour.items()
        }
        if plot.y_label and len(self.dashes) > 1:
            styles |= {name: {"color": "0.3", "ls": ls} for name, ls in self.dashes.items()}
        styles |= {source: {"color": "0.3", **self.mark(source)} for source in self.marker}
        return [axes.plot([], [], label=name, **s)[0] for name, s in styles.items() if name]


def _panel(axes: Axes, points: pd.DataFrame, marks: pd.DataFrame, legend: _Legend) -> None:
    numeric, names = is_numeric(points["x"]), list(points["x"].unique())
    shifts = dict(
        zip(legend.colour, np.linspace(-0.4, 0.4, len(legend.colour) + 2)[1:], strict=False)
    )

    def places(rows: pd.DataFrame) -> pd.Series:
        return rows["x"] if numeric else rows["x"].map(names.index) + rows["series"].map(shifts)

    for (name, measure), rows in points.groupby(["series", "measure"], sort=False):
        rows = rows.sort_values("x") if numeric else rows
        style = {"color": legend.colour[name], "ls": legend.dashes[measure] if numeric else ""}
        axes.errorbar(places(rows), rows["value"], rows["margin"], marker="o", **style)
    for (name, source), rows in marks.groupby(["series", "source"]):
        axes.plot(places(rows), rows["value"], color=legend.colour[name], **legend.mark(source))
    if points["value"].min() < 0 < points["value"].max():
        axes.axhline(0, color="0.3", lw=0.8)
    if not numeric:
        axes.set_xticks(range(len(names)), [str(name).replace("_", "\n") for name in names])
        axes.set_xlim(-0.5, len(names) - 0.5)
        axes.grid(axis="x", visible=False)


def _text(key: str | None, value: Any) -> str:
    """A word speaks for itself, and a number needs its key."""
    return (value if isinstance(value, str) else f"{short(key or '')} = {value}").replace("_", " ")
