"""Feature importance by impurity and by permutation. See docs/analysis.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxtrees import analysis
from jaxtrees.analysis.groups import resolve
from jaxtrees.base.arguments import as_int, non_negative
from jaxtrees.datasets import Data
from jaxtrees.evaluation.fold_forests import FoldForests, ForestStudy
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results, error_name, first_rows
from jaxtrees.evaluation.study import Findings, Overview, Progress, quiet

#: Every row is out of bag for some tree, so that measure is the steadiest.
_RANKED_BY = ["oob_permutation", "permutation", "impurity"]


@dataclass(frozen=True, kw_only=True)
class ImportanceStudy(ForestStudy):
    """Set three measures of importance side by side, with their spread over folds."""

    reads_oob, row_key = True, "feature"

    name: str = "importance"
    n_repeats: int = 5
    #: Columns whose |Spearman correlation| reaches this are permuted together. None groups none.
    group_correlation: float | None = None

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per feature or group. The out-of-bag columns are blank if no row is left out."""
        forests = self._setup(data, model, seed)
        groups: list[list[int]] = []
        found: list[list[np.ndarray]] = []
        for forest, train, test in forests.each(progress):
            if self.group_correlation is not None and not found:
                # Groups ignore the target, and must be the same in every fold.
                X = forests.folds.table.X
                groups = analysis.correlated_groups(forest, X, self.group_correlation)
            names, group = resolve(groups, forests.folds.table.schema.names)
            options: Any = {"n_repeats": self.n_repeats, "groups": groups}
            options["random_state"] = forest.random_state
            held_out = analysis.permutation_importance(forest, *test, **options).importances_mean
            inside = np.full(len(names), np.nan)
            if forests.out_of_bag:
                inside = analysis.oob_permutation_importance(forest, *train, **options)[1].mean(1)
            found.append([np.bincount(group, forest.feature_importances_), held_out, inside])
        rows = [
            {
                **forests.constants,
                "feature": name,
                "impurity": forests.folds.estimate(impurity),
                "permutation": forests.folds.estimate(held_out),
                "oob_permutation": forests.folds.estimate(inside),
            }
            for name, (impurity, held_out, inside) in zip(names, np.transpose(found), strict=True)
        ]
        return Findings(rows)

    @classmethod
    def overview(cls, results: Results) -> Overview:
        names = {"permutation": "held-out permutation", "oob_permutation": "out-of-bag permutation"}
        columns = {"feature": "feature", "impurity": "impurity"} | names
        return Overview(first_rows(results.table, 10, _RANKED_BY), columns, names=1)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        error = error_name(results.table)
        yield Plot(
            name="importance",
            caption="Up to 20 of the most important features: by impurity, and by how far the "
            "error rises when each is shuffled.",
            kind="bars",
            x="feature",
            y={
                "share of the fall in impurity": "impurity",
                f"rise in the forest's held-out {error}": "permutation",
                f"rise in a tree's out-of-bag {error}": "oob_permutation",
            },
            sweep="panels",
            table=first_rows(results.table, 20, _RANKED_BY),
        )

    def _setup(self, data: Data, model: Model, seed: int) -> FoldForests:
        as_int("study.n_repeats", self.n_repeats, 1)
        if self.group_correlation is not None:
            non_negative("study.group_correlation", self.group_correlation, 1)
        return super()._setup(data, model, seed)
