"""Compile the general programs ahead of time, by fitting a few made-up tables."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from jaxtrees import analysis
from jaxtrees.base.runtime import map_threads, thread_count
from jaxtrees.batching.general import WIDTHS
from jaxtrees.engine.plan import MEDIUM
from jaxtrees.estimators.adaboost import AdaBoostClassifier
from jaxtrees.estimators.base import TableModel
from jaxtrees.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from jaxtrees.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtrees.estimators.forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtrees.information import mutual_info_scores

#: Trees and forests that each need another program: the class, its parameters, and the numbers of
#: classes to fit it for. None stands for regression.
_GROWN: list[tuple[type[TableModel], dict[str, object], tuple[int | None, ...]]] = [
    (RandomForestClassifier, {}, (2, 8)),
    (RandomForestRegressor, {}, (None,)),
    (RandomForestClassifier, {}, (32,)),
    (DecisionTreeClassifier, {}, (2, 8)),
    (DecisionTreeRegressor, {}, (None,)),
    (RandomForestClassifier, {"criterion": "entropy"}, (2, 8)),
    (RandomForestClassifier, {"bootstrap": False}, (2,)),
    (RandomForestClassifier, {"class_weight": "balanced"}, (2,)),
    (RandomForestClassifier, {"categorical_features": [0]}, (2, 8)),
    (RandomForestRegressor, {"categorical_features": [0]}, (None,)),
    (ExtraTreesClassifier, {}, (2, 8)),
    (ExtraTreesRegressor, {}, (None,)),
]


def warm_up() -> None:
    """Compile and store the general programs, so that first fits in any later process are quick.

    It takes a minute or two, once per release and kind of machine. Without it, each program is
    compiled and stored when it is first needed. Programs are kept in your cache folder, or in the
    one that the environment variable `JAXTREES_CACHE_DIR` names.

    Examples
    --------
    >>> import jaxtrees
    >>> jaxtrees.warm_up()  # doctest: +SKIP
    """
    list(map_threads(lambda job: job(), _jobs(), thread_count(None) // 2 + 1))


def _jobs() -> Iterator[Callable[[], None]]:
    for model, params, class_counts in _GROWN:
        yield from (partial(_fit, model(**params), classes) for classes in class_counts)
    for width in WIDTHS:
        yield partial(_fit, GradientBoostingRegressor(), None, width)
        for classes in (2, 8):
            yield partial(_fit, GradientBoostingClassifier(), classes, width)
        yield partial(_fit, AdaBoostClassifier(), 2, width, 100)
        yield partial(_permute, width)
    for power in range(8, 14):
        yield partial(_score, 2**power)


def _table(classes: int | None, width: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).integers(0, 32, (rows, width))
    return X.astype(float), X[:, 0] % classes if classes else X[:, 0].astype(float)


def _fit(model: TableModel, classes: int | None, width: int = 2, rows: int = MEDIUM + 1) -> None:
    """Fit, predict and measure importances. The default rows reach every stage of the grower."""
    X, y = _table(classes, width, rows)
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=1)
    model.set_params(random_state=0).fit(X, y).predict(X[:1])
    model.feature_importances_  # noqa: B018


def _permute(width: int) -> None:
    X, y = _table(2, width, 32)
    analysis.oob_permutation_importance(RandomForestClassifier(1, random_state=0).fit(X, y), X, y)


def _score(rows: int) -> None:
    """Compile mutual information, for columns and targets of few and of many values."""
    X = np.arange(rows)[:, None] % [2, 32]
    for y in X.T:
        mutual_info_scores(X, y, discrete_features=True, discrete_target=True)
