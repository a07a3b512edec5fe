"""Expected loss as noise + bias + variance - diversity. See docs/analysis.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxtrees.analysis import decomposition
from jaxtrees.analysis.decomposition import LOSSES, Decomposition
from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import Data
from jaxtrees.evaluation.ensembles import Ensembles, ensembles_of
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.replicates import Points, replicates_of
from jaxtrees.evaluation.study import Findings, Progress
from jaxtrees.evaluation.summaries import Summary


@dataclass(frozen=True, kw_only=True)
class DecompositionStudy:
    """Decompose squared loss, and for a classifier cross-entropy and 0-1 loss too."""

    name: str = "decomposition"
    #: Training sets, rounded up to whole rounds.
    replicates: int = 100
    #: The share of the uniform distribution in each member's probabilities, for cross-entropy.
    smoothing: float = 0.01

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. Return the model's parameters."""
        source = self._setup(data, model, 0).source
        return model.build(source.n_classes is not None).get_params()

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = lambda *_: None
    ) -> Findings:
        """One row per loss."""
        models = self._setup(data, model, seed)
        source = models.source

        def measure(forests: list[Summary], test: Points) -> list[Decomposition]:
            means = np.stack([forest.means[-1] for forest in forests])
            spread = float(np.mean([forest.spread for forest in forests]))
            parts = [decomposition.squared(means, spread, test.target, source.noise or 0)]
            if source.n_classes:
                logs = np.array([forest.logs for forest in forests])
                parts.append(decomposition.cross_entropy(logs, test.target))
                classes = np.stack([forest.classes[-1] for forest in forests])
                votes = np.eye(source.n_classes)[classes]
                parts.append(decomposition.zero_one(votes, test.target))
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

    def _setup(self, data: Data, model: Model, seed: int) -> Ensembles:
        decomposition.check_smoothing("study.smoothing", self.smoothing)
        source = replicates_of(data, as_int("study.replicates", self.replicates, 4), seed)
        return ensembles_of(model.build(source.n_classes is not None), source)
