"""The figures and the summary of the selection study."""

import textwrap
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from jaxtrees.report.records import Results
from jaxtrees.report.style import clipped, colours, data_caption, label, short

#: Beyond these, a ranking's bars and panels would be too small to read.
_MOST_BARS, _MOST_PANELS = 30, 6
_METRICS = {"accuracy": "held-out accuracy", "mse": "held-out mean squared error"}


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    jobs = [rows for _, rows in results.table.groupby(level=0)]
    for page, first in enumerate(range(0, len(jobs), _MOST_PANELS), 1):
        name = "feature_ranking" if page == 1 else f"feature_ranking_{page}"
        yield name, feature_ranking(jobs[first : first + _MOST_PANELS], results.swept)
    yield "score_vs_features", score_vs_features(results)


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job and number of features kept."""
    metrics = [metric for metric in _METRICS if metric in results.table]
    scored = results.table.dropna(subset=metrics, how="all")
    shown = {short(key): scored[key].map(str) for key in results.swept}
    shown |= {"kept": scored["n_kept"].map("{:.0f}".format), "last added": scored["feature"]}
    shown |= {"bits": scored["score"].map("{:.3f}".format)}
    shown |= {"p": scored["p_value"].map("{:.2g}".format)}
    for metric in metrics:
        pairs = scored[[metric, f"{metric}_se"]].to_numpy()
        shown[metric] = ["" if np.isnan(v) else f"{v:.4g} ±{e:.2g}" for v, e in pairs]
    return pd.DataFrame({name: list(cells) for name, cells in shown.items()})


def feature_ranking(jobs: list[pd.DataFrame], swept: list[str]) -> Figure:
    """A panel of bars per job, in the order in which the features were chosen."""
    across = min(len(jobs), 2)
    down, bars = -(-len(jobs) // across), min(max(map(len, jobs)), _MOST_BARS)
    figure = Figure((2.4 + 3.8 * across, 0.6 + down * (0.9 + 0.17 * bars)))
    for place, rows in enumerate(jobs, 1):
        axes = figure.add_subplot(down, across, place)
        _bars(axes, rows.head(_MOST_BARS))
        cut = f"first {_MOST_BARS} of {len(rows)}" if len(rows) > _MOST_BARS else ""
        title = "; ".join(filter(None, [label(rows.iloc[0], swept), cut]))
        axes.set_title(textwrap.fill(title, 45), fontsize="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    names = data_caption(pd.concat(jobs), sizes=False)
    figure.suptitle(textwrap.fill(f"{names}; features in the order chosen", 70))
    return figure


def score_vs_features(results: Results) -> Figure:
    """The held-out score against the number of features kept, with a panel per metric."""
    metrics = [metric for metric in _METRICS if metric in results.table]
    figure = Figure((7.6 if results.swept else 6, 0.8 + 3 * len(metrics)))
    for axes, metric in zip(
        figure.subplots(len(metrics), squeeze=False).flat, metrics, strict=True
    ):
        scored = results.table.dropna(subset=metric)
        jobs = [rows for _, rows in scored.groupby(level=0)]
        for rows, colour in zip(jobs, colours(len(jobs)), strict=True):
            style = {"fmt": "o-", "color": colour, "label": label(rows.iloc[0], results.swept)}
            axes.errorbar(rows["n_kept"], rows[metric], 2 * rows[f"{metric}_se"], **style)
        axes.set(xscale="log", xlabel="features kept", ylabel=_METRICS[metric])
        ticks = _spaced(sorted(set(scored["n_kept"].astype(int))))
        axes.set_xticks(ticks, map(str, ticks))
        axes.xaxis.set_minor_locator(NullLocator())
        if results.swept:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    note = "selected within each training fold; bars: ±2 standard errors"
    figure.suptitle(f"{textwrap.fill(data_caption(results.table), 75)}\n{note}")
    return figure


def _bars(axes: Axes, rows: pd.DataFrame) -> None:
    places, dark = np.arange(len(rows)), colours(1)[0]
    axes.barh(places, rows["mutual_information"], color="0.78", label="mutual information")
    axes.barh(places, rows["score"], 0.45, color=dark, label="score: the part beyond chance")
    names = [clipped(name) for name in rows["feature"]]
    axes.set_yticks(places, names)
    axes.set(xlabel="bits", xlim=0, ylim=(len(rows) - 0.4, -0.6), axisbelow=True)
    axes.grid(axis="y", visible=False)


def _spaced(counts: list[int]) -> list[int]:
    """Drop ticks whose labels would collide on a log scale, keeping the last."""
    ticks = [counts[-1]]
    for count in reversed(counts):
        if ticks[-1] / count > counts[-1] ** (1 / 14):
            ticks.append(count)
    return ticks[::-1]
