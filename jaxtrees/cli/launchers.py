"""Adapt Hydra's launchers, which run a sweep's jobs in other processes or on a cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig

#: The extra that each of our launcher configs needs.
_LAUNCHERS = {"parallel": "joblib", "slurm": "submitit", "slurm_local": "submitit"}
#: The launchers that run several jobs at once on this machine.
SHARING = ("JoblibLauncher", "LocalLauncher")


def is_launcher(launcher: DictConfig, *classes: str) -> bool:
    return str(launcher._target_).endswith(classes)


def require_launcher(arguments: list[str]) -> None:
    """Hydra would ignore a launcher without -m, and would not say which package one lacks."""
    for name, extra in _LAUNCHERS.items():
        if f"hydra/launcher={name}" not in arguments:
            continue
        if not (find_spec("hydra_plugins") and find_spec(f"hydra_plugins.hydra_{extra}_launcher")):
            raise SystemExit(
                f"jaxtrees: the {name} launcher needs: pip install 'jaxtrees[{extra}]'"
            )
        if not {"-m", "--multirun"} & set(arguments):
            raise SystemExit(f"jaxtrees: add -m to use hydra/launcher={name}.")


@contextmanager
def outlasting_lost_tasks() -> Iterator[None]:
    """Go on waiting for a sweep's other tasks if Slurm has cancelled or killed one.

    Hydra would stop at once, with a traceback. It loads only its own launchers, so this replaces
    the method of submitit's that it waits in.
    """
    from submitit.core.core import Job
    from submitit.core.utils import FailedJobError, UncompletedJobError

    job_class: Any = Job
    wait = job_class.results

    def results(task: Job[JobReturn]) -> list[JobReturn]:
        try:
            return wait(task)
        except UncompletedJobError as error:
            if isinstance(error, FailedJobError):
                raise
            log = task.paths.stderr
            print(f"Task {task.job_id} ended as {task.state}. Its log is {log}", file=sys.stderr)
            # It has left no record, which is how the command tells that a job did not finish.
            return [JobReturn(status=JobStatus.COMPLETED)]

    job_class.results = results
    try:
        yield
    finally:
        job_class.results = wait
