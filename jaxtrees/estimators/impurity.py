"""Impurity importance, for the estimators that measure it from their stored trees."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float
from sklearn.utils.validation import check_is_fitted

from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.settings import CriterionLike, resolve_criterion
from jaxtrees.estimators.base import TableModel
from jaxtrees.trees.importances import importances


class ImpurityModel(TableModel):
    """A model whose splits lower the impurity that its `criterion` measures.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the fall in impurity, averaged over the trees.
    importances_ : ndarray of shape (n_features,)
        The stored array that `feature_importances_` copies. It is measured on first use.
    """

    criterion: CriterionLike
    #: The criterion of the fit, which a later `set_params` does not change.
    criterion_: CriterionLike

    @property
    def feature_importances_(self) -> Float[np.ndarray, " features"]:
        """Each feature's share of the fall in impurity, averaged over the trees."""
        check_is_fitted(self)
        return self.importances_.copy()

    @cached_property
    def importances_(self) -> np.ndarray:
        """What `feature_importances_` gives. It is measured on first use, and then kept."""
        forest = self.predictor_.forest
        return importances(forest, self._criterion, self.n_features_in_, self._threads)

    @property
    def _criterion(self) -> Criterion:
        given = getattr(self, "criterion_", self.criterion)
        return resolve_criterion(given, getattr(self, "n_classes_", None))

    def __getstate__(self) -> dict[str, Any]:
        """A user's criterion is code, so the importances that need it are stored in its place."""
        if isinstance(getattr(self, "criterion_", ""), str):
            return super().__getstate__()
        with suppress(ValueError):  # A criterion with its own leaf_value has no importances.
            self.importances_  # noqa: B018
        return {key: value for key, value in super().__getstate__().items() if key != "criterion_"}
