"""Build a run's table, figures, page and terminal summary from its records."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.text import Text

from jaxtrees.base.deferred import mpl
from jaxtrees.evaluation.csv_files import as_csv
from jaxtrees.evaluation.results import Results, data_caption
from jaxtrees.report import style
from jaxtrees.report.differences import paired_differences, scope
from jaxtrees.report.figures import Drawing, draw_plot
from jaxtrees.report.folder import Run
from jaxtrees.report.headline import Headline
from jaxtrees.report.ledger import FIGURES, PAGE, TABLE, TABLES, Products, public_name
from jaxtrees.report.overview import as_text, cell_text, print_table
from jaxtrees.report.page import Picture, Section, page_of
from jaxtrees.report.records import Record, record_path
from jaxtrees.studies import STUDIES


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
            console.print(Text(f"This run has no figure {headline.plot.name}: {error}."))
    products.add(PAGE, page_of(run, records, leading + sections))
    names = products.write()
    for section in leading or sections:
        print_table(console, section.title, section.summary)
    console.print(Text(f"Wrote {', '.join(_in_brief(out, names))}"), soft_wrap=True)
    return table


def _in_brief(out: Path, names: list[str]) -> Iterator[str]:
    """The page first. A folder stands for its files if it has several."""
    folders = Counter(Path(name).parent for name in names)
    paths = (Path(name) for name in reversed(names))
    brief = (p.parent if p.parent.name and folders[p.parent] > 1 else p for p in paths)
    return (str(out / path) for path in dict.fromkeys(brief))


def _pictures(products: Products, drawings: Iterable[Drawing]) -> list[Picture]:
    """Draw the figures, and add their files."""
    pictures = []
    with mpl.rc_context(style.STYLE):
        for name, caption, figure in drawings:
            forms = {form: style.render(figure, form) for form in ("png", "pdf")}
            files = [products.add(f"{FIGURES}/{name}.{form}", forms[form]) for form in forms]
            pictures.append(Picture(caption, forms["png"], tuple(files)))
    return pictures


def _headline(products: Products, headline: Headline, results: pd.DataFrame) -> Section:
    """An experiment's own figure and table."""
    table, drawings = headline.build(results)
    products.add(f"{TABLES}/{headline.plot.name}.csv", as_csv(table))
    shown = table.map(cell_text).set_index([*headline.plot.keys.values(), "measure"])
    return Section(headline.plot.caption, shown, _pictures(products, drawings), {}, None, "")


def _section(products: Products, name: str, records: list[Record]) -> Section:
    """One study's figures and tables."""
    study, results = STUDIES[name], Results.of(records)
    tables, figures = study.tables(results), []
    if len(pairs := paired_differences(records, results.swept)):
        tables["paired_differences"] = pairs
    for plot in study.plots(results):
        figures += _pictures(products, draw_plot(plot, results))
    fixed = {key for record in records for key in record["config"]} - set(results.swept)
    # As text, the settings 1 and 1.0 stay apart.
    typed = {
        key: results.table[key].map(str).where(results.table[key].notna(), "")
        for key in results.swept
    }
    rows = results.table.drop(columns=list(fixed)).assign(**typed)
    title = f"{name}: {data_caption(results.table)}"
    overview = as_text(study.overview(results), results)
    return Section(title, overview, figures, tables, rows, scope(results, records))
