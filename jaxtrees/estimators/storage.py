"""Save and load fitted estimators."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import jaxtrees
from jaxtrees.batching.predictor import Predictor
from jaxtrees.columns import Column, Schema
from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.tree import Forest, Tree
from jaxtrees.trees import archive
from jaxtrees.trees.nodes import Nodes


@dataclass(frozen=True)
class Unsaved:
    """Stands in a loaded model for a parameter that was code, which a file never holds."""

    description: str

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(f"{self.description} was not saved with the model. Pass it to set_params.")


#: These names, and their classes' fields, are part of the file format.
_RECORDS: dict[str, type] = {
    kind.__name__: kind for kind in (Column, Forest, Nodes, Predictor, Schema, Tree, Unsaved)
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted jaxtrees estimator to one file, without pickle. It loads on any device."""
    name = type(model).__name__
    if type(model) not in [_estimator_class(name)]:
        raise TypeError(f"save takes a jaxtrees estimator, not a {name}. Use pickle for that.")
    check_is_fitted(model)
    params = {key: _storable(key, value) for key, value in model.get_params(deep=False).items()}
    # An attribute that the class can derive again is left out.
    fitted = {
        key: value
        for key, value in vars(model).items()
        if key.endswith("_") and not hasattr(getattr(type(model), key, None), "__get__")
    }
    archive.write(Path(path), {"estimator": name, "params": params, "fitted": fitted}, _RECORDS)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote, in this release or an earlier one."""
    content = archive.read(Path(path), _RECORDS)
    kind = _estimator_class(content["estimator"])
    if kind is None:
        raise ValueError(f"{path} holds a {content['estimator']}, which this jaxtrees lacks.")
    model = kind(**content["params"])
    vars(model).update(content["fitted"])
    return model


def _estimator_class(name: str) -> type | None:
    kind = getattr(jaxtrees, name, None)
    return kind if isinstance(kind, type) and issubclass(kind, BaseEstimator) else None


def _storable(key: str, value: Any) -> Any:
    if isinstance(value, np.random.RandomState):
        return None
    if isinstance(value, Criterion | BaseEstimator) or (
        callable(value) and not isinstance(value, Unsaved)
    ):
        return Unsaved(f"The {key} {getattr(value, '__name__', type(value).__name__)}")
    return value
