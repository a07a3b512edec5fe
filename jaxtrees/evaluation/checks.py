"""Find wrong settings before any job starts."""

from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np

from jaxtrees.base.arguments import as_int
from jaxtrees.base.types import TableLike
from jaxtrees.estimators.base import TableModel
from jaxtrees.estimators.binary_trees import BinaryTreeModel
from jaxtrees.estimators.forest import BaseForest


def check_keys(prefix: str, given: Iterable[str], known: list[str]) -> None:
    """Suggest the nearest key if one is unknown. Hydra lets `+model.depht=2` through."""
    for key in given:
        if key not in known:
            nearest = get_close_matches(str(key), known, 1, 0)
            hint = f" Did you mean {prefix}{nearest[0]}?" if nearest else ""
            raise ValueError(f"There is no key {prefix}{key}.{hint}")


def check_settings(estimator: object, rows: int, features: int, n_classes: int | None) -> None:
    """Check what can be checked before a fit. The estimator's own `fit` checks the rest."""
    if isinstance(estimator, TableModel):
        as_int("model.n_estimators", getattr(estimator, "n_estimators", 1), 1)
    if isinstance(estimator, BinaryTreeModel):
        estimator.tree_settings().resolve(rows, features, n_classes)


def is_built_in(estimator: object) -> bool:
    """False for a user's subclass, whose own `fit` and `predict` no shortcut may bypass."""
    return type(estimator).__module__.startswith("jaxtrees.")


def check_trees_predict(forest: BaseForest, X: TableLike) -> None:
    """Refuse a fitted subclass that predicts other than its trees, which the measures read."""
    if is_built_in(forest):
        return
    mean = forest.voters().mean(forest.encode(X))
    if mean.ndim == 1:
        same = np.allclose(forest.predict(X), mean, rtol=1e-6, atol=0)
    else:
        labels = forest.classes_[mean.argmax(1)]
        same = np.allclose(forest.predict_proba(X), mean) and (forest.predict(X) == labels).all()
    if not same:
        raise ValueError(
            f"{type(forest).__name__} predicts other than the mean of its trees, which this study "
            "would measure instead. Use study=variance, or study=compare with study.tuning=folds."
        )
