"""Feature selection by mutual information."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from jaxtyping import Bool
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxtrees.base.arguments import as_int
from jaxtrees.base.deferred import as_pandas, is_pandas
from jaxtrees.base.types import ColumnChoice, Seed, TableLike, VectorLike
from jaxtrees.columns import Schema
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.stored_form import StoredEstimator
from jaxtrees.information.features import Features, code_target
from jaxtrees.information.selection import check_method, select


@documented
@dataclass(repr=False, eq=False)
class MutualInfoSelector(SelectorMixin, StoredEstimator):
    """Keep the k columns of a mixed table that tell the most about the target, beyond chance.

    Chance is measured by shuffling the target, so a column of many levels, such as a row number,
    gains no advantage.

    Parameters
    ----------
    k : int or "all"
        How many columns to keep.
    method : "top_k", "mrmr" or "jmi"
        How the next column is chosen. "top_k" takes the highest score. "mrmr" first subtracts
        the mean information shared with the chosen columns, and so avoids redundant ones. "jmi"
        takes the most information with the target given each chosen column, and also finds
        columns that matter only in pairs.
    n_permutations : int
        The number of shuffles. The least p-value is 1 / (this + 1).
    discrete_features : "auto", bool or array-like
        The discrete columns: all, none, or their names, positions or mask. The rest are binned.
        "auto" decides as `information.mutual_info_scores` does.
    discrete_target : bool or "auto"
        Whether the target holds classes. "auto" decides by its type and its number of values.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        Each column's mutual information in bits, less the shuffles' mean and two of their
        standard deviations, and at least 0.
    pvalues_ : ndarray of shape (n_features,)
        The share of the target's orders, the real one among them, that give as much information.
    mutual_info_ : ndarray of shape (n_features,)
        The estimates of `information.mutual_info_scores`.
    order_ : ndarray of shape (k,)
        The positions of the kept columns, in the order in which they were chosen.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names. Only set for a DataFrame whose column names are all text.
    schema_ : Schema
        The columns by which later tables are checked.

    Examples
    --------
    >>> from jaxtrees import MutualInfoSelector
    >>> X, y = [[i % 3, i % 2] for i in range(60)], [i % 2 for i in range(60)]
    >>> MutualInfoSelector(k=1).fit(X, y).get_support().tolist()
    [False, True]
    """

    k: int | str = 10
    _: KW_ONLY
    method: str = "top_k"
    n_permutations: int = 199
    discrete_features: bool | ColumnChoice = "auto"
    discrete_target: bool | str = "auto"
    n_jobs: int | None = None
    random_state: Seed = 0

    @documented
    def fit(self, X: TableLike, y: VectorLike) -> Self:
        """Score the columns and choose among them.

        Returns
        -------
        Self
            The fitted estimator.
        """
        check_method("method", self.method)
        shuffles = as_int("n_permutations", self.n_permutations, 2)
        k = None if isinstance(self.k, str) and self.k == "all" else as_int("k", self.k, 1)
        features = Features.of(X := as_pandas(X), self.discrete_features, self.n_jobs)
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

    @documented
    def transform(self, X: TableLike) -> TableLike:
        """Keep the chosen columns.

        Returns
        -------
        ndarray, sparse matrix or DataFrame of shape (n_rows, k)
            The columns in their order in X. A DataFrame keeps its names and types.
        """
        check_is_fitted(self, "order_")
        if is_pandas(frame := as_pandas(X)):
            validate_data(self, frame, skip_check_array=True, reset=False)
            self.schema_.check_names(frame)
            kept = frame.iloc[:, self.get_support()]
            return kept if frame is X else cast(Any, X).select(kept.columns.tolist())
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
