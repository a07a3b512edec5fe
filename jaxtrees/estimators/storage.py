"""Save and load fitted estimators."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import jaxtrees
from jaxtrees.engine.criteria import Criterion
from jaxtrees.estimators.migration import file_from_format_1
from jaxtrees.estimators.stored_form import (
    FORM_KEY,
    NewerFormatError,
    StoredEstimator,
    check_format,
)
from jaxtrees.trees import archive


@dataclass(frozen=True)
class Unsaved:
    """Stands in a loaded model for a parameter that was code, which a file never holds."""

    description: str

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise ValueError(f"{self.description} was not saved with the model. Pass it to set_params.")


def save(model: StoredEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to one zip file of JSON and NumPy arrays, without pickle.

    A parameter that is code, such as your own criterion, is not saved. The loaded model still
    predicts, and asks for that parameter before a new fit.

    Parameters
    ----------
    model : estimator
        A fitted jaxtrees estimator. For a subclass or a pipeline, use pickle.
    path : str or path-like
        The file. An existing one is replaced only once the new one is whole.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from jaxtrees import DecisionTreeClassifier, load, save
    >>> tree = DecisionTreeClassifier().fit([[0], [1]], ["low", "high"])
    >>> with TemporaryDirectory() as folder:
    ...     save(tree, f"{folder}/tree.jaxtrees")
    ...     load(f"{folder}/tree.jaxtrees").get_n_leaves()
    2
    """
    name = type(model).__name__
    if type(model) is not _estimator_class(name):
        raise TypeError(f"save takes a jaxtrees estimator, not a {name}. Use pickle for that.")
    check_is_fitted(model)
    params, unsaved, state = {}, {}, model.__getstate__()
    for key, value in model.get_params(deep=False).items():
        if isinstance(value, Unsaved):
            unsaved[key] = value.description
        elif callable(value) or isinstance(value, Criterion | BaseEstimator):
            unsaved[key] = f"The {key} {getattr(value, '__name__', type(value).__name__)}"
        else:
            params[key] = None if isinstance(value, np.random.RandomState) else value
    fitted = {key: value for key, value in state.items() if key.endswith("_")}
    content = {"estimator": name, "params": params, "unsaved": unsaved, "fitted": fitted}
    archive.write(Path(path), state[FORM_KEY] | content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read an estimator that `save` wrote, on any device, in this release or an earlier one.

    No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    estimator
        The fitted estimator, of the class that was saved.

    Raises
    ------
    ValueError
        If the file is not a model, is damaged, or has the format of a later release.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from jaxtrees import DecisionTreeClassifier, load, save
    >>> tree = DecisionTreeClassifier().fit([[0], [1]], ["low", "high"])
    >>> with TemporaryDirectory() as folder:
    ...     save(tree, f"{folder}/tree.jaxtrees")
    ...     loaded = load(f"{folder}/tree.jaxtrees")
    >>> loaded.predict([[1]]).tolist()
    ['high']
    """
    try:
        content = archive.read(Path(path), partial(check_format, source=path))
        if content["format"] == 1:
            content = file_from_format_1(content)
        if (kind := _estimator_class(content["estimator"])) is not None:
            code = {key: Unsaved(description) for key, description in content["unsaved"].items()}
            model = kind(**content["params"], **code)
            model.__setstate__(content["fitted"] | {FORM_KEY: content})
            return model
    except NewerFormatError:
        raise
    except archive.DAMAGE as error:
        raise ValueError(
            f"{path} is not a jaxtrees model, or it is truncated or damaged ({error})."
        ) from error
    raise ValueError(f"{path} holds a {content['estimator']}, which this jaxtrees lacks.")


def _estimator_class(name: str) -> type[StoredEstimator] | None:
    kind = getattr(jaxtrees, name, None)
    return kind if isinstance(kind, type) and issubclass(kind, StoredEstimator) else None
