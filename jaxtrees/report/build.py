"""Build a run's table, figures and terminal summary from its records."""

from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxtrees.report import style
from jaxtrees.report.folder import FIGURES, FILES, TABLE, TABLES, Run
from jaxtrees.report.records import Results, write_table
from jaxtrees.studies import STUDIES


class Report(Protocol):
    """The module of this package that has a study's name. It sees only that study's jobs.

    It may also have `tables(results)`, which yields further tables of numbers with file names.
    """

    def figures(self, results: Results) -> Iterator[tuple[str, Figure]]:
        """Each figure with its file name, which no other study uses."""

    def summary(self, results: Results) -> pd.DataFrame:
        """A table of text for the terminal."""


REPORTS = {name: cast(Report, import_module(f"jaxtrees.report.{name}")) for name in STUDIES}


def build_report(run: Run, console: Console) -> None:
    """Report on the jobs that have finished, if any have."""
    out, records = run.out, run.records()
    if not records:
        return
    files = [run.publish(record) for record in records]
    for record, names in zip(records, files, strict=True):
        if names:
            record["rows"] = [row | {"file": names[0]} for row in record["rows"]]
    write_table(out / TABLE, Results.of(records).table)
    for study in dict.fromkeys(record["config"]["study"] for record in records):
        results = Results.of([record for record in records if record["config"]["study"] == study])
        title = f"{study}: {style.data_caption(results.table)}"
        console.print(terminal_table(title, REPORTS[study].summary(results)))
        for name, table in getattr(REPORTS[study], "tables", lambda _: ())(results):
            write_table(out / TABLES / f"{name}.csv", table)
        with mpl.rc_context(style.STYLE):
            for name, figure in REPORTS[study].figures(results):
                style.save(figure, out / FIGURES, name)
    named = [name for names in files for name in names] if len(records) == 1 else [FILES]
    written = [
        str(out / name) for name in (TABLE, FIGURES, TABLES, *named) if (out / name).exists()
    ]
    console.print(Text(f"Wrote {', '.join(written)}"), soft_wrap=True)


def terminal_table(title: str, summary: pd.DataFrame) -> Table:
    """Every cell is shown as plain text."""
    table = Table(title=Text(title), box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for name in summary.columns:
        table.add_column(Text(name), justify="right", overflow="fold")
    for row in summary.to_numpy():
        table.add_row(*(Text(str(cell)) for cell in row))
    return table
