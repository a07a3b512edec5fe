"""The figure and the summary of the diversity study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxtrees.report.panels import (
    BARS,
    feature_bars,
    jobs_of,
    pages,
    text_table,
)
from jaxtrees.report.records import Results

_MOST_BARS = 15


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    return pages("diversity", results, _draw, across=2, height=3.3, note=f"{BARS} over folds")


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job."""
    top = pd.concat(_roots(rows).head(1) for rows in jobs_of(results))
    columns = {"mean_agreement": "agreement", "feature": "commonest root", "root_share": "share"}
    return text_table(top, results.swept, columns)


def _roots(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.dropna(subset="root_share").sort_values("root_share", ascending=False)


def _draw(panels: list[Axes], rows: pd.DataFrame) -> None:
    (roots, pairs), job, paired = panels, rows.iloc[0], rows.dropna(subset="tree_a")
    feature_bars(roots, _roots(rows).head(_MOST_BARS), "root_share")
    roots.set(xlabel="share of trees with it at the root", xlim=(0, 1))
    a, b = paired[["tree_a", "tree_b"]].to_numpy(int).T
    matrix = np.full((b.max() + 1, b.max() + 1), np.nan)
    matrix[a, b] = matrix[b, a] = paired["agreement"]
    classify = job["task"] == "classification"
    name = "share of equal votes" if classify else "correlation across test points"
    pairs.figure.colorbar(pairs.imshow(matrix, vmax=1), ax=pairs, label=name)
    pairs.set(xlabel="tree", ylabel="tree")
    pairs.set_title(f"first fold; mean of all: {job['mean_agreement']:.3f}", size="medium")
    pairs.locator_params(integer=True)
    pairs.grid(visible=False)
