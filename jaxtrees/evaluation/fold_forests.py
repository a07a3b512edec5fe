"""A forest fitted to each fold of the data, for the studies that look inside one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import clone

from jaxtrees.analysis.bags import check_leaves_rows_out, leaves_rows_out
from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import Data
from jaxtrees.engine.settings import ResolvedSettings
from jaxtrees.estimators.forest import BaseForest
from jaxtrees.evaluation.checks import check_trees_predict
from jaxtrees.evaluation.folds import Folds
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.study import Progress

Sample = tuple[Float[np.ndarray, "rows features"], Shaped[np.ndarray, " rows"]]


def scoring_out_of_bag(forest: Any) -> Any:
    """Class weights can put a class in every bag, unless the forest is set to score its rows."""
    weighted = getattr(forest, "class_weight", None) is not None
    return forest.set_params(oob_score=True) if weighted else forest


class FoldForest(NamedTuple):
    """A fitted forest, with its training rows and its held-out rows."""

    forest: Any
    train: Sample
    test: Sample


@dataclass(frozen=True)
class FoldForests:
    """An unfitted forest whose settings suit the folds."""

    folds: Folds
    forest: BaseForest
    resolved: ResolvedSettings
    seed: int
    #: Whether the study reads the trees' out-of-bag rows.
    out_of_bag: bool

    @classmethod
    def of(cls, study: ForestStudy, data: Data, model: Model, seed: int) -> FoldForests:
        """Raise a ValueError if the study cannot run."""
        folds = Folds.of(data, as_int("study.folds", study.folds, 2), seed)
        classes, rows = folds.table.classes, len(folds.train[0])
        forest = model.build(classes is not None)
        if not isinstance(forest, BaseForest):
            raise ValueError(
                f"The {study.name} study needs model=forest, bagging or extra_trees, not "
                f"model={model.name}."
            )
        as_int("model.n_estimators", forest.n_estimators, 1)
        forest.votes_hard()
        n_classes = None if classes is None else len(classes)
        resolved = forest.tree_settings().resolve(rows, folds.table.X.shape[1], n_classes)
        if study.needs_oob:
            check_leaves_rows_out(resolved.sampler, rows)
        return cls(
            folds,
            forest,
            resolved,
            seed,
            study.reads_oob and leaves_rows_out(resolved.sampler, rows),
        )

    @property
    def constants(self) -> dict[str, Any]:
        """The columns that every row of such a study has."""
        return {
            "task": "regression" if self.folds.table.classes is None else "classification",
            "n_train": len(self.folds.train[0]),
            "n_trees": self.forest.n_estimators,
            "features_per_node": int(self.resolved.limits.max_features[0]),
        }

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.folds.table.schema.columns]

    def fit(self, fold: int) -> FoldForest:
        X, y, _, schema = self.folds.table
        seed = int(np.random.SeedSequence([self.seed, fold]).generate_state(1)[0])
        forest = clone(self.forest).set_params(
            random_state=seed, categorical_features=schema.levels > 0
        )
        train, test = self.folds.train[fold], self.folds.test[fold]
        if self.out_of_bag:
            forest = scoring_out_of_bag(forest)
        forest.fit(X[train], y[train])
        check_trees_predict(forest, X[test])
        return FoldForest(forest, (X[train], y[train]), (X[test], y[test]))

    def each(self, progress: Progress) -> Iterator[FoldForest]:
        """Fit fold after fold."""
        for fold in range(len(self.folds.train)):
            yield self.fit(fold)
            progress(fold + 1, len(self.folds.train))


@dataclass(frozen=True, kw_only=True)
class ForestStudy:
    """What the studies share. One with further keys or needs checks them in its own `_setup`."""

    #: Whether the study reads out-of-bag rows if there are any, and whether it needs them.
    reads_oob: ClassVar[bool] = False
    needs_oob: ClassVar[bool] = False

    name: str
    folds: int = 5

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. Return the model's parameters."""
        return self._setup(data, model, 0).forest.get_params()

    def _setup(self, data: Data, model: Model, seed: int) -> FoldForests:
        return FoldForests.of(self, data, model, seed)
