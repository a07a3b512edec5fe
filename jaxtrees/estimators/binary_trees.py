"""Fit CART trees and forests: one model, or several whose trees grow in shared batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float

from jaxtrees.base.runtime import platform
from jaxtrees.base.sparse_rows import SparseRows
from jaxtrees.base.types import ColumnChoice, Seed, TableLike, VectorLike
from jaxtrees.batching.bagging import key_data
from jaxtrees.batching.grower import Grower
from jaxtrees.batching.predictor import Predictor, join
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.settings import ResolvedSettings, TreeParams, TreeSettings, settings_from
from jaxtrees.estimators.base import Training, all_or_nothing
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.impurity import ImpurityModel
from jaxtrees.estimators.targets import normalise

#: About how many small trees of a forest share a batch, on a CPU and on a GPU.
_CPU_TOGETHER, _GPU_TOGETHER = 32, 64


class PendingFit(NamedTuple):
    """A fit whose data and parameters have been checked, and whose trees are yet to grow."""

    model: BinaryTreeModel
    data: Training
    #: None if all rows weigh the same.
    weight: Float[np.ndarray, " rows"] | None
    resolved: ResolvedSettings
    seed: int
    #: What is left to do once the model has its trees.
    finish: Callable[[], None] = lambda: None

    @property
    def kind(self) -> tuple[object, ...]:
        """Fits of one estimator can grow together if they agree on this."""
        categories = (self.model.schema_.levels > 0).tobytes()
        sizes = len(self.data.y), self.data.n_classes
        return *sizes, categories, self.weight is None, self.resolved.sampler


@dataclass(repr=False, eq=False, kw_only=True)
class BinaryTreeModel(TreeParams, ImpurityModel):
    """What CART trees and forests share.

    Parameters
    ----------
    min_impurity_decrease : float
        The least fall in impurity that a split must bring, weighted by the share of the rows
        that reach it. At 0, a split that gains nothing is kept.
    min_weight_fraction_leaf : float
        The least share of the total row weight in a leaf, from 0 to 0.5.
    max_leaf_nodes : int or None
        The most leaves in a tree. The splits that best-first growth would make are kept.
    ccp_alpha : float
        The cost of a leaf in cost-complexity pruning. 0 does not prune.
    feature_weights : array-like of shape (n_features,) or None
        Nodes draw features without replacement in proportion to these. A feature of weight 0
        is never drawn, and None weighs all alike.
    max_bins : int or None
        The number of even bins, from 4 to 8,192, among whose edges a node seeks a threshold,
        with finer ones in the tails. None tries every threshold.

    Attributes
    ----------
    max_features_ : int
        The number of features that `max_features` came to.
    criterion_ : str, callable or Criterion
        The criterion of the fit, which a later `set_params` does not change.
    """

    categorical_features: ColumnChoice | None = None
    random_state: Seed = None
    _fits_sparse = True

    @documented
    @all_or_nothing
    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> Self:
        """Grow the model on training data.

        Returns
        -------
        Self
            The fitted estimator.
        """
        grow_together([self._start_fit(X, y, sample_weight)])
        return self

    def tree_settings(self) -> TreeSettings:
        """Collect the parameters that say how each tree is grown.

        Returns
        -------
        TreeSettings
            Those parameters, not yet checked against any data.
        """
        return settings_from(TreeSettings, self)

    def _start_fit(self, X: TableLike, y: VectorLike, weight: VectorLike | None) -> PendingFit:
        data = self._learn(X, y, weight, self.categorical_features)
        resolved = self.tree_settings().resolve(len(data.X), data.X.shape[1], data.n_classes)
        self.criterion_, self.max_features_ = self.criterion, int(resolved.limits.max_features[0])
        return PendingFit(self, data, normalise(data.weight), resolved, self._seed())


def grow_together(fits: Sequence[PendingFit], sets: int = 1) -> None:
    """Give each model the trees that it would grow alone. The fits must be of one `kind`.

    The batch is padded to at least `sets` training sets, so that batches can share compiled code.
    """
    first, padded = fits[0], [fits[i % len(fits)] for i in range(max(sets, len(fits)))]
    forest_size, threads = getattr(first.model, "n_estimators", None), first.model._threads
    weight = None if first.weight is None else np.array([fit.weight for fit in padded])
    y = _stack([fit.data.y for fit in padded])
    if isinstance(first.data.X, SparseRows) and _grows_sparse(first.data.X, first.resolved):
        assert len(padded) == 1
        ranked = TrainingSets.rank_sparse(first.data.X, y, weight)
    else:
        X = _stack([np.asarray(fit.data.X) for fit in padded])
        levels = np.max([fit.model.schema_.levels for fit in fits], 0)
        ranked = TrainingSets.rank(X, y, threads, levels=levels, weight=weight)
    keys = np.stack([key_data(fit.seed) for fit in fits])
    together = 1 if not forest_size else _CPU_TOGETHER if platform() == "cpu" else _GPU_TOGETHER
    grower = Grower(ranked, first.resolved, keys, int(forest_size or 1), together, threads=threads)
    trees = Predictor(join(grower.all_batches()), ranked.rows)
    for fit, part in zip(fits, trees.equal_parts(len(fits)), strict=True):
        fit.model.predictor_ = part
        fit.finish()


def _grows_sparse(X: SparseRows, resolved: ResolvedSettings) -> bool:
    """Blanks and random thresholds need each row's cell, which a dense copy gives twice as fast."""
    return not (X.is_light and (X.has_blanks or resolved.options.random_thresholds))


def _stack(arrays: list[np.ndarray]) -> np.ndarray:
    """`np.stack`, which does not copy a single array."""
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)
