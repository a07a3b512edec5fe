"""Ensemble variance against tree correlation and tree count. docs/studies.md has the method."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.analysis.variance import components_from_rounds
from jaxtrees.base.arguments import whole
from jaxtrees.base.runtime import bucket, device_threads, map_threads, platform, thread_count
from jaxtrees.batching.grower import Grower
from jaxtrees.batching.predictor import Predictor
from jaxtrees.datasets import Data
from jaxtrees.engine.settings import Recipe
from jaxtrees.studies.models import Model
from jaxtrees.studies.protocol import Progress
from jaxtrees.studies.replicates import Draws, Partitions, Points, replicates_of

Counts = Int[np.ndarray, " counts"]


class _Round(NamedTuple):
    """Unbiased estimates from one round, summed over classes and averaged over test points."""

    #: The variance between the round's forests, at each tree count.
    between: Float[np.ndarray, " *counts"]
    #: The squared distance from a forest to the target, at each tree count.
    error: Float[np.ndarray, " *counts"]
    #: The share of points that a classifier gets wrong, at each tree count.
    wrong: Float[np.ndarray, " *counts"]
    #: The variance between the trees of one forest.
    within: Any


class _Setup(NamedTuple):
    source: Draws | Partitions
    recipe: Recipe
    counts: Counts
    threads: int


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
        """One row per tree count."""
        setup = self._setup(data, model, seed)
        checks = self.check_replicates or max(self.replicates // 3, min(self.replicates, 100))
        main, extra = (-(-n // setup.source.sets_per_round) for n in (self.replicates, checks))
        rounds = []
        for result in _run_rounds(setup, main + extra, seed):
            rounds.append(result)
            progress(len(rounds), main + extra)
        return _rows(setup, _Round(*map(np.array, zip(*rounds, strict=True))), main)

    def _setup(self, data: Data, model: Model, seed: int) -> _Setup:
        whole("study.replicates", self.replicates, 4)
        if self.check_replicates is not None:
            whole("study.check_replicates", self.check_replicates, 4)
        source = replicates_of(data, min(self.replicates, self.check_replicates or 100), seed)
        estimator = model.build(source.n_classes is not None)
        recipe = estimator.tree_settings().resolve(*source.shape, source.n_classes)
        counts = tree_counts(whole("model.n_estimators", estimator.n_estimators, 2))
        return _Setup(source, recipe, counts, thread_count(estimator.n_jobs))


def tree_counts(most: int) -> Counts:
    """Round numbers and powers of two from 1 to `most`, about evenly spaced on a log scale."""
    counts = (
        {3, 6, most}
        | {2**i for i in range(32)}
        | {m * 10**i for m in (5, 10, 20) for i in range(9)}
    )
    return np.array(sorted(count for count in counts if count <= most))


def _run_rounds(setup: _Setup, rounds: int, seed: int) -> Iterator[_Round]:
    source, trees = setup.source, int(setup.counts[-1])
    per_round, test = source.sets_per_round, source.test
    # Small sets share a task, so that their trees can fill a batch.
    rows, together = (2**12, 512) if platform() == "cpu" else (2**18, 2**16)
    per_task = max(rows // (bucket(source.shape[0], 64) * per_round), 1)

    def task(first: int) -> list[_Round]:
        # Every task ranks as many sets as a full one, so that all share their compiled code.
        padded = range(first, first + per_task)
        keys = [np.random.SeedSequence([seed, r, 1]).generate_state(2 * per_round) for r in padded]
        grower = Grower(
            source.sets(padded), setup.recipe, np.reshape(keys, (-1, 2)), trees, together
        )
        count = min(per_task, rounds - first)
        runs = chain.from_iterable(
            Predictor(forest, source.shape[0]).values(test.X)
            for forest in grower.batches(range(count * per_round * trees))
        )
        forests = _forest_sums(runs, setup.counts, test)
        return [
            _measure([next(forests) for _ in range(per_round)], setup.counts, test)
            for _ in range(count)
        ]

    tasks = map_threads(task, range(0, rounds, per_task), device_threads(setup.threads))
    return chain.from_iterable(tasks)


class _Sums(NamedTuple):
    """Sums over one forest's trees."""

    #: Of the first trees' predictions, at each tree count.
    prefix: Float[np.ndarray, "counts points *classes"]
    #: Of squared distances from the first tree, which unlike raw squares survive a large offset.
    squares: float


def _forest_sums(runs: Iterable[np.ndarray], counts: Counts, test: Points) -> Iterator[_Sums]:
    """Fold a stream of trees' predictions, forest after forest, keeping none of them."""
    done = 0
    for run in runs:
        while len(run):
            if done == 0:
                first, squares = run[0].copy(), 0.0
                segments = np.zeros((len(counts), *test.target.shape))
            part, run = run[: counts[-1] - done], run[counts[-1] - done :]
            segment = np.searchsorted(counts, done + 1 + np.arange(len(part)))
            for index, value in zip(segment, part, strict=True):
                segments[index] += value
            offsets = (part - first).reshape(len(part), -1)
            squares = sum(np.einsum("ij,ij->i", offsets, offsets).tolist(), squares)
            done = (done + len(part)) % counts[-1]
            if done == 0:
                yield _Sums(segments.cumsum(0), squares)


def _measure(forests: list[_Sums], counts: Counts, test: Points) -> _Round:
    points, trees = len(test.X), counts[-1]
    sums = np.stack([forest.prefix for forest in forests]).reshape(
        len(forests), len(counts), points, -1
    )
    means, target = sums / counts[:, None, None], test.target.reshape(points, -1)
    squares = sum(forest.squares for forest in forests)
    centred = squares - trees * np.square(means[:, -1] - means[:, 0]).sum()
    return _Round(
        between=means.var(0, ddof=1).sum((1, 2)) / points,
        error=np.square(means - target).sum((0, 2, 3)) / (len(forests) * points),
        wrong=(means.argmax(-1) != target.argmax(-1)).mean((0, 2))
        if test.target.ndim > 1
        else 0 * counts,
        within=centred / (len(forests) * (trees - 1) * points),
    )


def _rows(setup: _Setup, rounds: _Round, main: int) -> list[dict[str, Any]]:
    """The first `main` rounds give the law. The others check it, so the check is not circular."""
    source, trees, noise = setup.source, int(setup.counts[-1]), setup.source.test.noise
    between, within = rounds.between[:main, -1], rounds.within[:main]
    # A forest's expected squared error is the squared bias plus its variance.
    bias2 = rounds.error[:, -1] - rounds.between[:, -1]
    constant = {
        "n_train": source.shape[0],
        "n_test": len(source.test.X),
        "features_per_node": int(setup.recipe.limits.max_features[0]),
        **components_from_rounds(between, within, trees)._asdict(),
        **_mean("bias2", bias2 if noise is not None else bias2 * np.nan),
        **_mean("bias2_plus_noise", bias2 + (noise or 0)),
    }
    return [
        {
            "n_trees": int(count),
            **constant,
            **_mean("variance", rounds.between[main:, i]),
            **_mean("variance_predicted", between + within * (1 / count - 1 / trees)),
            **_mean("mse", rounds.error[:, i] + (noise or 0)),
            **(_mean("error_rate", rounds.wrong[:, i]) if source.n_classes else {}),
        }
        for i, count in enumerate(setup.counts)
    ]


def _mean(name: str, values: Float[np.ndarray, " rounds"]) -> dict[str, float]:
    return {name: values.mean(), f"{name}_se": values.std(ddof=1) / len(values) ** 0.5}
