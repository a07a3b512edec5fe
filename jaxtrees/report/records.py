"""One JSON file per finished job, from which every table and figure is built."""

import json
import platform
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

FORMAT = 1
RECORDS, FIGURES, TABLE = "records", "figures", "results.csv"


class Results(NamedTuple):
    """The rows of all jobs of a run."""

    #: A column for each config key, then the study's own. The index is the job's number.
    table: pd.DataFrame
    #: The config keys that differ between jobs.
    swept: list[str]


def write_record(
    out: Path, job: int, config: dict[str, Any], rows: list[dict[str, Any]], device: str
) -> None:
    """Write the whole file or none of it."""
    versions = {name: version(name) for name in ("jaxtrees", "jax", "numpy")}
    record = {
        "format": FORMAT,
        "job": job,
        "config": config,
        "device": device,
        "versions": versions | {"python": platform.python_version()},
        "rows": rows,
    }
    path = out / RECORDS / f"{job}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(record, indent=1), encoding="utf-8")
    draft.replace(path)


def read_results(out: Path) -> Results | None:
    """Gather a run's records. It is None if no job has finished."""
    files = (out / RECORDS).glob("*.json")
    records = sorted((json.loads(f.read_text("utf-8")) for f in files), key=lambda r: r["job"])
    if not records:
        return None
    jobs = [record["job"] for record in records]
    # As objects, 1 and 1.0 stay apart: one feature, and all of them.
    configs = pd.DataFrame([record["config"] for record in records], jobs, dtype=object)
    rows = pd.concat([pd.DataFrame(r["rows"], [r["job"]] * len(r["rows"])) for r in records])
    swept = [key for key, column in configs.items() if column.dropna().map(repr).nunique() > 1]
    return Results(configs.join(rows), swept)


def set_aside(out: Path) -> Path | None:
    """Move an earlier run's results out of the way, and say where they went."""
    earlier = [out / name for name in (RECORDS, FIGURES, TABLE) if (out / name).exists()]
    if not earlier:
        return None
    folder = out / "earlier" / datetime.now().strftime("%Y-%m-%d_%H-%M-%S.%f")
    folder.mkdir(parents=True)
    for path in earlier:
        path.rename(folder / path.name)
    return folder


def write_table(out: Path, results: Results) -> None:
    """Write `results.csv`. Text that a spreadsheet would run as a formula gets a leading quote."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    table = results.table.copy()
    for name in table.columns[table.dtypes == object]:  # noqa: E721
        table[name] = pd.array([inert(cell) for cell in table[name]], dtype=object)
    table.to_csv(out / TABLE, index=False)
