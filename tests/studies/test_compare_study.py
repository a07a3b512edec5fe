import json
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import datasets, model_selection
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from jaxtrees import RandomForestClassifier
from jaxtrees.base import kernels
from jaxtrees.datasets import Bundled, File, Generated, Labelled
from jaxtrees.evaluation import pairing
from jaxtrees.evaluation.answers import answer_test_rows
from jaxtrees.evaluation.external import prepare
from jaxtrees.evaluation.results import Results
from jaxtrees.evaluation.splits import Split, Splitter
from jaxtrees.evaluation.timing import Stopwatch
from jaxtrees.studies import CompareStudy, Model

TREE = Model("external", {"_target_": "sklearn.tree.DecisionTreeClassifier"})
CLASSES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "macro_f1": "f1_macro",
    "log_loss": "neg_log_loss",
}


def external(kind):
    return Model("external", {"_target_": f"{kind.__module__}.{kind.__name__}"})


@pytest.fixture
def visits(tmp_path, rng, request):
    """A file with groups, times, blanks, and levels that some folds lack."""
    rows = getattr(request, "param", 121)
    frame = pd.DataFrame({"x[0]": rng.normal(size=rows), "ward": rng.choice(list("abcd"), rows)})
    frame["y"] = np.where(frame["ward"].isin(["a", "c"]), "ill", "well")
    frame.loc[:5, "x[0]"], frame.loc[6:8, "ward"] = np.nan, ["A", "e", None]
    frame = frame.assign(who=rng.integers(15, size=rows), day=rng.integers(30, size=rows))
    frame.to_csv(tmp_path / "t.csv", index=False)
    return File(name="file", path=str(tmp_path / "t.csv"), target="y")


@pytest.mark.parametrize(
    ("name", "kind", "scoring"),
    [
        (
            "breast_cancer",
            LinearDiscriminantAnalysis,
            CLASSES | {"recall": "recall", "auc": "roc_auc"},
        ),
        ("wine", GaussianNB, CLASSES | {"recall": "recall_macro", "auc": "roc_auc_ovr"}),
        ("diabetes", Ridge, {"mse": "neg_mean_squared_error", "r2": "r2"}),
    ],
)
def test_scores_are_those_of_cross_validate(name, kind, scoring):
    rows = pd.DataFrame(CompareStudy(folds=3, repeats=2).run(Bundled(name=name), external(kind), 7))
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    cv = model_selection.RepeatedKFold if kind is Ridge else model_selection.RepeatedStratifiedKFold
    expected = model_selection.cross_validate(
        kind(), X, y, cv=cv(n_splits=3, n_repeats=2, random_state=7), scoring=scoring
    )
    for metric in scoring:
        np.testing.assert_allclose(rows[metric], np.abs(expected[f"test_{metric}"]), rtol=1e-6)


def test_tuning_is_nested_and_never_sees_the_test_set():
    grid = {"max_depth": [1, 2, 5], "min_samples_leaf": [1, 20]}
    study = CompareStudy(folds=3, test_size=0.25, grid={"external": grid, "tree": {"a": [1]}})
    found = study.run(Bundled(name="wine"), TREE, 3)
    X, y = datasets.load_wine(return_X_y=True)
    lines = found.files["predictions.csv"]
    assert sorted(lines["row"]) == list(range(len(y)))
    assert [row["part"] for row in found] == ["cv", "cv", "cv", "test"]
    for row in found:
        test = lines.loc[lines["split"] == row["split"], "row"]
        train = np.setdiff1d(lines.loc[lines["part"] == "cv", "row"], test)
        cv = model_selection.StratifiedKFold(3, shuffle=True, random_state=3)
        search = model_selection.GridSearchCV(DecisionTreeClassifier(random_state=3), grid, cv=cv)
        assert json.loads(row["chosen"]) == search.fit(X[train], y[train]).best_params_
        assert row["accuracy"] == pytest.approx(search.score(X[test], y[test]))
    capped = CompareStudy(folds=2, grid=grid, budget=2).run(Bundled(name="wine"), TREE)
    assert capped[0]["n_settings"] == 2


