"""Ensemble variance against tree correlation and tree count. docs/studies.md has the method."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtrees.analysis.variance import VarianceComponents, components_from_rounds
from jaxtrees.base.arguments import whole
from jaxtrees.datasets import Data
from jaxtrees.studies.ensembles import Ensembles, ensembles_of
from jaxtrees.studies.models import Model
from jaxtrees.studies.protocol import Progress
from jaxtrees.studies.replicates import replicates_of
from jaxtrees.studies.summaries import Summary, mean_and_error


class _Round(NamedTuple):
    """Unbiased estimates from one round, summed over classes and averaged over test points."""

    #: The variance between the round's forests, at each tree count.
    between: Float[np.ndarray, " *counts"]
    #: The squared distance from a forest to the target, at each tree count.
    error: Float[np.ndarray, " *counts"]
    #: The share of points that a classifier gets wrong, at each tree count.
    wrong: Float[np.ndarray, " *counts"]
    #: The variance between the trees of one forest. NaN for a model that is not a mean.
    within: Any


@dataclass(frozen=True, kw_only=True)
class VarianceStudy:
    """Estimate ρ, σ² and bias², and test the variance law on further, independent forests."""

    name: str = "variance"
    #: Training sets behind ρ and σ², rounded up to whole rounds.
    replicates: int = 200
    #: Further training sets, on which variance is measured. None takes a third, and at least 100
    #: or `replicates`, whichever is less.
    check_replicates: int | None = None

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. Return the model's parameters."""
        source = self._setup(data, model, 0).source
        return model.build(source.n_classes is not None).get_params()

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = lambda *_: None
    ) -> list[dict[str, Any]]:
        """One row per tree count, or per round of a staged model."""
        models = self._setup(data, model, seed)
        checks = self.check_replicates or max(self.replicates // 3, min(self.replicates, 100))
        main, extra = (-(-n // models.source.sets_per_round) for n in (self.replicates, checks))
        total, rounds = main + extra if models.members > 1 else main, []
        for result in models.rounds(total, seed, partial(_measure, models)):
            rounds.append(result)
            progress(len(rounds), total)
        return _rows(models, _Round(*map(np.array, zip(*rounds, strict=True))), main)

    def _setup(self, data: Data, model: Model, seed: int) -> Ensembles:
        whole("study.replicates", self.replicates, 4)
        if self.check_replicates is not None:
            whole("study.check_replicates", self.check_replicates, 4)
        source = replicates_of(data, min(self.replicates, self.check_replicates or 100), seed)
        return ensembles_of(model.build(source.n_classes is not None), source)


def _measure(models: Ensembles, forests: list[Summary]) -> _Round:
    test, trees = models.source.test, models.members
    points, means = len(test.X), np.stack([forest.means for forest in forests])
    target, spread = test.target.reshape(points, -1), np.mean([f.spread for f in forests])
    return _Round(
        between=means.var(0, ddof=1).sum((1, 2)) / points,
        error=np.square(means - target).sum((0, 2, 3)) / (len(forests) * points),
        wrong=(means.argmax(-1) != target.argmax(-1)).mean((0, 2)),
        within=spread * trees / (trees - 1) if trees > 1 else np.nan,
    )


def _rows(models: Ensembles, rounds: _Round, main: int) -> list[dict[str, Any]]:
    """The first `main` rounds give the law. The others check it, so the check is not circular."""
    source, trees, noise = models.source, models.members, models.source.test.noise
    between, within = rounds.between[:main, -1], rounds.within[:main]
    # A forest's expected squared error is the squared bias plus its variance.
    bias2 = rounds.error - rounds.between
    if trees > 1:
        law, measured = components_from_rounds(between, within, trees), rounds.between[main:]
        # A mean has the bias of each of its members, and the whole forest measures it best.
        bias2[:] = bias2[:, -1:]
    else:
        law, measured = VarianceComponents(*[np.nan] * 6), rounds.between
    return [
        {
            "n_trees": int(count),
            "n_train": source.shape[0],
            "n_test": len(source.test.X),
            "features_per_node": models.features_per_node,
            **law._asdict(),
            **mean_and_error("bias2", bias2[:, i] * (np.nan if noise is None else 1)),
            **mean_and_error("bias2_plus_noise", bias2[:, i] + (noise or 0)),
            **mean_and_error("variance", measured[:, i]),
            **mean_and_error("variance_predicted", between + within * (1 / count - 1 / trees)),
            **mean_and_error("mse", rounds.error[:, i] + (noise or 0)),
            **(mean_and_error("error_rate", rounds.wrong[:, i]) if source.n_classes else {}),
        }
        for i, count in enumerate(models.counts)
    ]
