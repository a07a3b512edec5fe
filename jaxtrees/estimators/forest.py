"""Forests: presets of one grower that differ in how rows and thresholds are drawn."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.arguments import whole
from jaxtrees.engine.criteria import Criterion, Impurity
from jaxtrees.engine.sampling import Sampler
from jaxtrees.estimators.base import Classifying, Regressing
from jaxtrees.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtrees.estimators.export import to_sklearn
from jaxtrees.estimators.grown import GrownModel
from jaxtrees.trees.convert import to_nodes
from jaxtrees.trees.gains import importances

#: What a forest's trees inherit from it.
_SHARED = (
    "schema_",
    "n_features_in_",
    "feature_names_in_",
    "classes_",
    "n_classes_",
    "n_outputs_",
    "max_features_",
)


@dataclass(repr=False, eq=False)
class BaseForest(GrownModel):
    """The mean of many trees."""

    splitter: ClassVar[str] = "best"

    n_estimators: int = 100
    _: KW_ONLY
    max_bins: int | None = 256
    bootstrap: bool = True
    max_samples: int | float | None = None
    sampler: Sampler | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on a table `[rows, features]` and one target per row."""
        trees = whole("n_estimators", self.n_estimators, 1)
        data = self._learn(X, y, sample_weight, self.categorical_features)
        self._grow(self._grower(data, trees, self._seed(), together=32))
        return self

    @property
    def estimators_(self) -> list[Any]:
        """Each tree as an estimator of its own, which shares the forest's memory."""
        check_is_fitted(self)
        kind = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        params = {name: getattr(self, name) for name in kind().get_params()}
        fitted = {name: getattr(self, name) for name in _SHARED if hasattr(self, name)}
        trees: list[Any] = [kind(**params) for _ in range(len(self.predictor_))]
        for index, tree in enumerate(trees):
            vars(tree).update(fitted, predictor_=self.predictor_.part(range(index, index + 1)))
        return trees

    @property
    def feature_importances_(self) -> Float[np.ndarray, " features"]:
        """Each feature's share of the fall in impurity, averaged over the trees."""
        check_is_fitted(self)
        total, criterion = np.zeros(self.n_features_in_), self._criterion
        for part in self.predictor_.parts():
            total += importances(to_nodes(part.forest), criterion, len(total)).sum(0)
        return total / (total.sum() or 1)

    def predict_trees(self, X: Any) -> Float[np.ndarray, "trees rows *classes"]:
        """Each tree's own prediction: targets, or class probabilities in `classes_` order."""
        X = self.encode(X)
        return np.concatenate(list(self.predictor_.values(X, self._threads)))

    def apply(self, X: Any) -> Int[np.ndarray, "rows trees"]:
        """The leaf that each row reaches in each tree, as a node of that tree's `tree_`."""
        X, numbers = self.encode(X), []
        for part in self.predictor_.parts():
            nodes = to_nodes(part.forest)
            first = np.asarray(part.forest.bounds)[:-1, None]
            slot = np.concatenate(list(part.leaves(X, self._threads))) + first
            numbers.append(
                np.flatnonzero(nodes.is_leaf)[slot] - np.flatnonzero(nodes.parent < 0)[:, None]
            )
        return np.concatenate(numbers).T

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, Int[np.ndarray, " trees+1"]]:
        """The trees' `decision_path`s side by side, and the column at which each starts."""
        paths = [tree.decision_path(X) for tree in self.estimators_]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn forest with the same trees. Every column must be numeric."""
        family = "RandomForest" if self.splitter == "best" else "ExtraTrees"
        role = "Classifier" if is_classifier(self) else "Regressor"
        return to_sklearn(self, f"sklearn.ensemble:{family}{role}", self.estimators_)


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(BaseForest, Classifying):
    """Breiman's random forest, with scikit-learn's parameters and defaults.

    It also takes `max_bins`, `feature_weights`, a `sampler`, and a function as `criterion`.
    `n_jobs=None` uses every core.

    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[0.2], [2.9]]).tolist()
    ['low', 'high']
    """

    criterion: str | Impurity | Criterion = "gini"
    max_features: int | float | str | None = "sqrt"
    class_weight: dict[Any, float] | str | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(BaseForest, Regressing):
    """A random forest for one numeric target. See `RandomForestClassifier`."""

    criterion: str | Criterion = "squared_error"
    max_features: int | float | str | None = 1.0


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesClassifier(RandomForestClassifier):
    """Extremely randomised trees (Geurts, Ernst and Wehenkel 2006): all rows, random thresholds."""

    splitter: ClassVar[str] = "random"
    bootstrap: bool = False


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesRegressor(RandomForestRegressor):
    """Extremely randomised trees for one numeric target."""

    splitter: ClassVar[str] = "random"
    bootstrap: bool = False
