"""Quinlan's ID3 and C4.5: classification trees with a branch for every level."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxtrees.base.arguments import as_int, non_negative
from jaxtrees.batching.multiway import MultiwayGrower
from jaxtrees.engine.settings import check_size
from jaxtrees.estimators.base import Classifying, Training, all_or_nothing
from jaxtrees.estimators.single import PredictiveTree
from jaxtrees.estimators.targets import normalise
from jaxtrees.trees.convert import merge_chains
from jaxtrees.trees.nodes import Nodes
from jaxtrees.trees.pruning import pessimistic_errors, prune_by_cost


@dataclass(repr=False, eq=False, kw_only=True)
class _Multiway(PredictiveTree, Classifying):
    criterion = "entropy"

    max_depth: int | None = None
    class_weight: dict[Any, float] | str | None = None

    def _view(self, binary: Nodes) -> Nodes:
        return merge_chains(binary)

    def _nodes(self, data: Training, min_samples_leaf: int, c45: bool) -> Nodes:
        check_size(len(data.X), data.X.shape[1], data.n_classes)
        depth = math.inf if self.max_depth is None else as_int("max_depth", self.max_depth, 1)
        weight, least = normalise(data.weight), as_int("min_samples_leaf", min_samples_leaf, 1)
        weight = np.ones(len(data.y)) if weight is None else weight
        return MultiwayGrower(
            data.X, data.y, weight, self.n_classes_, self.schema_.levels, depth, least, c45
        ).grow()


@dataclass(repr=False, eq=False, kw_only=True)
class ID3Classifier(_Multiway):
    """Splits on the column of most information gain. Every column is a category, numbers too.

    A missing value is a level of its own. A level that a split did not meet in training gets that
    node's class proportions.
    """

    #: At least two branches of a split must hold this many rows.
    min_samples_leaf: int = 1

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree on a table `[rows, features]` and one label per row."""
        data = self._learn(X, y, sample_weight, "all")
        self._keep(self._nodes(data, self.min_samples_leaf, c45=False), 2 * len(data.y))
        return self


@dataclass(repr=False, eq=False, kw_only=True)
class C45Classifier(_Multiway):
    """ID3 with gain ratio, thresholds on numbers, and pessimistic pruning.

    Unlike in Quinlan's program, a missing value follows one learned branch rather than all in
    fractions, and pruning replaces a subtree by a leaf but never by one of its branches.
    """

    #: At least two branches of a split must hold this many rows.
    min_samples_leaf: int = 2
    #: Lower values prune more. None does not prune.
    confidence: float | None = 0.25
    categorical_features: Any = None

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow and prune the tree on a table `[rows, features]` and one label per row."""
        if self.confidence is not None and not non_negative("confidence", self.confidence, 0.5):
            raise ValueError("confidence must be above 0.")
        data = self._learn(X, y, sample_weight, self.categorical_features)
        nodes = self._nodes(data, self.min_samples_leaf, c45=True)
        if self.confidence is not None:
            # Only whole sample weights stand for repeated rows. Others carry no more evidence.
            repeats = self.class_weight is None and not (data.weight % 1).any()
            evidence = data.weight.sum() if repeats else len(data.y)
            errors = pessimistic_errors(nodes, evidence, self.confidence)
            # A split must save a tenth of an error, so branches of next to no weight go.
            nodes = prune_by_cost(nodes, errors, slack=0.1)
        self._keep(nodes, 2 * len(data.y))
        return self
