"""Quinlan's ID3 and C4.5: classification trees with a branch for every level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from jaxtrees.base.arguments import as_int, non_negative
from jaxtrees.base.types import ClassWeight, ColumnChoice, TableLike, VectorLike
from jaxtrees.batching.multiway import MultiwayGrower
from jaxtrees.engine.settings import check_size
from jaxtrees.estimators.base import Classifying, Training, all_or_nothing
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.single import PredictiveTree, depth_limit
from jaxtrees.estimators.targets import are_whole, normalise
from jaxtrees.trees.convert import merge_chains
from jaxtrees.trees.nodes import Nodes
from jaxtrees.trees.pruning import pessimistic_errors, prune_by_cost


@dataclass(repr=False, eq=False, kw_only=True)
class _Multiway(PredictiveTree, Classifying):
    """What ID3 and C4.5 share.

    Parameters
    ----------
    min_samples_leaf : int
        At least two branches of a split must hold this many rows.
    """

    criterion = "entropy"

    max_depth: int | None = None
    class_weight: ClassWeight = None

    def _view(self, binary: Nodes) -> Nodes:
        return merge_chains(binary)

    def _grow(self, data: Training, min_samples_leaf: int, c45: bool) -> Nodes:
        check_size(len(data.X), data.X.shape[1], data.n_classes)
        depth = depth_limit(self.max_depth)
        weight, least = normalise(data.weight), as_int("min_samples_leaf", min_samples_leaf, 1)
        weight = np.ones(len(data.y)) if weight is None else weight
        return MultiwayGrower(
            data.X, data.y, weight, self.n_classes_, self.schema_.levels, depth, least, c45
        ).grow()


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class ID3Classifier(_Multiway):
    """Quinlan's ID3: a classification tree with a branch for every level of a column.

    Each node splits on the column of most information gain. Every column is a category, numbers
    too, and a missing value is a level of its own. A level that a split did not meet in training
    gets that node's class proportions.

    Examples
    --------
    >>> from jaxtrees import ID3Classifier
    >>> sky, plan = [["sun"], ["sun"], ["rain"], ["fog"]], ["walk", "walk", "stay", "drive"]
    >>> print(ID3Classifier().fit(sky, plan).to_text())
    x0 = 'fog': 'drive' (support 1, confidence 1)
    x0 = 'rain': 'stay' (support 1, confidence 1)
    x0 = 'sun': 'walk' (support 2, confidence 1)
    """

    min_samples_leaf: int = 1

    @documented
    @all_or_nothing
    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> Self:
        """Grow the tree on training data.

        Returns
        -------
        Self
            The fitted estimator.
        """
        data = self._learn(X, y, sample_weight, "all")
        nodes = self._grow(data, self.min_samples_leaf, c45=False)
        self._keep(nodes, most_leaves=2 * len(data.y))
        return self


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class C45Classifier(_Multiway):
    """Quinlan's C4.5: ID3 with gain ratio, thresholds on numbers, and pessimistic pruning.

    Of the splits with at least average information gain, a node takes that of the highest gain
    ratio. Unlike in Quinlan's program, a missing value follows one learned branch rather than all
    in fractions, and pruning replaces a subtree by a leaf but never by one of its branches.

    Parameters
    ----------
    confidence : float or None
        Pruning judges each node by an upper confidence limit of its error rate, which is
        exceeded with this probability: above 0 and at most 0.5. Lower values prune more, and
        None does not prune.

    Examples
    --------
    >>> from jaxtrees import C45Classifier
    >>> wind, plan = [[1], [2], [3], [7], [8], [9]], ["walk"] * 3 + ["stay"] * 3
    >>> C45Classifier().fit(wind, plan).predict([[2], [8]]).tolist()
    ['walk', 'stay']
    """

    min_samples_leaf: int = 2
    confidence: float | None = 0.25
    categorical_features: ColumnChoice | None = None

    @documented
    @all_or_nothing
    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> Self:
        """Grow the tree on training data, and prune it.

        Returns
        -------
        Self
            The fitted estimator.
        """
        if self.confidence is not None and not non_negative("confidence", self.confidence, 0.5):
            raise ValueError("confidence must be above 0.")
        data = self._learn(X, y, sample_weight, self.categorical_features)
        nodes = self._grow(data, self.min_samples_leaf, c45=True)
        if self.confidence is not None:
            # Pruning needs a sample size. Only whole sample weights count as repeated rows.
            repeats = self.class_weight is None and are_whole(data.weight)
            cases = data.weight.sum() if repeats else len(data.y)
            errors = pessimistic_errors(nodes, cases, self.confidence)
            # A split must save a tenth of an error, so branches of next to no weight go.
            nodes = prune_by_cost(nodes, errors, slack=0.1)
        self._keep(nodes, most_leaves=2 * len(data.y))
        return self
