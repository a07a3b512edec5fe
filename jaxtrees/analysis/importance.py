"""How much worse a forest does when a column's values are shuffled between rows."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.analysis.bags import Bags
from jaxtrees.analysis.forests import row_loss, threads_of, voters_of
from jaxtrees.analysis.groups import Groups, resolve
from jaxtrees.base.arguments import as_int
from jaxtrees.base.runtime import device_threads, map_threads
from jaxtrees.batching.permutation import PermutedRows, block_rows, each_tree
from jaxtrees.batching.windows import Rows

Indices = Int[np.ndarray, " rows"]


class Importance(NamedTuple):
    """The rise in the error rate or the mean squared error, for each group in each repeat."""

    names: list[str]
    importances: Float[np.ndarray, "groups repeats"]

    @property
    def importances_mean(self) -> Float[np.ndarray, " groups"]:
        return self.importances.mean(1)

    @property
    def importances_std(self) -> Float[np.ndarray, " groups"]:
        """The standard deviation over the repeats, as in scikit-learn."""
        return self.importances.std(1)


def permutation_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 5,
    groups: Groups | None = None,
    random_state: int | None = None,
) -> Importance:
    """The rise in the forest's error on held-out rows. A group's columns are shuffled together."""
    voters_of(forest)  # Refuses any other model.

    def loss(mean: np.ndarray, y: np.ndarray) -> Float[np.ndarray, " rows"]:
        # Adding a change can leave tied classes an ulp apart, and a tie goes to the first class.
        return row_loss(mean.round(12) if mean.ndim > 1 else mean, y)

    return rise_in_loss(forest, X, y, loss, n_repeats, groups, _seed(random_state))


def rise_in_loss(
    model: Any,
    X: Any,
    y: Any,
    loss: Callable[[np.ndarray, np.ndarray], Float[np.ndarray, " rows"]],
    n_repeats: int,
    groups: Groups | None,
    seed: int,
) -> Importance:
    """`permutation_importance` for any jaxtrees predictor, and a loss of its outputs and y."""
    X, parts = model.encode(X), model.tree_groups()
    y, (names, group) = model.encode_targets(y, len(X)), _groups(model, groups)
    blocks = _Shuffled.blocks(np.arange(len(X)), n_repeats, np.random.default_rng(seed), X.shape[1])
    trees = [list(each_tree(part, X)) for part in parts]

    def rises(block: _Shuffled) -> Float[np.ndarray, "groups repeats"]:
        swaps, classes = block.swaps(X, group), parts[0].forest.slots.value.shape[1:]
        total = np.zeros((len(parts), len(block.row), *classes))
        change = np.zeros((len(parts), len(block.row) * len(names), *classes))
        for index, own_trees in enumerate(trees):
            for tree in own_trees:
                value, row, moved, swapped = swaps.moves(tree)
                total[index] += value
                _add_rows(change[index], row * len(names) + moved, swapped - value.take(row, 0))
        cell = np.flatnonzero(change.any((0, *range(2, change.ndim))))
        (row, own), truth = np.divmod(cell, len(names)), y[block.row]
        before, after = (
            model.outputs_from(list(sums / len(parts[0])))
            for sums in (total, total.take(row, 1) + change.take(cell, 1))
        )
        rise = loss(after, truth[row]) - loss(before, truth)[row]
        return _cell_sums(own, block.repeat[row], rise, len(names), n_repeats)

    blocks_rises = map_threads(rises, list(blocks), device_threads(threads_of(model)))
    return Importance(names, sum(blocks_rises, np.zeros((len(names), n_repeats))) / len(X))


def oob_permutation_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 5,
    groups: Groups | None = None,
    random_state: int | None = None,
) -> Importance:
    """The mean rise in a single tree's error, shuffling among its out-of-bag training rows."""
    bags, seed = Bags.of(forest, X, y), _seed(random_state)
    names, group = _groups(forest, groups)
    trees, shape = list(each_tree(forest.voters(), bags.X)), (len(names), _repeats(n_repeats))

    def rises(task: tuple[int, Indices]) -> Float[np.ndarray, "groups repeats"]:
        (tree, rows), total = task, np.zeros(shape)
        rng = np.random.default_rng([seed, tree])
        for block in _Shuffled.blocks(rows, n_repeats, rng, len(group)):
            value, row, own, swapped = block.swaps(bags.X, group).moves(trees[tree])
            truth = bags.y[block.row]
            rise = row_loss(swapped, truth[row]) - row_loss(value, truth)[row]
            total += _cell_sums(own, block.repeat[row], rise, *shape)
        return total / len(rows)

    total, first, scored, left_out = np.zeros(shape), 0, 0, np.zeros(len(bags.y), bool)
    for counts in bags.counts(range(len(trees))):
        tasks = [(first + i, np.flatnonzero(c == 0)) for i, c in enumerate(counts) if not c.all()]
        total = sum(map_threads(rises, tasks, device_threads(bags.threads)), total)
        first, scored = first + len(counts), scored + len(tasks)
        left_out |= (counts == 0).any(0)
    bags.check_scored(left_out)
    return Importance(names, total / scored)


class _Shuffled(NamedTuple):
    """Rows, each with the row that lends it values in some repeat. All groups share a shuffle."""

    row: Indices
    donor: Indices
    repeat: Indices

    @classmethod
    def blocks(
        cls, rows: Indices, repeats: int, rng: np.random.Generator, features: int
    ) -> Iterator["_Shuffled"]:
        donor = np.concatenate([rng.permutation(rows) for _ in range(_repeats(repeats))])
        size = block_rows(features)
        for first in range(0, len(donor), size):
            repeat, place = np.divmod(np.arange(first, min(first + size, len(donor))), len(rows))
            yield cls(rows[place], donor[first : first + size], repeat)

    def swaps(self, X: Rows, group: Int[np.ndarray, " features"]) -> PermutedRows:
        return PermutedRows.of(X[self.row], X[self.donor], group)


def _add_rows(total: np.ndarray, rows: Indices, values: np.ndarray) -> None:
    """`total[rows] += values`, a column at a time, which NumPy does several times as fast."""
    for column, own in zip(np.atleast_2d(total.T), np.atleast_2d(values.T), strict=True):
        column[rows] += own


def _cell_sums(
    group: Indices, repeat: Indices, values: np.ndarray, groups: int, repeats: int
) -> Float[np.ndarray, "groups repeats"]:
    return np.bincount(group * repeats + repeat, values, groups * repeats).reshape(groups, repeats)


def _groups(forest: Any, groups: Groups | None) -> tuple[list[str], Int[np.ndarray, " features"]]:
    return resolve(groups, [column.name for column in forest.schema_.columns])


def _repeats(n_repeats: int) -> int:
    return as_int("n_repeats", n_repeats, 1)


def _seed(random_state: int | None) -> int:
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    return as_int("random_state", random_state, 0)
