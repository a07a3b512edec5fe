"""A run's folder: which jobs belong in it, which have finished, and what must make way."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from jaxtrees.base.files import DRAFT
from jaxtrees.report import ledger
from jaxtrees.report.ledger import FIGURES, FILES, PAGE, PLAN, TABLE, TABLES
from jaxtrees.report.records import RECORDS, Record, read_record, record_path, write_json

#: Where another run's results are moved, and where Hydra keeps its own files.
EARLIER, SCRATCH = "earlier", ".jaxtrees"
_FOLDERS = (RECORDS, FIGURES, FILES, TABLES)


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
        distinct = dict.fromkeys(self.jobs)
        found = ((self.jobs.index(job), read_record(self.out, job)) for job in distinct)
        return [record | {"job": n, "id": self.jobs[n]} for n, record in found if record]

    def missing(self) -> list[int]:
        """The numbers of the jobs that have not finished."""
        return [n for n, job in enumerate(self.jobs) if read_record(self.out, job) is None]

    @contextmanager
    def claim(self, inputs: list[Path]) -> Iterator[Path | None]:
        """Keep other commands out. Yield the folder to which another run's results were moved."""
        self.out.mkdir(parents=True, exist_ok=True)
        path = self.out / ".lock"
        # Locking may empty a file, and jaxtrees' own is empty already.
        if path.exists() and path.stat().st_size:
            path = self.out / SCRATCH / "lock"
        try:
            held = FileLock(path, timeout=0).acquire()
        except Timeout:
            raise ValueError(f"Another run is writing to {self.out}. Choose another out.") from None
        with held:
            products = ledger.own_products(self.out)
            records = ledger.own_records(self.out, self.jobs)
            own = [*(self.out / name for name in products), *chain(*records.values())]
            self._check_room(products, own, inputs)
            for folder in (".", *_FOLDERS):
                for draft in (self.out / folder).glob(f".*{DRAFT}"):
                    draft.unlink()
            earlier = self._set_aside(products, records)
            written = {} if earlier else {name: [sha] for name, sha in products.items()}
            plan = {"command": self.command, "jobs": self.jobs, "written": written}
            write_json(self.out / PLAN, (ledger.read_plan(self.out) or {}) | plan)
            self._take_back()
            yield earlier

    def _check_room(self, products: dict[str, str], own: list[Path], inputs: list[Path]) -> None:
        """Programs read the main files by name, so those cannot go beside a user's."""
        replaced = {path.resolve() for path in own}
        for path in inputs:
            if path.resolve() in replaced:
                raise ValueError(f"This run would replace {path}, its input. Choose another out.")
        ours = {*products, *([PLAN] if ledger.read_plan(self.out) else [])}
        ours |= {name for name in (*_FOLDERS, EARLIER) if (self.out / name).is_dir()}
        paths = [self.out / n for n in (PLAN, TABLE, PAGE, *_FOLDERS, EARLIER) if n not in ours]
        if taken := [str(path) for path in paths if path.exists()]:
            raise ValueError(
                f"{' and '.join(taken)} {'is' if len(taken) == 1 else 'are'} in the way. A file "
                "that jaxtrees did not write, or that has changed since, is left alone. Move it, "
                "or choose another out."
            )

    def _set_aside(self, products: dict[str, str], records: dict[str, list[Path]]) -> Path | None:
        """Move other jobs' records and damaged ones, with the report that was built from them."""
        damaged = {self.jobs[n] for n in self.missing()}
        damaged = {job for job in damaged if record_path(self.out, job).exists()}
        gone = (set(records) - set(self.jobs)) | damaged
        stale = [path for job in gone for path in records[job]]
        plan = ledger.read_plan(self.out)
        if plan and (stale or plan["jobs"] != self.jobs):
            stale += [self.out / name for name in (*products, PLAN)]
        if not stale:
            return None
        folder = self.out / EARLIER / datetime.now().strftime("%Y-%m-%d_%H-%M-%S.%f")
        for path in stale:
            moved = folder / path.relative_to(self.out)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.rename(moved)
        return folder

    def _take_back(self) -> None:
        """Copy the records of jobs that an earlier command had dropped."""
        folders = [path.parent for path in (self.out / EARLIER).glob(f"*/{RECORDS}")]
        for job in {self.jobs[n] for n in self.missing()}:
            for folder in folders:
                if record := read_record(folder, job):
                    for name in (*record["files"], "json"):
                        ledger.put(record_path(self.out, job, name), record_path(folder, job, name))
                    break
