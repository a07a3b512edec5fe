"""The plan for a GPU has other steps, sums and operations than the CPU's, and the same results."""

import jax
import numpy as np
import pandas as pd
import pytest

from jaxtrees import ExtraTreesRegressor, GradientBoostingRegressor, RandomForestClassifier
from jaxtrees.base import ops
from jaxtrees.base.context import wide_types
from jaxtrees.batching.program import GrowerProgram
from jaxtrees.engine.criteria import REGRESSION
from jaxtrees.engine.inputs import Options
from jaxtrees.engine.plan import plan_stages, pool_size


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (RandomForestClassifier(5), 300),
        (ExtraTreesRegressor(2), 100),
        (GradientBoostingRegressor(loss="huber", n_estimators=5, max_depth=2, max_bins=16), 2000),
    ],
    ids=["forest", "extra trees", "boosting"],
)
def test_the_gpus_plan_fits_the_cpus_model(rng, use_programs, plan_for_gpu, model, rows):
    X = pd.DataFrame({"a": rng.normal(size=rows), "b": pd.Categorical(rng.integers(0, 12, rows))})
    y = (X["a"] > 0) * 3 + X["b"].cat.codes % 3 + rng.integers(0, 2, rows)
    X.loc[::9, "a"] = np.nan
    expected = model.set_params(random_state=0).fit(X, y).predictor_.forest.slots
    answers = model.predict(X)
    use_programs("specialised")
    plan_for_gpu()
    for found, wanted in zip(model.fit(X, y).predictor_.forest.slots, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
    np.testing.assert_array_equal(model.predict(X), answers)


def test_the_gpus_division_rounds_as_ieee_does(rng, plan_for_gpu):
    a, b = rng.integers(1, 2**24, (2, 10**6)).astype(np.float32)
    b[::2] = rng.integers(1, 300, len(b) // 2)
    plan_for_gpu()
    with wide_types():
        np.testing.assert_array_equal(ops.divide(a, b), a / b, strict=True)


def test_exact_search_fills_its_lanes():
    options = Options(REGRESSION["squared_error"], None, None)
    medium = plan_stages(2**20, 28, 2**25, options, "gpu")[1]
    assert medium.nodes * 64 == medium.tiles * medium.width


@pytest.mark.parametrize("gigabytes", [8, 24, 80])
@pytest.mark.parametrize("classes", [2, 100])
def test_two_batches_take_at_most_half_of_a_card(monkeypatch, gigabytes, classes):
    monkeypatch.setattr("jaxtrees.engine.plan.device_memory", lambda: 0.75e9 * gigabytes)
    places = pool_size(10_000, 10**6, classes, "gpu")
    assert 0.05e9 * gigabytes < 2 * places * (100 + 8 * classes) < 0.5e9 * gigabytes


def test_a_batch_that_runs_out_of_memory_is_retried_smaller(rng, monkeypatch):
    X, y, grow = rng.normal(size=(60, 3)), rng.integers(0, 2, 60), GrowerProgram.grow
    forest = RandomForestClassifier(40, random_state=0, n_jobs=1)
    expected, room = forest.fit(X, y).predict_proba(X), 300

    def on_a_small_card(program, batch):
        if program.layout.pool > room:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")
        return grow(program, batch)

    monkeypatch.setattr(GrowerProgram, "grow", on_a_small_card)
    np.testing.assert_array_equal(forest.fit(X, y).predict_proba(X), expected)
    room = 10
    with pytest.raises(jax.errors.JaxRuntimeError, match="Out of memory"):
        forest.fit(X, y)
