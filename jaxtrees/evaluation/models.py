"""A model by name, which becomes a classifier or a regressor once the data is known."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from typing import Any

from sklearn.base import is_classifier

import jaxtrees

#: Any object with scikit-learn's interface, whose methods depend on its class and parameters.
type Estimator = Any
#: How to make a classifier, and a regressor if there is one.
type Family = tuple[Callable[[], Estimator], Callable[[], Estimator] | None]
FAMILIES: dict[str, Family] = {
    "tree": (jaxtrees.DecisionTreeClassifier, jaxtrees.DecisionTreeRegressor),
    "id3": (jaxtrees.ID3Classifier, None),
    "c45": (jaxtrees.C45Classifier, None),
    "forest": (jaxtrees.RandomForestClassifier, jaxtrees.RandomForestRegressor),
    "bagging": (
        partial(jaxtrees.RandomForestClassifier, max_features=1.0),
        jaxtrees.RandomForestRegressor,
    ),
    "extra_trees": (jaxtrees.ExtraTreesClassifier, jaxtrees.ExtraTreesRegressor),
    "adaboost": (jaxtrees.AdaBoostClassifier, None),
    "boosting": (jaxtrees.GradientBoostingClassifier, jaxtrees.GradientBoostingRegressor),
}
#: Stands for a default that differs between the classifier and the regressor.
DEFAULT = "default"


@dataclass(frozen=True)
class Model:
    """One of `FAMILIES`, or the estimator class that `params["_target_"]` names."""

    name: str
    params: dict[str, Any] = field(default_factory=dict)

    def parameters(self) -> list[str]:
        """The names that a family's classifier or regressor takes."""
        return sorted({key for kind in self._family() if kind for key in kind().get_params()})

    def build(self, classify: bool) -> Estimator:
        """An unfitted estimator."""
        if "random_state" in self.params:
            raise ValueError("A study seeds its own models. Set seed, not model.random_state.")
        given = {k: v for k, v in self.params.items() if not (isinstance(v, str) and v == DEFAULT)}
        if "_target_" in given:
            try:
                estimator = resolve_name(given.pop("_target_"))(**given)
            except (ImportError, AttributeError, TypeError) as error:
                raise ValueError(f"model._target_: {error}") from error
        else:
            kind = self._family()[not classify]
            estimator = None if kind is None else kind().set_params(**given)
        if estimator is None or is_classifier(estimator) != classify:
            task = "classification" if classify else "regression"
            raise ValueError(
                f"The data calls for {task}, which this model ({self.name}) does not do."
            )
        return estimator

    def _family(self) -> Family:
        if self.name not in FAMILIES:
            raise ValueError(f"model.name must be one of {list(FAMILIES)}, not {self.name!r}.")
        return FAMILIES[self.name]
