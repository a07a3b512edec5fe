"""A large table's flags share columns, and its classes' trees grow on threads. No tree changes."""

import numpy as np
import pytest

from jaxtrees import GradientBoostingClassifier


@pytest.mark.parametrize("categorical", [None, [0, 3]], ids=["numbers", "categories"])
def test_the_model_is_that_of_one_plain_loop(rng, monkeypatch, categorical):
    X = np.c_[rng.integers(0, 9, (9000, 2)), rng.random((9000, 9)) < 0.3].astype(float)
    y = np.digitize(X @ rng.normal(size=11) + rng.normal(size=9000), [-1, 1])
    X[::5, 1], X[:, 2] = np.nan, np.where(X[:, 2], np.nan, 0)
    model = GradientBoostingClassifier(max_depth=2, learning_rate=0.4, n_iter_no_change=1, tol=0.01)
    model.set_params(categorical_features=categorical, n_jobs=2, random_state=0).fit(X, y)
    slots, scores = model.predictor_.forest.slots, model.validation_score_
    assert 2 < len(scores) < 100
    monkeypatch.setattr("jaxtrees.batching.boosting.BOOSTED_ROWS", 2**14)
    model.fit(X, y)
    np.testing.assert_allclose(scores, model.validation_score_, rtol=1e-12)
    for name in ("children", "feature", "threshold", "missing_left"):
        np.testing.assert_array_equal(
            getattr(slots, name), getattr(model.predictor_.forest.slots, name)
        )
