"""Estimators whose trees come straight from the engine: single trees and forests."""

from dataclasses import dataclass, fields
from typing import Any

from jaxtrees.batching.bagging import key_data
from jaxtrees.batching.grower import Grower
from jaxtrees.batching.predictor import Predictor, join
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.settings import TreeSettings
from jaxtrees.estimators.base import TableModel, Training
from jaxtrees.estimators.targets import normalise


@dataclass(repr=False, eq=False, kw_only=True)
class BinaryTreeModel(TableModel):
    """Grows trees with those of its parameters that `TreeSettings` has too."""

    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    feature_weights: Any = None
    categorical_features: Any = None
    random_state: Any = None

    def tree_settings(self) -> TreeSettings:
        """How each tree is grown."""
        names = (field.name for field in fields(TreeSettings))
        return TreeSettings(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def _grower(self, data: Training, trees: int, seed: int, together: int) -> Grower:
        X, weight = data.X, normalise(data.weight)
        resolved = self.tree_settings().resolve(len(X), X.shape[1], data.n_classes)
        weights = None if weight is None else weight[None]
        sets = TrainingSets.rank(
            X[None], data.y[None], self._threads, levels=self.schema_.levels, weight=weights
        )
        return Grower(sets, resolved, key_data(seed)[None], trees, together, threads=self._threads)

    def _grow(self, grower: Grower) -> None:
        self.max_features_ = int(grower.resolved.limits.max_features[0])
        self.predictor_ = Predictor(join(grower.all_batches()), grower.sets.rows)

    @property
    def _criterion(self) -> Criterion:
        settings = TreeSettings(criterion=self.tree_settings().criterion)
        return settings.resolve(1, 1, getattr(self, "n_classes_", None)).options.criterion
