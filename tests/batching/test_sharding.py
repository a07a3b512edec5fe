"""Several host devices stand in for several GPUs. JAX fixes their number when it starts."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
from reference import assert_same_trees, trees_of

from jaxtrees import RandomForestClassifier
from jaxtrees.batching import grower, payoff
from jaxtrees.cli import run
from jaxtrees.datasets import Bundled
from jaxtrees.studies import Model, VarianceStudy


def work():
    """Forests with uneven shares and with several batches per device, and a study."""
    table = Bundled(name="iris").table
    forests = [
        RandomForestClassifier(trees, oob_score=True, random_state=0, n_jobs=1).fit(
            table.X, table.y
        )
        for trees in (50, 700)
    ]
    study = VarianceStudy(replicates=6, check_replicates=4)
    return forests, study.run(Bundled(name="iris"), Model("forest", {"n_estimators": 5}))


def test_three_devices_give_one_devices_results(tmp_path):
    environment = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "3",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, __file__, tmp_path / "result"]
    subprocess.run(command, env=os.environ | environment, check=True)
    (record,) = tmp_path.glob("out/records/*.json")
    assert json.loads(record.read_text())["devices"] == ["cpu:0", "cpu:1", "cpu:2"]
    (forests, rows), busy = pickle.loads((tmp_path / "result").read_bytes())
    with jax.default_device(jax.devices("cpu")[0]):
        expected_forests, expected_rows = work()

    assert busy == {0, 1, 2}
    np.testing.assert_equal(rows, expected_rows)
    for forest, expected in zip(forests, expected_forests, strict=True):
        assert forest.oob_score_ == expected.oob_score_
        for a, b in zip(trees_of(forest), trees_of(expected), strict=True):
            assert_same_trees(a, b)


if __name__ == "__main__":
    busy, fetch = set(), grower._fetch
    grower._fetch = lambda forest, n: busy.add(forest.bounds.device.id) or fetch(forest, n)
    payoff.pays = lambda *_: True  # General programs stay on one device.
    Path(sys.argv[1]).write_bytes(pickle.dumps((work(), busy)))
    study = "study=variance study.replicates=6 study.check_replicates=4 model.n_estimators=5"
    run(f"{study} data=iris", out=Path(sys.argv[1]).with_name("out"))
