"""What a model that is fitted to each split says about rows that it has not seen."""

from collections import deque
from collections.abc import Iterator
from itertools import repeat

import numpy as np
from jaxtyping import Float

from jaxtrees import analysis
from jaxtrees.analysis.bags import check_leaves_rows_out
from jaxtrees.base.types import TableLike
from jaxtrees.datasets import Labelled
from jaxtrees.estimators.forest import BaseForest
from jaxtrees.evaluation.checks import check_trees_predict, is_built_in
from jaxtrees.evaluation.external import prepare
from jaxtrees.evaluation.fitting import fit_each
from jaxtrees.evaluation.fold_forests import scoring_out_of_bag
from jaxtrees.evaluation.folds import Rows
from jaxtrees.evaluation.metrics import Answers
from jaxtrees.evaluation.models import Estimator
from jaxtrees.evaluation.splits import Split
from jaxtrees.evaluation.timing import Stopwatch

#: For each split in turn, some answers and the rows that they are for.
Answered = Iterator[tuple[Answers, Rows]]


def answer_test_rows(
    estimator: Estimator, table: Labelled, splits: list[Split], seed: int, watch: Stopwatch
) -> Answered:
    """Answer for each split's test rows. `watch` times the fits."""
    # For each training set that is being fitted, its test table and the classes that it has.
    waiting: deque[tuple[TableLike, Rows | None]] = deque()

    def training_set(split: Split) -> tuple[TableLike, np.ndarray]:
        y, seen = table.y[split.train], None
        if table.classes is not None:
            # XGBoost wants labels without gaps, and a training fold may lack a class.
            seen, y = np.unique(y, return_inverse=True)
        train, test = prepare(estimator, table.features(split.train), table.features(split.test))
        waiting.append((test, seen))
        return train, y

    models = watch.timing(fit_each(estimator, map(training_set, splits), repeat(seed)))
    for model, split in zip(models, splits, strict=True):
        yield _answers(model, table, *waiting.popleft()), split.test


def _answers(model: Estimator, table: Labelled, X: TableLike, seen: Rows | None) -> Answers:
    if seen is None:
        return Answers(np.ravel(model.predict(X)).astype(float))
    probability = None
    if hasattr(model, "predict_proba"):
        probability = _for_all_classes(model.predict_proba(X)[:, : len(seen)], seen, table)
        if is_built_in(model):
            return Answers.of(probability)
    return Answers(seen[np.ravel(model.predict(X)).astype(int)], probability)


def answer_out_of_bag(
    estimator: Estimator, table: Labelled, splits: list[Split], seed: int, watch: Stopwatch
) -> Answered:
    """Answer for the training rows that some tree left out. No test row is read."""
    sets = ((table.features(train), table.y[train]) for train, _ in splits)
    forests = watch.timing(fit_each(scoring_out_of_bag(estimator), sets, repeat(seed)))
    for forest, (train, _) in zip(forests, splits, strict=True):
        X = table.features(train)
        check_trees_predict(forest, X)
        found = analysis.out_of_bag(forest, X, table.y[train])
        outputs, scored = found.prediction, found.n_trees > 0
        if table.classes is not None:
            outputs = _for_all_classes(outputs, forest.classes_, table)
        yield Answers.of(outputs[scored]), train[scored]


def _for_all_classes(
    probability: Float[np.ndarray, "rows seen"], seen: Rows, table: Labelled
) -> Float[np.ndarray, "rows classes"]:
    """A class that the training set lacked gets the probability 0."""
    widened = np.zeros((len(probability), table.n_classes or 0))
    widened[:, seen] = probability
    return widened


def check_out_of_bag(estimator: Estimator, rows: int, features: int, n_classes: int | None) -> None:
    """Raise a ValueError unless the estimator is a forest whose trees leave rows out."""
    if not isinstance(estimator, BaseForest):
        raise ValueError("study.tuning=oob needs model=forest, bagging or extra_trees.")
    resolved = estimator.tree_settings().resolve(rows, features, n_classes)
    check_leaves_rows_out(resolved.sampler, rows)
