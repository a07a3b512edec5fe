"""Which features tell about the target, and how many a model needs. See docs/information.md."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Int

import jaxtrees
from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import Data, Labelled
from jaxtrees.estimators.binary_trees import BinaryTreeModel
from jaxtrees.evaluation.folds import Folds, Rows
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.study import Findings, Progress
from jaxtrees.information.selection import check_method


@dataclass(frozen=True, kw_only=True)
class SelectionStudy:
    """Rank the features, and score the model on held-out rows as more of them are kept."""

    name: str = "selection"
    method: str = "top_k"
    folds: int = 5
    n_permutations: int = 199
    #: The most features to rank and keep. None takes all.
    max_kept: int | None = None

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. Return the model's parameters."""
        return self._setup(data, model, 0)[1].get_params()

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = lambda *_: None
    ) -> Findings:
        """One row per rank. Those in `kept_counts` have a held-out score."""
        folds, estimator = self._setup(data, model, seed)
        table = folds.table
        selector = jaxtrees.MutualInfoSelector(
            min(self.max_kept or table.X.shape[1], table.X.shape[1]),
            method=self.method,
            n_permutations=self.n_permutations,
            discrete_features=table.schema.levels > 0 if table.schema.levels.any() else "auto",
            discrete_target=table.classes is not None,
            n_jobs=getattr(estimator, "n_jobs", None),
            random_state=seed,
        )
        scores: dict[int, list[float]] = {count: [] for count in kept_counts(int(selector.k))}
        seeds = np.random.SeedSequence(seed).generate_state(self.folds).tolist()
        for fold, (train, test) in enumerate(zip(folds.train, folds.test, strict=True)):
            order = selector.fit(table.X[train], table.y[train]).order_
            for step, count in enumerate(scores, 1):
                narrowed = restrict(estimator, order[:count], table.X.shape[1], len(train))
                narrowed.set_params(
                    random_state=seeds[fold], categorical_features=table.schema.levels > 0
                )
                scores[count].append(_held_out(narrowed, table, train, test))
                progress(fold * len(scores) + step, self.folds * len(scores))
        # The ranking on show is fitted apart, so that it has no bearing on the held-out scores.
        rows = np.unique(np.concatenate(folds.train))
        selector.fit(table.X[rows], table.y[rows])
        metric = "mse" if table.classes is None else "accuracy"
        found = [
            {
                "n_kept": rank,
                "n_train": len(folds.train[0]),
                "feature": table.schema.columns[j].name,
                "score": selector.scores_[j],
                "mutual_information": selector.mutual_info_[j],
                "p_value": selector.pvalues_[j],
                metric: folds.estimate(scores.get(rank, [])),
            }
            for rank, j in enumerate(selector.order_, 1)
        ]
        return Findings(found)

    def _setup(self, data: Data, model: Model, seed: int) -> tuple[Folds, Any]:
        check_method("study.method", self.method)
        as_int("study.n_permutations", self.n_permutations, 2)
        if self.max_kept is not None:
            as_int("study.max_kept", self.max_kept, 1)
        folds = Folds.of(data, as_int("study.folds", self.folds, 2), seed)
        classes = folds.table.classes
        estimator = model.build(classes is not None)
        if not isinstance(estimator, BinaryTreeModel):
            raise ValueError(
                f"The selection study needs a tree or a forest, not model={model.name}."
            )
        if estimator.feature_weights is not None:
            raise ValueError("The selection study sets model.feature_weights itself.")
        as_int("model.n_estimators", getattr(estimator, "n_estimators", 1), 1)
        shape = len(folds.train[0]), folds.table.X.shape[1]
        estimator.tree_settings().resolve(*shape, None if classes is None else len(classes))
        return folds, estimator


def kept_counts(most: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, 16 and so on, up to and including `most`."""
    counts = {most} | {m * 2**i for m in (1, 3) for i in range(most.bit_length())}
    return sorted(count for count in counts if count <= most)


def restrict(estimator: Any, kept: Int[np.ndarray, " kept"], width: int, rows: int) -> Any:
    """A copy that uses only some columns. The table keeps its width, so nothing compiles again."""
    settings = estimator.tree_settings()
    if isinstance(settings.max_features, Integral):
        drawn = min(int(settings.max_features), len(kept))
    else:
        drawing = replace(settings, criterion=None).resolve(rows, len(kept), None)
        drawn = int(drawing.limits.max_features[0])
    weights = np.isin(np.arange(width), kept).astype(float)
    params = estimator.get_params(deep=False) | {"max_features": drawn, "feature_weights": weights}
    return type(estimator)(**params)


def _held_out(estimator: Any, table: Labelled, train: Rows, test: Rows) -> float:
    predicted = estimator.fit(table.X[train], table.y[train]).predict(table.X[test])
    truth = table.y[test]
    return np.mean((predicted - truth) ** 2 if table.classes is None else predicted == truth)
