"""Breiman's strength, correlation and error bound. See docs/analysis.md."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxtrees import analysis
from jaxtrees.datasets import Data
from jaxtrees.evaluation.fold_forests import FoldForests, ForestStudy
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results
from jaxtrees.evaluation.study import Findings, Overview, Progress, quiet


@dataclass(frozen=True, kw_only=True)
class StrengthStudy(ForestStudy):
    """Measure strength and correlation from out-of-bag votes, and the held-out error."""

    reads_oob = needs_oob = True

    name: str = "strength"

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row."""
        forests = self._setup(data, model, seed)
        found = [
            [*analysis.strength_correlation(forest, *train)[:4], 1 - forest.score(*test)]
            for forest, train, test in forests.each(progress)
        ]
        names = ("strength", "correlation", "bound", "oob_error", "test_error")
        estimates = map(forests.folds.estimate, np.transpose(found))
        return Findings([forests.constants | dict(zip(names, estimates, strict=True))])

    @classmethod
    def overview(cls, results: Results) -> Overview:
        columns = {name: name for name in ("strength", "correlation", "bound")}
        columns |= {"oob_error": "out-of-bag error", "test_error": "held-out error"}
        return Overview(results.table, columns)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        yield Plot(
            name="strength_correlation",
            caption="Breiman's bound on the error, from the trees' strength and correlation.",
            y={
                "strength, s": "strength",
                "correlation of margins, ρ": "correlation",
                "bound, ρ(1 − s²)/s²": "bound",
                "held-out error rate": "test_error",
            },
        )

    def _setup(self, data: Data, model: Model, seed: int) -> FoldForests:
        forests = super()._setup(data, model, seed)
        if forests.folds.table.classes is None:
            raise ValueError(
                "The strength study needs class labels. For regression, use study=variance."
            )
        return forests
