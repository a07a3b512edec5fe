from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from jaxtrees import RandomForestClassifier, load
from jaxtrees.datasets import delimited

FIT = "study=fit model.n_estimators=8 data=file data.path=train.csv data.target=y"
PREDICT = "study=predict study.saved=fit/files/model.npz data=file data.path=new.csv"


@pytest.fixture
def trained(jaxtrees, rng):
    """The training table. Its codes are text, and some of them look like numbers."""
    frame = pd.DataFrame({"x": rng.normal(size=90), "code": rng.choice(["01", "A", "B", "C"], 90)})
    frame["y"] = np.where((frame["x"] > 0) | (frame["code"] == "01"), "=yes", "no")
    frame.loc[0, "x"] = np.nan
    frame.to_csv("train.csv", index=False)
    assert jaxtrees(FIT, "fit")["feature"].tolist() == ["x", "code"]
    return frame


def test_a_saved_model_predicts_another_file_as_the_estimator_does(jaxtrees, trained):
    new = trained.query("code == '01'")
    new[["code", "x"]].assign(note="5 kg").to_csv("new.csv", index=False)
    assert jaxtrees(PREDICT)["rows_with_new_levels"].tolist() == [0]
    got = pd.read_csv("out/files/predictions.csv")
    forest = RandomForestClassifier(8, random_state=0).fit(trained[["x", "code"]], trained["y"])
    expected = forest.predict_proba(new[["x", "code"]])
    np.testing.assert_allclose(got[["p(=yes)", "p(no)"]], expected)
    assert got["row"].tolist() == list(range(2, len(new) + 2))
    assert set(got["predicted"]) == {"'=yes"}


def test_a_target_gives_scores_and_a_new_model_new_results(jaxtrees, trained):
    new = trained.assign(code=["Z", *trained["code"][1:]], x=trained["x"] + 0.5)
    new.to_csv("new.csv", index=False)
    for seed in (0, 1):
        jaxtrees(f"{FIT} seed={seed}", "fit")
        (row,) = jaxtrees(f"{PREDICT} data.target=y").itertuples()
        model, X = load("fit/files/model.npz"), new[["x", "code"]]
        assert row.accuracy == pytest.approx(model.score(X, new["y"]))
        assert row.log_loss == pytest.approx(metrics.log_loss(new["y"], model.predict_proba(X)))
        assert row.rows_with_new_levels == 1


def test_mistakes_are_named_and_leave_the_model_in_place(jaxtrees, trained):
    external = "study=fit model=external model._target_=sklearn.tree.DecisionTreeClassifier"
    for text, command, out, message in [
        ("x,Code\n1,A\n", PREDICT, "out", "no column 'code'. Did you mean 'Code'"),
        ("x,code\nlow,A\n", PREDICT, "out", "'x', row 2: 'low' is not a number"),
        ("x,code\n1,A\n", PREDICT, "fit", "would replace fit/files/model.npz"),
        ("x,code\n1,A\n", f"{PREDICT} study.saved=null", "out", "Give a value for study.saved"),
        ("x,code\n1,A\n", f"{PREDICT} study.saved=new.csv", "out", "new.csv"),
        ("", external, "out", "saves only jaxtrees' own"),
    ]:
        Path("new.csv").write_text(text)
        with pytest.raises(SystemExit, match=message):
            jaxtrees(command, out)
    assert Path("fit/files/model.npz").exists()


def test_levels_match_however_a_program_spells_them(jaxtrees):
    Path("train.csv").write_text(
        "störe,open,y\n" + "10,TRUE,1\n07,TRUE,0\n10,FALSE,0\nNA,?,0\n" * 5
    )
    jaxtrees(f"{FIT} model.bootstrap=false data.categorical=[störe,open] data.blanks=[]", "fit")
    Path("new.csv").write_text("störe,open,y\n10.0,True,1.0\n07,True,0.0\n10.0,False,0.0\n,,0\n")
    (row,) = jaxtrees(f"{PREDICT} data.target=y").itertuples()
    assert (row.accuracy, row.rows_with_new_levels) == (1, 0)
    got = pd.read_csv("out/files/predictions.csv", dtype=str)
    assert got["actual"].tolist() == got["predicted"].tolist()
    for cell, message in [("7", "no '7', but it had '07'"), ("NA", "'NA' was a level")]:
        Path("new.csv").write_text(f"störe,open\n{cell},TRUE\n")
        with pytest.raises(SystemExit, match=f"'störe', row 2: .*{message}"):
            jaxtrees(f"{PREDICT} data.blanks=null")


@pytest.mark.parametrize(
    ("cells", "keys"),
    [
        (["1.100", "2.200", "300", "400"], "data.decimal=, data.thousands=."),
        (["1,500", "2,500", "1,300", "1,400"], "data.decimal=,"),
        (["-999", "-999", "-5000", "3"], "data.blanks=-999"),
        (["02/01/2024", "03/01/2024", "01/02/2024", "01/03/2024"], "data.date_format=%d/%m/%Y"),
    ],
)
def test_the_model_remembers_how_its_file_was_read(jaxtrees, cells, keys):
    frame = pd.DataFrame({"x": cells * 10, "y": list("aabb") * 10})
    for name in ("train.csv", "new.csv"):
        frame.to_csv(name, sep=";", index=False)
    jaxtrees(f"{FIT} {keys}", "fit")
    assert jaxtrees(f"{PREDICT} data.target=y")["accuracy"].item() == 1
    frame.to_csv("new.csv", sep="\t", index=False)
    with pytest.raises(SystemExit, match="column 'x', row 2"):
        jaxtrees(f"{PREDICT} data.target=y")
    assert jaxtrees(f"{PREDICT} data.target=y {keys}")["accuracy"].item() == 1


