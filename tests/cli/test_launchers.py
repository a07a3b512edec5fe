import io
import os
import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import hydra
import pandas as pd
import pytest

from jaxtrees.cli import command, devices, launchers

SWEEP = "-m study=compare study.folds=2 data=iris model=external model._target_=local.Bayes"


@pytest.mark.parametrize(
    ("launcher", "plugin"), [("parallel", "joblib"), ("slurm_local", "submitit")]
)
def test_a_launcher_gives_the_serial_results(jaxtrees, launcher, plugin):
    pytest.importorskip(f"hydra_plugins.hydra_{plugin}_launcher")
    Path("local.py").write_text("from sklearn.naive_bayes import GaussianNB as Bayes\n")
    launched = jaxtrees(f"{SWEEP} hydra/launcher={launcher}", "launched")
    serial = jaxtrees(SWEEP).filter(regex="^(?!.*_seconds)")
    pd.testing.assert_frame_equal(launched[serial.columns], serial)
    ours, theirs = ({p.name for p in Path(out).glob("records/*")} for out in ("out", "launched"))
    assert ours == theirs


def test_the_slurm_config_composes():
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    overrides = ["hydra/launcher=slurm", "hydra.launcher.partition=gpu"]
    with hydra.initialize_config_dir(str(command.ROOT / "conf"), version_base="1.3"):
        launcher = hydra.compose("config", overrides, return_hydra_config=True).hydra.launcher
    assert launcher._target_.endswith("SlurmLauncher")
    assert (launcher.partition, launcher.cpus_per_task) == ("gpu", 4)


def test_a_launcher_that_cannot_act_is_refused(jaxtrees, monkeypatch):
    monkeypatch.setattr(launchers, "find_spec", lambda _: True)
    with pytest.raises(SystemExit, match="add -m"):
        jaxtrees("data=iris hydra/launcher=slurm")
    monkeypatch.setattr(launchers, "find_spec", lambda _: None)
    with pytest.raises(SystemExit, match=r"jaxtrees\[joblib\]"):
        jaxtrees("-m data=iris hydra/launcher=parallel")


def test_a_batch_jobs_ascii_locale_loses_no_summary(jaxtrees, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(log := io.BytesIO(), "ascii"))
    jaxtrees(SWEEP.replace("local.Bayes", "sklearn.naive_bayes.GaussianNB"))
    assert b"GaussianNB" in log.getvalue()


def test_help_lists_every_experiment(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["jaxtrees", "--help"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(SystemExit) as stop:
        command.main()
    assert stop.value.code == 0
    text = " ".join(capsys.readouterr().out.split())
    for file in (command.ROOT / "experiments").glob("*.yaml"):
        opening = file.read_text("utf-8").splitlines()[0].split()[1:3]
        assert " ".join([file.stem, *opening]) in text


def test_jobs_that_run_at_once_take_turns_at_the_devices(tmp_path, monkeypatch):
    taken = []
    monkeypatch.setattr(devices.jax, "default_device", lambda d: nullcontext(taken.append(d)))
    with devices.using_one(["a", "b"], tmp_path):
        with devices.using_one(["a", "b"], tmp_path), devices.using_one(["a", "b"], tmp_path):
            pass
        with devices.using_one(["a", "b"], tmp_path):
            pass
    assert taken == ["a", "b", "a", "b"]


def test_a_local_job_sees_the_commands_cards_and_reserves_none(jaxtrees, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    Path("local.py").write_text(
        "import os, pathlib\n"
        "from sklearn.naive_bayes import GaussianNB as Bayes\n"
        "names = 'CUDA_VISIBLE_DEVICES', 'XLA_PYTHON_CLIENT_PREALLOCATE'\n"
        "pathlib.Path('seen').write_text(' '.join(map(os.environ.get, names)))\n"
    )
    monkeypatch.delitem(sys.modules, "local", raising=False)
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES="2,3"):
        jaxtrees(f"{SWEEP} hydra/launcher=slurm_local")
    assert Path("seen").read_text() == "2,3 false"
