import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import mixed

import jaxtrees

ESTIMATORS = [
    jaxtrees.DecisionTreeClassifier(),
    jaxtrees.DecisionTreeRegressor(),
    jaxtrees.ID3Classifier(),
    jaxtrees.C45Classifier(),
    jaxtrees.DensityTree(),
    jaxtrees.RandomForestClassifier(5),
    jaxtrees.RandomForestRegressor(5),
    jaxtrees.ExtraTreesClassifier(5),
    jaxtrees.ExtraTreesRegressor(5),
    jaxtrees.AdaBoostClassifier(n_estimators=5),
    jaxtrees.GradientBoostingClassifier(n_estimators=10, learning_rate=0.5, max_depth=2),
    jaxtrees.GradientBoostingRegressor(n_estimators=10, learning_rate=0.5, max_depth=2),
]


def exceptions(estimator):
    if getattr(estimator, "bootstrap", False):
        reason = "a bootstrap of repeated rows is another random draw, as in scikit-learn"
    elif isinstance(estimator, jaxtrees.C45Classifier):
        reason = "its default min_samples_leaf=2 counts distinct rows, which repeats change"
    else:
        return {}
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=exceptions)
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [m for m in ESTIMATORS if hasattr(m, "to_sklearn")], ids=repr)
def test_to_sklearn_predicts_alike(model, rng):
    X, y = load_wine(return_X_y=True, as_frame=True)
    twin = model.set_params(random_state=0).fit(X, y).to_sklearn()
    fresh = (X + rng.normal(size=X.shape) * X.std().to_numpy()).mask(rng.random(X.shape) < 0.2)
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert type(twin).__module__.startswith("sklearn.")
    np.testing.assert_allclose(
        getattr(twin, method)(fresh), getattr(model, method)(fresh), atol=1e-12
    )
    np.testing.assert_array_equal(twin.apply(fresh), model.apply(fresh))
    np.testing.assert_allclose(twin.feature_importances_, model.feature_importances_, atol=1e-12)


def test_to_sklearn_refuses_categories():
    X, y = mixed(0)
    with pytest.raises(ValueError, match="is a category"):
        jaxtrees.DecisionTreeClassifier().fit(X, y > 2).to_sklearn()
