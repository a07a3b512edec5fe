"""Fit one estimator to many training sets: folds, replicates or fresh draws."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from sklearn.base import clone

from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.columns import Schema
from jaxtrees.estimators.binary_trees import BinaryTreeModel, PendingFit, grow_together
from jaxtrees.evaluation.checks import is_built_in
from jaxtrees.evaluation.models import Estimator

#: Bounds on the memory of one batch: its training rows, and their product with the number of
#: features or of trees.
_MOST_ROWS, _MOST_CELLS = 2**17, 2**24


def fit_each(
    estimator: Estimator, sets: Iterable[tuple[TableLike, VectorLike]], seeds: Iterable[int]
) -> Iterator[Estimator]:
    """A fitted clone of the estimator for each training set and seed, in order.

    Our own trees and forests grow several sets at a time, and come out as from separate fits.
    """
    jobs = ((seeded(estimator, seed), X, y) for (X, y), seed in zip(sets, seeds, strict=False))
    if not grows_together(estimator):
        for model, X, y in jobs:
            model.fit(X, y)
            yield model
        return
    fits, widest = (model._start_fit(X, y, None) for model, X, y in jobs), 1
    for first in fits:
        batch, kinds = [first, *islice(fits, _batch_size(first) - 1)], defaultdict(list)
        for fit in batch:
            kinds[fit.kind].append(fit)
        widest = max(widest, *map(len, kinds.values()))
        for alike in kinds.values():
            grow_together(alike, widest)
        yield from (fit.model for fit in batch)


def grows_together(estimator: Estimator) -> bool:
    """Whether the trees of several fits can grow in one batch, which bypasses `fit` itself."""
    return isinstance(estimator, BinaryTreeModel) and is_built_in(estimator)


def seeded(estimator: Estimator, seed: int) -> Estimator:
    """A clone with this seed as its `random_state`, and as that of any estimator within it."""
    seeds = {key: seed for key in estimator.get_params() if key.endswith("random_state")}
    return clone(estimator).set_params(**seeds)


def with_categories(estimator: Estimator, schema: Schema) -> Estimator:
    """The estimator for an encoded table, told which columns hold codes if it can be told."""
    if not (schema.levels.any() and "categorical_features" in estimator.get_params()):
        return estimator
    return clone(estimator).set_params(categorical_features=schema.levels > 0)


def _batch_size(fit: PendingFit) -> int:
    (rows, features), trees = fit.data.X.shape, getattr(fit.model, "n_estimators", 1)
    return max(min(_MOST_ROWS, _MOST_CELLS // max(features, trees)) // rows, 1)
