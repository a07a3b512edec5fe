"""Out-of-bag error against tree count. See docs/analysis.md."""

from dataclasses import dataclass

import numpy as np

from jaxtrees import analysis
from jaxtrees.datasets import Data
from jaxtrees.studies.models import Model
from jaxtrees.studies.protocol import Findings, Progress
from jaxtrees.studies.summaries import tree_counts
from jaxtrees.studies.trials import ForestStudy


@dataclass(frozen=True, kw_only=True)
class OutOfBagStudy(ForestStudy):
    """Set the out-of-bag error beside the held-out error, as trees are added."""

    reads_oob = needs_oob = True

    name: str = "oob"

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = lambda *_: None
    ) -> Findings:
        """One row per tree count."""
        trials = self._setup(data, model, seed)
        curves = []
        for forest, train, test in trials.each(progress):
            oob, held_out = (
                analysis.out_of_bag(forest, *train),
                analysis.prefix_errors(forest, *test),
            )
            curves.append([oob.errors, held_out, oob.rows_scored / len(oob.prediction)])
        oob_error, test_error, covered = np.transpose(curves, (1, 2, 0))
        rows = [
            {
                **trials.constants,
                "n_trees": int(count),
                "oob_error": trials.folds.estimate(oob_error[count - 1]),
                "test_error": trials.folds.estimate(test_error[count - 1]),
                "oob_coverage": covered[count - 1].mean(),
            }
            for count in tree_counts(trials.forest.n_estimators)
        ]
        return Findings(rows)
