"""Which files in a run's folder are jaxtrees' own. All others are never moved or replaced."""

import base64
import re
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from jaxtrees.base.files import checksum, replacing
from jaxtrees.report.records import FAILURE, RECORDS, Record, read_json, record_path, write_json
from jaxtrees.studies.fit import MODEL_FILE
from jaxtrees.studies.predict import PREDICTIONS_FILE

PLAN, TABLE, PAGE = "run.json", "results.csv", "report.html"
FIGURES, FILES, TABLES = "figures", "files", "tables"


def read_plan(out: Path) -> Record | None:
    """`run.json`: the command, its jobs, and what was `written` from their records."""
    plan = read_json(out / PLAN)
    return plan if plan and {"command", "jobs"} <= set(plan) else None


def own_products(out: Path) -> dict[str, str]:
    """The name and checksum of each table, figure or file that is still as jaxtrees wrote it."""
    plan = read_plan(out)
    if plan is None:
        return {}
    written = plan["written"] if "written" in plan else _written_without_a_list(out, plan["jobs"])
    now = {name: checksum(out / name) for name in written if _is_plain_file(out, name)}
    return {name: found for name, found in now.items() if found in written[name]}


def own_records(out: Path, jobs: Iterable[str]) -> dict[str, list[Path]]:
    """The files of each job in `records/`. A job's id is a hash, so its name vouches for them.

    They are those of these jobs, of the folder's last command, and of any record that can be read.
    """
    known = {*jobs, *(read_plan(out) or {}).get("jobs", ())}
    for path in (out / RECORDS).glob("[0-9a-f]" * 20 + ".json"):
        if path.stem not in known and "code_hash" in (read_json(path) or ()):
            known.add(path.stem)
    # The record comes last, so that it still vouches for the others if a move is cut short.
    names = (MODEL_FILE, PREDICTIONS_FILE, FAILURE, "json")
    paths = {job: [record_path(out, job, name) for name in names] for job in known}
    return {job: [path for path in own if path.is_file()] for job, own in paths.items()}


class Products:
    """The files of one report. They are collected first, then listed, and only then written."""

    def __init__(self, out: Path) -> None:
        self._out, self._own = out, own_products(out)
        self._new: dict[str, bytes | Path] = {}

    def add(self, name: str, content: bytes | Path) -> str:
        """Take a file's bytes, or a file to copy. Return its name, which yields to a user's."""
        wanted, numbers = Path(name), count(2)
        while name not in self._own and _is_taken(self._out / name):
            name = wanted.with_stem(f"{wanted.stem}.{next(numbers)}").as_posix()
        self._new[name] = content
        return name

    def write(self) -> list[str]:
        """Return the names. The list vouches for the old and the new file, whichever is left."""
        written = {name: [old] for name, old in self._own.items()}
        for name, content in self._new.items():
            written[name] = sorted({*written.get(name, ()), checksum(content)})
        write_json(self._out / PLAN, (read_plan(self._out) or {}) | {"written": written})
        for name, content in self._new.items():
            put(self._out / name, content)
        return list(self._new)


def put(path: Path, content: bytes | Path) -> None:
    """Write bytes or copy a file, whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            with content.open("rb") as source:
                shutil.copyfileobj(source, file)


def _is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _is_plain_file(out: Path, name: str) -> bool:
    """A list that came with someone else's folder must not reach outside it."""
    inside = not Path(name).is_absolute() and ".." not in Path(name).parts
    return inside and (out / name).is_file() and not (out / name).is_symlink()


def _written_without_a_list(out: Path, jobs: list[str]) -> dict[str, list[str]]:
    """The list for a folder of release 0.1.0, which kept none, from what its files hold."""

    def content(name: str) -> bytes:
        return (out / name).read_bytes() if (out / name).is_file() else b""

    marks = {
        PAGE: b"<h1>jaxtrees report</h1>",
        TABLE: b"seed,device,",
        "multirun.yaml": b"jaxtrees.cli.command.Preflight",
    }
    written, page = {}, content(PAGE).decode(errors="replace")
    # The page holds each figure's PNG, and names it. An experiment's table has its figure's name.
    for png, name in re.findall(r'base64,([^"]+)">\s*<figcaption>figures/(\w+)\.png', page):
        written[f"{FIGURES}/{name}.png"] = [checksum(base64.b64decode(png))]
        marks |= {f"{FIGURES}/{name}.pdf": b"Matplotlib", f"{TABLES}/{name}.csv": b",jaxtrees,"}
    for title in re.findall(r"<h3>([\w ]+)</h3>", page):
        marks[f"{TABLES}/{title.lower().replace(' ', '_')}.csv"] = b"problem"
    written |= {n: [checksum(out / n)] for n, mark in marks.items() if mark in content(n)}
    for number, job in enumerate(jobs):
        for name in (read_json(record_path(out, job)) or {}).get("files", ()):
            if (kept := record_path(out, job, name)).is_file():
                written[public_name(name, number, len(jobs))] = [checksum(kept)]
    return written


def public_name(name: str, job: int, jobs: int) -> str:
    """Where a job's file is copied, for people to find."""
    return f"{FILES}/{Path(name).stem}{f'_{job}' if jobs > 1 else ''}{Path(name).suffix}"
