"""Density estimation with a tree."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Float
from sklearn.base import DensityMixin
from sklearn.utils import Tags

from jaxtrees.base.arguments import as_int
from jaxtrees.engine.settings import check_size
from jaxtrees.estimators.base import Matrix, all_or_nothing
from jaxtrees.estimators.single import SingleTree
from jaxtrees.trees.density import grow_density, with_split_densities
from jaxtrees.trees.nodes import Nodes


@dataclass(repr=False, eq=False, kw_only=True)
class DensityTree(DensityMixin, SingleTree):
    """A density that is constant within each leaf, and 0 outside the training rows' bounding box.

    Splits minimise the integrated squared error (Ram and Gray 2011). A rule's outcome is the log
    density of its leaf.
    """

    max_depth: int | None = None
    #: None takes the square root of the row count, and at least 5.
    min_samples_leaf: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.estimator_type = False, "density_estimator"
        return tags

    @all_or_nothing
    def fit(self, X: Any, y: None = None) -> Self:
        """Grow the tree on a numeric table with no missing values."""
        X = self._complete(self._learn_features(X, None)).astype(np.float64)
        check_size(len(X), X.shape[1], None)
        self.bounds_ = np.stack([X.min(0), X.max(0)])
        for column, (low, high) in zip(self.schema_.columns, self.bounds_.T.tolist(), strict=True):
            if column.kind == "category":
                raise ValueError(f"Column {column.name!r} is a category, which has no density.")
            if not 0 < high - low < math.inf:
                raise ValueError(
                    f"Column {column.name!r} spans {high - low} in {len(X)} sample(s), "
                    "so it has no density."
                )
        depth = math.inf if self.max_depth is None else as_int("max_depth", self.max_depth, 1)
        least = (
            max(math.isqrt(len(X)), 5) if self.min_samples_leaf is None else self.min_samples_leaf
        )
        self._keep(grow_density(X, depth, as_int("min_samples_leaf", least, 1)), len(X))
        return self

    def score_samples(self, X: Any) -> Float[np.ndarray, " rows"]:
        """The natural logarithm of the density at each row."""
        return self._outputs(self._complete(self.encode(X)))

    def score(self, X: Any, y: None = None) -> float:
        """The total log likelihood, which is finite so that it can tune a tree on held-out rows.

        A row outside `bounds_` is scored as if one more training row were spread around the box,
        which is the same for every tree of those rows.
        """
        X, (low, high) = self._complete(self.encode(X)), self.bounds_
        width, gap = high - low, np.maximum(np.maximum(low - X, X - high), 0)
        # Along one column, 1 / (1 + gap / width)² integrates to 3 widths.
        around = (np.log(width / 3) - 2 * np.log(width + gap)).sum(1)
        around -= np.log(self.tree_.rows[0] + 1)
        return float(np.where(gap.any(1), around, self._outputs(X)).sum())

    def _outputs(self, X: Matrix) -> Float[np.ndarray, " rows"]:
        inside = ((self.bounds_[0] <= X) & (self.bounds_[1] >= X)).all(1)
        return np.where(inside, super()._outputs(X), -np.inf)

    def _view(self, binary: Nodes) -> Nodes:
        return with_split_densities(binary)

    def _complete(self, X: Matrix) -> Matrix:
        if np.isnan(X).any():
            name = self.schema_.columns[np.isnan(X).any(0).argmax()].name
            raise ValueError(f"Column {name!r} has missing values (NaN), which have no density.")
        return X
