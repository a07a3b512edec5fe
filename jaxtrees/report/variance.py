"""The figures and the summary of the variance study. Error bars span two standard errors."""

import textwrap
from collections.abc import Iterator
from numbers import Real

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from jaxtrees.report.records import Results
from jaxtrees.report.style import colours, data_caption, label, short

_PLAIN = "{:g}".format
_BARS = "bars: ±2 standard errors"


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    for draw in (variance_vs_trees, variance_vs_rho, components):
        figure = draw(results)
        figure.suptitle(textwrap.fill(f"{data_caption(results.table)}; {_BARS}", 100))
        yield draw.__name__, figure


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job, for its full forest."""
    full = _full_forests(results)
    bias, bias_name = _bias(full)
    columns = {"rho": "ρ", "tree_variance": "σ²", "floor": "floor", bias: bias_name}
    columns |= {"variance": "variance", "variance_predicted": "by law", "mse": "mse"}
    shown = {short(key): full[key].map(str) for key in results.swept}
    for column, name in columns.items():
        shown[name] = [f"{v:.3g}\n±{e:.1g}" for v, e in full[[column, f"{column}_se"]].to_numpy()]
    return pd.DataFrame(shown, full.index)


def variance_vs_trees(results: Results) -> Figure:
    """Measured variance against tree count, with the law and its floor."""
    figure = Figure((6.8, 4))
    axes = figure.subplots()
    jobs = [rows for _, rows in results.table.groupby(level=0)]
    handles = [
        Line2D([], [], color="0.3", marker="o", ls="", label="measured, on other forests"),
        Line2D([], [], color="0.3", label="ρσ² + (1 − ρ)σ²/B"),
        Line2D([], [], color="0.3", ls=":", label="floor, ρσ²"),
    ]
    for rows, colour in zip(jobs, colours(len(jobs)), strict=True):
        job, trees = rows.iloc[0], np.geomspace(1, rows["n_trees"].max(), 100)
        law = job["floor"] + (job["tree_variance"] - job["floor"]) / trees
        handles += axes.plot(trees, law, color=colour, label=label(job, results.swept) or "forest")
        axes.axhline(job["floor"], color=colour, ls=":")
        axes.errorbar(
            rows["n_trees"], rows["variance"], 2 * rows["variance_se"], fmt="o", color=colour
        )
    axes.set(xscale="log", xlabel="trees, B", ylabel="variance of the forest's prediction")
    logarithmic = [axes.xaxis]
    if (results.table["variance"] > 0).all():
        axes.set_yscale("log")
        logarithmic.append(axes.yaxis)  # type: ignore[arg-type]
    for axis in logarithmic:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: _PLAIN(value)))
        axis.set_minor_formatter(NullFormatter())
    axes.legend(handles=handles[:28], loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def variance_vs_rho(results: Results) -> Figure:
    """Variance against ρ at a few tree counts: as measured, and as a share of σ² beside the law."""
    figure, table = Figure((7.2, 3.4)), results.table.sort_values("rho")
    absolute, relative = figure.subplots(1, 2)
    most = table["n_trees"].max()
    counts = sorted({most} | set(table["n_trees"]) & {4, 10, 32})
    rho = np.linspace(0, min(1.15 * table["rho"].fillna(1).max(), 1), 2)
    for count, colour in zip(counts, colours(len(counts)), strict=True):
        rows = table[table["n_trees"] == count]
        for axes, unit in ((absolute, 1), (relative, rows["tree_variance"])):
            y, bars = rows["variance"] / unit, 2 * rows["variance_se"] / unit
            axes.errorbar(rows["rho"], y, bars, 2 * rows["rho_se"], fmt="o", color=colour)
        absolute.plot(rows["rho"], rows["variance_predicted"], color=colour)
        relative.plot(rho, rho + (1 - rho) / count, color=colour, label=f"B = {count}")
    absolute.set(xlabel="correlation between trees, ρ", ylabel="variance of the forest", ylim=0)
    relative.set(xlabel="correlation between trees, ρ", ylabel="variance / σ²", ylim=0)
    absolute.locator_params("x", nbins=5)
    relative.legend(
        title="points: measured\nlines: the law", loc="upper left", bbox_to_anchor=(1, 1)
    )
    return figure


def components(results: Results) -> Figure:
    """ρ, σ², bias² and error against the swept key that has the most values."""
    figure, full = Figure((7.2, 4.8)), _full_forests(results)
    key = max(
        results.swept, key=lambda k: full[k].map(repr).nunique(), default="model.max_features"
    )
    others = [k for k in results.swept if k != key]
    if key == "model.max_features":
        key = "features_per_node"
    numeric = all(isinstance(v, Real) and not isinstance(v, bool) for v in full[key])
    full = full.assign(x=full[key].astype(float) if numeric else full[key].map(str))
    full = full.sort_values("x") if numeric else full
    series = list(
        full.groupby(np.array([label(r, others) for _, r in full.iterrows()]), sort=False)
    )
    bias, bias_name = _bias(full)
    panels = {"rho": "correlation between trees, ρ", "tree_variance": "variance of one tree, σ²"}
    panels |= {bias: bias_name, "mse": "mean squared error"}
    for axes, (column, name) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        for (text, rows), colour in zip(series, colours(len(series)), strict=True):
            style = {"fmt": "o-" if numeric else "o", "color": colour, "label": text}
            axes.errorbar(rows["x"], rows[column], 2 * rows[f"{column}_se"], **style)
        axes.set(xlabel=short(key).replace("_", " "), ylabel=name)
    if others:
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def _full_forests(results: Results) -> pd.DataFrame:
    return results.table.groupby(level=0).tail(1)


def _bias(table: pd.DataFrame) -> tuple[str, str]:
    known = table["bias2"].notna().all()
    return ("bias2", "bias²") if known else ("bias2_plus_noise", "bias² + noise")
