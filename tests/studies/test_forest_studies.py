from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression

from jaxtrees.datasets import Bundled, Generated
from jaxtrees.evaluation.replicates import replicates_of
from jaxtrees.studies import STUDIES, Model

LOUPPE = Generated(name="louppe_linear", n_train=50, n_test=2000, n_features=10, noise=0.0)
SMALL = replace(LOUPPE, n_test=100)
IRIS = Bundled(name="iris", n_train=30)


def run(study, data, model="forest", settings=None, **params):
    if "." in model:
        model, params = "external", params | {"_target_": f"sklearn.{model}"}
    study, model = STUDIES[study](**settings or {}), Model(model, params)
    study.check(data, model)
    return pd.DataFrame(study.run(data, model))


def sets(count):
    return {"replicates": count, "check_replicates": count}


def test_extra_trees_match_louppes_problem():
    settings = {"replicates": 600, "check_replicates": 100}
    row = run("variance", LOUPPE, "extra_trees", settings, n_estimators=16).iloc[-1]
    assert row["rho"] == pytest.approx(0.1120, rel=0.1)
    assert row["tree_variance"] == pytest.approx(3.54, rel=0.04)
    assert row["bias2"] == pytest.approx(1.37, rel=0.1)


def test_a_single_tree_has_one_row_and_no_rho():
    tree = run("variance", LOUPPE, "tree", sets(100), max_bins=256)
    peer = run("variance", LOUPPE, "tree.DecisionTreeRegressor", sets(100))
    for table in (tree, peer):
        assert table["n_trees"].tolist() == [1]
        assert table[["rho", "variance_predicted"]].isna().all(axis=None)
    for name in ("variance", "bias2", "mse"):
        assert tree[name][0] == pytest.approx(peer[name][0], rel=0.06)


def test_an_outside_mean_of_estimators_has_rho():
    ours = run("variance", LOUPPE, settings=sets(100), n_estimators=4).iloc[-1]
    theirs = run("variance", LOUPPE, "ensemble.BaggingRegressor", sets(40), n_estimators=4).iloc[-1]
    for key in ("rho", "tree_variance", "variance"):
        assert abs(ours[key] - theirs[key]) < 3.5 * np.hypot(ours[f"{key}_se"], theirs[f"{key}_se"])


def test_members_may_lack_columns_and_classes():
    options = {"n_estimators": 4, "max_features": 2, "max_samples": 3, "bootstrap": False}
    table = run(
        "variance", replace(IRIS, n_train=5), "ensemble.BaggingClassifier", sets(4), **options
    )
    assert table["n_trees"].tolist() == [1, 2, 3, 4]
    assert (table["tree_variance"] > 0).all()


def test_estimators_that_are_not_averaged_give_one_row():

    members = [("line", LinearRegression()), ("mean", DummyRegressor())]
    table = run(
        "variance", LOUPPE, "ensemble.VotingRegressor", sets(4), estimators=members, weights=[9, 1]
    )
    assert table["rho"].isna().tolist() == [True]


