from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from sklearn.datasets import load_iris

from jaxtrees.cli import run
from jaxtrees.cli.catalogue import ROOT
from jaxtrees.cli.quoting import with_quotes
from jaxtrees.evaluation.results import Results
from jaxtrees.studies import STUDIES


def test_each_study_has_a_config_that_holds_its_defaults():
    files = (ROOT / "conf" / "study").glob("*.yaml")
    configs = {file.stem: OmegaConf.to_container(OmegaConf.load(file)) for file in files}
    assert configs == {name: asdict(study()) for name, study in STUDIES.items()}


def test_a_key_that_follows_the_data_is_not_swept():
    configs = [
        {"data": data, "model.criterion": criterion, "seed": seed}
        for data, criterion in [("wine", "gini"), ("diabetes", "squared_error")]
        for seed in (0, 1)
    ]
    records = [{"job": i, "config": c, "rows": [{"n_train": 9}]} for i, c in enumerate(configs)]
    assert Results.of(records).swept == ["data", "seed"]


def test_null_sets_a_job_apart_but_a_key_that_another_model_lacks_does_not():
    configs = [
        {"data": "wine", "model": "tree", "model.max_depth": 2},
        {"data": "wine", "model": "tree", "model.max_depth": None},
        {"data": "wine", "model": "forest", "model.max_depth": 2, "model.n_estimators": 5},
    ]
    records = [{"job": i, "config": c, "rows": [{"n_train": 9}]} for i, c in enumerate(configs)]
    assert Results.of(records).swept == ["model", "model.max_depth"]


def test_a_sweep_over_studies_reports_on_each(jaxtrees, tmp_path, capsys):
    X, y = load_iris(return_X_y=True)
    names = ["a", "b", "$x^$ [/red]", "=1+1"]
    pd.DataFrame(X, columns=names).assign(kind=y).to_csv("iris.csv", index=False)
    data = "data=file data.path=iris.csv data.target=kind data.n_train=30"
    table = jaxtrees(f"-m study=variance,selection {data} model.n_estimators=4")
    selection = table.query("study == 'selection'")
    assert set(selection["feature"][:2]) == {"$x^$ [/red]", "'=1+1"}
    assert selection["accuracy"].tolist() == pytest.approx([0.93] * 4, abs=0.06)
    assert table.query("study == 'variance'")["rho"].notna().tolist() == [True] * 4
    figures = {path.name for path in (tmp_path / "out" / "figures").iterdir()}
    assert {"components.png", "feature_ranking.png", "score_vs_features.pdf"} < figures
    assert "$x^$ [/red]" in capsys.readouterr().out


def test_seeds_add_no_evidence_on_time_ordered_folds(jaxtrees, rng):
    frame = pd.DataFrame({"t": range(80), "x": rng.normal(size=80)})
    frame.assign(y=frame["x"] + rng.normal(size=80) > 0).to_csv("t.csv", index=False)
    command = (
        "-m study=compare study.folds=3 study.time=t data=file data.path=t.csv data.target=y "
        "model=external model._target_=sklearn.naive_bayes.GaussianNB,sklearn.dummy.DummyClassifier"
    )
    pairs = []
    for seeds in ("0", "0,1,2"):
        jaxtrees(f"{command} seed={seeds}")
        pairs.append(pd.read_csv("out/tables/paired_differences.csv"))
    pd.testing.assert_frame_equal(*pairs)


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("data.target=Preis (€)", "Preis (€)"),
        ("data.drop=[Größe, b]", ["Größe", "b"]),
        ("data.decimal=,", ","),
        ("data.n_train=5", 5),
    ],
)
def test_names_need_no_quotes_for_hydra(typed, value):
    assert OverridesParser.create().parse_override(with_quotes(typed)).value() == value


@pytest.mark.parametrize("typed", ["data.drop=[a],[a,b]", "data.path=a.csv,b.csv", "out=r/${seed}"])
def test_hydras_own_syntax_is_left_alone(typed):
    assert with_quotes(typed) == typed


@pytest.mark.parametrize(
    ("command", "table", "message"),
    [
        ("", np.eye(3), "must be a pandas DataFrame"),
        ("data.path=t.csv", pd.DataFrame({"a": [1]}), "not both"),
        ("", pd.DataFrame({"mixed": [1, "a"]}), "one type.*mixed"),
    ],
)
def test_a_wrong_table_is_refused_in_a_notebook(tmp_path, command, table, message):
    with pytest.raises(ValueError, match=message):
        run(f"data.target=a {command}", table=table, out=tmp_path)
