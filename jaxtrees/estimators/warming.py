"""Compile the general programs ahead of time, by fitting a few made-up tables."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from jaxtrees import analysis
from jaxtrees.base.runtime import map_threads, thread_count
from jaxtrees.batching.general import WIDTHS
from jaxtrees.engine.plan import MEDIUM
from jaxtrees.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from jaxtrees.estimators.forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtrees.information import mutual_info_scores


def warm_up() -> None:
    """Compile and store the general programs, so that first fits in any later process are quick.

    It takes a minute or two, once per release and kind of machine. Without it, each program is
    compiled and stored when it is first needed.
    """
    list(map_threads(lambda job: job(), _jobs(), thread_count(None) // 2 + 1))


def _jobs() -> Iterator[Callable[[], Any]]:
    for categories, bootstrap in product((None, [0]), (True, False)):
        own = {"categorical_features": categories, "bootstrap": bootstrap}
        yield partial(_fit, RandomForestRegressor(**own), None)  # type: ignore[arg-type]
        for criterion, classes in product(("gini", "entropy"), (2, 8)):
            yield partial(_fit, RandomForestClassifier(criterion=criterion, **own), classes)  # type: ignore[arg-type]
    yield partial(_fit, RandomForestClassifier(), 32)
    yield partial(_fit, ExtraTreesRegressor(), None)
    for classes in (2, 8):
        yield partial(_fit, ExtraTreesClassifier(), classes)
    for width in WIDTHS:
        yield partial(_fit, GradientBoostingRegressor(), None, width)
        yield partial(_fit, GradientBoostingClassifier(), 2, width)
        yield partial(_permute, width)
    for rows in 2 ** np.arange(8, 14):
        yield partial(mutual_info_scores, *_table(2, 2, rows))


def _table(classes: int | None, width: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).integers(0, 32, (rows, width))
    return X.astype(float), X[:, 0] % classes if classes else X[:, 0].astype(float)


def _fit(model: Any, classes: int | None, width: int = 2) -> None:
    """So many rows reach every stage of the grower."""
    X, y = _table(classes, width, MEDIUM + 1)
    model.set_params(n_estimators=1, random_state=0).fit(X, y).predict(X[:1])
    model.feature_importances_  # noqa: B018


def _permute(width: int) -> None:
    X, y = _table(2, width, 32)
    analysis.oob_permutation_importance(RandomForestClassifier(1, random_state=0).fit(X, y), X, y)
