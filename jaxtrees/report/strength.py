"""The figure and the summary of the strength study."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jaxtrees.report.panels import (
    against_sweep,
    caption,
    text_table,
)
from jaxtrees.report.records import Results

_PANELS = {
    "strength": "strength, s",
    "correlation": "correlation of margins, ρ",
    "bound": "bound, ρ(1 − s²)/s²",
    "test_error": "held-out error rate",
}


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """Each figure with its file name."""
    figure = Figure((7.2, 4.8))
    against_sweep(
        figure, results.table.replace({"bound": {np.inf: np.nan}}), results.swept, _PANELS
    )
    yield "strength_correlation", caption(figure, results.table)


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job."""
    columns = {name: name for name in ("strength", "correlation", "bound")}
    columns |= {"oob_error": "out-of-bag error", "test_error": "held-out error"}
    return text_table(results.table, results.swept, columns)
