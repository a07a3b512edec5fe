"""A model by name, which becomes a classifier or a regressor once the data is known."""

from dataclasses import dataclass, field
from typing import Any

from jaxtrees.estimators.forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

#: The classifier and the regressor of each name.
FAMILIES: dict[str, tuple[type, type]] = {
    "forest": (RandomForestClassifier, RandomForestRegressor),
    "extra_trees": (ExtraTreesClassifier, ExtraTreesRegressor),
}
#: Stands for a default that differs between the classifier and the regressor.
DEFAULT = "default"


@dataclass(frozen=True)
class Model:
    """One of `FAMILIES`, with parameters for its estimator."""

    name: str
    params: dict[str, Any] = field(default_factory=dict)

    def build(self, classify: bool) -> Any:
        """An unfitted estimator."""
        if self.name not in FAMILIES:
            raise ValueError(f"model.name must be one of {list(FAMILIES)}, not {self.name!r}.")
        if "random_state" in self.params:
            raise ValueError("A study seeds its own models. Set seed, not model.random_state.")
        estimator = FAMILIES[self.name][not classify]()
        given = {k: v for k, v in self.params.items() if not (isinstance(v, str) and v == DEFAULT)}
        return estimator.set_params(**given)
