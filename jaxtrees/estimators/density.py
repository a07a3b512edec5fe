"""Density estimation with a tree."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Float
from sklearn.base import DensityMixin
from sklearn.utils import Tags

from jaxtrees.base.arguments import as_int
from jaxtrees.base.types import TableLike
from jaxtrees.engine.settings import check_size
from jaxtrees.estimators.base import Matrix, all_or_nothing
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.single import SingleTree, depth_limit
from jaxtrees.trees.density import grow_density, with_split_densities
from jaxtrees.trees.nodes import Nodes


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class DensityTree(DensityMixin, SingleTree):
    """A density estimation tree (Ram and Gray 2011): a histogram whose boxes follow the data.

    The density in a leaf is its share of the rows divided by its volume, and it is 0 outside the
    training rows' bounding box. Splits minimise the integrated squared error. A rule's outcome is
    the log density of its leaf.

    Parameters
    ----------
    min_samples_leaf : int or None
        The fewest rows in a leaf. None takes the square root of the row count, and at least 5.

    Attributes
    ----------
    bounds_ : ndarray of shape (2, n_features)
        The least and the greatest training value of each feature.

    Examples
    --------
    >>> import numpy as np
    >>> from jaxtrees import DensityTree
    >>> tree = DensityTree(min_samples_leaf=2).fit([[0], [1], [3], [10]])
    >>> np.exp(tree.score_samples([[1], [5], [11]])).round(4).tolist()
    [0.25, 0.0625, 0.0]
    """

    max_depth: int | None = None
    min_samples_leaf: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.estimator_type = False, "density_estimator"
        return tags

    @documented
    @all_or_nothing
    def fit(self, X: TableLike, y: None = None) -> Self:
        """Grow the tree on a sample.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            Numeric rows with no missing values.
        y : None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        Self
            The fitted estimator.
        """
        matrix = self._without_missing(self._learn_features(X, None)).astype(np.float64)
        check_size(len(matrix), matrix.shape[1], None)
        self.bounds_ = np.stack([matrix.min(0), matrix.max(0)])
        for column, (low, high) in zip(self.schema_.columns, self.bounds_.T.tolist(), strict=True):
            if column.kind == "category":
                raise ValueError(f"Column {column.name!r} is a category, which has no density.")
            if not 0 < high - low < math.inf:
                raise ValueError(
                    f"Column {column.name!r} spans {high - low} in {len(matrix)} sample(s), "
                    "so it has no density."
                )
        depth = depth_limit(self.max_depth)
        least = self.min_samples_leaf
        if least is None:
            least = max(math.isqrt(len(matrix)), 5)
        self._keep(grow_density(matrix, depth, as_int("min_samples_leaf", least, 1)), len(matrix))
        return self

    @documented
    def score_samples(self, X: TableLike) -> Float[np.ndarray, " rows"]:
        """Evaluate the log density.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            Numeric rows with no missing values.

        Returns
        -------
        ndarray of shape (n_rows,)
            The natural logarithm of the density at each row, which is `-inf` outside `bounds_`.
        """
        return self._outputs(self._without_missing(self.encode(X)))

    @documented
    def score(self, X: TableLike, y: None = None) -> float:
        """Measure the log likelihood, kept finite so that it can tune a tree on held-out rows.

        A row outside `bounds_` is scored as if one more training row were spread around the box,
        which is the same for every tree of those rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_features)
            Numeric rows with no missing values.
        y : None
            Ignored. It is there for scikit-learn's pipelines.

        Returns
        -------
        float
            The sum of the rows' log densities.
        """
        matrix, (low, high) = self._without_missing(self.encode(X)), self.bounds_
        width, gap = high - low, np.maximum(np.maximum(low - matrix, matrix - high), 0)
        # Along one column, 1 / (1 + gap / width)² integrates to 3 widths.
        around = (np.log(width / 3) - 2 * np.log(width + gap)).sum(1)
        around -= np.log(self.tree_.rows[0] + 1)
        return float(np.where(gap.any(1), around, self._outputs(matrix)).sum())

    def _outputs(self, X: Matrix) -> Float[np.ndarray, " rows"]:
        inside = ((self.bounds_[0] <= X) & (self.bounds_[1] >= X)).all(1)
        return np.where(inside, super()._outputs(X), -np.inf)

    def _view(self, binary: Nodes) -> Nodes:
        return with_split_densities(binary)

    def _without_missing(self, X: Matrix) -> Matrix:
        if np.isnan(X).any():
            name = self.schema_.columns[np.isnan(X).any(0).argmax()].name
            raise ValueError(f"Column {name!r} has missing values (NaN), which have no density.")
        return X
