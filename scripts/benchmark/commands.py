"""Whole processes, from start to exit: scripts that fit new tables, and the command."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from cases import FILES, path_of
from timing import RSS_UNIT, table

from jaxtrees.base import store

_TABLES = """
import numpy as np
from {module} import RandomForestClassifier, RandomForestRegressor
random = np.random.default_rng(0)
def made_up(rows, columns, classes):
    X = random.normal(size=(rows, columns))
    y = X[:, 0] * X[:, 1] + X[:, 2:8].sum(1) + random.normal(size=rows)
    if classes:
        return X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    return np.where(random.random(X.shape) < 0.05, np.nan, X), y
def forest(classes=2):
    return (RandomForestClassifier if classes else RandomForestRegressor)(n_jobs=-1, random_state=0)
"""
_SCRIPTS = {
    "fit and predict five tables": """
for shape in (150, 9, 3), (700, 30, 2), (2300, 19, 7), (3200, 180, 3), (5000, 12, 0):
    X, y = made_up(*shape)
    forest(shape[2]).fit(X, y).predict(X)
""",
    "`RFE` on 569 × 120": """
from sklearn.feature_selection import RFE
RFE(forest(), n_features_to_select=5).fit(*made_up(569, 120, 2))
""",
    "`GridSearchCV`, 9 settings": """
from sklearn.model_selection import GridSearchCV
grid = {"max_features": [2, 5, 10], "min_samples_leaf": [1, 3, 10]}
GridSearchCV(forest(), grid).fit(*made_up(800, 25, 3))
""",
    "`learning_curve`": """
from sklearn.model_selection import learning_curve
learning_curve(forest(), *made_up(1800, 40, 4))
""",
}
_READ = """
import joblib, pandas
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_validate
X = pandas.read_parquet({path!r})
y, forest = X.pop({target!r}), RandomForestClassifier(n_jobs=-1)
"""
STUDIES = ("variance", "oob", "strength", "importance", "uncertainty", "decomposition")
STUDIES += ("diversity", "selection")


def _process(arguments: list[str], folder: Path) -> tuple[float, int]:
    """Seconds and peak MB, with that store. `{out}` in an argument stands for a new folder."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, *(argument.replace("{out}", out) for argument in arguments)]
        start, env = time.perf_counter(), os.environ | {store.VARIABLE: str(folder)}
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return seconds, usage.ru_maxrss * RSS_UNIT // 10**6


def _row(warm: Path, job: str, ours: list[str], peer: str | None = None) -> dict[str, Any]:
    """Once with an empty store. Then medians of three turns, each on a new copy of `warm`."""
    turns: list[list[float]] = []
    with tempfile.TemporaryDirectory() as scratch:
        cold, peak = _process(ours, Path(scratch, "empty"))
        for turn in range(3 if peer else 1):
            copy = Path(shutil.copytree(warm, Path(scratch, str(turn))))
            jobs = [ours, ours, *([["-c", peer]] if peer else [])]
            turns.append([_process(arguments, copy)[0] for arguments in jobs])
    first, again, *theirs = map(median, zip(*turns, strict=True))
    return {
        "job": job,
        "nothing stored": cold,
        "after `warm_up()`": first,
        "run again": again,
        "scikit-learn": theirs[0] if theirs else "",
        "peak MB": peak,
    }


def _command(*arguments: str) -> list[str]:
    return ["-m", "jaxtrees", "out='{out}'", *arguments]


def _file_rows(warm: Path, path: Path, target: str) -> Iterator[dict[str, Any]]:
    data = ["data=file", f"data.path='{path}'", f"data.target={target}", "model.criterion=gini"]
    read, row = _READ.format(path=str(path), target=target), partial(_row, warm)
    with tempfile.TemporaryDirectory() as kept:
        ours, theirs = f"{kept}/fit", f"{kept}/model.joblib"
        save = f"joblib.dump(forest.fit(X, y), {theirs!r})"
        yield row("`study=fit`, spambase", _command("study=fit", *data), read + save)
        _process([*_command("study=fit", *data), f"out='{ours}'"], Path(kept, "store"))
        model = f"study.saved='{next(Path(ours).rglob('model.npz'))}'"
        apply = (
            f"pandas.DataFrame(joblib.load({theirs!r}).predict_proba(X)).to_csv({kept!r} + '/p')"
        )
        yield row("`study=predict`", _command("study=predict", model, *data[:3]), read + apply)
    folds = ["study=compare", "study.folds=5", "study.repeats=1"]
    yield row("`study=compare`", _command(*folds, *data), read + "cross_validate(forest, X, y)")


def _rows(warm: Path, folder: Path | None) -> Iterator[dict[str, Any]]:
    for job, script in _SCRIPTS.items():
        ours, theirs = (_TABLES.format(module=m) + script for m in ("jaxtrees", "sklearn.ensemble"))
        yield _row(warm, job, ["-c", ours], theirs)
    if path := path_of("spambase", folder):
        yield from _file_rows(warm, path, FILES["spambase"][1])
    yield _row(warm, "`jaxtrees`, the default sweep", _command())
    for study in STUDIES:
        yield _row(warm, f"`study={study}`", _command(f"study={study}", "data=breast_cancer"))


def run(folder: Path | None) -> None:
    with tempfile.TemporaryDirectory() as warm:
        seconds, _ = _process(["-m", "jaxtrees", "warm-up"], Path(warm))
        stored = sum(path.stat().st_size for path in Path(warm).rglob("*")) / 1e6
        print(f"\n`jaxtrees warm-up` took {seconds:.0f} s, and stored {stored:.0f} MB.")
        table("Seconds for a whole process", _rows(Path(warm), folder))
