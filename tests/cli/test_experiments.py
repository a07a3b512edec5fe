"""Every named experiment, at sizes so small and so alike that most share their compiled code."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

from jaxtrees.cli import run
from jaxtrees.cli.catalogue import EXPERIMENTS

ROWS = "data.n_train=40 data.n_test=100"
SETS = "study.replicates=8 study.check_replicates=4"
VARIANCE = f"{ROWS} {SETS} model.n_estimators=8"
FOLDS = "study.folds=2 study.repeats=1"
TABLE = "data=sonar data.folder=."
WINE = f"{FOLDS} data=wine data.n_train=40 study.test_size=0.3"
ERROR = "test error, %"


@pytest.fixture
def experiment(jaxtrees, monkeypatch, rng):
    """Run one, and return our values by measure and keys. `table` and `rows` then hold the rest."""
    # The studies' own figures have tests of their own, and take longer than these fits.
    monkeypatch.setattr("jaxtrees.report.build.draw_plot", lambda *_: [])
    X = rng.normal(size=(80, 10))
    pd.DataFrame(X).add_prefix("V").assign(Class=X[:, 0] > 0).to_csv("sonar.csv", index=False)

    def start(name, command):
        start.rows = run(f"experiment={name} {command}", out="out")
        start.table = table = pd.read_csv(
            f"out/tables/{name}.csv", keep_default_na=False, na_values=""
        )
        assert Path(f"out/figures/{name}.pdf").stat().st_size > 5000
        assert f"figures/{name}.png" in Path("out/report.html").read_text("utf-8")
        assert np.isfinite(table["jaxtrees"]).all()
        keys = table.columns[: table.columns.get_loc("measure")]
        return table.set_index(["measure", *keys])["jaxtrees"].sort_index()

    return start


def test_each_experiment_has_a_test_and_a_row_in_the_manual():
    names = {file.stem for file in EXPERIMENTS.glob("*.yaml")}
    manual = (EXPERIMENTS.parent / "docs" / "experiments.md").read_text("utf-8")
    assert {name for name in names if f"| `{name}` |" not in manual} == set()
    # test_command.py runs the default one.
    assert {name for name in names if f"test_{name}" not in globals()} == {"max_features"}


@pytest.mark.parametrize("file", sorted(EXPERIMENTS.glob("*.yaml")), ids=lambda file: file.stem)
def test_published_values_name_measures_of_the_figure(file):
    config = OmegaConf.load(file)
    named = {measure for values in config.get("published", {}).values() for measure in values}
    assert named <= set(OmegaConf.select(config, "figure.y", default=()))


def test_hastie_correlation(experiment):
    ours = experiment("hastie_correlation", f"{VARIANCE} data.n_features=10 model.max_features=1,7")
    assert 0 < ours["ρ", 1] < ours["ρ", 7] < 0.3
    assert experiment.table["scikit-learn 1.10"][:2].tolist() == [0.0169, 0.0321]


def test_louppe_table(experiment):
    ours = experiment("louppe_table", f"{VARIANCE} model=forest model.max_features=1,10")
    assert ours["ρ", "forest", 1] < ours["ρ", "forest", 10]
    assert ours["bias²", "forest", 1] > ours["bias²", "forest", 10]


def test_training_size(experiment):
    ours = experiment("training_size", f"{VARIANCE} model.max_features=1,10")
    assert ours["bias²", 10, 40] < ours["bias²", 1, 40]


def test_signal_to_noise(experiment):
    ours = experiment("signal_to_noise", f"{VARIANCE} data.n_features=10 data.signal_to_noise=0.05")
    assert (ours[:, "bagging"] == 1).all()
    assert ours["variance / bagging's", "forest", 0.05] < 1


def test_dominant_feature(experiment):
    ours = experiment("dominant_feature", f"{ROWS} model.n_estimators=8 model.max_features=1,10")
    assert ours["share of roots on x1", 1] < 0.5 < ours["share of roots on x1", 10]
    assert ours["ρ", 1] < ours["ρ", 10]


def test_bagging_boosting(experiment):
    ours = experiment("bagging_boosting", VARIANCE)
    assert ours["variance", "bagged_full_trees", 8] < ours["variance", "bagged_full_trees", 1] / 2
    assert ours["bias²", "bagged_stumps", 8] == ours["bias²", "bagged_stumps", 1]
    assert ours["bias²", "boosted_stumps", 8] < 0.7 * ours["bias²", "boosted_stumps", 1]


def test_nested_spheres(experiment):
    sizes = "data.n_train=300 data.n_test=200 study.replicates=4"
    ours = experiment("nested_spheres", f"{sizes} model=adaboost")["test error rate", "adaboost"]
    assert ours[400] < 0.3 < 0.4 < ours[1]


def test_depth(experiment):
    ours = experiment("depth", f"{FOLDS} data.n_train=40 model=tree model.max_depth=1,null")
    assert ours["training rows", "tree", "null"] == pytest.approx(0, abs=1e-9)
    assert ours["training rows", "tree", "1"] > 10
    assert ours["held-out folds", "tree", "null"] > 10


def test_pruning(experiment):
    ours = experiment("pruning", f"{FOLDS} data.n_train=40 model.ccp_alpha=0.001,3.0")
    assert ours["training rows", 0.001] < 0.1 < 5 < ours["training rows", 3.0]


def test_importance_bias(experiment):
    ours = experiment("importance_bias", "study.folds=6 study.n_repeats=1 model.n_estimators=8")
    impurity = ours["share of the fall in impurity"]
    assert impurity["normal"] > impurity["4 levels"] > impurity["2 levels"]
    assert ours["held-out permutation importance"].abs().max() < 0.05


def test_breiman_table(experiment):
    ours = experiment("breiman_table", f"{TABLE} {FOLDS} model.n_estimators=8")[ERROR]
    assert ours["selection", "sonar"] < ours["one_feature", "sonar"]
    assert experiment.table["Breiman 2001"].tolist() == [15.6, 15.9, 18.0]
    chosen = experiment.rows.query("case == 'selection'")["chosen"]
    assert set(chosen) == {'{"max_features": 6}'}


def test_breiman_strength(experiment):
    sizes = "study.folds=2 model.n_estimators=8 model.max_features=1,6"
    ours = experiment("breiman_strength", f"{TABLE} {sizes}")
    assert ours["strength", 1] < ours["strength", 6]


def test_spam(experiment):
    ours = experiment("spam", f"{TABLE} {FOLDS} model.n_estimators=8 case=bagging,forest")
    assert ours[ERROR].max() < 25
    assert experiment.rows.groupby("case")["model.max_features"].first().tolist() == [1.0, "sqrt"]


def test_wine(experiment):
    ours = experiment("wine", f"{WINE} case=tree")
    assert 0.7 < ours["accuracy", "tree", "test"] < 1
    assert experiment.table.iloc[-1, -1] == "0.907 to 0.926"
    assert experiment.rows["n_test"].iloc[-1] == 54


def test_entropy_gini(experiment):
    ours = experiment("entropy_gini", f"{WINE} model=tree")[ERROR, "tree"]
    assert ours["entropy", "wine"] == pytest.approx(ours["gini", "wine"], abs=8)


def test_own_criterion(experiment):
    ours = experiment("own_criterion", f"{WINE} case=Gini,Tsallis_q2")[ERROR]
    assert ours["Tsallis_q2"] == ours["Gini"]
    assert "own_criterion.tsallis" in set(experiment.rows["model.criterion._target_"])


def test_a_command_that_changes_the_study_keeps_its_report(jaxtrees, capsys):
    bayes = "model=external model._target_=sklearn.naive_bayes.GaussianNB study=compare"
    assert len(jaxtrees(f"experiment=importance_bias {bayes} study.folds=2")) == 3
    assert "no figure importance_bias" in capsys.readouterr().out
    assert Path("out/figures/compare_scores.png").exists()


def test_a_compared_number_gets_a_curve(jaxtrees):
    tree = "model=external model._target_=sklearn.tree.DecisionTreeClassifier"
    jaxtrees(f"-m study=compare study.train_scores=true {tree} +model.max_depth=1,2,4 data=iris")
    assert [path.name for path in Path("out/figures").glob("*.png")] == ["compare_curve.png"]


def test_breimans_table_takes_a_folder_without_a_set_being_named(tmp_path):
    command = [sys.executable, "-m", "jaxtrees", "experiment=breiman_table", "data.folder=empty"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode
    assert "There is no empty" in done.stderr
