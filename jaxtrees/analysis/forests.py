"""What the measures need from a fitted model.

`jaxtrees.estimators` imports this package, so its classes are described here by protocols.
"""

from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from jaxtyping import Array, Float, Shaped

from jaxtrees.base.runtime import thread_count
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor
from jaxtrees.batching.windows import Rows
from jaxtrees.engine.sampling import Sampler

if TYPE_CHECKING:
    from jaxtrees.columns import Schema


class FittedModel(Protocol):
    """Any fitted jaxtrees classifier or regressor."""

    predictor_: Predictor
    schema_: Schema

    def encode(self, X: TableLike, /) -> Rows:
        """X as the matrix of numbers that the trees read."""

    def encode_rows(self, X: TableLike, /) -> Rows:
        """The same, but a large sparse matrix stays sparse."""

    def encode_targets(self, y: VectorLike, rows: int, /) -> Shaped[np.ndarray, " rows"]:
        """y as floats, or as indices of classes."""

    def tree_groups(self) -> list[Predictor]:
        """The sets of trees whose means decide the prediction."""

    def outputs_from(self, means: list[np.ndarray], /) -> Float[np.ndarray, "rows *classes"]:
        """Targets or class probabilities, from the mean of each of `tree_groups`."""


class FittedForest(FittedModel, Protocol):
    """A fitted random forest or extra trees."""

    #: The result of `bags.record`.
    bags_: dict[str, Any]
    sampler: Sampler | None

    def voters(self) -> Predictor:
        """The trees whose mean is the forest's prediction."""


def voters_of(forest: FittedForest) -> Predictor:
    """The trees whose mean is the forest's prediction. Anything but a fitted forest is refused."""
    if not hasattr(forest, "voters"):
        raise TypeError(
            "This measure takes a jaxtrees random forest or extra trees, not "
            f"{type(forest).__module__}.{type(forest).__name__}."
        )
    return forest.voters()


def threads_of(model: FittedModel) -> int:
    """How many threads the model's `n_jobs` allows."""
    return thread_count(getattr(model, "n_jobs", None))


def output_shape(trees: Predictor) -> tuple[int, ...]:
    """The shape of a prediction for one row: `(classes,)`, or `()` in regression."""
    return trees.forest.slots.value.shape[1:]


def tree_predictions(
    trees: Predictor, X: Rows, threads: int = 1
) -> Float[np.ndarray, "trees rows *classes"]:
    """Each tree's own prediction for each row."""
    return np.concatenate(list(trees.values(X, threads)))


def row_loss[A: (np.ndarray, Array)](output: A, y: A) -> A:
    """Each row's 0-1 loss, or its squared error if `output` has no axis of classes."""
    return (output - y) ** 2 if output.ndim == y.ndim else 1.0 * (output.argmax(-1) != y)
