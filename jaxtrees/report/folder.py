"""A run's folder: which jobs belong in it, which have finished, and what must make way."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from jaxtrees.estimators.storage import save
from jaxtrees.report.records import FORMAT, Record, read_json, write_json, write_table

RECORDS, FIGURES, TABLE, PLAN = "records", "figures", "results.csv", "run.json"
FILES, TABLES, PAGE = "files", "tables", "report.html"
#: What is built from the records.
_PRODUCTS = (FIGURES, FILES, TABLES, TABLE, PAGE, PLAN)


def read_record(out: Path, job_id: str) -> Record | None:
    """None unless the job has finished, and its files are still there."""
    record = read_json(out / RECORDS / f"{job_id}.json")
    if record and all(_kept(out, job_id, name).is_file() for name in record["files"]):
        return record
    return None


def write_record(out: Path, job_id: str, record: Record, files: dict[str, Any]) -> None:
    """Store a job's tables and models, and only then mark it as finished."""
    (out / RECORDS).mkdir(exist_ok=True)
    for name, content in files.items():
        path = _kept(out, job_id, name)
        if isinstance(content, pd.DataFrame):
            write_table(path, content)
        else:
            save(content, path)
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    write_json(out / RECORDS / f"{job_id}.json", {"format": FORMAT, **record, "files": list(files)})
    failure_path(out, job_id).unlink(missing_ok=True)


def _kept(out: Path, job_id: str, name: str) -> Path:
    return out / RECORDS / f"{job_id}.{name}"


def failure_path(out: Path, job_id: str) -> Path:
    """Where a failed job leaves its traceback."""
    return out / RECORDS / f"{job_id}.failed.txt"


@dataclass(frozen=True)
class Run:
    """The jobs of one command."""

    out: Path
    #: The id of each job, in order.
    jobs: list[str]
    #: The shell command that repeats the run.
    command: str

    def records(self) -> list[Record]:
        """The records of the finished jobs, each with its number as `job`, and its `id`."""
        found = ((self.jobs.index(job), read_record(self.out, job)) for job in self._distinct)
        return [record | {"job": n, "id": self.jobs[n]} for n, record in found if record]

    def missing(self) -> list[int]:
        """The numbers of the jobs that have not finished."""
        return [n for n, job in enumerate(self.jobs) if read_record(self.out, job) is None]

    def publish(self, record: Record) -> list[str]:
        """Copy a job's files to names that people can type, and return those, relative to `out`."""
        number = f"_{record['job']}" if len(self.jobs) > 1 else ""
        names = [
            f"{FILES}/{Path(name).stem}{number}{Path(name).suffix}" for name in record["files"]
        ]
        for name, public in zip(record["files"], names, strict=True):
            (self.out / FILES).mkdir(exist_ok=True)
            shutil.copyfile(_kept(self.out, record["id"], name), self.out / public)
        return names

    @property
    def _distinct(self) -> list[str]:
        return list(dict.fromkeys(self.jobs))

    @contextmanager
    def claim(self, inputs: list[Path]) -> Iterator[Path | None]:
        """Keep other commands out. Yield the folder to which another run's results were moved."""
        owned = [self.out.resolve() / name for name in (RECORDS, *_PRODUCTS)]
        for path in inputs:
            if any(path.resolve().is_relative_to(own) for own in owned):
                raise ValueError(f"This run would replace {path}, its input. Choose another out.")
        self.out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.out / ".lock", timeout=0)
        try:
            lock.acquire()
        except Timeout:
            raise ValueError(f"Another run is writing to {self.out}. Choose another out.") from None
        try:
            earlier = self._set_aside()
            plan = {"format": FORMAT, "command": self.command, "jobs": self.jobs}
            write_json(self.out / PLAN, plan)
            yield earlier
        finally:
            lock.release()

    def _set_aside(self) -> Path | None:
        for draft in (self.out / RECORDS).glob("*.draft"):
            draft.unlink()
        damaged = {f"{self.jobs[n]}.json" for n in self.missing()}
        stale = [
            path
            for path in (self.out / RECORDS).glob("*")
            if path.name.split(".")[0] not in self.jobs or path.name in damaged
        ]
        if stale or (read_json(self.out / PLAN) or {}).get("jobs") != self.jobs:
            stale += [self.out / name for name in _PRODUCTS if (self.out / name).exists()]
        if not stale:
            return None
        folder = self.out / "earlier" / datetime.now().strftime("%Y-%m-%d_%H-%M-%S.%f")
        for path in stale:
            moved = folder / path.relative_to(self.out)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.rename(moved)
        return folder
