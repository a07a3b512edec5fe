"""General programs beside specialised ones, the choice between them, and users' own code."""

import subprocess
import sys
from collections import OrderedDict

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import jaxtrees
from jaxtrees import analysis, information
from jaxtrees.base import kernels, store
from jaxtrees.batching import payoff
from jaxtrees.estimators import warming


def table(rng, rows, columns, classes, kind="numbers"):
    X = rng.normal(size=(rows, columns))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=rows)
    if classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    if kind == "mixed":
        X = pd.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X.round(1))).add_prefix("x")
        X["x0"] = (X["x0"] * 3).round().astype("category")
    return X, y


def outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@pytest.mark.parametrize(
    ("model", "rows", "classes", "kind"),
    [
        (jaxtrees.RandomForestClassifier(), 3500, 6, "numbers"),
        (jaxtrees.RandomForestClassifier(criterion="entropy"), 300, 3, "mixed"),
        (jaxtrees.RandomForestRegressor(400), 100, 0, "numbers"),
        (jaxtrees.ExtraTreesRegressor(20), 300, 0, "numbers"),
        (jaxtrees.GradientBoostingClassifier(n_estimators=20, max_depth=2), 300, 3, "numbers"),
        (jaxtrees.GradientBoostingRegressor(loss="huber", max_depth=2), 300, 0, "numbers"),
    ],
    ids=str,
)
def test_both_kinds_give_the_same_bits(rng, use_programs, model, rows, classes, kind):
    X, y = table(rng, rows, 7, classes, kind)
    found = []
    for programs in ("general", "specialised"):
        use_programs(programs)
        model.set_params(random_state=0).fit(X, y)
        found.append((tuple(model.predictor_.forest.slots), outputs(model, X)))
    np.testing.assert_equal(*found)


def test_after_warming_up_new_tables_compile_nothing(rng, monkeypatch, use_programs):
    monkeypatch.setattr(warming, "WIDTHS", (16,))
    monkeypatch.setattr(warming, "_GROWN", warming._GROWN[:2])
    jaxtrees.warm_up()
    monkeypatch.setattr(kernels, "_loaded", OrderedDict())
    monkeypatch.delattr(kernels.Kernel, "_lower")
    for shape in (150, 9, 3), (2500, 180, 7), (900, 33, 2), (2200, 12, 0):
        X, y = table(rng, *shape)
        X[::9, 3] = np.nan
        forest = jaxtrees.RandomForestClassifier if shape[2] else jaxtrees.RandomForestRegressor
        model = forest(30, oob_score=True, random_state=0).fit(X, y)
        assert model.score(X, y) > 0.8 > model.oob_score_
        assert model.feature_importances_[0] > 1 / shape[1]
    X, y = table(rng, 333, 11, 5)
    forest = jaxtrees.RandomForestClassifier(30, random_state=0).fit(X, y)
    assert analysis.oob_permutation_importance(forest, X, y).importances_mean.argmax() == 0
    assert information.mutual_info_scores(X, y).argmax() == 0
    assert jaxtrees.GradientBoostingClassifier(n_estimators=30).fit(X, y).score(X, y) > 0.6


def test_a_program_is_specialised_once_that_pays(monkeypatch, tmp_path, use_programs):
    use_programs("timed")
    monkeypatch.setenv(store.VARIABLE, str(tmp_path))
    clock = [0.0]
    monkeypatch.setattr(payoff, "perf_counter", lambda: clock[0])

    def job(name, estimate, takes=0):
        choice = payoff.Payoff((name,), ("general",), estimate, 3)
        specialised = choice.specialised
        with choice.charging():
            clock[0] += takes
        return specialised

    assert job("very long", 4)
    assert [job("short", 0.4, 0.9) for _ in range(4)] == [False, False, False, True]
    assert [job("longer than it seemed", 0.1, 1.5) for _ in range(2)] == [False, True]
    # A later process loads that program, unless the job is over sooner than it would load.
    payoff._account.cache_clear()
    assert [job("short", estimate) for estimate in (0.1, 0.4)] == [False, True]


def test_a_function_is_compiled_again_once_a_value_that_it_reads_has_changed():
    X, y, now = np.arange(8.0)[:, None], np.array([0, 0, 0, 0, 1, 1, 1, 1]), {"value": 1}

    def sampler(key, y):
        return jnp.arange(len(y)) >= now["value"]

    def loss(prediction, target):
        return (prediction - now["value"] * target) ** 2

    def impurity(p):
        return now["value"] * (p * (1 - p)).sum(-1)

    for value in (1, 2, 1):
        now["value"] = value
        (tree,) = jaxtrees.RandomForestClassifier(1, sampler=sampler).fit(X, y).estimators_
        assert tree.tree_.rows[0] == 8 - value
        model = jaxtrees.DecisionTreeClassifier(criterion=impurity, min_impurity_decrease=0.7)
        assert model.fit(X, y).get_n_leaves() == value
        booster = jaxtrees.GradientBoostingRegressor(loss=loss, n_estimators=1, max_depth=1)
        assert booster.fit(X, y).baseline_ == pytest.approx(value / 2)


def test_a_first_fit_imports_only_what_it_uses():
    script = """
import sys, jaxtrees
assert "jax" not in sys.modules
jaxtrees.RandomForestClassifier(2).fit([[0], [1]], [0, 1]).predict([[0]])
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    unused = {"matplotlib", "hydra", "omegaconf", "optax", "jinja2", "openpyxl", "pandas"}
    unused |= {"pyarrow", "scipy.stats", "sklearn.ensemble", "jaxtrees.studies"}
    assert not unused & set(loaded)