def test_out_of_bag_tuning_picks_the_best_oob_score():
    study = CompareStudy(folds=2, tuning="oob", grid={"max_depth": [1, 4]})
    found = study.run(Bundled(name="wine"), Model("forest", {"n_estimators": 30}), 3)
    X, y = datasets.load_wine(return_X_y=True)
    for row, (_, lines) in zip(found, found.files["predictions.csv"].groupby("split"), strict=True):
        train = np.setdiff1d(np.arange(len(y)), lines["row"])
        forests = [
            RandomForestClassifier(30, max_depth=depth, oob_score=True, random_state=3)
            for depth in (1, 4)
        ]
        best = max(forests, key=lambda forest: forest.fit(X[train], y[train]).oob_score_)
        assert json.loads(row["chosen"]) == {"max_depth": best.max_depth}
        assert row["accuracy"] == pytest.approx(best.score(X[lines["row"]], y[lines["row"]]))


@pytest.mark.parametrize(
    ("model", "message"), [("tree", "needs model=forest"), ("extra_trees", "out-of-bag")]
)
def test_out_of_bag_tuning_needs_rows_left_out(model, message):
    with pytest.raises(ValueError, match=message):
        CompareStudy(tuning="oob", grid={"max_depth": [1, 2]}).check(
            Bundled(name="iris"), Model(model)
        )


def test_training_scores_are_those_of_cross_validate():
    found = CompareStudy(train_scores=True).run(Bundled(name="diabetes"), external(Ridge))
    cv = model_selection.KFold(5, shuffle=True, random_state=0)
    expected = model_selection.cross_validate(
        Ridge(), *datasets.load_diabetes(return_X_y=True), cv=cv, return_train_score=True
    )
    np.testing.assert_allclose(pd.DataFrame(found)["train_r2"], expected["train_score"])
    np.testing.assert_allclose(pd.DataFrame(found)["r2"], expected["test_score"])
    assert len(found.files["predictions.csv"]) == 442


@pytest.mark.parametrize("name", ["boosting", "adaboost"])
def test_boosted_models_score_as_they_do_alone(name):
    model, data = Model(name, {"n_estimators": 8, "max_depth": 1}), Bundled(name="iris")
    rows = pd.DataFrame(CompareStudy(folds=2).run(data, model))
    cv = model_selection.StratifiedKFold(2, shuffle=True, random_state=0)
    alone = model.build(True).set_params(random_state=0)
    expected = model_selection.cross_val_score(alone, data.table.X, data.table.y, cv=cv)
    np.testing.assert_allclose(rows["accuracy"], expected)
    assert rows["auc"].min() > 0.9


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", ["shuffled", "grouped", "time"])
def test_no_unit_is_on_both_sides_of_a_split(kind, seed):
    rng, rows = np.random.default_rng(seed), np.arange(200)
    unit = rows if kind == "shuffled" else rng.integers(40, size=200)
    splitter = Splitter(kind, unit, rng.integers(3, size=200) if seed % 2 else None, seed)
    final = splitter.hold_out(rows, 40)
    folds = splitter.folds(final.train, 4)
    assert abs(len(final.test) - 40) < 10
    assert not set(final.test) & set(np.concatenate([np.concatenate(fold) for fold in folds]))
    for train, test in [final, *folds, *splitter.folds(folds[-1].train, 2)]:
        assert not set(unit[train]) & set(unit[test])
        assert kind != "time" or unit[train].max() < unit[test].min()


def test_columns_of_a_file_set_groups_and_time(visits):
    lines = CompareStudy(groups="who").run(visits, TREE).files["predictions.csv"]
    assert lines.join(visits.frame, "row").groupby("who")["split"].nunique().max() == 1
    lines = CompareStudy(time="day", test_size=0.2).run(visits, TREE).files["predictions.csv"]
    lines = lines.join(visits.frame, "row")
    assert lines.sort_values("day")["split"].is_monotonic_increasing
    assert (lines["actual"] == lines["y"]).all()


def test_a_generator_trains_on_n_train_rows_and_has_a_test_set():
    data = Generated(name="friedman1", n_train=50, n_test=70, n_features=5, noise=1.0)
    rows = pd.DataFrame(CompareStudy().run(data, external(Ridge)))
    assert set(rows["n_train"]) == {50}
    assert rows.query("part == 'test'")["n_test"].tolist() == [70]


def test_batched_folds_give_the_answers_of_separate_fits(visits, monkeypatch):
    monkeypatch.setattr(kernels, "_loaded", OrderedDict())  # So there is a program to wait for.
    visits = replace(visits, drop=["who", "day"])
    table, forest, watch = visits.table, RandomForestClassifier(6, random_state=4), Stopwatch()
    splits = Splitter("shuffled", np.arange(121), table.y, 0).folds(np.arange(121), 5)
    answers = [found for found, _ in answer_test_rows(forest, table, splits, 4, watch)]
    X, y, _ = visits.examples()
    for place, (train, test) in enumerate(splits):
        expected = forest.fit(X.iloc[train], y.iloc[train]).predict_proba(X.iloc[test])
        np.testing.assert_allclose(answers[place].probability, expected)
    assert watch.compiling > 0
    assert watch.working > 0


