"""Breiman's strength, correlation and error bound. See docs/analysis.md."""

from dataclasses import dataclass

import numpy as np

from jaxtrees import analysis
from jaxtrees.datasets import Data
from jaxtrees.evaluation.fold_forests import FoldForests, ForestStudy
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.study import Findings, Progress


@dataclass(frozen=True, kw_only=True)
class StrengthStudy(ForestStudy):
    """Measure strength and correlation from out-of-bag votes, and the held-out error."""

    reads_oob = needs_oob = True

    name: str = "strength"

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = lambda *_: None
    ) -> Findings:
        """One row."""
        forests = self._setup(data, model, seed)
        found = [
            [*analysis.strength_correlation(forest, *train)[:4], 1 - forest.score(*test)]
            for forest, train, test in forests.each(progress)
        ]
        names = ("strength", "correlation", "bound", "oob_error", "test_error")
        estimates = map(forests.folds.estimate, np.transpose(found))
        return Findings([forests.constants | dict(zip(names, estimates, strict=True))])

    def _setup(self, data: Data, model: Model, seed: int) -> FoldForests:
        forests = super()._setup(data, model, seed)
        if forests.folds.table.classes is None:
            raise ValueError(
                "The strength study needs class labels. For regression, use study=variance."
            )
        return forests
