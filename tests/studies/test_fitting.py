import numpy as np
import pytest
from reference import assert_same_trees, trees_of
from sklearn.base import clone
from tables import mixed

from jaxtrees import DecisionTreeClassifier, RandomForestClassifier
from jaxtrees.evaluation import fitting


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_features=2),
        RandomForestClassifier(5, voting="hard"),
        RandomForestClassifier(40, class_weight="balanced", oob_score=True),
    ],
    ids=["tree", "forest", "weighted"],
)
@pytest.mark.parametrize("most_rows", [130, 10_000])
def test_sets_that_grow_together_give_the_models_of_separate_fits(
    estimator, most_rows, monkeypatch
):
    monkeypatch.setattr(fitting, "_MOST_ROWS", most_rows)
    # They differ in their rows, their levels and their number of classes.
    cases = [(60, "abc", 2), (60, "abcde", 2), (61, "ab", 2), (60, "abc", 3), (60, "xyz", 2)]
    sets = []
    for seed, (rows, levels, classes) in enumerate(cases):
        X, y = mixed(seed, rows, levels)
        sets.append((X, np.digitize(y, [1.5, 3][: classes - 1])))
    models = fitting.fit_each(estimator, sets, range(7, 12))
    for seed, (model, (X, y)) in enumerate(zip(models, sets, strict=True), 7):
        alone = clone(estimator).set_params(random_state=seed).fit(X, y)
        for ours, theirs in zip(trees_of(model), trees_of(alone), strict=True):
            assert_same_trees(ours._replace(listed=None), theirs._replace(listed=None))
        np.testing.assert_array_equal(model.predict_proba(X), alone.predict_proba(X))
        assert getattr(model, "oob_score_", 0) == getattr(alone, "oob_score_", 0)
