"""Reading and pruning a single tree, whichever way it was grown."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Int
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.arguments import as_int
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor
from jaxtrees.estimators.base import Axes, TableModel
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.impurity import ImpurityModel
from jaxtrees.estimators.targets import check_weights
from jaxtrees.trees.convert import node_of_slot, to_forest, to_nodes
from jaxtrees.trees.gains import PerNode
from jaxtrees.trees.nodes import Indices, Nodes
from jaxtrees.trees.pruning import prune_by_cost
from jaxtrees.trees.rules import Reader, Rules


class SingleTree(TableModel):
    """A model that is one tree.

    Attributes
    ----------
    tree_ : Nodes
        The nodes in preorder, as read-only arrays such as `parent`, `feature`, `threshold`,
        `value`, `children_left`, `children_right` and `n_node_samples`.
    """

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
        """Measure the depth of the tree.

        Returns
        -------
        int
            The most splits on a path from the root.
        """
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Count the leaves of the tree.

        Returns
        -------
        int
            The number of leaves.
        """
        return self.tree_.n_leaves

    @documented
    def apply(self, X: TableLike) -> Int[np.ndarray, " rows"]:
        """Find the node that answers for each row.

        Returns
        -------
        ndarray of shape (n_rows,)
            Positions in `tree_`. Each is a leaf, or a multiway split that has no branch for the
            row's level.
        """
        matrix = self.encode_rows(X)
        slot = next(self.predictor_.leaves(matrix, self._threads))[0]
        return node_of_slot(self.tree_)[slot]

    @documented
    def decision_path(self, X: TableLike) -> sparse.csr_matrix:
        """Find the nodes that each row passes.

        Returns
        -------
        sparse matrix of shape (n_rows, n_nodes)
            1 where a row passes a node of `tree_`.
        """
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
        """State the tree as one IF-THEN rule per leaf. Print the result to read them.

        Returns
        -------
        list of Rule
            Each has its `conditions`, `prediction`, `support` (training rows) and `confidence`.
            Rules for levels that a multiway split did not meet are in the list's `fallbacks`.
        """
        return self._reader.rules()

    @documented
    def to_text(self, max_depth: int | None = None) -> str:
        """Write the tree as an indented outline.

        Parameters
        ----------
        max_depth : int or None
            The deepest level to show. None shows all.

        Returns
        -------
        str
            One line per node.
        """
        return "\n".join(self._reader.outline(_shown_depth(max_depth)))

    @documented
    def to_dot(self, max_depth: int | None = None) -> str:
        """Write the tree in Graphviz's DOT language.

        Parameters
        ----------
        max_depth : int or None
            The deepest level to show. None shows all.

        Returns
        -------
        str
            The source of the graph.
        """
        from jaxtrees.trees.drawing import to_dot

        return to_dot(self._reader, _shown_depth(max_depth))

    @documented
    def plot(self, max_depth: int | None = 4, ax: Axes | None = None) -> Axes:
        """Draw up to 500 nodes of the tree with matplotlib.

        Parameters
        ----------
        max_depth : int or None
            The deepest level to show. None shows all.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from jaxtrees.trees.drawing import plot_tree

        return plot_tree(self._reader, _shown_depth(max_depth), ax)

    def _keep(self, nodes: Nodes, most_leaves: int) -> None:
        """Store these nodes, and forget what was measured on the tree before."""
        for name in ("tree_", "importances_"):
            self.__dict__.pop(name, None)
        forest = to_forest(nodes, categories=bool(self.schema_.levels.any()))
        self.predictor_ = Predictor(forest, most_leaves)

    @property
    def _reader(self) -> Reader:
        return Reader(self.tree_, self.schema_, getattr(self, "classes_", None))


class PredictiveTree(SingleTree, ImpurityModel):
    """A single tree that was fitted to targets."""

    @documented
    def prune(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> Self:
        """Undo each split that does not help on held-out rows: reduced-error pruning.

        Returns
        -------
        Self
            This estimator, pruned in place.
        """
        self._check_not_member()
        node, nodes = self.apply(X), self.tree_
        truth, weight = self.encode_targets(y, len(node)), check_weights(sample_weight, len(node))
        answer = nodes.value.argmax(1) if is_classifier(self) else nodes.value

        def cost_at(node: Indices, row: Indices) -> PerNode:
            """What each node loses by answering for the rows that are paired with it."""
            true, given = truth[row], answer[node]
            loss = true != given if is_classifier(self) else (true - given) ** 2
            return np.bincount(node, weight[row] * loss, len(nodes))

        row = np.arange(len(node))
        as_it_is = as_leaf = cost_at(node, row)
        # Were an ancestor a leaf, it would answer for these rows, so each is charged in turn.
        while (below_root := node > 0).any():
            node, row = nodes.parent[node[below_root]], row[below_root]
            as_leaf = as_leaf + cost_at(node, row)
        self._keep(prune_by_cost(nodes, as_leaf, as_it_is), self.predictor_.most_leaves)
        return self


def depth_limit(max_depth: int | None) -> float:
    """The `max_depth` parameter, checked. None becomes infinity."""
    return math.inf if max_depth is None else as_int("max_depth", max_depth, 1)


def _shown_depth(max_depth: int | None) -> int | None:
    return None if max_depth is None else as_int("max_depth", max_depth, 0)
