"""The rows on which tuning judges a setting: inner folds, or a forest's out-of-bag rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from jaxtrees import analysis
from jaxtrees.analysis.bags import check_leaves_rows_out
from jaxtrees.datasets import Labelled
from jaxtrees.estimators.forest import BaseForest
from jaxtrees.evaluation.checks import check_trees_predict
from jaxtrees.evaluation.fitting import answer
from jaxtrees.evaluation.fold_forests import scoring_out_of_bag
from jaxtrees.evaluation.folds import Rows
from jaxtrees.evaluation.metrics import Answers
from jaxtrees.evaluation.splits import Split
from jaxtrees.evaluation.timing import Stopwatch

#: A split's place in the list, some answers, and the rows that they are for.
Judged = Iterator[tuple[int, Answers, Rows]]


def answer_in_folds(
    estimator: Any, table: Labelled, splits: list[Split], seed: int, watch: Stopwatch
) -> Judged:
    """Answer for each split's test rows."""
    for place, found in answer(estimator, table, splits, seed, watch):
        yield place, found, splits[place].test


def answer_out_of_bag(
    estimator: Any, table: Labelled, splits: list[Split], seed: int, watch: Stopwatch
) -> Judged:
    """Answer for the training rows that some tree left out. No test row is read."""
    for place, (train, _) in enumerate(splits):
        X, y = table.features(train), table.y[train]
        with watch.running():
            forest = scoring_out_of_bag(clone(estimator).set_params(random_state=seed)).fit(X, y)
        check_trees_predict(forest, X)
        found = analysis.out_of_bag(forest, X, y)
        outputs = found.prediction
        if table.classes is not None:
            # A training set may lack a class.
            outputs = outputs @ np.eye(len(table.classes))[forest.classes_]
        scored = found.n_trees > 0
        yield place, Answers.of(outputs[scored]), train[scored]


def check_out_of_bag(estimator: Any, rows: int, features: int, n_classes: int | None) -> None:
    """Raise a ValueError unless the estimator is a forest whose trees leave rows out."""
    if not isinstance(estimator, BaseForest):
        raise ValueError("study.tuning=oob needs model=forest, bagging or extra_trees.")
    resolved = estimator.tree_settings().resolve(rows, features, n_classes)
    check_leaves_rows_out(resolved.sampler, rows)
