"""Check every job of a command, run them through Hydra, and report on those that finished."""

import argparse
import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from rich.console import Console

import jaxtrees
from jaxtrees.base import store
from jaxtrees.cli.catalogue import ROOT, register_experiments
from jaxtrees.cli.devices import leave_gpus_to_jobs, unhide_gpus
from jaxtrees.cli.job import Job
from jaxtrees.cli.launchers import SHARING, is_launcher, outlasting_lost_tasks, require_launcher
from jaxtrees.cli.quoting import with_quotes
from jaxtrees.cli.running import (
    admit,
    announcing_compilation,
    cannot_write,
    execute,
    shortfall,
    users_modules,
)
from jaxtrees.report.build import build_report
from jaxtrees.report.folder import SCRATCH, Run
from jaxtrees.report.ledger import put

#: A command that sets none of these gets the default sweep.
_CHOICES = ("-m", "--multirun", "experiment", "study", "data", "model", "model.max_features")


class Preflight(Callback):
    """Checks all jobs before the first one starts. Hydra ignores a callback's `Exception`s."""

    #: The run, once the checks have passed.
    run: ClassVar[Run | None] = None
    #: What lasts until the command ends, such as the lock that keeps others out of its folder.
    lock: ClassVar[ExitStack] = ExitStack()

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        self._admit(config, None)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        self._admit(config, kwargs["config_name"])

    def _admit(self, config: DictConfig, sweep_of: str | None) -> None:
        try:
            preset, typed = config.hydra.sweeper.get("params"), config.hydra.overrides.task
            sweep = expand(preset, typed) if sweep_of else []
            configs = [hydra.compose(sweep_of, job) for job in sweep]
            local = not (sweep_of and is_launcher(config.hydra.launcher, "SlurmLauncher"))
            if is_launcher(config.hydra.launcher, *SHARING):
                leave_gpus_to_jobs()
            if is_launcher(config.hydra.launcher, "SlurmLauncher", "LocalLauncher"):
                self.lock.enter_context(outlasting_lost_tasks())
            out = Path(str(config.out))
            admitted = admit(configs or [config], out, sys.argv[1:], local)
            run, _ = self.lock.enter_context(admitted)
            # Hydra writes this file next, and would answer a full disk with a traceback.
            put(out / SCRATCH / "multirun.yaml", OmegaConf.to_yaml(config).encode())
            Preflight.run = run
        except (ValueError, OSError, HydraException, OmegaConfBaseException) as error:
            raise SystemExit(f"jaxtrees: {error}") from error
        except Exception as error:
            raise SystemExit(f"jaxtrees: {type(error).__name__}: {error}") from error


def expand(preset: Mapping[str, Any] | None, typed: Iterable[str]) -> list[list[str]]:
    """The overrides of each job of a sweep. Those typed replace an experiment's."""
    overrides = [*(f"{key}={value}" for key, value in (preset or {}).items()), *typed]
    choices = {}
    for override in OverridesParser.create().parse_overrides(overrides):
        key, swept = override.get_key_element(), override.is_sweep_override()
        if swept and override.key_or_group == "out":
            raise ValueError("A command has one out. Its jobs share that folder.")
        if override.is_delete():
            choices[key] = [str(override.input_line)]
        else:
            values = (
                override.sweep_string_iterator() if swept else [override.get_value_element_as_str()]
            )
            choices[key] = [f"{key}={value}" for value in values]
    return [list(job) for job in product(*choices.values())]


def with_default(arguments: list[str]) -> list[str]:
    """Add the default sweep to a command that chooses nothing."""
    given = [argument.split("=")[0].lstrip("+~") for argument in arguments]
    chosen = any(key in _CHOICES or key.startswith("-") for key in given)
    return arguments if chosen else [*arguments, "experiment=max_features"]


def _run_job(composed: DictConfig) -> None:
    context = HydraConfig.get()
    number = 0 if OmegaConf.is_missing(context.job, "num") else context.job.num
    out = Path(context.runtime.output_dir).parent
    if is_launcher(context.launcher, "LocalLauncher") and not context.launcher.gpus_per_node:
        unhide_gpus()
    alone = not is_launcher(context.launcher, *SHARING)
    # A launcher's workers do not inherit the import path.
    with users_modules():
        job = Job.of(composed)
        with _stop_if_unwritable(out):
            execute(job, out, number, context.overrides.task, alone)


@contextmanager
def _stop_if_unwritable(out: Path) -> Iterator[None]:
    """Hydra would go on to the next job after any `Exception`, and lose that one's work too."""
    try:
        yield
    except OSError as error:
        raise SystemExit(f"jaxtrees: {cannot_write(out, error)}") from None


@contextmanager
def _unchecked_help() -> Iterator[None]:
    """Python 3.14's argparse refuses one of Hydra 1.3's help texts (Hydra's issue 3121)."""
    parser: Any = argparse.ArgumentParser
    check, parser._check_help = parser._check_help, lambda *_: None
    try:
        yield
    finally:
        parser._check_help = check


def _warm_up() -> None:
    if (folder := store.folder()) is None or not os.access(folder, os.W_OK):
        raise SystemExit(
            f"jaxtrees: there is nowhere to store programs. Set {store.VARIABLE} to a folder that "
            "you can write to."
        )
    with announcing_compilation("Compiling the general programs, which takes a minute or two."):
        jaxtrees.warm_up()
    print(f"The general programs are stored in {folder}")


@users_modules()
def main() -> None:
    """Run the command in `sys.argv`."""
    if sys.argv[1:] == ["warm-up"]:
        _warm_up()
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A batch job's locale may have no ρ, or none of a user's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.argv[1:] = with_default([with_quotes(argument) for argument in sys.argv[1:]])
    require_launcher(sys.argv[1:])
    headline = register_experiments(sys.argv[1:])
    Preflight.run = None
    with Preflight.lock:
        try:
            with _unchecked_help():
                hydra.main(str(ROOT / "conf"), "config", version_base="1.3")(_run_job)()
        finally:
            # Hydra skips its own closing callback when a launcher fails, and on Ctrl-C.
            if Preflight.run is not None:
                with _stop_if_unwritable(Preflight.run.out):
                    build_report(Preflight.run, Console(), headline)
    if Preflight.run is not None and (message := shortfall(Preflight.run)):
        print(f"jaxtrees: {message}", file=sys.stderr)
        raise SystemExit(1)
