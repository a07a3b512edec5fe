"""On a GPU, padding is dropped, sums have copies and batches may shrink. No bit may change."""

import jax
import numpy as np
import pandas as pd
import pytest

from jaxtrees import GradientBoostingRegressor, RandomForestClassifier
from jaxtrees.batching.program import GrowerProgram


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(5),
        GradientBoostingRegressor(loss="huber", n_estimators=5, max_depth=2),
    ],
    ids=["forest", "boosting"],
)
def test_the_gpus_plan_fits_the_cpus_model(rng, use_programs, plan_for_gpu, model):
    X = pd.DataFrame({"a": rng.normal(size=300), "b": pd.Categorical(rng.integers(0, 12, 300))})
    y = (X["a"] > 0) * 3 + X["b"].cat.codes % 3 + rng.integers(0, 2, 300)
    X.loc[::9, "a"] = np.nan
    use_programs("specialised")
    expected = model.set_params(random_state=0).fit(X, y).predictor_.forest.slots
    plan_for_gpu()
    for found, wanted in zip(model.fit(X, y).predictor_.forest.slots, expected, strict=True):
        np.testing.assert_array_equal(found, wanted)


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