def test_a_staged_model_has_bias_and_variance_by_round():
    params = {"n_estimators": 6, "learning_rate": 0.5, "max_depth": 1}
    table = run("variance", LOUPPE, "ensemble.GradientBoostingRegressor", sets(20), **params)
    source = replicates_of(LOUPPE, 20, 0)
    # The seed breaks ties between features, so these must be the study's own.
    seeds = np.ravel([np.random.SeedSequence([0, r, 1]).generate_state(2) for r in range(10)])
    models = [
        GradientBoostingRegressor(**params, random_state=seed).fit(X, y)
        for seed, X, y in zip(seeds, *source.arrays(range(10)), strict=True)
    ]
    tests = [source.test(r) for r in range(10)]
    stages = [list(model.staged_predict(tests[i // 2].X)) for i, model in enumerate(models)]
    P, target = np.reshape(stages, (10, 2, 6, -1)), np.array([test.target.T for test in tests])
    np.testing.assert_allclose(table["variance"], P.var(1, ddof=1).mean((0, 2)))
    np.testing.assert_allclose(table["mse"], ((P - target[:, None]) ** 2).mean((0, 1, 3)))
    np.testing.assert_allclose(table["bias2"] + table["variance"], table["mse"])
    assert table["rho"].isna().all()


def test_the_decomposition_matches_the_published_components():
    settings = {"replicates": 300}
    row = run("decomposition", LOUPPE, settings=settings, n_estimators=16, max_features=5).iloc[0]
    assert row["bias"] == pytest.approx(1.75, rel=0.1)
    assert row["variance"] == pytest.approx(3.78, rel=0.04)
    assert row["diversity"] == pytest.approx(3.78 * (1 - 0.0963) * 15 / 16, rel=0.04)


def test_a_classifiers_decompositions_add_up_and_agree_with_scikit_learn():
    ours, theirs, tree = (
        run("decomposition", IRIS, model, {"replicates": 40}, **params)
        for model, params in [
            ("forest", {"n_estimators": 5}),
            ("ensemble.RandomForestClassifier", {"n_estimators": 5}),
            ("tree", {"max_bins": 256}),
        ]
    )
    for table in (ours, theirs, tree):
        assert table["loss_name"].tolist() == ["squared", "cross_entropy", "zero_one"]
        np.testing.assert_allclose(table.eval("bias + variance - diversity"), table["loss"])
    np.testing.assert_allclose(tree["diversity"], 0, atol=1e-12)
    for key in ("loss", "bias", "variance", "diversity"):
        error = np.hypot(ours[f"{key}_se"], theirs[f"{key}_se"])
        assert (abs(ours[key] - theirs[key]) <= 3.5 * error).all()


def test_hard_voting_reaches_the_variance_study():
    soft, hard = (
        run("variance", IRIS, settings=sets(40), n_estimators=4, max_depth=1, voting=voting).iloc[0]
        for voting in ("soft", "hard")
    )
    assert hard["mse"] == pytest.approx(2 * hard["error_rate"])
    assert hard["error_rate"] == soft["error_rate"]
    assert hard["mse"] > soft["mse"]


def test_out_of_bag_error_approaches_the_held_out_error():
    table = run("oob", replace(LOUPPE, n_train=300), n_estimators=64)
    assert table["oob_coverage"].iloc[[0, -1]].tolist() == pytest.approx([0.367, 1], abs=0.03)
    assert table["oob_error"].iloc[-1] == pytest.approx(table["test_error"].iloc[-1], rel=0.12)


def test_every_importance_finds_the_five_inputs():
    table = run("importance", replace(SMALL, n_train=300), settings={"folds": 2}, n_estimators=20)
    for column in ("impurity", "permutation", "oob_permutation"):
        assert table[column][:5].min() > 3 * table[column][5:].max()


def test_importance_with_groups_and_without_out_of_bag_rows():
    settings = {"folds": 2, "group_correlation": 0.9}
    table = run(
        "importance", Bundled(name="iris"), settings=settings, n_estimators=5, bootstrap=False
    )
    assert table["feature"][2] == "petal length (cm) + petal width (cm)"
    assert table["impurity"].sum() == pytest.approx(1)
    assert table["oob_permutation"].isna().all()


@pytest.mark.parametrize(
    ("study", "model", "settings", "message"),
    [
        ("oob", Model("extra_trees"), {}, "no out-of-bag rows"),
        ("oob", Model("tree"), {}, "needs model=forest"),
        ("strength", Model("forest"), {}, "needs class labels"),
        ("uncertainty", Model("forest", {"max_samples": 0.5}), {}, "plain bootstrap"),
        ("importance", Model("forest"), {"group_correlation": 2}, "study.group_correlation"),
        ("decomposition", Model("forest"), {"smoothing": 0}, "study.smoothing"),
        ("diversity", Model("forest", {"n_estimators": 1}), {}, "model.n_estimators"),
    ],
)
def test_mistakes_are_found_before_a_run(study, model, settings, message):
    with pytest.raises(ValueError, match=message):
        STUDIES[study](**settings).check(SMALL, model)


def test_the_uncertainty_study_grows_the_trees_that_it_needs():
    (row,) = run("uncertainty", SMALL).head(1).itertuples()
    assert (row.n_trees, row.trees_needed) == (250, 50)
    with pytest.raises(ValueError, match=r"data\.n_train to at most 10,000"):
        run("uncertainty", replace(SMALL, n_train=20_000))


@pytest.mark.parametrize(("data", "least"), [(SMALL, 0.7), (Bundled(name="iris"), 0.1)])
def test_the_error_bars_of_folds_against_the_spread_between_seeds(data, least):
    model = Model("forest", {"n_estimators": 8, "max_features": 2})
    for study, row, name in [("oob", -1, "test_error"), ("diversity", 0, "root_share")]:
        rows = pd.DataFrame(STUDIES[study]().run(data, model, seed)[row] for seed in range(30))
        assert least < rows[name].std() / np.sqrt(np.mean(rows[f"{name}_se"] ** 2)) < 1.33


def test_a_tables_folds_take_nadeau_and_bengios_correction():
    found = STUDIES["oob"]().run(Bundled(name="iris"), Model("forest", {"n_estimators": 8}))
    errors = found.estimates[-1]["test_error"].samples
    assert found[-1]["test_error_se"] == pytest.approx(errors.std(ddof=1) * (1 / 5 + 1 / 4) ** 0.5)


def test_compare_draws_each_fold_of_a_generator_afresh():
    splits = STUDIES["compare"](repeats=2)._plan(SMALL, Model("tree"), 0).splits
    assert [(len(train), len(test)) for train, test in splits] == [(50, 13)] * 10 + [(50, 100)]
    rows = np.concatenate([part for split in splits for part in split])
    assert len(set(rows)) == len(rows)


@pytest.mark.filterwarnings("ignore:.*every tree's bag")
def test_a_study_scores_a_class_that_weights_put_in_every_bag():
    table = run("oob", IRIS, n_estimators=40, class_weight={0: 30})
    assert table["oob_coverage"].iloc[-1] > 0.7
