import pandas as pd
import pytest
from sklearn.datasets import load_iris


def figures(tmp_path):
    return {path.stem for path in (tmp_path / "out" / "figures").glob("*.png")}


def test_each_study_of_a_forest_has_rows_and_a_figure(jaxtrees, tmp_path, capsys):
    X, y = load_iris(return_X_y=True)
    names = ["a", "b", "$x^$ [/red]", "d"]
    pd.DataFrame(X, columns=names).assign(kind=y).to_csv("iris.csv", index=False)
    data = "data=file data.path=iris.csv data.target=kind data.n_train=30"
    studies = "oob,strength,importance,uncertainty,decomposition,diversity"
    table = jaxtrees(f"-m study={studies} {data} model=bagging model.n_estimators=30")
    rows = dict(list(table.groupby("study")))
    assert set(table["n_train"]) == {30}
    assert set(table["features_per_node"].dropna()) == {4}
    assert (rows["strength"]["oob_error"] < rows["strength"]["bound"]).all()
    assert rows["diversity"]["root_share"].sum() == pytest.approx(1)
    assert rows["diversity"]["agreement"].count() == 25 * 24 / 2
    points = rows["uncertainty"]
    assert points["jackknife_variance"].equals(points["jackknife_unclipped"].clip(0))
    assert points["prediction"].mean() > 0.8
    expected = {"oob_error", "strength_correlation", *studies.split(",")[2:]}
    expected |= {"tree_agreement", "jackknife_variance"}
    assert figures(tmp_path) == expected
    assert "[/red]" in capsys.readouterr().out


def test_the_variance_figures_cope_with_a_blank_rho(jaxtrees, tmp_path):
    model = "model=external model._target_=sklearn.ensemble.GradientBoostingRegressor"
    table = jaxtrees(f"data=louppe_linear {model} +model.n_estimators=4 study.replicates=4")
    assert table["rho"].isna().tolist() == [True] * 4
    assert figures(tmp_path) == {"variance_vs_trees", "components", "bias_variance_by_round"}
