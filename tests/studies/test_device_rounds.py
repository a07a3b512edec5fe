"""On a GPU a study's rounds stay on the device. They must give what the host's route gives."""

from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest

from jaxtrees.batching.grower import Grower
from jaxtrees.datasets import Bundled, Generated
from jaxtrees.datasets.generators import PROBLEMS
from jaxtrees.evaluation import device_rounds
from jaxtrees.evaluation.replicates import Draws
from jaxtrees.studies import DecompositionStudy, Model, VarianceStudy

LINEAR = Generated(name="esl_linear", n_train=8, n_test=9, n_features=5, noise=1.0)
VARIANCE = VarianceStudy(replicates=6, check_replicates=4)


def _rows(study, data, **params):
    return pd.DataFrame(study.run(data, Model("forest", {"n_estimators": 7} | params)))


@pytest.mark.parametrize(
    ("study", "data", "params"),
    [
        (VARIANCE, LINEAR, {}),
        (DecompositionStudy(replicates=6), Bundled(name="iris", n_train=8), {"voting": "hard"}),
    ],
    ids=["generator", "table"],
)
def test_rounds_on_the_device_agree_with_the_hosts(monkeypatch, plan_for_gpu, study, data, params):
    expected = _rows(study, data, **params)
    plan_for_gpu()
    monkeypatch.delattr(Grower, "batches")  # No tree may come to the host.
    monkeypatch.setattr(device_rounds.DeviceRounds, "most", 2)  # The last task is padded.
    pd.testing.assert_frame_equal(_rows(study, data, **params), expected, rtol=1e-9)


def test_steps_of_over_2_to_the_16_nodes_grow_the_same_trees(plan_for_gpu):
    data = replace(LINEAR, n_train=4)
    expected = _rows(VARIANCE, data, n_estimators=4000)
    plan_for_gpu()
    pd.testing.assert_frame_equal(_rows(VARIANCE, data, n_estimators=4000), expected, rtol=1e-9)


def test_a_sweep_shares_its_rows_and_programs(monkeypatch, plan_for_gpu, compiled):
    plan_for_gpu()
    monkeypatch.setattr(device_rounds.DeviceRounds, "most", 5)
    first = _rows(VARIANCE, LINEAR, max_features=1)
    compiled.clear()
    monkeypatch.delattr(device_rounds, "_draw")
    second = _rows(VARIANCE, replace(LINEAR), max_features=4, min_samples_leaf=2)
    assert not compiled
    assert first["tree_variance"][0] > second["tree_variance"][0]


def test_rounds_that_run_out_of_memory_are_streamed(monkeypatch):
    def fail(*_):
        raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory")

    expected = _rows(VARIANCE, LINEAR)
    monkeypatch.setattr("jaxtrees.evaluation.ensembles.platform", lambda: "gpu")
    monkeypatch.setattr(device_rounds.DeviceRounds, "run", fail)
    pd.testing.assert_frame_equal(_rows(VARIANCE, LINEAR), expected)


@pytest.mark.parametrize("name", PROBLEMS)
def test_every_generator_draws_the_same_rows_in_a_kernel(name):
    data = replace(LINEAR, name=name, noise=0.25)
    sets, test = device_rounds._draw(data, 2, 3, np.arange(4, 6))
    source = Draws(data, 3, 2)
    expected = *source.arrays(range(4, 6)), *source.test(5)
    for found, wanted in zip((*sets, test.X[1], test.target[1]), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-12)
