"""Turn fitted trees and forests into scikit-learn's own objects, for tools such as SHAP."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.deferred import pd
from jaxtrees.estimators.base import TableModel
from jaxtrees.estimators.single import PredictiveTree
from jaxtrees.trees.gains import impurities
from jaxtrees.trees.nodes import Nodes

_CRITERIA = ("gini", "entropy", "log_loss", "squared_error")


def to_sklearn(model: TableModel, target: str, trees: Sequence[PredictiveTree]) -> BaseEstimator:
    """A fitted scikit-learn estimator of the class `target` ("module:Name") with these trees.

    It is fitted to a few dummy rows, which sets its private state. Then its trees are replaced.
    """
    check_is_fitted(model)
    for column in model.schema_.columns:
        if column.kind != "number":
            raise ValueError(
                f"to_sklearn needs numeric columns, and {column.name!r} is a {column.kind}."
            )
    y = np.repeat(model.classes_, 3) if is_classifier(model) else np.zeros(3)
    X = np.zeros((len(y), model.n_features_in_))
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(X, columns=model.feature_names_in_)
    twin = resolve_name(target)()
    shared = {k: v for k, v in model.get_params(deep=False).items() if k in twin.get_params()}
    if shared["criterion"] not in _CRITERIA:
        del shared["criterion"]
    if "n_estimators" in shared:
        twin.set_params(n_estimators=len(trees))
    twin.fit(X, y).set_params(**shared)
    for theirs, ours in zip(getattr(twin, "estimators_", [twin]), trees, strict=True):
        theirs.set_params(criterion=twin.criterion)
        theirs.tree_ = _refilled(theirs.tree_, ours.tree_, impurities(ours.tree_, ours._criterion))
    return twin


def _refilled(dummy: Any, nodes: Nodes, impurity: np.ndarray) -> Any:
    """A new scikit-learn `Tree`, like `dummy` but with these nodes."""
    kind, arguments, state = dummy.__reduce__()
    table = np.repeat(state["nodes"][:1], len(nodes))
    with np.errstate(over="ignore"):
        # scikit-learn rounds rows to float32. A row that equals a threshold must still go left.
        threshold = nodes.threshold.astype(np.float32)
    columns = {
        "left_child": nodes.children_left,
        "right_child": nodes.children_right,
        "feature": nodes.feature,
        "threshold": threshold,
        "impurity": impurity,
        "n_node_samples": nodes.rows,
        "weighted_n_node_samples": nodes.weight,
        "missing_go_to_left": np.append(nodes.default[1:], False) & ~nodes.is_leaf,
        "split_kind": np.where(nodes.is_leaf, -1, 0),
    }
    for name in set(columns) & set(table.dtype.names or ()):
        table[name] = columns[name]
    values = np.ascontiguousarray(nodes.value.reshape(len(nodes), 1, -1))
    size = {"max_depth": nodes.max_depth, "node_count": len(nodes)}
    # Only a new tree allocates room for its state. The dummy would write past its own.
    tree = kind(*arguments)
    tree.__setstate__(state | size | {"nodes": table, "values": values})
    return tree
