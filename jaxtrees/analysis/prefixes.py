"""The forest's first tree, its first two, and so on, in one pass."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxtrees.analysis.forests import row_loss, threads_of, voters_of
from jaxtrees.base.arguments import as_int
from jaxtrees.batching.predictor import Predictor
from jaxtrees.batching.tree_by_tree import Masks, tree_by_tree
from jaxtrees.batching.windows import Rows

Values = Float[Any, "rows *classes"]


class Running(NamedTuple):
    """Each row's mean over the trees that have counted for it so far."""

    #: Regression sums offsets from the first value, so trees that agree give it exactly.
    base: Values
    offsets: Values
    trees: Int[Any, " rows"]

    @classmethod
    def start(cls, predictor: Predictor, rows: int) -> Running:
        zeros = np.zeros((rows, *predictor.forest.slots.value.shape[1:]))
        return cls(zeros, zeros, np.zeros(rows, np.int32))

    def add(self, value: Values, counted: Bool[Array, " rows"]) -> Running:
        xp = value.__array_namespace__()
        base = xp.where(self.trees == 0, value, self.base) if value.ndim == 1 else self.base
        offsets = self.offsets + xp.where(self._by_row(counted), value - base, 0)
        return Running(base, offsets, self.trees + counted)

    @property
    def mean(self) -> Values:
        """NaN for a row that has no tree."""
        return self.base + self.offsets / self._by_row(self.trees)

    def _by_row(self, a: Shaped[Any, " rows"]) -> Any:
        return a if self.base.ndim == 1 else a[:, None]


def prefix_means(predictor: Predictor, X: Rows, threads: int) -> Iterator[Values]:
    """The mean of the first trees, for every count of them."""
    start = Running.start(predictor, len(X))
    for _, means in tree_by_tree(predictor, X, _mean_so_far, start, None, threads):
        yield from means.reshape(len(means), -1, *means.shape[3:])[:, : len(X)]


def running_errors(
    predictor: Predictor, X: Rows, y: Shaped[np.ndarray, " rows"], masks: Masks | None, threads: int
) -> tuple[Running, Float[np.ndarray, " trees"], Int[np.ndarray, " trees"]]:
    """The last state, and after each tree the mean loss of the rows scored, and their number."""
    running, sums = Running.start(predictor, len(X)), []
    for state, run in tree_by_tree(predictor, X, _loss_so_far, (running, y), masks, threads):
        running = state[0]
        sums.append(run.sum(1))
    loss, rows = np.concatenate(sums).T
    return running, loss / np.where(rows > 0, rows, np.nan), rows.astype(int)


def prefix_predictions(
    forest: Any, X: Any, n_trees: Sequence[int] | None = None
) -> Float[np.ndarray, "counts rows *classes"]:
    """Targets or class probabilities from the first `n_trees` trees; by default, every count."""
    voters = voters_of(forest)
    counts = range(1, len(voters) + 1) if n_trees is None else n_trees
    wanted = np.array([as_int("n_trees", count, 1, len(voters)) for count in counts])
    X = forest.encode(X)
    out = np.empty((len(wanted), len(X), *voters.forest.slots.value.shape[1:]))
    for count, mean in enumerate(prefix_means(voters, X, threads_of(forest)), 1):
        out[wanted == count] = mean
    return out


def prefix_errors(forest: Any, X: Any, y: Any) -> Float[np.ndarray, " trees"]:
    """The error rate or mean squared error on held-out rows, after each tree."""
    voters, X = voters_of(forest), forest.encode(X)
    return running_errors(voters, X, forest.encode_targets(y, len(X)), None, threads_of(forest))[1]


def _mean_so_far(state: Running, value: Array, counted: Array) -> tuple[Running, Array]:
    state = state.add(value, counted)
    return state, state.mean


def _loss_so_far(
    state: tuple[Running, Any], value: Array, counted: Array
) -> tuple[tuple[Running, Any], Float[Array, "2"]]:
    running, y = state[0].add(value, counted), state[1]
    scored, xp = running.trees > 0, value.__array_namespace__()
    loss = xp.where(scored, row_loss(running.mean, y), 0)
    return (running, y), xp.stack([loss.sum(dtype=float), scored.sum(dtype=float)])
