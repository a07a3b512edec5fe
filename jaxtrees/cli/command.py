"""Check every job of a command, run them through Hydra, and report on those that finished."""

import os
import sys
import time
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import hydra
import jax
import platformdirs
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from rich.console import Console
from rich.progress import Progress, TextColumn
from rich.text import Text

from jaxtrees.cli.job import Job
from jaxtrees.report.build import build_report
from jaxtrees.report.records import set_aside, write_record

_HERE = Path(__file__).resolve().parent
#: A wheel carries `conf/` and `experiments/` in this package. A checkout has them at its top.
ROOT = _HERE if (_HERE / "conf").is_dir() else _HERE.parents[1]
#: A command that sets none of these gets the default sweep.
_CHOICES = ("-m", "--multirun", "experiment", "study", "data", "model", "model.max_features")


class Preflight(Callback):
    """Checks all jobs before the first one starts. Hydra ignores a callback's `Exception`s."""

    #: Where the results go, once the checks have passed.
    out: ClassVar[Path | None] = None

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        self._admit(config, None)

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        self._admit(config, kwargs["config_name"])

    def _admit(self, config: DictConfig, sweep_of: str | None) -> None:
        try:
            if sweep_of is None:
                Job.of(config)
            else:
                for overrides in _expand(config):
                    Job.of(hydra.compose(sweep_of, overrides))
            out = Path(str(config.out))
            out.mkdir(parents=True, exist_ok=True)
            earlier = set_aside(out)
        except (ValueError, OSError, HydraException, OmegaConfBaseException) as error:
            raise SystemExit(f"jaxtrees: {error}") from error
        except Exception as error:
            raise SystemExit(f"jaxtrees: {type(error).__name__}: {error}") from error
        if earlier:
            print(f"Moved an earlier run's results to {earlier}", file=sys.stderr)
        Preflight.out = out


def _expand(config: DictConfig) -> list[list[str]]:
    """The overrides of each job of a sweep. The command line's replace an experiment's."""
    preset = [f"{key}={value}" for key, value in (config.hydra.sweeper.get("params") or {}).items()]
    choices = {}
    for override in OverridesParser.create().parse_overrides(
        [*preset, *config.hydra.overrides.task]
    ):
        key, swept = override.get_key_element(), override.is_sweep_override()
        if swept and override.key_or_group in ("out", "data.path") and _is_one_path(override):
            raise ValueError(f"A comma splits {key} in two. Quote the path: {key}=\"'a,b'\".")
        if override.is_delete():
            choices[key] = [str(override.input_line)]
        else:
            values = (
                override.sweep_string_iterator() if swept else [override.get_value_element_as_str()]
            )
            choices[key] = [f"{key}={value}" for value in values]
    return [list(job) for job in product(*choices.values())]


def _is_one_path(override: Any) -> bool:
    return override.key_or_group == "out" or Path(override.get_value_string()).exists()


def _prepare_process() -> None:
    """A launcher's workers inherit neither JAX's config nor the import path."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        cache = platformdirs.user_cache_path("jaxtrees") / "xla"
        jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _run_job(composed: DictConfig) -> None:
    _prepare_process()
    job, context = Job.of(composed), HydraConfig.get()
    number = 0 if OmegaConf.is_missing(context.job, "num") else context.job.num
    typed = [
        text for text in context.overrides.task if not text.startswith(("out=", "experiment="))
    ]
    title, console, start = f"#{number} {' '.join(typed)}", Console(stderr=True), time.monotonic()
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with bar, jax.default_device(job.device):
        task = bar.add_task(title[:50], total=None)
        rows = job.study.run(
            job.data,
            job.model,
            job.seed,
            lambda done, of: bar.update(task, completed=done, total=of),
        )
    kind = job.device.device_kind
    write_record(Path(context.runtime.output_dir), number, job.config, rows, kind)
    seconds = time.monotonic() - start
    console.print(Text(f"{title}: {seconds:.1f} s on {kind}, with any compilation"), soft_wrap=True)


def main() -> None:
    """Run the command in `sys.argv`."""
    _prepare_process()
    given = [argument.split("=")[0].lstrip("+~") for argument in sys.argv[1:]]
    if not any(key in _CHOICES or key.startswith("-") for key in given):
        sys.argv.append("experiment=max_features")
    for file in (ROOT / "experiments").glob("*.yaml"):
        ConfigStore.instance().store(file.stem, OmegaConf.load(file), "experiment", "_global_")
    Preflight.out = None
    try:
        hydra.main(str(ROOT / "conf"), "config", version_base="1.3")(_run_job)()
    finally:
        # Hydra skips its own closing callback when a job fails.
        if Preflight.out is not None:
            build_report(Preflight.out, Console())
