"""Out-of-bag error against tree count. See docs/analysis.md."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jaxtrees import analysis
from jaxtrees.datasets import Data
from jaxtrees.evaluation.fold_forests import ForestStudy
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results, error_name
from jaxtrees.evaluation.study import Findings, Overview, Progress, quiet
from jaxtrees.evaluation.summaries import tree_counts


@dataclass(frozen=True, kw_only=True)
class OutOfBagStudy(ForestStudy):
    """Set the out-of-bag error beside the held-out error, as trees are added."""

    reads_oob = needs_oob = True

    name: str = "oob"

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per tree count."""
        forests = self._setup(data, model, seed)
        curves = []
        for forest, train, test in forests.each(progress):
            oob, held_out = (
                analysis.out_of_bag(forest, *train),
                analysis.prefix_errors(forest, *test),
            )
            curves.append([oob.errors, held_out, oob.rows_scored / len(oob.prediction)])
        oob_error, test_error, covered = np.transpose(curves, (1, 2, 0))
        rows = [
            {
                **forests.constants,
                "n_trees": int(count),
                "oob_error": forests.folds.estimate(oob_error[count - 1]),
                "test_error": forests.folds.estimate(test_error[count - 1]),
                "oob_coverage": covered[count - 1].mean(),
            }
            for count in tree_counts(forests.forest.n_estimators)
        ]
        return Findings(rows)

    @classmethod
    def overview(cls, results: Results) -> Overview:
        columns = {
            "n_trees": "trees",
            "oob_error": "out-of-bag error",
            "test_error": "held-out error",
        }
        return Overview(results.last_rows, columns)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        yield Plot(
            name="oob_error",
            caption="The out-of-bag error beside the error on held-out rows, as trees are added.",
            x="n_trees",
            x_label="trees",
            y={"out of bag": "oob_error", "held out": "test_error"},
            y_label=error_name(results.table),
            log=["x"],
        )