@pytest.mark.parametrize(
    "target", ["xgboost", "lightgbm", "ensemble.HistGradientBoostingClassifier", "svm.LinearSVC"]
)
@pytest.mark.parametrize("visits", [800], indirect=True)
def test_peers_take_categories_and_blanks(visits, target):
    model = Model(
        "external", {"_target_": f"sklearn.{target}", "max_iter": 3 if "Hist" in target else 999}
    )
    if "." not in target:
        pytest.importorskip(target)
        extra = {"enable_categorical": True} if target == "xgboost" else {"verbosity": -1}
        model = Model(target, {"_target_": "default", "n_jobs": 1, "n_estimators": 9, **extra})
    rows = pd.DataFrame(CompareStudy(folds=2).run(visits, model))
    assert rows["accuracy"].mean() > 0.9


def test_encodings_are_learnt_from_training_rows_only():
    frame = pd.DataFrame({"c": ["a", "b", "a", "z"], "x": [1, 3, np.nan, 1000]})
    table = Labelled.of(frame, pd.Series([0.0, 1, 2, 3]), classify=False)
    train, test = prepare(Ridge(), table.features(np.arange(3)), table.features(np.array([3])))
    assert train.tolist() == [[1, 0, 1, 0], [0, 1, 3, 0], [1, 0, 2, 1]]
    assert test.tolist() == [[0, 0, 1000, 0]]


def test_a_class_that_training_lacks_gets_no_probability():
    table = Labelled.of(pd.DataFrame({"x": [0.0, 1, 2]}), pd.Series(["a", "b", "c"]), True)
    split = Split(np.array([0, 2]), np.array([2]))
    ((found, _),) = answer_test_rows(DecisionTreeClassifier(), table, [split], 0, Stopwatch())
    assert (found.predicted.tolist(), found.probability.tolist()) == ([2], [[0, 0, 1]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grid": {"max_dept": [1]}}, "Did you mean max_depth"),
        ({"grid": {"forrest": {"max_depth": [1]}}}, "Did you mean study.grid.forest"),
        ({"grid": {"max_depth": 3}}, "a list of values"),
        ({"metric": "mse"}, "study.metric is one of"),
        ({"groups": "whom"}, "Did you mean 'who'"),
        ({"groups": "who", "folds": 20}, "15 groups are too few"),
        ({"time": "y"}, "numbers or dates"),
        ({"positive": "sick"}, r"\['ill', 'well'\]"),
    ],
)
def test_mistakes_are_named(visits, settings, message):
    with pytest.raises(ValueError, match=message):
        CompareStudy(**settings).check(visits, TREE)


def test_differences_and_ranks(rng):
    scores, records = rng.normal(size=(2, 3, 10)) + np.array([0, 9, 20])[:, None], []
    for (data, metric), block in zip([("a", "accuracy"), ("b", "mse")], scores, strict=True):
        for (model, depth), own in zip([("tree", 1), ("tree", 2), ("id3", 1)], block, strict=True):
            config = {"data": data, "model": model, "model.max_depth": depth, "seed": 0}
            fixed = {"part": "cv", "n_train": 80, "n_test": 20, "metric": metric}
            rows = [{"split": i, metric: score, **fixed} for i, score in enumerate(own)]
            records.append({"job": len(records), "config": config, "rows": rows})
    table = pairing.named(Results.of(records))
    first = pairing.differences(table).iloc[0]
    assert (first["first"], first["second"]) == ("tree (max_depth = 1)", "tree (max_depth = 2)")
    plain = stats.ttest_rel(scores[0, 0], scores[0, 1])
    widening = np.sqrt(1 + 10 * 20 / 80)
    assert first["high"] - first["low"] == pytest.approx(
        np.ptp(plain.confidence_interval()) * widening
    )
    assert first["p_value"] == pytest.approx(2 * stats.t.cdf(plain.statistic / widening, 9))
    assert pairing.mean_ranks(table)["mean_rank"].tolist() == [2, 2, 2]
    assert pairing.mean_ranks(table.query("problem == 'b'"))["model"].iloc[-1] == "id3"
