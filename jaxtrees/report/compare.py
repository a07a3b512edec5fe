"""The figures, the summary and the tables of the compare study."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxtrees.evaluation.metrics import METRICS
from jaxtrees.report.curves import Plot, draw, points_of
from jaxtrees.report.pairing import differences, mean_ranks, named, over_folds
from jaxtrees.report.panels import caption
from jaxtrees.report.records import Results
from jaxtrees.report.style import colours, is_numeric

_INTERVAL = "95% interval, corrected for any overlap of folds"
#: Beyond this, a panel of pairs would be too long to read.
_MOST_PAIRS = 28
_COUNT_OR_SHARE = ("max_features", "max_samples", "min_samples_leaf", "min_samples_split")


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    if key := _curve_key(results):
        yield "compare_curve", _curve(results, key)
        return
    table = named(results)
    heights = table.groupby("problem", sort=False)["contender"].nunique()
    yield "compare_scores", _panels(table, heights, _scores)
    pairs = differences(table).groupby("problem", sort=False).head(_MOST_PAIRS)
    if len(pairs):
        heights = pairs.groupby("problem", sort=False).size()
        yield "compare_differences", _panels(pairs, heights, _differences)


def summary(results: Results) -> pd.DataFrame:
    """One line of text per problem and model. Seconds are totals over the splits."""
    table, lines = named(results), []
    times = ["fit", "tune", "compile"] if table["tune_seconds"].any() else ["fit", "compile"]
    for (problem, contender), rows in table.groupby(["problem", "contender"], sort=False):
        folds, test = rows[rows["part"] == "cv"], rows[rows["part"] == "test"]
        mean, half, _ = over_folds(folds["score"], folds)
        line = {"data": problem, "model": contender, "metric": rows["metric"].iloc[0]}
        line["folds, ±95%"] = f"{mean:.4g} ±{float(f'{half:.2g}'):g}"
        line |= {"test set": f"{test['score'].mean():.4g}"} if len(test) else {}
        lines.append(line | {f"{t}, s": f"{rows[f'{t}_seconds'].sum():.2f}" for t in times})
    return pd.DataFrame(lines).fillna("")


def tables(results: Results) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each table of numbers with its file name."""
    table = named(results)
    metrics = [metric for metric in METRICS if metric in table]
    means = table.groupby(["problem", "contender", "part"], sort=False)[metrics].mean()
    yield "mean_scores", means.reset_index().rename(columns={"contender": "model"})
    pairs, ranks = differences(table), mean_ranks(table)
    if len(pairs):
        yield "paired_differences", pairs
        if ranks["problems"].max() > 1:
            yield "mean_ranks", ranks


def _curve_key(results: Results) -> str | None:
    """The swept number with the most values, if it has enough of them for a curve."""
    table = results.table
    keys = [key for key in results.swept if key != "seed" and is_numeric(table[key])]
    # As max_features or min_samples_leaf, 1 is a count and 0.5 a share: they lie on no one line.
    keys = [k for k in keys if not k.endswith(_COUNT_OR_SHARE) or table[k].map(type).nunique() == 1]
    key = max(keys, key=lambda k: table[k].nunique(), default=None)
    return key if key and table[key].nunique() > 2 and table["metric"].nunique() == 1 else None


def _curve(results: Results, key: str) -> Figure:
    """The folds' mean score against a key, with the training score if there is one."""
    table = named(results._replace(swept=[other for other in results.swept if other != key]))
    metric, values = table["metric"].iloc[0], table[key]
    measures = {"held-out folds": metric, "training rows": f"train_{metric}"}
    plot = Plot(
        x=key,
        y={name: column for name, column in measures.items() if column in table},
        y_label=_axis(metric),
        series="contender",
        panels="problem" if table["problem"].nunique() > 1 else None,
        rows="part == 'cv'",
        log=["x"] if 0 < 30 * values.min() <= values.max() else [],
    )
    return caption(draw(points_of(table, plot), plot), table, "bars: corrected 95% intervals")


def _panels(
    table: pd.DataFrame, heights: pd.Series, fill: Callable[[Axes, pd.DataFrame], None]
) -> Figure:
    """A panel per problem, as tall as its lines need."""
    inches = 0.9 + 0.34 * heights.to_numpy()
    figure = Figure((6.8, 0.5 + inches.sum()))
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=inches).ravel()
    handles: dict[str, Any] = {}
    for axes, (problem, lines) in zip(panels, heights.items(), strict=True):
        fill(axes, table[table["problem"] == problem])
        axes.set_title(textwrap.fill(problem, 70), fontsize="medium")
        axes.set_ylim(lines - 0.4, -0.6)
        axes.grid(axis="y", visible=False)
        axes.locator_params("x", nbins=4)
        handles |= {name: h for h, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(list(handles.values()), list(handles), loc="outside lower center", ncols=3)
    return figure


def _scores(axes: Axes, table: pd.DataFrame) -> None:
    dark, light = colours(2)
    names, metric = table["contender"].unique(), table["metric"].iloc[0]
    for place, name in enumerate(names):
        rows = table[table["contender"] == name]
        folds, test = rows[rows["part"] == "cv"], rows.loc[rows["part"] == "test", "score"]
        mean, half, _ = over_folds(folds["score"], folds)
        axes.plot(
            folds["score"], np.full(len(folds), place + 0.25), "|", color="0.5", label="folds"
        )
        axes.errorbar(mean, place, xerr=half, fmt="o", color=dark, label=f"mean and {_INTERVAL}")
        if len(test):
            axes.plot(test, np.full(len(test), place - 0.25), "D", color=light, label="test set")
    axes.set_yticks(range(len(names)), [textwrap.fill(name, 36) for name in names])
    axes.set_xlabel(_axis(metric))


def _differences(axes: Axes, pairs: pd.DataFrame) -> None:
    places, half = range(len(pairs)), pairs["high"] - pairs["difference"]
    style = {"fmt": "o", "color": colours(1)[0], "label": f"mean difference and {_INTERVAL}"}
    axes.errorbar(pairs["difference"], places, xerr=half, **style)
    axes.axvline(0, color="0.3", lw=0.8)
    names = [textwrap.fill(f"{a} − {b}", 44) for a, b in pairs[["first", "second"]].to_numpy()]
    axes.set_yticks(places, names)
    axes.set_xlabel(f"difference in {_axis(pairs['metric'].iloc[0])}")


def _axis(metric: str) -> str:
    return f"{metric.replace('_', ' ')} ({'higher' if METRICS[metric] > 0 else 'lower'} is better)"
