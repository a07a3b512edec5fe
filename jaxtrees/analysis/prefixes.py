"""Predictions and errors of a forest's first tree, its first two, and so on, in one pass."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxtrees.analysis.forests import FittedForest, output_shape, row_loss, threads_of, voters_of
from jaxtrees.base.arguments import as_int
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor
from jaxtrees.batching.tree_by_tree import Masks, tree_by_tree
from jaxtrees.batching.windows import Rows

#: NumPy arrays for a small job, and JAX arrays inside the kernel that runs a large one.
Values = Float[Any, "rows *classes"]


class Running(NamedTuple):
    """Each row's running mean over the trees that have scored it so far."""

    #: In regression, the row's first prediction, so that trees that agree give it exactly; else 0.
    base: Values
    #: The sum of the predictions' differences from `base`.
    offsets: Values
    #: How many trees have scored each row.
    trees: Int[Any, " rows"]

    @classmethod
    def start(cls, predictor: Predictor, rows: int) -> Running:
        zeros = np.zeros((rows, *output_shape(predictor)))
        return cls(zeros, zeros, np.zeros(rows, np.int32))

    def add(self, value: Values, counted: Bool[Array, " rows"]) -> Running:
        """Include one more tree's predictions, in the rows that `counted` marks."""
        xp = value.__array_namespace__()
        base = xp.where(self.trees == 0, value, self.base) if value.ndim == 1 else self.base
        offsets = self.offsets + xp.where(self._by_row(counted), value - base, 0)
        return Running(base, offsets, self.trees + counted)

    @property
    def mean(self) -> Values:
        """NaN for a row that has no tree."""
        return self.base + self.offsets / self._by_row(self.trees)

    def _by_row(self, a: Shaped[Any, " rows"]) -> Any:
        """One value per row, shaped to broadcast against the means."""
        return a if self.base.ndim == 1 else a[:, None]


def prefix_means(predictor: Predictor, X: Rows, threads: int) -> Iterator[Values]:
    """The mean of the first trees, for every count of them."""
    start = Running.start(predictor, len(X))
    for _, means in tree_by_tree(predictor, X, _mean_so_far, start, None, threads):
        yield from means.reshape(len(means), -1, *means.shape[3:])[:, : len(X)]


def running_errors(
    predictor: Predictor, X: Rows, y: Shaped[np.ndarray, " rows"], masks: Masks | None, threads: int
) -> tuple[Running, Float[np.ndarray, " trees"], Int[np.ndarray, " trees"]]:
    """The final means; and after each tree, the mean loss and the number of rows scored so far.

    `masks` says which rows each tree scores. None lets every tree score every row.
    """
    running, sums = Running.start(predictor, len(X)), []
    for state, run in tree_by_tree(predictor, X, _loss_so_far, (running, y), masks, threads):
        running = state[0]
        sums.append(run.sum(1))
    loss, rows = np.concatenate(sums).T
    return running, loss / np.where(rows > 0, rows, np.nan), rows.astype(int)


def prefix_predictions(
    forest: FittedForest, X: TableLike, n_trees: Sequence[int] | None = None
) -> Float[np.ndarray, "counts rows *classes"]:
    """Predict with a forest's first tree, its first two, and so on, in one pass.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows to predict.
    n_trees : sequence of int, default=None
        The numbers of trees to predict with. None takes every number from 1 to all.

    Returns
    -------
    ndarray of shape (n_counts, n_rows[, n_classes])
        Targets or class probabilities, for each number of trees.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> probabilities = analysis.prefix_predictions(forest, [[0, 0], [19, 1]], [10, 100])
    >>> probabilities.argmax(-1).tolist()
    [[0, 1], [0, 1]]
    """
    voters = voters_of(forest)
    counts = range(1, len(voters) + 1) if n_trees is None else n_trees
    wanted = np.array([as_int("n_trees", count, 1, len(voters)) for count in counts])
    matrix = forest.encode(X)
    out = np.empty((len(wanted), len(matrix), *output_shape(voters)))
    for count, mean in enumerate(prefix_means(voters, matrix, threads_of(forest)), 1):
        out[wanted == count] = mean
    return out


def prefix_errors(forest: FittedForest, X: TableLike, y: VectorLike) -> Float[np.ndarray, " trees"]:
    """Measure the error of a forest's first tree, its first two, and so on, in one pass.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees random forest or extra trees.
    X : array-like or DataFrame of shape (n_rows, n_features)
        Held-out rows.
    y : array-like of shape (n_rows,)
        Their targets.

    Returns
    -------
    ndarray of shape (n_trees,)
        The error rate or mean squared error after each tree.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> errors = analysis.prefix_errors(forest, [[2.5, 0], [16.5, 1]], [0, 1])
    >>> errors.shape, float(errors[-1])
    ((100,), 0.0)
    """
    voters, matrix = voters_of(forest), forest.encode(X)
    targets = forest.encode_targets(y, len(matrix))
    return running_errors(voters, matrix, targets, None, threads_of(forest))[1]


def _mean_so_far(state: Running, value: Array, counted: Array) -> tuple[Running, Array]:
    state = state.add(value, counted)
    return state, state.mean


def _loss_so_far(
    state: tuple[Running, Any], value: Array, counted: Array
) -> tuple[tuple[Running, Any], Float[Array, "2"]]:
    """Add a tree to the state `(running, y)`. Output the total loss and the rows that it covers."""
    running, y = state[0].add(value, counted), state[1]
    scored, xp = running.trees > 0, value.__array_namespace__()
    loss = xp.where(scored, row_loss(running.mean, y), 0)
    return (running, y), xp.stack([loss.sum(dtype=float), scored.sum(dtype=float)])
