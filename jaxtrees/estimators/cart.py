"""CART: binary classification and regression trees (Breiman, Friedman, Olshen and Stone 1984)."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import Bunch

from jaxtrees.base.read_only import Members
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.engine.criteria import Criterion, Impurity
from jaxtrees.engine.settings import TreeSettings
from jaxtrees.estimators.base import Classifying, Regressing
from jaxtrees.estimators.binary_trees import BinaryTreeModel, PendingFit
from jaxtrees.estimators.export import to_sklearn
from jaxtrees.estimators.single import PredictiveTree
from jaxtrees.trees.gains import impurities, split_gains
from jaxtrees.trees.pruning import weakest_links


@dataclass(repr=False, eq=False, kw_only=True)
class _DecisionTree(BinaryTreeModel, PredictiveTree):
    splitter: str = TreeSettings.splitter
    max_bins: int | None = None

    def _start_fit(self, X: TableLike, y: VectorLike, weight: VectorLike | None) -> PendingFit:
        self._check_not_member()
        return super()._start_fit(X, y, weight)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree shrinks, and its leaves' total `impurities` there."""
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        nodes, criterion = full.tree_, full._criterion
        alpha, lost = weakest_links(nodes, split_gains(nodes, criterion))[1].T
        if is_classifier(self):
            share = nodes.weight * nodes.is_leaf / nodes.weight[0]
            left = share @ impurities(nodes, criterion)
        else:
            answer = full.predict(X)
            left = np.average(
                (full.encode_targets(y, len(answer)) - answer) ** 2, weights=sample_weight
            )
        return Bunch(ccp_alphas=np.append(0, alpha), impurities=left + np.append(0, lost.cumsum()))

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn tree with the same nodes. Every column must be numeric."""
        return to_sklearn(self, "sklearn.tree:" + type(self).__name__, [self])


@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeClassifier(_DecisionTree, Classifying):
    """A classification tree, with scikit-learn's parameters and defaults.

    >>> hours, passed = [[1], [2], [3], [4], [5], [6]], ["no", "no", "no", "yes", "no", "yes"]
    >>> print(DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(hours, passed).rules())
    IF x0 <= 3.5 THEN 'no' (support 3, confidence 1)
    IF (x0 > 3.5 or missing) THEN 'yes' (support 3, confidence 0.667)
    """

    criterion: str | Impurity | Criterion = "gini"
    class_weight: dict[Any, float] | str | None = None


@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeRegressor(_DecisionTree, Regressing):
    """A regression tree, with scikit-learn's parameters and defaults."""

    criterion: str | Criterion = "squared_error"


def views(ensemble: Any, tree: Any) -> list[Any]:
    """Each tree of a fitted ensemble as a copy of `tree`, which shares the ensemble's memory."""
    names = ["schema_", "n_features_in_", "feature_names_in_", "n_outputs_"]
    names += ["max_features_", "criterion_"] + ["classes_", "n_classes_"] * is_classifier(tree)
    fitted = {name: getattr(ensemble, name) for name in names if hasattr(ensemble, name)}
    trees = [copy(tree) for _ in range(len(ensemble.predictor_))]
    for index, view in enumerate(trees):
        own = ensemble.predictor_.part(range(index, index + 1))
        vars(view).update(fitted, predictor_=own, _is_member=True)
    return Members(trees)
