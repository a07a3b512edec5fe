"""How alike a forest's trees are, and what they split on first. See docs/analysis.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jaxtrees import analysis
from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import Data
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.fold_forests import FoldForests, ForestStudy
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results, first_rows
from jaxtrees.evaluation.study import Findings, Overview, Progress, quiet


@dataclass(frozen=True, kw_only=True)
class DiversityStudy(ForestStudy):
    """Compare the trees of a forest on held-out rows, and count the features at their roots."""

    row_key, per_job = "feature", ("mean_agreement",)

    name: str = "diversity"
    #: How many of the first fold's trees get rows of their own. `mean_agreement` covers all.
    shown_trees: int = 25

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per feature, then one per pair of trees."""
        forests = self._setup(data, model, seed)
        means, shares, shown = [], [], []
        for forest, _, (X, _) in forests.each(progress):
            agreement = analysis.tree_agreement(forest, X)
            means.append(Estimate(agreement[np.triu_indices(len(agreement), 1)]).mean)
            shares.append(analysis.root_shares(forest))
            shown.append(agreement[: self.shown_trees, : self.shown_trees].copy())
        constants = forests.constants | {"mean_agreement": forests.folds.estimate(means)}
        roots = [
            constants | {"feature": name, "root_share": forests.folds.estimate(share)}
            for name, share in zip(
                forests.folds.table.schema.names, np.transpose(shares), strict=True
            )
        ]
        pairs = [
            constants | {"tree_a": a, "tree_b": b, "agreement": shown[0][a, b]}
            for a, b in combinations(range(len(shown[0])), 2)
        ]
        return Findings(roots + pairs)

    @classmethod
    def overview(cls, results: Results) -> Overview:
        columns = {
            "mean_agreement": "agreement",
            "feature": "commonest root",
            "root_share": "share",
        }
        return Overview(first_rows(results.table, 1, ["root_share"]), columns)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        yield Plot(
            name="diversity",
            caption="The features that the trees split on first, for up to 15 of the commonest.",
            kind="bars",
            x="feature",
            y={"share of trees with it at the root": "root_share"},
            sweep="panels",
            table=first_rows(results.table, 15, ["root_share"]),
        )
        yield Plot(
            name="tree_agreement",
            caption="How alike each pair of trees is on the first fold's held-out rows: their "
            "share of equal votes, or in regression their correlation.",
            kind="heatmap",
            x="tree_a",
            x_label="tree",
            series="tree_b",
            y={"agreement": "agreement"},
            sweep="panels",
        )

    def _setup(self, data: Data, model: Model, seed: int) -> FoldForests:
        as_int("study.shown_trees", self.shown_trees, 2)
        forests = super()._setup(data, model, seed)
        as_int("model.n_estimators", forests.forest.n_estimators, 2)
        return forests
