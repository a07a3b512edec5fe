"""Reading and pruning a single tree, whichever way it was grown."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.arguments import as_int
from jaxtrees.batching.predictor import Predictor
from jaxtrees.estimators.base import TableModel
from jaxtrees.estimators.impurity import ImpurityModel
from jaxtrees.estimators.targets import check_weights
from jaxtrees.trees.convert import node_of_slot, to_forest, to_nodes
from jaxtrees.trees.gains import importances
from jaxtrees.trees.nodes import Nodes
from jaxtrees.trees.pruning import prune_by_cost
from jaxtrees.trees.rules import Reader, Rules


class SingleTree(TableModel):
    """A fitted model has its nodes in `tree_`, numbered in preorder."""

    #: Whether this is one of an ensemble's `estimators_`.
    _is_member = False

    @cached_property
    def tree_(self) -> Nodes:
        """The nodes, in preorder: a read-only view of the stored tree."""
        check_is_fitted(self)
        return self._view(to_nodes(self.predictor_.forest))

    def _view(self, binary: Nodes) -> Nodes:
        """The tree as it was grown, from the stored one, whose splits are all binary."""
        return binary

    def __setattr__(self, name: str, value: object) -> None:
        if name == "tree_":
            raise AttributeError("tree_ is a read-only view. Only fit and prune change a tree.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """A copy of an ensemble's tree stands alone."""
        state = super().__getstate__()
        return {key: state[key] for key in state if key not in ("_is_member", "tree_")}

    def _check_not_member(self) -> None:
        if self._is_member:
            raise TypeError(
                "This tree is a read-only view of an ensemble, which would ignore the change. "
                "copy.copy(tree) is a tree of your own."
            )

    def get_depth(self) -> int:
        """The most splits on a path from the root."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        return self.tree_.n_leaves

    def apply(self, X: Any) -> Int[np.ndarray, " rows"]:
        """The node that answers for each row: a leaf, or a multiway split that lacks its level."""
        X = self.encode(X)
        return node_of_slot(self.tree_)[next(self.predictor_.leaves(X, self._threads))[0]]

    def decision_path(self, X: Any) -> sparse.csr_matrix:
        """A sparse `[rows, nodes]` matrix with a 1 for each node that a row passes."""
        node = self.apply(X)
        ends = (self.tree_.depth[node] + 1).cumsum()
        path, place = np.empty(ends[-1], int), ends - 1
        while len(node):
            path[place] = node
            below_root = node > 0
            node, place = node[below_root], place[below_root] - 1
            node = self.tree_.parent[node]
        parts = np.ones_like(path), path, np.append(0, ends)
        return sparse.csr_matrix(parts, shape=(len(ends), len(self.tree_)))

    def rules(self) -> Rules:
        """A list of one IF-THEN rule per leaf. Print it to read them."""
        return self._reader.rules()

    def to_text(self, max_depth: int | None = None) -> str:
        """The tree as an indented outline."""
        return "\n".join(self._reader.outline(_depth(max_depth)))

    def to_dot(self, max_depth: int | None = None) -> str:
        """The tree in Graphviz's DOT language."""
        from jaxtrees.trees.drawing import to_dot

        return to_dot(self._reader, _depth(max_depth))

    def plot(self, max_depth: int | None = 4, ax: Any = None) -> Any:
        """Draw the tree with matplotlib, and return the axes."""
        from jaxtrees.trees.drawing import plot_tree

        return plot_tree(self._reader, _depth(max_depth), ax)

    def _keep(self, nodes: Nodes, rows: int) -> None:
        """Store these nodes, and forget what was measured on the tree before."""
        for name in ("tree_", "importances_"):
            vars(self).pop(name, None)
        self.predictor_ = Predictor(to_forest(nodes, bool(self.schema_.levels.any())), rows)

    @property
    def _reader(self) -> Reader:
        return Reader(self.tree_, self.schema_, getattr(self, "classes_", None))


class PredictiveTree(SingleTree, ImpurityModel):
    """A single tree that was fitted to targets."""

    @cached_property
    def importances_(self) -> Float[np.ndarray, " features"]:
        """What `feature_importances_` gives. It is measured on first use, and then kept."""
        return importances(self.tree_, self._criterion, self.n_features_in_)[0]

    def prune(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Reduced-error pruning, in place: undo each split that does not help on held-out rows."""
        self._check_not_member()
        node, nodes = self.apply(X), self.tree_
        y, weight = self.encode_targets(y, len(node)), check_weights(sample_weight, len(node))
        answer = nodes.value.argmax(1) if is_classifier(self) else nodes.value
        costs: list[np.ndarray] = []
        # The first pass charges the node that answers now, and the others its ancestors.
        while len(node):
            loss = y != answer[node] if is_classifier(self) else (y - answer[node]) ** 2
            cost = np.bincount(node, weight * loss, len(nodes))
            costs = [costs[0], costs[1] + cost] if costs else [cost, cost]
            below_root = node > 0
            node, y, weight = node[below_root], y[below_root], weight[below_root]
            node = nodes.parent[node]
        self._keep(prune_by_cost(nodes, costs[1], costs[0]), self.predictor_.most_leaves)
        return self


def _depth(max_depth: int | None) -> int | None:
    return None if max_depth is None else as_int("max_depth", max_depth, 0)
