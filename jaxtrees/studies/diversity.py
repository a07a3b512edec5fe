"""How alike a forest's trees are, and what they split on first. See docs/analysis.md."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from jaxtrees import analysis
from jaxtrees.base.arguments import whole
from jaxtrees.datasets import Data
from jaxtrees.studies.estimates import Estimate
from jaxtrees.studies.models import Model
from jaxtrees.studies.protocol import Findings, Progress
from jaxtrees.studies.trials import ForestStudy, Trials


@dataclass(frozen=True, kw_only=True)
class DiversityStudy(ForestStudy):
    """Compare the trees of a forest on held-out rows, and count the features at their roots."""

    name: str = "diversity"
    #: How many of the first fold's trees get rows of their own. `mean_agreement` covers all.
    shown_trees: int = 25

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = lambda *_: None
    ) -> Findings:
        """One row per feature, then one per pair of trees."""
        trials = self._setup(data, model, seed)
        means, shares, shown = [], [], []
        for forest, _, (X, _) in trials.each(progress):
            agreement = analysis.tree_agreement(forest, X)
            means.append(Estimate(agreement[np.triu_indices(len(agreement), 1)]).mean)
            shares.append(analysis.root_shares(forest))
            shown.append(agreement[: self.shown_trees, : self.shown_trees].copy())
        constants = trials.constants | {"mean_agreement": trials.folds.estimate(means)}
        roots = [
            constants | {"feature": name, "root_share": trials.folds.estimate(share)}
            for name, share in zip(trials.features, np.transpose(shares), strict=True)
        ]
        pairs = [
            constants | {"tree_a": a, "tree_b": b, "agreement": shown[0][a, b]}
            for a, b in combinations(range(len(shown[0])), 2)
        ]
        return Findings(roots + pairs)

    def _setup(self, data: Data, model: Model, seed: int) -> Trials:
        whole("study.shown_trees", self.shown_trees, 2)
        trials = super()._setup(data, model, seed)
        whole("model.n_estimators", trials.forest.n_estimators, 2)
        return trials
