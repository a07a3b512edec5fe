import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock

from jaxtrees.cli import provenance
from jaxtrees.cli.job import _model
from jaxtrees.evaluation.study import Findings, Overview
from jaxtrees.studies import VarianceStudy

FILE = "data=file data.path=t.csv data.target=y data.n_train=10"
#: The command with a study that compiles nothing, and that SIGKILLs its process at seed 2.
KILLED = """
import os, signal
from jaxtrees.cli import main
from jaxtrees.studies import VarianceStudy
import test_resume
def run(study, data, model, seed, progress):
    if seed == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return test_resume.rows_of(data, seed)
VarianceStudy.run = run
main()
"""


def rows_of(data, seed):
    return Findings([{"n_train": 10, "total": float(data.table.X.sum()) / (seed + 3)}])


@pytest.fixture
def ran(jaxtrees, monkeypatch):
    """The seeds of the jobs that ran."""
    seeds = []

    def run(study, data, model, seed, progress):
        seeds.append(seed)
        return rows_of(data, seed)

    monkeypatch.setattr(VarianceStudy, "run", run)
    monkeypatch.setattr(VarianceStudy, "plots", lambda _: [])
    monkeypatch.setattr(VarianceStudy, "overview", lambda r: Overview(r.table, {"total": "total"}))
    pd.DataFrame({"x": range(40), "y": ["a", "b"] * 20}).to_csv("t.csv", index=False)
    return seeds


def test_a_killed_sweep_resumes_with_the_missing_jobs(jaxtrees, ran):
    command = f"-m {FILE} seed=0,1,2,3"
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, *command.split(), "out=out"],
        env=os.environ | {"PYTHONPATH": path},
    )
    assert killed.returncode == -signal.SIGKILL
    resumed = jaxtrees(command)
    assert ran == [2, 3]
    pd.testing.assert_frame_equal(resumed, jaxtrees(command, "whole"))
    assert not Path("out/earlier").exists()


def test_a_longer_sweep_reuses_its_jobs_in_the_new_order(jaxtrees, ran):
    jaxtrees(f"-m {FILE} seed=0,1")
    assert jaxtrees(f"-m {FILE} seed=2,1,0")["seed"].tolist() == [2, 1, 0]
    assert ran == [0, 1, 2]
    record = json.loads(next(Path("out/records").glob("*.json")).read_text())
    assert {"format", "config", "seed", "data_fingerprint", "versions", "device"} < set(record)


@pytest.mark.parametrize("change", ["data", "function", "helper", "version", "record"])
def test_results_are_not_reused_after_a_change(jaxtrees, ran, monkeypatch, capsys, change):
    Path(f"own_{change}.py").write_text(f"from q_{change} import Q\nf = lambda p: Q - p.max(-1)\n")
    Path(f"q_{change}.py").write_text("Q = 1\n")
    command = f"{FILE} model.criterion=own_{change}.f"
    jaxtrees(command)
    jaxtrees(command)
    assert ran == [0]
    (record,) = Path("out/records").glob("*.json")
    if change == "version":
        monkeypatch.setitem(provenance.versions(), "jax", "0.0")
    else:
        files = {"data": "t.csv", "function": "own_function.py", "helper": "q_helper.py"}
        with Path(files.get(change, record)).open("a") as file:
            file.write("7,a\n" if change == "data" else "R = 2\n")
    assert len(jaxtrees(command)) == 1
    assert ran == [0, 0]
    assert [path.name for path in Path("out").glob("earlier/*/records/*")] == [record.name]
    assert "Moved the results" in capsys.readouterr().err


def test_code_edited_under_a_live_process_is_not_taken_for_a_fresh_import(jaxtrees, monkeypatch):
    monkeypatch.syspath_prepend(".")
    hashes = set()
    for text, fresh in [("Q = 1", True), ("Q = 2", False), ("Q = 2", True)]:
        Path("edited.py").write_text(text)
        if fresh:
            monkeypatch.setattr(provenance, "_first_seen", {})
        hashes.add(provenance.code_hash.__wrapped__(("edited.Q",)))
    assert len(hashes) == 3


def test_a_folder_in_use_is_refused(jaxtrees, ran):
    Path("out").mkdir()
    with FileLock("out/.lock"), pytest.raises(SystemExit, match="Another run is writing"):
        jaxtrees(FILE)
    assert ran == []


def test_only_a_dotted_name_is_imported(monkeypatch):
    monkeypatch.setattr("jaxtrees.studies.Model.parameters", lambda _: ["loss", "learning_rate"])
    for rate in (0.1, 1, "0.1"):
        model = _model({"name": "any", "learning_rate": rate, "loss": "os.path.join"})
        assert model.params == {"learning_rate": rate, "loss": os.path.join}
