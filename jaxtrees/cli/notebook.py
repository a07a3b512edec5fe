"""The command as one Python call."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hydra
import pandas as pd
import pyarrow
from hydra.errors import HydraException
from rich.console import Console

from jaxtrees.base.files import checksum
from jaxtrees.cli.catalogue import ROOT, register_experiments
from jaxtrees.cli.command import expand, with_default
from jaxtrees.cli.quoting import quoted, with_quotes
from jaxtrees.cli.running import admit, cannot_write, execute, shortfall, users_modules
from jaxtrees.report.build import build_report
from jaxtrees.report.ledger import put


@users_modules()
def run(
    command: str = "",
    *,
    table: pd.DataFrame | None = None,
    out: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Run what would follow `jaxtrees` in a shell, and return the results as a table.

    It writes the same files and prints the same summary as the command does.

    Parameters
    ----------
    command : str, default=""
        Settings such as `"study=compare data=wine model=tree,forest"`, quoted as in a shell.
        Listed values are swept without `-m`, one job after another in this process. Flags and
        `hydra` settings are refused.
    table : DataFrame, default=None
        Your own data, in place of `data=file`. A copy is kept in `inputs`, in the output folder.
    out : str or path-like, default=None
        The output folder. None leaves it to the command's `out` setting.

    Returns
    -------
    DataFrame
        The rows of `results.csv`. Its `attrs["out"]` names the folder that holds the report.

    Raises
    ------
    ValueError
        For a mistake in the settings, before any job starts.
    RuntimeError
        If jobs fail, after the others have finished.

    Examples
    --------
    >>> from contextlib import redirect_stdout
    >>> from io import StringIO
    >>> from tempfile import TemporaryDirectory
    >>> from jaxtrees.cli import run
    >>> with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
    ...     results = run("study=fit data=iris model=tree", out=folder)
    >>> results.set_index("feature")["importance"].idxmax()
    'petal width (cm)'
    """
    overrides = [
        with_quotes(word) for word in shlex.split(command) if word not in ("-m", "--multirun")
    ]
    if any(word.lstrip("+~").startswith(("-", "hydra")) for word in overrides):
        raise ValueError("Flags and hydra settings, launchers included, are for the shell command.")
    if table is not None and not isinstance(table, pd.DataFrame):
        raise ValueError(f"table must be a pandas DataFrame, not {type(table).__name__}.")
    if table is not None and any(word.startswith("data.path=") for word in overrides):
        raise ValueError("Give either a table or data.path, not both.")
    overrides = with_default([*(["data=file"] if table is not None else []), *overrides])
    overrides += [] if out is None else [_path_override("out", out)]
    headline = register_experiments(overrides)
    try:
        with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
            first = hydra.compose("config", expand({}, overrides)[0], return_hydra_config=True)
            folder = Path(str(first.out))
            if table is not None:
                overrides.append(_path_override("data.path", _store(table, folder)))
            sweep = expand(first.hydra.sweeper.get("params"), overrides)
            configs = [hydra.compose("config", job) for job in sweep]
    except HydraException as error:
        raise ValueError(str(error)) from None
    command_line = ["-m"] * (len(sweep) > 1) + overrides
    with admit(configs, folder, command_line) as (admitted, jobs), _explaining_write_errors(folder):
        try:
            for number, (job, typed) in enumerate(zip(jobs, sweep, strict=True)):
                execute(job, folder, number, typed)
        finally:
            results = build_report(admitted, Console(), headline)
    if message := shortfall(admitted):
        raise RuntimeError(message)
    results.attrs["out"] = str(folder)
    return results


@contextmanager
def _explaining_write_errors(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, cannot_write(out, error)) from None


def _path_override(key: str, path: str | os.PathLike[str]) -> str:
    text = str(Path(path).expanduser()).replace("${", "\\${")  # Hydra would interpolate it.
    return f"{key}={quoted(text)}"


def _store(table: pd.DataFrame, folder: Path) -> Path:
    """Keep a copy beside the results, so that the report's command repeats them."""
    try:
        content = table.rename(columns=str).to_parquet(index=False)
    except pyarrow.ArrowException as error:
        raise ValueError(f"Each column of the table needs one type: {error}") from None
    path = folder / "inputs" / f"table_{checksum(content)[:12]}.parquet"
    put(path, content)
    return path
