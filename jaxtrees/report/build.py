"""Build a run's table, figures, page and terminal summary from its records."""

from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jaxtrees.base.deferred import mpl
from jaxtrees.report import style
from jaxtrees.report.differences import paired_differences, scope
from jaxtrees.report.folder import Run
from jaxtrees.report.headline import Headline
from jaxtrees.report.ledger import FIGURES, PAGE, TABLE, TABLES, Products, public_name
from jaxtrees.report.page import Picture, Section, cell_text, page_of
from jaxtrees.report.records import Record, Results, as_csv, record_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Report(Protocol):
    """The module of this package that has a study's name. It sees only that study's jobs.

    It may also have `tables(results)`, which yields further tables of numbers with file names.
    """

    def figures(self, results: Results) -> Iterator[tuple[str, Figure]]:
        """Each figure with its file name, which no other study uses. A study may have none."""

    def summary(self, results: Results) -> pd.DataFrame:
        """A table of text for the terminal."""


def build_report(run: Run, console: Console, headline: Headline | None = None) -> pd.DataFrame:
    """Report on the jobs that have finished, and return their rows."""
    out, records, products = run.out, run.records(), Products(run.out)
    for record in records:
        for name in record["files"]:
            public = public_name(name, record["job"], len(run.jobs))
            public = products.add(public, record_path(out, record["id"], name))
            record["rows"] = [row | {"file": row.get("file", public)} for row in record["rows"]]
    table = Results.of(records).table.reset_index(drop=True) if records else pd.DataFrame()
    if records:
        products.add(TABLE, as_csv(table))
    sections = [
        _section(products, study, [r for r in records if r["config"]["study"] == study])
        for study in dict.fromkeys(record["config"]["study"] for record in records)
    ]
    # Studies that have a table of one name share its file.
    for name in {name for section in sections for name in section.tables}:
        parts = [section.tables[name] for section in sections if name in section.tables]
        products.add(f"{TABLES}/{name}.csv", as_csv(pd.concat(parts)))
    leading = []
    if headline and records:
        try:
            leading.append(_headline(products, headline, table))
        except LookupError as error:
            console.print(Text(f"This run has no figure {headline.name}: {error}."))
    products.add(PAGE, page_of(run, records, leading + sections))
    names = products.write()
    for section in leading or sections:
        console.print(terminal_table(section.title, section.summary))
    console.print(Text(f"Wrote {', '.join(_in_brief(out, names))}"), soft_wrap=True)
    return table


def _in_brief(out: Path, names: list[str]) -> Iterator[str]:
    """The page first. A folder stands for its files if it has several."""
    folders = Counter(Path(name).parent for name in names)
    paths = (Path(name) for name in reversed(names))
    brief = (p.parent if p.parent.name and folders[p.parent] > 1 else p for p in paths)
    return (str(out / path) for path in dict.fromkeys(brief))


def _add_figure(products: Products, name: str, figure: Figure) -> Picture:
    png, pdf = (style.render(figure, form) for form in ("png", "pdf"))
    files = products.add(f"{FIGURES}/{name}.png", png), products.add(f"{FIGURES}/{name}.pdf", pdf)
    return Picture(name, png, files)


def _headline(products: Products, headline: Headline, results: pd.DataFrame) -> Section:
    """An experiment's own figure and table."""
    with mpl.rc_context(style.STYLE):
        table, figure = headline.build(results)
        picture = _add_figure(products, headline.name, figure)
    products.add(f"{TABLES}/{headline.name}.csv", as_csv(table))
    return Section(headline.description, table.map(cell_text), [picture], {}, None, "")


def _section(products: Products, study: str, records: list[Record]) -> Section:
    """One study's figures and tables."""
    report, results = cast(Report, import_module(f"jaxtrees.report.{study}")), Results.of(records)
    tables = dict(getattr(report, "tables", lambda _: ())(results))
    if len(pairs := paired_differences(records, results.swept)):
        tables["paired_differences"] = pairs
    figures = []
    if hasattr(report, "figures"):
        with mpl.rc_context(style.STYLE):
            figures = [_add_figure(products, *named) for named in report.figures(results)]
    fixed = {key for record in records for key in record["config"]} - set(results.swept)
    # As text, the settings 1 and 1.0 stay apart.
    typed = {
        key: results.table[key].map(str).where(results.table[key].notna(), "")
        for key in results.swept
    }
    rows = results.table.drop(columns=list(fixed)).assign(**typed)
    title = f"{study}: {style.data_caption(results.table)}"
    return Section(title, report.summary(results), figures, tables, rows, scope(results, records))


def terminal_table(title: str, summary: pd.DataFrame) -> Table:
    """Every cell is shown as plain text."""
    table = Table(title=Text(title), box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
    for name in summary.columns:
        table.add_column(Text(name), justify="right", overflow="fold")
    for row in summary.to_numpy():
        table.add_row(*(Text(str(cell)) for cell in row))
    return table
