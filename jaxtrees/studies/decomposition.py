"""Expected loss as noise + bias + variance - diversity. See docs/analysis.md."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jaxtrees.analysis import decomposition
from jaxtrees.analysis.decomposition import LOSSES, Decomposition
from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import Data
from jaxtrees.evaluation.ensembles import ReplicateStudy
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.replicates import Target
from jaxtrees.evaluation.results import Results
from jaxtrees.evaluation.study import Findings, Overview, Progress, quiet
from jaxtrees.evaluation.summaries import Summary

_TERMS = {"noise": "noise", "bias": "+ bias", "variance": "+ variance", "diversity": "− diversity"}


@dataclass(frozen=True, kw_only=True)
class DecompositionStudy(ReplicateStudy):
    """Decompose squared loss, and for a classifier cross-entropy and 0-1 loss too."""

    row_key = "loss_name"

    name: str = "decomposition"
    #: Training sets, rounded up to whole rounds.
    replicates: int = 100
    #: The share of the uniform distribution in each member's probabilities, for cross-entropy.
    smoothing: float = 0.01

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per loss."""
        models = self._ensembles(data, model, seed)
        source = models.source

        def measure(forests: list[Summary], target: Target) -> list[Decomposition]:
            means = np.stack([forest.means[-1] for forest in forests])
            spread = float(np.mean([forest.spread for forest in forests]))
            parts = [decomposition.squared(means, spread, target, source.noise or 0)]
            if source.n_classes:
                logs = np.array([forest.logs for forest in forests])
                parts.append(decomposition.cross_entropy(logs, target))
                classes = np.stack([forest.classes[-1] for forest in forests])
                votes = np.eye(source.n_classes)[classes]
                parts.append(decomposition.zero_one(votes, target))
            return parts

        total, rounds = -(-self.replicates // source.sets_per_round), []
        smoothing = self.smoothing if source.n_classes else None
        for result in models.rounds(total, seed, measure, smoothing):
            rounds.append(result)
            progress(len(rounds), total)
        rows = [
            {
                "loss_name": name,
                "n_trees": int(models.counts[-1]),
                "n_train": source.shape[0],
                "n_test": source.n_test,
                "loss": Estimate(parts[0]),
                "noise": np.nan if source.noise is None else source.noise,
                "bias": Estimate(parts[2]),
                "variance": Estimate(parts[3]),
                "diversity": Estimate(parts[4]),
            }
            for name, parts in zip(LOSSES, np.transpose(rounds, (1, 2, 0)), strict=False)
        ]
        return Findings(rows)

    @classmethod
    def overview(cls, results: Results) -> Overview:
        return Overview(results.table, {"loss_name": "of", "loss": "loss"} | _TERMS, names=1)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        table = results.table
        terms = [
            table.assign(term=name, size=table[term], size_se=table.get(f"{term}_se", np.nan))
            for term, name in (_TERMS | {"loss": "= loss"}).items()
        ]
        yield Plot(
            name="decomposition",
            caption="Expected loss as noise + bias + variance − diversity. Noise that is not shown "
            "is part of the bias. Cross-entropy is in nats.",
            kind="bars",
            x="term",
            y={"size of the term": "size"},
            panels="loss_name",
            sweep="panels",
            table=pd.concat(terms).sort_index(kind="stable"),
        )

    def _fewest_replicates(self) -> int:
        decomposition.check_smoothing("study.smoothing", self.smoothing)
        return as_int("study.replicates", self.replicates, 4)
