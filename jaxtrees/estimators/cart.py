"""CART: binary classification and regression trees (Breiman, Friedman, Olshen and Stone 1984)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.read_only import Members
from jaxtrees.base.types import ClassWeight, TableLike, VectorLike
from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.settings import CriterionLike, TreeSettings
from jaxtrees.estimators.base import Classifying, Regressing, TableModel
from jaxtrees.estimators.binary_trees import BinaryTreeModel, PendingFit
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.export import to_sklearn
from jaxtrees.estimators.single import PredictiveTree
from jaxtrees.estimators.stored_form import MEMBERS
from jaxtrees.estimators.targets import check_weights
from jaxtrees.trees.gains import impurities, split_gains
from jaxtrees.trees.pruning import weakest_links


@dataclass(repr=False, eq=False, kw_only=True)
class _DecisionTree(BinaryTreeModel, PredictiveTree):
    """What the two CART estimators share.

    Parameters
    ----------
    splitter : "best" or "random"
        Whether a node tries all thresholds of a feature, or one at random as extra trees do.
    """

    splitter: str = TreeSettings.splitter
    max_bins: int | None = None

    def _start_fit(self, X: TableLike, y: VectorLike, weight: VectorLike | None) -> PendingFit:
        self._check_not_member()
        return super()._start_fit(X, y, weight)

    @documented
    def cost_complexity_pruning_path(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> Bunch:
        """Find the values of `ccp_alpha` at which the tree loses splits.

        A copy of the estimator is grown for this, and the estimator itself stays as it is.

        Returns
        -------
        Bunch
            `ccp_alphas`, rising from 0, and `impurities`, the leaves' total impurity at each.
        """
        full = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        nodes, criterion = full.tree_, full._criterion
        alpha, lost = weakest_links(nodes, split_gains(nodes, criterion))[1].T
        if is_classifier(self):
            share = nodes.weight * nodes.is_leaf / nodes.weight[0]
            unpruned = share @ impurities(nodes, criterion)
        else:
            answer = full.predict(X)
            errors = (full.encode_targets(y, len(answer)) - answer) ** 2
            unpruned = np.average(errors, weights=check_weights(sample_weight, len(errors)))
        total = unpruned + np.append(0, lost.cumsum())
        return Bunch(ccp_alphas=np.append(0, alpha), impurities=total)

    def to_sklearn(self) -> BaseEstimator:
        """Copy the tree into scikit-learn's own class, for tools such as SHAP.

        Every column must be numeric.

        Returns
        -------
        sklearn.tree.DecisionTreeClassifier or sklearn.tree.DecisionTreeRegressor
            A fitted tree with the same nodes. It compares features in float32.
        """
        return to_sklearn(self, "sklearn.tree:" + type(self).__name__)


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeClassifier(_DecisionTree, Classifying):
    """A binary classification tree: CART (Breiman, Friedman, Olshen and Stone 1984).

    Each node takes the split that lowers the impurity most, and each leaf predicts the class
    proportions of its training rows. The defaults are scikit-learn's.

    Examples
    --------
    >>> from jaxtrees import DecisionTreeClassifier
    >>> hours, passed = [[1], [2], [3], [4], [5], [6]], ["no", "no", "no", "yes", "no", "yes"]
    >>> print(DecisionTreeClassifier(max_depth=1).fit(hours, passed).rules())
    IF x0 <= 3.5 THEN 'no' (support 3, confidence 1)
    IF (x0 > 3.5 or missing) THEN 'yes' (support 3, confidence 0.667)
    """

    criterion: CriterionLike = "gini"
    class_weight: ClassWeight = None


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTreeRegressor(_DecisionTree, Regressing):
    """A binary regression tree: CART (Breiman, Friedman, Olshen and Stone 1984).

    Each node takes the split that lowers the squared error most, and each leaf predicts the mean
    target of its training rows. The defaults are scikit-learn's.

    Examples
    --------
    >>> from jaxtrees import DecisionTreeRegressor
    >>> tree = DecisionTreeRegressor(max_depth=1).fit([[1], [2], [3], [4]], [1, 2, 10, 11])
    >>> tree.predict([[0], [5]]).round(2).tolist()
    [1.5, 10.5]
    """

    criterion: str | Criterion = "squared_error"


def views[T: PredictiveTree](ensemble: TableModel, make_tree: Callable[[], T]) -> list[T]:
    """Each tree of a fitted ensemble as an estimator, which shares the ensemble's memory.

    They are built once, and kept until the next fit.
    """
    check_is_fitted(ensemble)
    if MEMBERS in vars(ensemble):
        return vars(ensemble)[MEMBERS]
    names, tree = ["schema_", "n_features_in_", "feature_names_in_", "n_outputs_"], make_tree()
    names += ["max_features_", "criterion_"]
    if is_classifier(tree):
        names += ["classes_", "n_classes_"]
    fitted = {name: getattr(ensemble, name) for name in names if hasattr(ensemble, name)}
    trees = [object.__new__(type(tree)) for _ in range(len(ensemble.predictor_))]
    for index, view in enumerate(trees):
        one_tree = ensemble.predictor_.part(range(index, index + 1))
        view.__dict__.update(vars(tree), **fitted, predictor_=one_tree, _is_member=True)
    return ensemble.__dict__.setdefault(MEMBERS, Members(trees))
