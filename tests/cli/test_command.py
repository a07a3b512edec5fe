from pathlib import Path

import hydra
import jax
import pandas as pd
import pytest
from omegaconf import OmegaConf

from jaxtrees.cli.catalogue import ROOT
from jaxtrees.evaluation.models import FAMILIES
from jaxtrees.studies import VarianceStudy

QUICK = "study.replicates=4 study.check_replicates=4 model.n_estimators=4"
SMALL = f"{QUICK} data=iris data.n_train=30"


def test_the_default_run_sweeps_an_entropy_forest(jaxtrees, tmp_path, capsys):
    table = jaxtrees(QUICK)
    assert set(table["model.criterion"]) == {"entropy"}
    assert table["features_per_node"].unique().tolist() == [1, 2, 5, 10, 30]
    assert table["n_trees"].tolist() == [1, 2, 3, 4] * 5
    assert {"data", "seed", "rho", "rho_se", "variance_predicted", "bias2", "mse"} < set(table)
    figures = {path.name for path in (tmp_path / "out" / "figures").iterdir()}
    assert {"variance_vs_trees.png", "variance_vs_rho.pdf", "components.png"} < figures
    assert "training sets of 228 rows" in capsys.readouterr().out


def test_a_sweep_over_two_keys_keeps_1_and_1_0_apart(jaxtrees):
    table = jaxtrees(f"-m {SMALL} model.max_features=1,1.0 seed=0,1").query("n_trees == 4")
    assert table["model.max_features"].tolist() == ["1", "1", "1.0", "1.0"]
    assert table["features_per_node"].tolist() == [1, 1, 4, 4]
    assert table["rho"].nunique() == 4
    pair = pd.read_csv("out/tables/paired_differences.csv").set_index("metric").loc["mse"]
    assert (pair["first"], pair["second"]) == ("max_features = 1", "max_features = 1.0")
    assert pair["difference"] == pytest.approx(table["mse"] @ [0.5, 0.5, -0.5, -0.5])
    assert "They hold for this table" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    "plug",
    [
        "model.criterion=plugins.tsallis",
        "+model.criterion._target_=plugins.tsallis",
        "model.criterion={_target_:plugins.tsallis,_partial_:true,q:2.0}",
    ],
)
def test_a_criterion_from_outside_runs_in_a_sweep(jaxtrees, plug):
    table = jaxtrees(f"-m {SMALL} {plug} model.sampler=plugins.half seed=0,1")
    expected = jaxtrees(f"-m {SMALL} model.sampler=plugins.half seed=0,1", "gini")
    assert table["tree_variance"].tolist() == pytest.approx(expected["tree_variance"], rel=0.1)


def test_a_file_whose_name_stays_text(jaxtrees, rng):
    pd.DataFrame(rng.normal(size=(80, 3)), columns=["a", "b", "@y"]).to_csv("$x^$.csv", index=False)
    table = jaxtrees(f"{QUICK} data=file data.path='$x^$.csv' data.target='@y'")
    assert set(table["n_train"]) == {32}
    assert set(table["data.target"]) == {"'@y"}
    assert table["bias2"].isna().all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("-m data=wine model.max_features=1,99", "max_features.*from 1 to 13, not 99"),
        ("data=wine +model.depht=2", "no key model.depht. Did you mean model.max_depth"),
        ("data=wine +sed=2", "Did you mean seed"),
        ("data=wine study.replicates=many", "study.replicates must be a whole number"),
        ("data=wine data.n_train=100", "at most 71"),
        ("data=friedman1 model.criterion=entropy", "For regression"),
        ("data=wine model.criterion=no.such", "model.criterion needs a _target_"),
        ("data=file", "Give a value for data.path and data.target"),
        ("data=file data.path=absent.csv data.target=y", "Cannot read absent.csv"),
        ("data=wine device=tpu", "auto, cpu or gpu"),
    ],
)
def test_a_mistake_stops_everything_before_any_work(jaxtrees, tmp_path, command, message):
    with pytest.raises(SystemExit, match=message):
        jaxtrees(command)
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
def test_a_missing_gpu_is_an_error(jaxtrees):
    with pytest.raises(SystemExit, match="finds no GPU"):
        jaxtrees("device=gpu")


def test_a_failed_job_leaves_the_others_results(jaxtrees, tmp_path, monkeypatch):
    run = VarianceStudy.run
    monkeypatch.setattr(VarianceStudy, "run", lambda s, d, m, seed, p: run(s, d, m, 1 // seed, p))
    with pytest.raises(SystemExit) as stop:
        jaxtrees(f"-m {SMALL} seed=0,1")
    assert stop.value.code == 1
    assert set(pd.read_csv(tmp_path / "out" / "results.csv")["seed"]) == {1}


def test_an_earlier_run_is_kept_and_not_mixed_in(jaxtrees, tmp_path):
    jaxtrees(f"-m {SMALL} seed=0,1")
    assert set(jaxtrees(f"{SMALL} seed=2")["seed"]) == {2}
    (earlier,) = (tmp_path / "out").glob("earlier/*/results.csv")
    assert set(pd.read_csv(earlier)["seed"]) == {0, 1}


@pytest.mark.parametrize("name", FAMILIES)
def test_model_configs_hold_the_estimators_defaults(name):
    with hydra.initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = OmegaConf.to_container(hydra.compose(overrides=[f"+model={name}"]).model)
    assert config.pop("name") == name
    for defaults in (kind().get_params() for kind in FAMILIES[name] if kind):
        assert set(defaults) - set(config) <= {
            "random_state",
            "class_weight",
            "categorical_features",
        }
        assert all(value in ("default", defaults.get(key)) for key, value in config.items())
