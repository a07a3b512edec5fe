"""Random forests."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from jaxtrees.engine.criteria import Criterion, Impurity
from jaxtrees.engine.sampling import Sampler
from jaxtrees.estimators.base import TreeClassifier, TreeRegressor


@dataclass(repr=False, eq=False)
class _ForestParameters:
    n_estimators: int = 100
    _: KW_ONLY
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_impurity_decrease: float = 0.0
    max_bins: int = 256
    feature_weights: Any = None
    bootstrap: bool = True
    sampler: Sampler | None = None
    n_jobs: int | None = None
    random_state: Any = None


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(_ForestParameters, TreeClassifier):
    """Breiman's random forest, with scikit-learn's parameters and defaults.

    It also takes `max_bins`, `feature_weights`, a `sampler`, and a function as `criterion`.
    `n_jobs=None` uses every core.

    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[0.2], [2.9]]).tolist()
    ['low', 'high']
    """

    criterion: str | Impurity | Criterion = "gini"
    max_features: int | float | str | None = "sqrt"


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(_ForestParameters, TreeRegressor):
    """A random forest for one numeric target. See `RandomForestClassifier`."""

    criterion: str | Criterion = "squared_error"
    max_features: int | float | str | None = 1.0
