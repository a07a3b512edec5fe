"""Fit a model to every training set of many rounds, and summarise it at the test points."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, starmap
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jaxtyping import UInt32

from jaxtrees.base.arguments import as_int
from jaxtrees.base.runtime import (
    bucket,
    device_threads,
    is_out_of_memory,
    map_threads,
    platform,
    thread_count,
)
from jaxtrees.base.sharding import usable_devices
from jaxtrees.batching.grower import Grower
from jaxtrees.batching.predictor import Predictor
from jaxtrees.datasets import Data
from jaxtrees.engine.settings import ResolvedSettings
from jaxtrees.estimators.forest import BaseForest
from jaxtrees.evaluation.device_rounds import DeviceRounds
from jaxtrees.evaluation.external_ensembles import ExternalEnsembles
from jaxtrees.evaluation.fitting import grows_together
from jaxtrees.evaluation.models import Estimator, Model
from jaxtrees.evaluation.replicates import Source, replicates_of
from jaxtrees.evaluation.study import Study
from jaxtrees.evaluation.summaries import Counts, Measurer, summarise, tree_counts


@dataclass(frozen=True)
class TreeEnsembles:
    """Our own trees and forests, which are summarised as they leave the grower.

    `fit_each` would keep whole forests, so its memory would follow the number of trees.
    """

    source: Source
    resolved: ResolvedSettings
    counts: Counts
    hard: bool
    threads: int

    @property
    def members(self) -> int:
        """How many predictions an ensemble averages."""
        return int(self.counts[-1])

    @property
    def features_per_node(self) -> float:
        return int(self.resolved.limits.max_features[0])

    def rounds[T](
        self,
        rounds: int,
        seed: int,
        measure: Measurer[T],
        smoothing: float | None = None,
    ) -> Iterator[T]:
        """Measure the ensembles of each round."""
        whole = DeviceRounds(self.source, self.resolved, self.counts, self.hard)
        if platform() == "cpu" or not whole.most:
            return self._streamed(range(rounds), seed, measure, smoothing)
        devices = usable_devices()
        per_task = math.ceil(rounds / math.ceil(rounds / whole.most / len(devices)) / len(devices))

        def task(first: int) -> list[T]:
            # The last task is padded to the size of the others, so that all share their programs.
            padded, own = range(first, first + per_task), range(rounds)[first : first + per_task]
            with jax.default_device(devices[first // per_task % len(devices)]):
                try:
                    found = whole.run(padded, self._keys(padded, seed), smoothing)
                    return list(starmap(measure, found[: len(own)]))
                except jax.errors.JaxRuntimeError as error:
                    if not is_out_of_memory(error):
                        raise
                return list(self._streamed(own, seed, measure, smoothing))

        return chain.from_iterable(map_threads(task, range(0, rounds, per_task), len(devices)))

    def _keys(self, rounds: range, seed: int) -> UInt32[np.ndarray, "sets 2"]:
        seeds = (np.random.SeedSequence([seed, r, 1]) for r in rounds)
        return np.reshape(
            [s.generate_state(2 * self.source.sets_per_round) for s in seeds], (-1, 2)
        )

    def _streamed[T](
        self, rounds: range, seed: int, measure: Measurer[T], smoothing: float | None
    ) -> Iterator[T]:
        """The same, with trees that come to the host a batch at a time."""
        source, trees = self.source, self.members
        per_round = source.sets_per_round
        # Small sets share a task, so that their trees can fill a batch.
        rows, together = (2**12, 512) if platform() == "cpu" else (2**16, 2**14)
        per_task = max(rows // (bucket(source.shape[0], 64) * per_round), 1)
        in_turn = len(rounds) / per_task / device_threads(self.threads)

        def task(first: int) -> list[T]:
            # Every task ranks as many sets as a full one, so that all share their compiled code.
            padded = range(first, first + per_task)
            keys = self._keys(padded, seed)
            grower = Grower(source.sets(padded), self.resolved, keys, trees, together, in_turn)
            batches = grower.batches(range(min(per_task, rounds.stop - first) * per_round * trees))
            predictors = (Predictor(forest, source.shape[0]) for forest in batches)
            parts = _cut((p.votes if self.hard else p for p in predictors), per_round * trees)
            found = []
            for index, own in groupby(parts, itemgetter(0)):
                X, target = source.test(first + index)
                runs = chain.from_iterable(batch.values(X, 1, some) for _, batch, some in own)
                found.append(measure(list(summarise(runs, self.counts, smoothing)), target))
            return found

        tasks = map_threads(task, rounds[::per_task], device_threads(self.threads))
        return chain.from_iterable(tasks)


def _cut(batches: Iterable[Predictor], size: int) -> Iterator[tuple[int, Predictor, range]]:
    """Cut batches at every `size` trees: yield a round's number, a batch, and its trees of it."""
    done = 0
    for batch in batches:
        for start in range(-(done % size), len(batch), size):
            trees = range(max(start, 0), min(start + size, len(batch)))
            yield (done + trees.start) // size, batch, trees
        done += len(batch)


Ensembles = TreeEnsembles | ExternalEnsembles


def ensembles_of(estimator: Estimator, source: Source) -> Ensembles:
    """Raise a ValueError if the estimator's settings do not suit the training sets."""
    # `TreeEnsembles` reads only the tree settings.
    plain = all(
        getattr(estimator, name, None) is None for name in ("class_weight", "categorical_features")
    )
    if not (grows_together(estimator) and plain):
        return ExternalEnsembles(source, estimator)
    resolved = estimator.tree_settings().resolve(*source.shape, source.n_classes)
    if not isinstance(estimator, BaseForest):
        return TreeEnsembles(source, resolved, tree_counts(1), False, thread_count(None))
    counts = tree_counts(as_int("model.n_estimators", estimator.n_estimators, 2))
    return TreeEnsembles(
        source, resolved, counts, estimator.votes_hard(), thread_count(estimator.n_jobs)
    )


@dataclass(frozen=True, kw_only=True)
class ReplicateStudy(Study):
    """A study that compares a model's predictions across independent training sets."""

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        return model.build(
            self._ensembles(data, model, 0).source.n_classes is not None
        ).get_params()

    def _ensembles(self, data: Data, model: Model, seed: int) -> Ensembles:
        source = replicates_of(data, self._fewest_replicates(), seed)
        return ensembles_of(model.build(source.n_classes is not None), source)

    @abstractmethod
    def _fewest_replicates(self) -> int:
        """Check the study's keys. Return the fewest training sets behind any of its numbers."""
