"""Build a run's table, figures and terminal summary from its records."""

from pathlib import Path

import matplotlib as mpl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxtrees.report import style, variance
from jaxtrees.report.records import FIGURES, TABLE, read_results, write_table


def build_report(out: Path, console: Console) -> None:
    """Report on the jobs that have finished, if any have."""
    results = read_results(out)
    if results is None:
        return
    write_table(out, results)
    summary = variance.summary(results)
    table = Table(
        title=Text(style.data_caption(results.table)),
        box=box.SIMPLE_HEAD,
        collapse_padding=True,
        pad_edge=False,
    )
    for name in summary.columns:
        table.add_column(Text(name), justify="right", overflow="fold")
    for row in summary.to_numpy():
        table.add_row(*map(Text, row))
    console.print(table)
    with mpl.rc_context(style.STYLE):
        for name, figure in variance.figures(results):
            style.save(figure, out / FIGURES, name)
    console.print(Text(f"Wrote {out / TABLE} and {out / FIGURES}"), soft_wrap=True)
