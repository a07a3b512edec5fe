"""How much worse a forest does when a column's values are shuffled between rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.analysis.bags import Bags
from jaxtrees.analysis.forests import (
    FittedForest,
    FittedModel,
    output_shape,
    row_loss,
    threads_of,
    voters_of,
)
from jaxtrees.analysis.groups import Groups, resolve
from jaxtrees.base.arguments import as_int
from jaxtrees.base.runtime import device_threads, map_threads
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.permutation import PermutedRows, block_rows, each_tree
from jaxtrees.batching.windows import Rows

Indices = Int[np.ndarray, " rows"]


class Importance(NamedTuple):
    """The result of `permutation_importance` and `oob_permutation_importance`.

    Attributes
    ----------
    names : list of str
        The name of each column or group, in the order of their first columns.
    importances : ndarray of shape (n_groups, n_repeats)
        The rise in the error rate or the mean squared error, in each repeat.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.permutation_importance(forest, X, y, groups={"both": [0, 1]})
    >>> result.names, result.importances.shape
    (['both'], (1, 5))
    """

    names: list[str]
    importances: Float[np.ndarray, "groups repeats"]

    @property
    def importances_mean(self) -> Float[np.ndarray, " groups"]:
        """The mean over the repeats."""
        return self.importances.mean(1)

    @property
    def importances_std(self) -> Float[np.ndarray, " groups"]:
        """The standard deviation over the repeats, as in scikit-learn."""
        return self.importances.std(1)


def permutation_importance(
    forest: FittedForest,
    X: TableLike,
    y: VectorLike,
    *,
    n_repeats: int = 5,
    groups: Groups | None = None,
    random_state: int | None = None,
) -> Importance:
    """Measure the rise in a forest's error on held-out rows when each column is shuffled.

    The error is the error rate of a classifier, or the mean squared error of a regressor, where
    scikit-learn's default is R². Correlated columns stand in for each other, so each looks
    unimportant alone; `correlated_groups` finds them.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.
    X : array-like or DataFrame of shape (n_rows, n_features)
        Held-out rows.
    y : array-like of shape (n_rows,)
        Their targets.
    n_repeats : int, default=5
        How many times each column is shuffled.
    groups : list of lists, or dict of lists, default=None
        Columns to shuffle together, by name or position: `[["a", "b"], [4, 5]]`, or with a name for
        each group, `{"size": ["a", "b"]}`. Any other column is a group of its own.
    random_state : int, default=None
        Seeds the shuffles. None gives other shuffles at every call.

    Returns
    -------
    Importance
        The rise for each column or group, in each repeat.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> X_test, y_test = [[i + 0.25, i % 2] for i in range(20)], y
    >>> result = analysis.permutation_importance(forest, X_test, y_test, random_state=0)
    >>> result.importances_mean.round(1).tolist()
    [0.5, 0.0]
    """
    voters_of(forest)  # Refuses any other model.

    def loss(mean: np.ndarray, y: np.ndarray) -> Float[np.ndarray, " rows"]:
        # A tie goes to the first class, but updating a sum can leave tied classes an ulp apart.
        return row_loss(mean.round(12) if mean.ndim > 1 else mean, y)

    return rise_in_loss(forest, X, y, loss, n_repeats, groups, _seed(random_state))


def rise_in_loss(
    model: FittedModel,
    X: TableLike,
    y: VectorLike,
    loss: Callable[[np.ndarray, np.ndarray], Float[np.ndarray, " rows"]],
    n_repeats: int,
    groups: Groups | None,
    seed: int,
) -> Importance:
    """`permutation_importance` for any jaxtrees model, and any `loss(outputs, y)` of each row."""
    matrix, parts = model.encode(X), model.tree_groups()
    targets = model.encode_targets(y, len(matrix))
    names, group_of = resolve(groups, model.schema_.names)
    shape = len(names), as_int("n_repeats", n_repeats, 1)
    rng = np.random.default_rng(seed)
    blocks = _Shuffled.blocks(np.arange(len(matrix)), n_repeats, rng, len(group_of))
    trees = [list(each_tree(part, matrix)) for part in parts]

    def rises(block: _Shuffled) -> Float[np.ndarray, "groups repeats"]:
        permuted, classes = block.permuted(matrix, group_of), output_shape(parts[0])
        # The sum of each part's trees for each row, and its change for each (row, group) cell.
        total = np.zeros((len(parts), len(block.row), *classes))
        change = np.zeros((len(parts), len(block.row) * len(names), *classes))
        for part, part_trees in enumerate(trees):
            for tree in part_trees:
                value, row, group, new_value = permuted.moves(tree)
                total[part] += value
                _add_rows(change[part], row * len(names) + group, new_value - value.take(row, 0))
        changed = np.flatnonzero(change.any((0, *range(2, change.ndim))))
        (row, group), truth = np.divmod(changed, len(names)), targets[block.row]
        before, after = (
            model.outputs_from(list(sums / len(parts[0])))
            for sums in (total, total.take(row, 1) + change.take(changed, 1))
        )
        rise = loss(after, truth[row]) - loss(before, truth)[row]
        return _cell_sums(group, block.repeat[row], rise, *shape)

    block_rises = map_threads(rises, list(blocks), device_threads(threads_of(model)))
    return Importance(names, sum(block_rises, np.zeros(shape)) / len(matrix))


def oob_permutation_importance(
    forest: FittedForest,
    X: TableLike,
    y: VectorLike,
    *,
    n_repeats: int = 5,
    groups: Groups | None = None,
    random_state: int | None = None,
) -> Importance:
    """Measure the mean rise in one tree's error when each column is shuffled out of bag.

    Each tree is scored on the training rows that it never saw, so no held-out rows are needed. The
    scale is larger than that of `permutation_importance`, since other trees cannot make up for the
    loss.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees, with out-of-bag rows.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows that the forest was fitted to, unchanged and in the same order.
    y : array-like of shape (n_rows,)
        The targets that it was fitted to.
    n_repeats : int, default=5
        How many times each column is shuffled.
    groups : list of lists, or dict of lists, default=None
        Columns to shuffle together, by name or position: `[["a", "b"], [4, 5]]`, or with a name for
        each group, `{"size": ["a", "b"]}`. Any other column is a group of its own.
    random_state : int, default=None
        Seeds the shuffles. None gives other shuffles at every call.

    Returns
    -------
    Importance
        The rise in the error rate or mean squared error for each column or group, in each repeat.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.oob_permutation_importance(forest, X, y, random_state=0)
    >>> result.names[0], round(float(result.importances_mean[0]), 1)
    ('x0', 0.4)
    """
    bags, seed = Bags.of(forest, X, y), _seed(random_state)
    names, group_of = resolve(groups, forest.schema_.names)
    shape = len(names), as_int("n_repeats", n_repeats, 1)
    matrix = np.asarray(bags.X)
    trees = list(each_tree(forest.voters(), matrix))

    def rises(task: tuple[int, Indices]) -> Float[np.ndarray, "groups repeats"]:
        (tree, rows), total = task, np.zeros(shape)
        rng = np.random.default_rng([seed, tree])
        for block in _Shuffled.blocks(rows, n_repeats, rng, len(group_of)):
            value, row, group, new_value = block.permuted(matrix, group_of).moves(trees[tree])
            truth = bags.y[block.row]
            rise = row_loss(new_value, truth[row]) - row_loss(value, truth)[row]
            total += _cell_sums(group, block.repeat[row], rise, *shape)
        return total / len(rows)

    total, first, trees_scored, left_out = np.zeros(shape), 0, 0, np.zeros(len(bags.y), bool)
    for counts in bags.counts(range(len(trees))):
        tasks = [(first + i, np.flatnonzero(c == 0)) for i, c in enumerate(counts) if not c.all()]
        total = sum(map_threads(rises, tasks, device_threads(bags.threads)), total)
        first, trees_scored = first + len(counts), trees_scored + len(tasks)
        left_out |= (counts == 0).any(0)
    bags.check_scored(left_out)
    return Importance(names, total / trees_scored)


class _Shuffled(NamedTuple):
    """A block of shuffled rows: in `repeat`, each `row` takes its shuffled values from `donor`.

    Within a repeat, every group of columns is shuffled by the same permutation.
    """

    row: Indices
    donor: Indices
    repeat: Indices

    @classmethod
    def blocks(
        cls, rows: Indices, repeats: int, rng: np.random.Generator, features: int
    ) -> Iterator[_Shuffled]:
        """Shuffle the rows once per repeat, and cut all repeats into blocks for the kernel."""
        donor = np.concatenate([rng.permutation(rows) for _ in range(repeats)])
        size = block_rows(features)
        for first in range(0, len(donor), size):
            repeat, place = np.divmod(np.arange(first, min(first + size, len(donor))), len(rows))
            yield cls(rows[place], donor[first : first + size], repeat)

    def permuted(self, X: Rows, group_of: Int[np.ndarray, " features"]) -> PermutedRows:
        return PermutedRows.of(X[self.row], X[self.donor], group_of)


def _add_rows(total: np.ndarray, rows: Indices, values: np.ndarray) -> None:
    """`total[rows] += values`, a column at a time, which NumPy does several times as fast."""
    for column, addition in zip(np.atleast_2d(total.T), np.atleast_2d(values.T), strict=True):
        column[rows] += addition


def _cell_sums(
    group: Indices, repeat: Indices, values: np.ndarray, groups: int, repeats: int
) -> Float[np.ndarray, "groups repeats"]:
    """The sum of the values for each pair of a group and a repeat."""
    return np.bincount(group * repeats + repeat, values, groups * repeats).reshape(groups, repeats)


def _seed(random_state: int | None) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    return as_int("random_state", random_state, 0)
