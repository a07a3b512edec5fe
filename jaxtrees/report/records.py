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
Record = dict[str, Any]


class Results(NamedTuple):
    """The rows of some jobs of a run."""

    #: A column for each config key, then the study's own. The index is the job's number.
    table: pd.DataFrame
    #: The config keys that differ between jobs.
    swept: list[str]

    @classmethod
    def of(cls, records: list[Record]) -> "Results":
        """A column that only some of the jobs have is blank for the others."""
        jobs = [record["job"] for record in records]
        # As objects, 1 and 1.0 stay apart: one feature, and all of them.
        configs = pd.DataFrame([record["config"] for record in records], jobs, dtype=object)
        rows = pd.concat([pd.DataFrame(r["rows"], [r["job"]] * len(r["rows"])) for r in records])
        values = configs.map(repr, na_action="ignore")
        # A key that only follows the data, as a default criterion does, sets no job apart.
        within = values.groupby("data").nunique().max()
        swept = [k for k in values if (values[k].nunique() if k == "data" else within[k]) > 1]
        return cls(configs.join(rows), swept)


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


def read_records(out: Path) -> list[Record]:
    """The records of a run's finished jobs, in order."""
    files = (out / RECORDS).glob("*.json")
    return sorted((json.loads(f.read_text("utf-8")) for f in files), key=lambda r: r["job"])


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
    for name in [name for name, dtype in table.dtypes.items() if dtype.kind == "O"]:
        table[name] = pd.array([inert(cell) for cell in table[name]], dtype=object)
    table.to_csv(out / TABLE, index=False)
