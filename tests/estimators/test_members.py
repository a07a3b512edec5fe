import pickle

import numpy as np

from jaxtrees import RandomForestRegressor


def test_estimators_are_built_once_per_fit_and_are_not_stored(rng):
    X, y = rng.normal(size=(50, 3)), rng.normal(size=50)
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    size = len(pickle.dumps(forest))
    assert forest.estimators_ is forest.estimators_
    assert len(pickle.dumps(forest)) == size
    assert len(forest.set_params(n_estimators=2).fit(X, y).estimators_) == 2


def test_importances_of_many_runs_of_trees_are_scikit_learns(rng):
    X = rng.normal(size=(900, 3))
    forest = RandomForestRegressor(130, random_state=0).fit(X, 1e6 + X[:, 0] + X[:, 1] ** 2)
    assert len(forest.predictor_.forest.slots.rows) > 2**16
    np.testing.assert_allclose(
        forest.feature_importances_, forest.to_sklearn().feature_importances_, rtol=1e-6
    )
