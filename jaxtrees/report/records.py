"""One JSON file per finished job, from which every table and figure is built."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxtrees.base.files import checksum, replacing
from jaxtrees.estimators.storage import save
from jaxtrees.evaluation.csv_files import SpooledTable, as_csv
from jaxtrees.evaluation.results import Record

FORMAT = 1
#: The folder of the records, and the name under which a failed job leaves its traceback there.
RECORDS, FAILURE = "records", "failed.txt"


def read_record(out: Path, job_id: str) -> Record | None:
    """None unless the job has finished, and its files are as it left them."""
    record = read_json(record_path(out, job_id))
    if record is None:
        return None
    known = record.get("checksums")  # Release 0.1.0 kept none.
    for name in record["files"]:
        path = record_path(out, job_id, name)
        if not path.is_file() or (known and checksum(path) != known[name]):
            return None
    return record


def write_record(out: Path, job_id: str, record: Record, files: dict[str, Any]) -> None:
    """Store a job's tables and models, and only then mark it as finished."""
    (out / RECORDS).mkdir(exist_ok=True)
    checksums = {}
    for name, content in files.items():
        path = record_path(out, job_id, name)
        if isinstance(content, pd.DataFrame):
            with replacing(path) as file:
                file.write(as_csv(content))
        elif isinstance(content, SpooledTable):
            with replacing(path) as file:
                content.copy_to(file)
        else:
            save(content, path)
        checksums[name] = checksum(path)
    write_json(record_path(out, job_id), record | {"files": list(files), "checksums": checksums})
    record_path(out, job_id, FAILURE).unlink(missing_ok=True)


def record_path(out: Path, job_id: str, name: str = "json") -> Path:
    """Where a job's record lies, or one of its files."""
    return out / RECORDS / f"{job_id}.{name}"


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write the whole file or none of it, with the number of its format."""
    text = json.dumps({"format": FORMAT, **content}, indent=1, default=np.ndarray.tolist)
    with replacing(path) as file:
        file.write(text.encode())


def read_json(path: Path) -> Record | None:
    """None if the file is absent, damaged or of another format."""
    try:
        content = json.loads(path.read_text("utf-8"))
    except OSError, ValueError:
        return None
    return content if isinstance(content, dict) and content.get("format") == FORMAT else None
