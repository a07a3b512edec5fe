"""`report.html`: one page that needs no other file, and holds no script."""

import base64
import json
from typing import NamedTuple

import jinja2
import pandas as pd

from jaxtrees.report.folder import Run
from jaxtrees.report.overview import cell_text, flattened
from jaxtrees.report.records import FAILURE, Record, record_path

#: Longer tables are cut on the page. Their CSV files are whole.
_MOST_ROWS = 500


class Picture(NamedTuple):
    """A figure, and the files that hold it."""

    caption: str
    png: bytes
    files: tuple[str, ...]


class Section(NamedTuple):
    """What one study shows, or an experiment's headline."""

    title: str
    summary: pd.DataFrame
    figures: list[Picture]
    tables: dict[str, pd.DataFrame]
    #: The keys that vary, then the study's own columns. None in an experiment's headline.
    rows: pd.DataFrame | None
    #: What its error bars cover.
    note: str


def page_of(run: Run, records: list[Record], sections: list[Section]) -> bytes:
    """All text is escaped, so that a user's names stay text."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxtrees.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters |= {
        "cell": cell_text,
        "flattened": flattened,
        "base64": lambda png: base64.b64encode(png).decode(),
    }
    readings = {
        json.dumps([record["config"]["data.path"], record["columns"]]): record
        for record in records
        if record["columns"]
    }
    text = pages.get_template("page.html").render(
        command=run.command,
        jobs=len(run.jobs),
        unfinished=[_why_missing(run, number) for number in run.missing()],
        sections=sections,
        readings=[
            (r["config"]["data.path"], pd.DataFrame(r["columns"]), r.get("notes", []))
            for r in readings.values()
        ],
        provenance=_provenance(records),
        shared=_shared_settings(records),
        most_rows=_MOST_ROWS,
    )
    return text.encode(errors="backslashreplace")


def _why_missing(run: Run, number: int) -> str:
    path = record_path(run.out, run.jobs[number], FAILURE)
    return path.read_text("utf-8").split("\n", 1)[0] if path.exists() else f"#{number} did not run."


def _provenance(records: list[Record]) -> pd.DataFrame:
    facts = [
        fact
        for record in records
        for fact in [
            ("device", record["device"]),
            ("seed", record["seed"]),
            ("data fingerprint", record["data_fingerprint"] or "generated from the seed"),
            ("code hash", record["code_hash"]),
            *record["versions"].items(),
        ]
    ]
    table = pd.DataFrame(list(dict.fromkeys(facts)), columns=["item", "value"]).astype(str)
    return table.groupby("item", sort=False)["value"].agg("\n".join).reset_index()


def _shared_settings(records: list[Record]) -> pd.DataFrame:
    configs = [{key: repr(value) for key, value in r["config"].items()} for r in records]
    shared = [
        (key, value)
        for config in configs[:1]
        for key, value in config.items()
        if all(other.get(key) == value for other in configs)
    ]
    return pd.DataFrame(shared, columns=["key", "value"])
