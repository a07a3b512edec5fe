"""What every estimator that averages trees shares."""

from dataclasses import fields
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int, Shaped
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxtrees.batching.grower import Grower, key_data
from jaxtrees.batching.predictor import Predictor, join
from jaxtrees.batching.runtime import thread_count
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.settings import TreeSettings, whole


class TreeModel(BaseEstimator):
    """Grows trees with the parameters of its own that `TreeSettings` has too."""

    n_estimators: int
    n_jobs: int | None
    random_state: Any

    def tree_settings(self) -> TreeSettings:
        """How each tree is grown."""
        params = self.get_params(deep=False)
        return TreeSettings(
            **{f.name: params[f.name] for f in fields(TreeSettings) if f.name in params}
        )

    def fit(self, X: Any, y: Any) -> Self:
        """Grow the trees on features `[rows, features]` and one target per row."""
        trees, threads = whole("n_estimators", self.n_estimators, 1), thread_count(self.n_jobs)
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32])
        n_classes = None
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_, y = np.unique(y, return_inverse=True)
            self.n_classes_ = n_classes = len(self.classes_)
        else:
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        recipe = self.tree_settings().resolve(len(X), X.shape[1], n_classes)
        sets = TrainingSets.rank(X[None], y[None], threads)
        grower = Grower(sets, recipe, key_data(self._seed())[None], trees)
        self.predictor_ = Predictor(join(grower.all_batches(threads)), len(X))
        self.max_features_ = int(recipe.limits.max_features[0])
        self.n_outputs_ = 1
        return self

    def apply(self, X: Any) -> Int[np.ndarray, "rows trees"]:
        """The leaf that each row reaches in each tree, numbered from the tree's left."""
        X = self._features(X)
        return np.concatenate(list(self.predictor_.leaves(X, thread_count(self.n_jobs)))).T

    def predict_trees(self, X: Any) -> Float[np.ndarray, "trees rows *classes"]:
        """Each tree's own prediction: targets, or class probabilities in `classes_` order."""
        X = self._features(X)
        return np.concatenate(list(self.predictor_.values(X, thread_count(self.n_jobs))))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _mean(self, X: Any) -> Float[np.ndarray, "rows *classes"]:
        X = self._features(X)
        return self.predictor_.mean(X, thread_count(self.n_jobs))

    def _features(self, X: Any) -> Float[np.ndarray, "rows features"]:
        check_is_fitted(self)
        return validate_data(self, X, dtype=[np.float64, np.float32], reset=False)

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return whole("random_state", self.random_state, 0, 2**32 - 1)
        return int(check_random_state(self.random_state).randint(2**32, dtype=np.uint32))


class TreeClassifier(ClassifierMixin, TreeModel):
    """Predicts the class with the highest mean probability."""

    def predict_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """The mean of the trees' class proportions, in `classes_` order."""
        return self._mean(X)

    def predict_log_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Shaped[np.ndarray, " rows"]:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class TreeRegressor(RegressorMixin, TreeModel):
    """Predicts the mean of its trees."""

    def predict(self, X: Any) -> Float[np.ndarray, " rows"]:
        """The predicted target of each row."""
        return self._mean(X)