def test_another_file_needs_keys_only_if_it_has_two_readings(jaxtrees):
    Path("train.csv").write_text("x;y\n" + "1,5;a\n-999;b\n3,5;c\n" * 10)
    jaxtrees(f"{FIT} data.decimal=, data.blanks=-999", "fit")
    Path("new.csv").write_text("x,y\n1.5,a\n3.5,c\n")
    assert jaxtrees(f"{PREDICT} data.target=y")["accuracy"].item() == 1
    pd.DataFrame({"x": [1.5, -999], "y": ["a", "b"]}).to_parquet("new.parquet")
    parquet = f"{PREDICT} data.target=y data.path=new.parquet"
    with pytest.raises(SystemExit, match=r"row 3.*two readings.*data\.blanks=-999"):
        jaxtrees(parquet)
    assert jaxtrees(f"{parquet} data.blanks=-999")["accuracy"].item() == 1
    assert jaxtrees(f"{parquet} data.blanks=null")["accuracy"].item() == 0.5


def test_one_column_that_fits_one_reading_does_not_hide_its_blanks(jaxtrees):
    Path("train.csv").write_text("x;y\n" + "1,5;a\n-999;b\n3,5;c\n" * 10)
    jaxtrees(f"{FIT} data.decimal=, data.blanks=-999", "fit")
    Path("new.csv").write_text("x,y\n1.5,a\n-999,b\n")
    with pytest.raises(SystemExit, match=r"row 3.*two readings"):
        jaxtrees(PREDICT)


@pytest.mark.parametrize("model", ["forest", "tree", "boosting", "adaboost"])
def test_importance_is_measured_on_held_out_rows(jaxtrees, rng, model):
    y = rng.integers(0, 2, 1000)
    columns = {"noise": rng.normal(size=1000), "row": range(1000)}
    columns |= {"flag": np.where(rng.random(1000) < 0.7, y, 1 - y), "y": y}
    pd.DataFrame(columns).to_csv("train.csv", index=False)
    table = jaxtrees(f"study=fit model={model} data=file data.path=train.csv data.target=y")
    table = table.set_index("feature")
    assert table["importance"].idxmax() == "flag"
    np.testing.assert_allclose(table["impurity"], load("out/files/model.npz").feature_importances_)
    if model == "forest":
        assert table["impurity"].idxmin() == "flag"


@pytest.mark.parametrize(("values", "task"), [(10, "classification"), (31, "regression")])
def test_counts_are_not_taken_for_classes(jaxtrees, values, task):
    def write(values):
        frame = pd.DataFrame({"x": range(100), "y": np.arange(100) % values})
        frame.to_csv("train.csv", index=False)
        frame.to_csv("new.csv", index=False)

    write(values)
    assert jaxtrees(FIT)["task"].item() == task
    write(26)
    with pytest.raises(SystemExit, match=r"26 different whole numbers.*data\.task=regression"):
        jaxtrees(FIT)
    assert jaxtrees(f"{FIT} data.task={task}", "fit")["task"].item() == task
    assert jaxtrees(f"{PREDICT} data.target=y")["n_test"].item() == 100


def test_pieces_give_the_whole_files_predictions_with_their_identifiers(
    jaxtrees, trained, monkeypatch
):
    keys = [f"{number:04}" for number in range(88)] + ["NA", "-7"]
    trained.assign(key=keys).to_csv("new.csv", index=False)
    command = f"{PREDICT} data.target=y data.id=key"
    whole = jaxtrees(command, "whole")
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", (300, 300))
    pd.testing.assert_frame_equal(jaxtrees(command, "pieces"), whole)
    first, second = (Path(out, "files/predictions.csv").read_text() for out in ("whole", "pieces"))
    assert first == second
    assert [line.split(",")[1] for line in first.splitlines()] == ["key", *keys]


def test_a_mistake_in_a_later_piece_leaves_no_predictions(jaxtrees, trained, monkeypatch, capsys):
    Path("new.csv").write_text("x,code\n" + "1,A\n" * 500 + "low,A\n")
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", (300, 300))
    with pytest.raises(SystemExit):
        jaxtrees(PREDICT)
    assert "'x', row 502: 'low'" in capsys.readouterr().err
    assert not Path("out/files/predictions.csv").exists()


def test_cross_validated_predictions_carry_identifiers(jaxtrees, trained):
    trained.assign(key=[f"k{row + 2}" for row in range(90)]).to_csv("train.csv", index=False)
    jaxtrees(f"{FIT.replace('=fit', '=compare')} data.id=key")
    got = pd.read_csv("out/files/predictions.csv")
    assert got["key"].tolist() == [f"k{row}" for row in got["row"]]


def test_the_order_of_day_and_month_is_kept_from_training(jaxtrees, monkeypatch):
    Path("train.csv").write_text("day,y\n" + "20/01/2024,a\n20/03/2024,b\n" * 10)
    jaxtrees(FIT, "fit")
    Path("new.csv").write_text("day,y\n04/01/2024,a\n01/04/2024,b\n")
    assert jaxtrees(f"{PREDICT} data.target=y")["accuracy"].item() == 1
    model = load("fit/files/model.npz")
    assert model.predict(pd.read_csv("new.csv")[["day"]]).tolist() == ["a", "b"]
    # A file of another form must settle the order by itself, though it may do so late.
    Path("new.csv").write_text("day;y\n" + "04/01/2024;b\n" * 100)
    with pytest.raises(SystemExit, match=r"'day', row 2: .*data\.date_format"):
        jaxtrees(PREDICT)
    Path("new.csv").write_text("day;y\n" + "04/01/2024;b\n" * 100 + "01/20/2024;a\n")
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", (300, 300))
    assert jaxtrees(f"{PREDICT} data.target=y")["accuracy"].item() == 1
