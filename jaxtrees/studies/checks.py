"""Find a model's wrong settings before any job starts."""

from typing import Any

from jaxtrees.base.arguments import whole
from jaxtrees.estimators.base import TableModel
from jaxtrees.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtrees.estimators.forest import BaseForest

#: The estimators that are one call to the grower.
GROWN = (BaseForest, DecisionTreeClassifier, DecisionTreeRegressor)


def check_settings(estimator: Any, rows: int, features: int, n_classes: int | None) -> None:
    """Other settings are checked by the estimator's own `fit`."""
    if isinstance(estimator, TableModel):
        whole("model.n_estimators", getattr(estimator, "n_estimators", 1), 1)
    if isinstance(estimator, GROWN):
        estimator.tree_settings().resolve(rows, features, n_classes)
