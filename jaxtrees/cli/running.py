"""Admit a run's jobs to its folder, and run those that have no record yet."""

import shlex
import sys
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import jax
import pandas as pd
from omegaconf import DictConfig
from rich.console import Console
from rich.progress import Progress, TextColumn
from rich.text import Text

from jaxtrees.base.kernels import COMPILING
from jaxtrees.base.runtime import busy_devices, default_device
from jaxtrees.cli.catalogue import EXPERIMENTS
from jaxtrees.cli.devices import using_all, using_one
from jaxtrees.cli.job import Job, forget_inputs
from jaxtrees.datasets import File
from jaxtrees.datasets.summary import Summary
from jaxtrees.report.folder import SCRATCH, Run
from jaxtrees.report.ledger import put
from jaxtrees.report.overview import print_table
from jaxtrees.report.records import FAILURE, read_record, record_path, write_record

#: The terminal shows so many of a file's columns.
_MOST_COLUMNS = 60


@contextmanager
def users_modules() -> Iterator[None]:
    """Let the working folder's modules, and the experiments', be imported for a while."""
    added = [str(folder) for folder in (Path.cwd(), EXPERIMENTS) if str(folder) not in sys.path]
    sys.path += added
    try:
        yield
    finally:
        sys.path[:] = [entry for entry in sys.path if entry not in added]


@contextmanager
def admit(
    configs: list[DictConfig], out: Path, arguments: list[str], local: bool = True
) -> Iterator[tuple[Run, list[Job]]]:
    """Check every job, then hold the folder. `local` jobs need their device on this machine."""
    forget_inputs()
    jobs = [Job.of(config) for config in configs]
    for job in jobs if local else ():
        job.devices()
    run = Run(out, [job.id for job in jobs], shlex.join(["jaxtrees", *arguments]))
    files = {id(job.data): (job.data, job) for job in jobs if isinstance(job.data, File)}
    for file, job in files.values():
        _print_summary(file.path, job.summary)
    with run.claim([path for job in jobs for path in job.inputs()]) as earlier:
        if earlier:
            _say(f"Moved the results of another config, data or code to {earlier}")
        if done := len(jobs) - len(run.missing()):
            _say(f"Resuming: {done} of {len(jobs)} jobs have finished already.")
        elif len(jobs) > 1:
            _say(f"{len(jobs)} jobs. To resume them if they stop, {_again(out)}")
        yield run, jobs


def _print_summary(path: str, summary: Summary) -> None:
    """Of a wide table, the columns that are not plain numbers are the ones to check."""
    table, notes = pd.DataFrame(summary.columns), list(summary.notes)
    telling = (table["read as"] == "number").argsort(kind="stable")[:_MOST_COLUMNS]
    if len(table) > _MOST_COLUMNS:
        others = table.drop(telling)["read as"].value_counts().items()
        notes.append(f"The other columns: {', '.join(f'{n:,} as {kind}' for kind, n in others)}.")
    shown = table.loc[sorted(telling)].set_index("column")
    print_table(Console(stderr=True), f"How {path} was read: {summary.rows}", shown)
    for note in notes:
        _say(note)


def execute(job: Job, out: Path, number: int, overrides: Iterable[str], alone: bool = True) -> None:
    """Leave a record, or a traceback if the job fails. Raise an OSError if the disk refuses.

    A job that is `alone` on its machine uses all the devices, and any other job one of them.
    """
    if read_record(out, job.id) is not None:
        return
    typed = [text for text in overrides if not text.startswith(("out=", "experiment="))]
    title, console, start = f"#{number} {' '.join(typed)}", Console(stderr=True), time.monotonic()
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    try:
        notice = announcing_compilation(f"{title}: compiling. Later runs reuse the result.")
        placed = using_all(job.devices()) if alone else using_one(job.devices(), out / SCRATCH)
        with bar, notice, placed:
            busy_devices.clear()
            task = bar.add_task(title[:50], total=None)
            rows = job.study.run(
                job.data,
                job.model,
                job.seed,
                lambda done, of: bar.update(task, completed=done, total=of),
            )
            used = sorted(busy_devices or [default_device()], key=lambda device: device.id)
        kind, summary = used[0].device_kind, job.summary
    except Exception as error:
        _record_failure(record_path(out, job.id, FAILURE), title, error)
        return
    record = {"config": job.config, "seed": job.seed, **job.provenance, "device": kind}
    record |= {"devices": [f"{device.platform}:{device.id}" for device in used]}
    record |= {"columns": summary.columns, "notes": summary.notes}
    record |= {"rows": rows, "estimates": rows.estimates}
    try:
        write_record(out, job.id, record, rows.files)
    except (TypeError, ValueError) as error:
        _record_failure(record_path(out, job.id, FAILURE), title, error)
    else:
        _say(f"{title}: {time.monotonic() - start:.1f} s on {kind}, with any compilation")


@contextmanager
def announcing_compilation(text: str) -> Iterator[None]:
    """Say this once, as soon as a kernel has to be compiled."""
    unsaid = [text]

    def listen(event: str, **_: object) -> None:
        if event == COMPILING:
            with suppress(IndexError):
                _say(unsaid.pop())

    jax.monitoring.register_event_listener(listen)
    try:
        yield
    finally:
        jax.monitoring.unregister_event_listener(listen)


def _record_failure(path: Path, title: str, error: Exception) -> None:
    message = f"{title} failed. {type(error).__name__}: {' '.join(str(error).split())}"
    _say(message)
    text = "".join([message, "\n", *traceback.format_exception(error)])
    put(path, text.encode(errors="backslashreplace"))
    _say(f"The traceback is in {path}")


def shortfall(run: Run) -> str | None:
    """What to tell the user if some jobs have no results."""
    missing = run.missing()
    if not missing:
        return None
    return (
        f"{len(missing)} of {len(run.jobs)} jobs did not finish: "
        f"{', '.join(f'#{n}' for n in missing)}. To run only those, {_again(run.out)}"
    )


def cannot_write(out: Path, error: OSError) -> str:
    """What to tell the user if the disk is full, or refuses a file for another reason."""
    return (
        f"Cannot write to {out}: {error.strerror or error}. The jobs that have finished are kept. "
        f"Once that is mended, {_again(out)}"
    )


def _again(out: Path) -> str:
    return f"repeat this with out={shlex.quote(str(out))}"


def _say(text: str) -> None:
    Console(stderr=True).print(Text(text), soft_wrap=True)
