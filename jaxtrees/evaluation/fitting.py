"""Fit an estimator on each of some splits, and answer for their test rows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from jaxtrees.base.runtime import thread_count
from jaxtrees.batching.bagging import key_data
from jaxtrees.batching.grower import Grower
from jaxtrees.batching.predictor import Predictor, join
from jaxtrees.batching.training import TrainingSets
from jaxtrees.columns import Schema
from jaxtrees.datasets import Labelled
from jaxtrees.evaluation.checks import BINARY_TREES, is_built_in
from jaxtrees.evaluation.external import prepare
from jaxtrees.evaluation.metrics import Answers
from jaxtrees.evaluation.splits import Split
from jaxtrees.evaluation.timing import Stopwatch

#: The rows and cells of the training sets in one batch. They bound its memory.
_MOST_ROWS, _MOST_CELLS = 2**17, 2**24


def answer(
    estimator: Any, table: Labelled, splits: list[Split], seed: int, watch: Stopwatch
) -> Iterator[tuple[int, Answers]]:
    """Each split's place in the list with its answers, in any order. `watch` times the fits."""
    seeds = {key: seed for key in estimator.get_params() if key.split("__")[-1] == "random_state"}
    estimator = clone(estimator).set_params(**seeds)
    if not _can_batch(estimator):
        for place, split in enumerate(splits):
            yield place, _alone(clone(estimator), table, split, watch)
        return
    by_size = defaultdict(list)
    for place, split in enumerate(splits):
        by_size[len(split.train)].append(place)
    room = max(min(_MOST_ROWS, _MOST_CELLS // table.X.shape[1]) // max(by_size), 1)
    width = min(max(map(len, by_size.values())), room)
    for places in by_size.values():
        for first in range(0, len(places), width):
            batch = places[first : first + width]
            answers = _together(estimator, table, [splits[place] for place in batch], width, watch)
            yield from zip(batch, answers, strict=True)


def _can_batch(estimator: Any) -> bool:
    return (
        isinstance(estimator, BINARY_TREES)
        and is_built_in(estimator)
        and estimator.categorical_features is None
        and getattr(estimator, "class_weight", None) is None
        and getattr(estimator, "voting", "soft") == "soft"
    )


def _alone(estimator: Any, table: Labelled, split: Split, watch: Stopwatch) -> Answers:
    y, seen = table.y[split.train], None
    if table.classes is not None:
        # XGBoost wants labels without gaps, and a training fold may lack a class.
        seen, y = np.unique(y, return_inverse=True)
    with watch.running():
        train, test = prepare(estimator, table.features(split.train), table.features(split.test))
        estimator.fit(train, y)
    predicted = np.ravel(estimator.predict(test))
    if seen is None or table.classes is None:
        return Answers(predicted.astype(float))
    probability = None
    if hasattr(estimator, "predict_proba"):
        probability = np.zeros((len(predicted), len(table.classes)))
        probability[:, seen] = estimator.predict_proba(test)[:, : len(seen)]
    return Answers(seen[predicted.astype(int)], probability)


def _together(
    estimator: Any, table: Labelled, splits: list[Split], width: int, watch: Stopwatch
) -> list[Answers]:
    """Grow, in shared batches, the trees that `estimator.fit` would grow on each training set."""
    trees = getattr(estimator, "n_estimators", 1)
    threads = thread_count(getattr(estimator, "n_jobs", None))
    with watch.running():
        schemas, matrices = zip(
            *(Schema.learn(table.features(s.train)) for s in splits), strict=True
        )
        # Spare sets grow no trees. They give every batch one shape, which compiles once.
        filled = np.arange(width) % len(splits)
        X = np.stack([matrices[i] for i in filled])
        y = np.stack([table.y[splits[i].train] for i in filled])
        levels = np.max([schema.levels for schema in schemas], axis=0)
        n_classes = None if table.classes is None else len(table.classes)
        grower = Grower(
            TrainingSets.rank(X, y, threads, levels=levels),
            estimator.tree_settings().resolve(*X.shape[1:], n_classes),
            np.tile(key_data(estimator.random_state), (len(splits), 1)),
            trees,
            together=32 if hasattr(estimator, "n_estimators") else 1,
            threads=threads,
        )
        predictor = Predictor(join(grower.all_batches()), X.shape[1])
    parts = (predictor.part(range(i * trees, (i + 1) * trees)) for i in range(len(splits)))
    return [
        Answers.of(part.mean(schema.encode(table.features(split.test)), threads))
        for part, schema, split in zip(parts, schemas, splits, strict=True)
    ]
