"""Turn fitted trees and forests into scikit-learn's own objects, for tools such as SHAP."""

from collections.abc import Iterator
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.deferred import pd
from jaxtrees.engine.criteria import Criterion
from jaxtrees.estimators.impurity import ImpurityModel
from jaxtrees.trees.convert import to_nodes
from jaxtrees.trees.gains import impurities
from jaxtrees.trees.nodes import Nodes

_CRITERIA = ("gini", "entropy", "log_loss", "squared_error")


def to_sklearn(model: ImpurityModel, target: str) -> BaseEstimator:
    """A fitted scikit-learn estimator of the class `target` ("module:Name") with its trees.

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
    is_forest = "n_estimators" in shared
    if is_forest:
        twin.set_params(n_estimators=1)
    twin.fit(X, y).set_params(**shared)
    dummy = twin.estimators_[0].set_params(criterion=twin.criterion) if is_forest else twin
    parts = (to_nodes(part.forest) for part in model.predictor_.parts())
    trees = [tree for nodes in parts for tree in _refilled(dummy.tree_, nodes, model._criterion)]
    members = [object.__new__(type(dummy)) for _ in trees]
    for member, tree in zip(members, trees, strict=True):
        vars(member).update(vars(dummy), tree_=tree)
    if not is_forest:
        return members[0]
    twin.estimators_ = members
    return twin


def _refilled(dummy: Any, nodes: Nodes, criterion: Criterion) -> Iterator[Any]:
    """A new scikit-learn `Tree` like `dummy` for each tree of these nodes."""
    (kind, arguments, state), root = dummy.__reduce__(), nodes.root_of
    table = np.repeat(state["nodes"][:1], len(nodes))
    with np.errstate(over="ignore"):
        # scikit-learn rounds rows to float32. A row that equals a threshold must still go left.
        threshold = nodes.threshold.astype(np.float32)
    columns = {
        "left_child": np.where(nodes.is_leaf, -1, nodes.children_left - root),
        "right_child": np.where(nodes.is_leaf, -1, nodes.children_right - root),
        "feature": nodes.feature,
        "threshold": threshold,
        "impurity": impurities(nodes, criterion),
        "n_node_samples": nodes.rows,
        "weighted_n_node_samples": nodes.weight,
        "missing_go_to_left": np.append(nodes.default[1:], False) & ~nodes.is_leaf,
        "split_kind": np.where(nodes.is_leaf, -1, 0),
    }
    for name in set(columns) & set(table.dtype.names or ()):
        table[name] = columns[name]
    values = np.ascontiguousarray(nodes.value.reshape(len(nodes), 1, -1))
    depths = np.maximum.reduceat(nodes.depth, nodes.roots).tolist()
    for (start, stop), depth in zip(
        pairwise([*nodes.roots.tolist(), len(nodes)]), depths, strict=True
    ):
        own = {"nodes": table[start:stop], "values": values[start:stop]}
        # Only a new tree allocates room for its state. The dummy would write past its own.
        tree = kind(*arguments)
        tree.__setstate__(state | own | {"max_depth": depth, "node_count": stop - start})
        yield tree
