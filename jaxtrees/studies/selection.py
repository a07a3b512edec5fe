"""Which features tell about the target, and how many a model needs. See docs/information.md."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from jaxtyping import Int

import jaxtrees
from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import Data, Labelled
from jaxtrees.estimators.binary_trees import BinaryTreeModel
from jaxtrees.evaluation.checks import check_settings
from jaxtrees.evaluation.fitting import seeded, with_categories
from jaxtrees.evaluation.folds import Folds, Rows
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results, first_rows
from jaxtrees.evaluation.study import Findings, Overview, Progress, Study, quiet
from jaxtrees.information.selection import check_method

_METRICS = {"held-out accuracy": "accuracy", "held-out mean squared error": "mse"}


@dataclass(frozen=True, kw_only=True)
class SelectionStudy(Study):
    """Rank the features, and score the model on held-out rows as more of them are kept."""

    row_key = "n_kept"

    name: str = "selection"
    method: str = "top_k"
    folds: int = 5
    n_permutations: int = 199
    #: The most features to rank and keep. None takes all.
    max_kept: int | None = None

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        return self._setup(data, model, 0)[1].get_params()

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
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
                scores[count].append(_held_out(seeded(narrowed, seeds[fold]), table, train, test))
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

    @classmethod
    def overview(cls, results: Results) -> Overview:
        metrics = {metric: metric for metric in _METRICS.values() if metric in results.table}
        columns = {"n_kept": "kept", "feature": "last added", "score": "bits", "p_value": "p"}
        return Overview(
            results.table.dropna(subset=list(metrics), how="all"), columns | metrics, names=1
        )

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        yield Plot(
            name="feature_ranking",
            caption="What each feature tells about the target, for up to 30 in the order chosen.",
            kind="bars",
            x="feature",
            y={"mutual information": "mutual_information", "the part beyond chance": "score"},
            y_label="bits",
            sweep="panels",
            table=first_rows(results.table, 30),
        )
        yield Plot(
            name="score_vs_features",
            caption="The held-out score as more features are kept. Each fold selects its own.",
            x="n_kept",
            x_label="features kept",
            y={name: metric for name, metric in _METRICS.items() if metric in results.table},
            log=["x"],
        )

    def _setup(self, data: Data, model: Model, seed: int) -> tuple[Folds, BinaryTreeModel]:
        check_method("study.method", self.method)
        as_int("study.n_permutations", self.n_permutations, 2)
        if self.max_kept is not None:
            as_int("study.max_kept", self.max_kept, 1)
        folds = Folds.of(data, as_int("study.folds", self.folds, 2), seed)
        estimator = model.build(folds.table.classes is not None)
        if not isinstance(estimator, BinaryTreeModel):
            raise ValueError(
                f"The selection study needs a tree or a forest, not model={model.name}."
            )
        if estimator.feature_weights is not None:
            raise ValueError("The selection study sets model.feature_weights itself.")
        check_settings(
            estimator, len(folds.train[0]), folds.table.X.shape[1], folds.table.n_classes
        )
        return folds, with_categories(estimator, folds.table.schema)


def kept_counts(most: int) -> list[int]:
    """1, 2, 3, 4, 6, 8, 12, 16 and so on, up to and including `most`."""
    counts = {most} | {m * 2**i for m in (1, 3) for i in range(most.bit_length())}
    return sorted(count for count in counts if count <= most)


def restrict(
    estimator: BinaryTreeModel, kept: Int[np.ndarray, " kept"], width: int, rows: int
) -> BinaryTreeModel:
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


def _held_out(estimator: BinaryTreeModel, table: Labelled, train: Rows, test: Rows) -> float:
    predicted = estimator.fit(table.X[train], table.y[train]).predict(table.X[test])
    truth = table.y[test]
    return np.mean((predicted - truth) ** 2 if table.classes is None else predicted == truth)
