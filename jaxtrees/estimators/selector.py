"""Feature selection by mutual information."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxtrees.base.arguments import as_int
from jaxtrees.columns import Schema
from jaxtrees.estimators.stored_form import StoredEstimator
from jaxtrees.information.features import Features, code_target
from jaxtrees.information.selection import check_method, select


@dataclass(repr=False, eq=False)
class MutualInfoSelector(SelectorMixin, StoredEstimator):
    """Keep the k columns of a mixed table that tell the most about y, beyond chance.

    `method` is "top_k", "mrmr" (which avoids redundant columns) or "jmi" (which also finds columns
    that matter only in pairs). docs/information.md describes the rest.

    Attributes:
        scores_: Each column's mutual information in bits, less what shuffled targets reach.
        pvalues_: The share of shuffles that reach it.
        mutual_info_: The estimate of `information.mutual_info_scores`.
        order_: The positions of the kept columns, in the order in which they were chosen.

    >>> X = [[i % 3, i % 2] for i in range(60)]
    >>> MutualInfoSelector(k=1).fit(X, [i % 2 for i in range(60)]).get_support().tolist()
    [False, True]
    """

    k: int | str = 10
    _: KW_ONLY
    method: str = "top_k"
    n_permutations: int = 199
    discrete_features: Any = "auto"
    discrete_target: bool | str = "auto"
    n_jobs: int | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Score the columns and choose among them."""
        check_method("method", self.method)
        shuffles = as_int("n_permutations", self.n_permutations, 2)
        k = None if isinstance(self.k, str) and self.k == "all" else as_int("k", self.k, 1)
        features = Features.of(X, self.discrete_features, self.n_jobs)
        validate_data(self, X, y, skip_check_array=True)
        self.n_features_in_ = width = features.matrix.shape[1]
        framed = isinstance(X, pd.DataFrame)
        self.schema_ = Schema.of_names(X if framed else features.matrix, framed)
        if k is not None and k > width:
            warnings.warn(f"k={k}, but X has {width} features. All are kept.", stacklevel=2)
        seed = int(check_random_state(self.random_state).randint(2**32, dtype=np.uint32))
        target = code_target(y, self.discrete_target)
        found = select(features, target, min(k or width, width), self.method, shuffles, seed)
        self.order_, self.scores_, self.pvalues_, self.mutual_info_ = found
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns, in their order in X. A DataFrame keeps its names and types."""
        check_is_fitted(self, "order_")
        if hasattr(X, "iloc"):
            validate_data(self, X, skip_check_array=True, reset=False)
            self.schema_.check_names(X)
            return X.iloc[:, self.get_support()]
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            # NumPy turns the numbers in rows of mixed types into text.
            X = np.array(X, object)
        return super().transform(X)

    def _get_support_mask(self) -> Bool[np.ndarray, " features"]:
        check_is_fitted(self, "order_")
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
