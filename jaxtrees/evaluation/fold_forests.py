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
from jaxtrees.evaluation.fitting import fit_each, with_categories
from jaxtrees.evaluation.folds import Folds
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.study import Progress, Study

Sample = tuple[Float[np.ndarray, "rows features"], Shaped[np.ndarray, " rows"]]


def scoring_out_of_bag(forest: BaseForest) -> BaseForest:
    """Class weights can put a class in every bag, unless the forest is set to score its rows."""
    weighted = getattr(forest, "class_weight", None) is not None
    return clone(forest).set_params(oob_score=True) if weighted else forest


class FoldForest(NamedTuple):
    """A fitted forest, with its training rows and its held-out rows."""

    forest: BaseForest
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
        n_classes, rows = folds.table.n_classes, len(folds.train[0])
        forest = model.build(n_classes is not None)
        if not isinstance(forest, BaseForest):
            raise ValueError(
                f"The {study.name} study needs model=forest, bagging or extra_trees, not "
                f"model={model.name}."
            )
        as_int("model.n_estimators", forest.n_estimators, 1)
        forest.votes_hard()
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

    def each(self, progress: Progress, count: int | None = None) -> Iterator[FoldForest]:
        """Fit a forest to each fold, or to the first `count`."""
        (X, y, _, schema), train = self.folds.table, self.folds.train[:count]
        seeds = (
            np.random.SeedSequence([self.seed, i]).generate_state(1).item()
            for i in range(len(train))
        )
        forest = with_categories(self.forest, schema)
        forest = scoring_out_of_bag(forest) if self.out_of_bag else forest
        for fold, fitted in enumerate(fit_each(forest, ((X[r], y[r]) for r in train), seeds)):
            rows, test = train[fold], self.folds.test[fold]
            check_trees_predict(fitted, X[test])
            yield FoldForest(fitted, (X[rows], y[rows]), (X[test], y[test]))
            progress(fold + 1, len(train))


@dataclass(frozen=True, kw_only=True)
class ForestStudy(Study):
    """A study that looks inside a forest on each fold. It checks further keys in its `_setup`."""

    #: Whether the study reads out-of-bag rows if there are any, and whether it needs them.
    reads_oob: ClassVar[bool] = False
    needs_oob: ClassVar[bool] = False

    folds: int = 5

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        return self._setup(data, model, 0).forest.get_params()

    def _setup(self, data: Data, model: Model, seed: int) -> FoldForests:
        return FoldForests.of(self, data, model, seed)
