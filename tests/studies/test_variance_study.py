import tracemalloc

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from jaxtrees import GradientBoostingRegressor, RandomForestRegressor
from jaxtrees.analysis import variance_components
from jaxtrees.datasets import Bundled, Generated
from jaxtrees.evaluation.replicates import replicates_of
from jaxtrees.studies import DecompositionStudy, Model, OutOfBagStudy, VarianceStudy

ESL = Generated(name="esl_linear", n_train=100, n_test=400, n_features=50, noise=1.0)
LOUPPE = Generated(name="louppe_linear", n_train=50, n_test=400, n_features=10, noise=0.0)
FRIEDMAN = Generated(name="friedman1", n_train=200, n_test=400, n_features=10, noise=1.0)


def run(data, replicates, seed=0, **params):
    study = VarianceStudy(replicates=replicates, check_replicates=replicates)
    return study.run(data, Model("forest", {"n_estimators": 16} | params), seed)


@pytest.mark.parametrize(
    ("data", "max_features", "rho", "tree_variance", "bias2"),
    [
        (ESL, 1, 0.0169, 2.06, 0.79),
        (ESL, 7, 0.0321, 2.05, 0.71),
        (ESL, 25, 0.0508, 2.03, 0.68),
        (ESL, 49, 0.0630, 2.03, 0.67),
        (LOUPPE, 1, 0.0460, 4.46, 2.62),
        (LOUPPE, 5, 0.0963, 3.78, 1.75),
        (LOUPPE, 10, 0.1460, 3.63, 1.63),
        (FRIEDMAN, 3, 0.0425, 15.4, 5.12),
    ],
)
def test_values_measured_with_scikit_learn(data, max_features, rho, tree_variance, bias2):
    rows = run(data, 600, max_features=max_features)
    assert [row["n_trees"] for row in rows] == [1, 2, 3, 4, 5, 6, 8, 10, 16]
    assert rows[0]["rho"] == pytest.approx(rho, rel=0.1)
    assert rows[0]["tree_variance"] == pytest.approx(tree_variance, rel=0.04)
    assert rows[0]["bias2"] == pytest.approx(bias2, rel=0.1)
    for row in rows:
        error = np.hypot(row["variance_se"], row["variance_predicted_se"])
        assert 0 < abs(row["variance"] - row["variance_predicted"]) < 4 * error
        assert row["mse"] == pytest.approx(row["bias2"] + data.noise**2 + row["variance"], rel=0.05)


@pytest.mark.parametrize("data", [LOUPPE, Bundled(name="iris", n_train=30)], ids=lambda d: d.name)
def test_error_bars_match_the_spread_between_seeds(data):
    found = []
    for seed in range(40):
        first, second = (run(data, 40, seed, max_features=m).estimates[-1] for m in (1, 4))
        found.append(
            [*first.values(), *(first[name].minus(second[name]) for name in ("rho", "mse"))]
        )
    for name, estimates in zip(
        [*first, "paired rho", "paired mse"], zip(*found, strict=True), strict=True
    ):
        means, errors = np.transpose([(estimate.mean, estimate.error) for estimate in estimates])
        if name != "bias2" or data is LOUPPE:
            assert 0.7 < means.std(ddof=1) / np.sqrt(np.mean(errors**2)) < 1.4, name


def test_classification_agrees_with_a_scikit_learn_loop():
    data = Bundled(name="iris", n_train=30)
    (X, y, *_), rng, rounds = data.table, np.random.default_rng(1), []
    for seed in range(100):
        test, *sets = rng.permutation(150).reshape(5, 30)
        forests = [
            RandomForestClassifier(8, random_state=4 * seed + i).fit(X[rows], y[rows])
            for i, rows in enumerate(sets)
        ]
        P = [[tree.predict_proba(X[test]) for tree in forest] for forest in forests]
        rounds.append(variance_components(P)[1:3])
    row = run(data, 600)[-1]
    for name, values in zip(("tree_variance", "floor"), np.transpose(rounds), strict=True):
        assert abs(row[name] - values.mean()) < 3.5 * np.hypot(row[f"{name}_se"], values.std() / 10)
    assert np.isnan(row["bias2"])
    assert row["mse"] == pytest.approx(row["bias2_plus_noise"] + row["variance"], rel=0.1)


