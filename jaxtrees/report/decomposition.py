"""The figure and the summary of the decomposition study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxtrees.report.panels import (
    BARS,
    pages,
    text_table,
)
from jaxtrees.report.records import Results
from jaxtrees.report.style import colours

_TITLES = {
    "squared": "squared loss",
    "cross_entropy": "cross-entropy, nats",
    "zero_one": "0-1 loss",
}
_TERMS = {"noise": "noise", "bias": "+ bias", "variance": "+ variance", "diversity": "− diversity"}


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    across = results.table["loss_name"].nunique()
    return pages("decomposition", results, _draw, across=across, height=2.8, note=BARS)


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job and loss."""
    return text_table(results.table, results.swept, {"loss_name": "of", "loss": "loss"} | _TERMS)


def _draw(panels: list[Axes], rows: pd.DataFrame) -> None:
    for axes, (_, row) in zip(panels, rows.iterrows(), strict=False):
        _steps(axes, row)
    for axes in panels[len(rows) :]:
        axes.set_visible(False)


def _steps(axes: Axes, row: pd.Series) -> None:
    """Each term starts where the last one ended, and they end at the loss."""
    names = dict(_TERMS)
    if pd.isna(row["noise"]):
        del names["noise"]
        names["bias"] = "bias, noise"
    if row["loss_name"] == "zero_one":
        del names["diversity"]
    steps = np.array([-row[term] if term == "diversity" else row[term] for term in names])
    palette = dict(zip(_TERMS, colours(len(_TERMS)), strict=True))
    axes.bar(
        [name.replace(" ", "\n") for name in (*names.values(), "= loss")],
        [*steps, row["loss"]],
        bottom=[*(steps.cumsum() - steps), 0],
        yerr=[2 * row.get(f"{term}_se", 0) for term in (*names, "loss")],
        color=[*map(palette.get, names), "0.6"],
    )
    axes.use_sticky_edges = False
    axes.set(ylabel=_TITLES[row["loss_name"]], ylim=0, axisbelow=True)
    axes.tick_params("x", labelsize=7.5)
    axes.grid(axis="x", visible=False)
