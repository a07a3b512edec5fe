"""Decide which devices a job may use, and share a machine's among the jobs of a launcher."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import count
from pathlib import Path

import jax
from filelock import FileLock, Timeout

from jaxtrees.base.runtime import platform

_VISIBLE = "CUDA_VISIBLE_DEVICES"
#: Passes the command's value of that variable to its jobs. It is absent if the command had none.
_COMMANDS_VISIBLE = "JAXTREES_VISIBLE_DEVICES"


def leave_gpus_to_jobs() -> None:
    """For a command that starts jobs on its own machine. Call it before JAX is first used."""
    # Otherwise each process, the command included, takes three quarters of every card.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if _VISIBLE in os.environ:
        os.environ[_COMMANDS_VISIBLE] = os.environ[_VISIBLE]


def unhide_gpus() -> None:
    """For a job of submitit's local launcher, which hides every card from it."""
    os.environ.pop(_VISIBLE, None)
    if _COMMANDS_VISIBLE in os.environ:
        os.environ[_VISIBLE] = os.environ[_COMMANDS_VISIBLE]


def using_all(devices: list[jax.Device]) -> AbstractContextManager[object]:
    """Naming a default device keeps all work on it, so one is named only to change the kind."""
    return nullcontext() if devices[0].platform == platform() else jax.default_device(devices[0])


@contextmanager
def using_one(devices: list[jax.Device], folder: Path) -> Iterator[None]:
    """Take turns with the other jobs that are running, each of which holds a lock in `folder`."""
    for seat in count():
        with suppress(Timeout):
            lock = FileLock(folder / f"seat-{seat}.lock", timeout=0)
            lock.acquire()
            break
    try:
        with jax.default_device(devices[seat % len(devices)]):
            yield
    finally:
        lock.release()
