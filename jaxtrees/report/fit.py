"""The figures and the summary of the fit study."""

import textwrap
from collections.abc import Iterator

import pandas as pd
from matplotlib.figure import Figure

from jaxtrees.report.records import Results
from jaxtrees.report.style import clipped, colours, data_caption, label, short

_MOST_BARS = 25


def figures(results: Results) -> Iterator[tuple[str, Figure]]:
    """The most important features of each job's model."""
    jobs = results.table.groupby(level=0)
    for job, rows in jobs:
        top = rows.nlargest(_MOST_BARS, "importance")
        figure = Figure((6, 1.3 + 0.2 * len(top)))
        axes = figure.subplots()
        axes.barh(range(len(top)), top["importance"], color=colours(1)[0])
        axes.set_yticks(range(len(top)), map(clipped, top["feature"]))
        loss = "Brier score" if rows["task"].iloc[0] == "classification" else "mean squared error"
        axes.set(xlabel=f"rise in the held-out {loss} when shuffled", axisbelow=True)
        axes.set_ylim(len(top) - 0.4, -0.6)
        axes.grid(axis="y", visible=False)
        title = filter(None, [data_caption(rows), label(rows.iloc[0], results.swept)])
        figure.suptitle(textwrap.fill("; ".join(title), 75))
        yield "fit_importance" if len(jobs) == 1 else f"fit_importance_{job}", figure


def summary(results: Results) -> pd.DataFrame:
    """One line of text per job."""
    return pd.DataFrame(
        {
            **{short(key): str(rows[key].iloc[0]) for key in results.swept},
            "rows": f"{rows['n_train'].iloc[0]:,.0f}",
            "features": str(len(rows)),
            "most important": ", ".join(
                rows[rows["importance"] > 0].nlargest(3, "importance")["feature"]
            ),
        }
        for _, rows in results.table.groupby(level=0)
    )
