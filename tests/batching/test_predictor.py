import numpy as np
import pandas as pd
import pytest
import reference

from jaxtrees import RandomForestRegressor
from jaxtrees.batching import predictor
from jaxtrees.batching.predictor import Predictor
from jaxtrees.engine.split.level_sets import Lists, Masks


@pytest.fixture(scope="module")
def forest():
    """Trees that are long chains, so that lanes finish at very different depths."""
    X = np.random.default_rng(0).normal(size=(60, 3))
    return RandomForestRegressor(30, random_state=0).fit(X, 3.0 ** X[:, 0].argsort().argsort())


@pytest.mark.parametrize("rows", [1, 37, 129, 4099])
@pytest.mark.parametrize("kind", ["general", "specialised"])
def test_lanes_reach_the_leaves_that_a_plain_walk_does(forest, rng, use_programs, kind, rows):
    use_programs(kind)
    X = rng.normal(size=(rows, 3))
    expected = [reference.predict(tree, X) for tree in reference.trees_of(forest)]
    np.testing.assert_array_equal(forest.predict_trees(X), expected)


def test_a_gpus_blocks_give_the_same_answers_from_a_forest_that_it_cannot_hold(
    forest, rng, monkeypatch, use_programs, plan_for_gpu
):
    X = rng.normal(size=(300, 3))
    expected = forest.predict(X)
    plan_for_gpu()
    use_programs("specialised")
    monkeypatch.setattr(predictor, "device_memory", lambda: 1000)
    on_host = Predictor(forest.predictor_.forest, forest.predictor_.most_leaves)
    np.testing.assert_array_equal(on_host.mean(X), expected)
    assert all(isinstance(window.slots.value, np.ndarray) for window in on_host.windows(X))


@pytest.mark.parametrize(("levels", "kind"), [(5, Masks), (62, Masks), (63, Lists), (200, Lists)])
def test_masks_and_lists_send_every_level_where_training_did(rng, levels, kind):
    level = np.arange(-1, levels).repeat(3)
    X = pd.DataFrame({"level": pd.Categorical.from_codes(level, range(levels))})
    y = rng.permutation(levels + 1)[level].astype(float)
    model = RandomForestRegressor(40, bootstrap=False, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)
    assert all(isinstance(w.sets, kind) for w in model.predictor_.windows(np.zeros((1, 1))))
    # A level that training lacked is in no list, and so follows the missing values.
    new = pd.DataFrame({"level": pd.Categorical([levels + 7])})
    assert model.predict(new) == y[0]