def test_a_tables_sets_and_test_points_share_no_row():
    data = Bundled(name="diabetes")
    source = replicates_of(data, 100, 0)
    assert (source.n_test, source.n_train, source.sets_per_round) == (88, 177, 2)
    for index in range(2):
        targets = np.asarray(source.sets(range(index, index + 1)).table.y).reshape(2, -1)[:, :177]
        assert sorted([*targets.flat, *source.test(index).target.flat]) == sorted(data.table.y)
    assert set(source.test(0).target.flat) != set(source.test(1).target.flat)


def test_more_rows_than_two_disjoint_sets_allow():
    with pytest.raises(ValueError, match=r"at most 177.*overlap understates"):
        run(Bundled(name="diabetes", n_train=178), 10)


def test_results_ignore_threads_and_settings_compile_nothing(compiled):
    expected = run(LOUPPE, 100, n_jobs=1)
    compiled.clear()
    assert run(LOUPPE, 100, n_jobs=3) == expected
    run(LOUPPE, 130, 1, n_estimators=33, max_depth=3, min_samples_leaf=2, max_features=2)
    assert compiled == []


def test_memory_does_not_follow_replicates_or_trees():
    def peak(replicates, trees):
        tracemalloc.start()
        run(LOUPPE, replicates, n_estimators=trees, n_jobs=1, max_depth=2)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    run(LOUPPE, 100)
    assert peak(300, 120) < 1.5 * peak(100, 32)


def test_class_weights_are_not_ignored():
    data = Bundled(name="iris", n_train=30)
    plain, weighted = (run(data, 12, n_estimators=4, class_weight=w)[-1] for w in (None, {0: 1000}))
    assert weighted["mse"] > 2 * plain["mse"]
    assert np.isfinite(weighted["rho"])


def test_boosting_has_variance_by_round_and_no_rho():
    rows = VarianceStudy(replicates=6).run(
        LOUPPE, Model("boosting", {"n_estimators": 20, "max_depth": 2})
    )
    assert rows[-1]["n_trees"] == 20
    assert rows[-1]["variance"] > rows[0]["variance"]
    assert rows[-1]["bias2"] < rows[0]["bias2"]
    assert np.isnan(rows[-1]["rho"])


class ShiftedFit(RandomForestRegressor):
    def fit(self, X, y):
        return super().fit(X, y + 100)


class ShiftedForest(RandomForestRegressor):
    def predict(self, X):
        return super().predict(X) + 100


class ShiftedBoosting(GradientBoostingRegressor):
    def predict(self, X):
        return super().predict(X) + 100


def external(kind):
    return Model("external", {"_target_": f"{__name__}.{kind.__name__}", "n_estimators": 4})


@pytest.mark.parametrize("kind", [ShiftedFit, ShiftedForest, ShiftedBoosting])
def test_a_subclass_is_fitted_and_asked_through_its_own_methods(kind):
    mse = VarianceStudy(replicates=4).run(LOUPPE, external(kind))[-1]["mse"]
    loss = DecompositionStudy(replicates=4).run(LOUPPE, external(kind))[0]["loss"]
    assert [mse, loss] == pytest.approx([10_000] * 2, rel=0.02)


def test_a_study_of_the_trees_refuses_a_forest_that_predicts_otherwise():
    with pytest.raises(ValueError, match="other than the mean of its trees"):
        OutOfBagStudy().run(LOUPPE, external(ShiftedForest))


class AlwaysFirst(RandomForestClassifier):
    def predict(self, X):
        return np.zeros(len(X), int)


def test_a_classifiers_error_rate_is_that_of_its_own_predict():
    iris, model = Bundled(name="iris", n_train=30), external(AlwaysFirst)
    rate = VarianceStudy(replicates=8).run(iris, model)[-1]["error_rate"]
    loss = DecompositionStudy(replicates=8).run(iris, model)[-1]["loss"]
    assert [rate, loss] == pytest.approx([2 / 3] * 2, abs=0.1)
