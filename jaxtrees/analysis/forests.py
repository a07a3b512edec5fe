"""What the measures need from a fitted forest, whose class lies in a layer above them."""

from typing import Any

from jaxtyping import Float, Shaped

from jaxtrees.base.runtime import thread_count
from jaxtrees.batching.predictor import Predictor


def voters_of(forest: Any) -> Predictor:
    """The trees whose mean is the forest's prediction."""
    if not hasattr(forest, "voters"):
        raise TypeError(
            "This measure takes a jaxtrees random forest or extra trees, not "
            f"{type(forest).__module__}.{type(forest).__name__}."
        )
    return forest.voters()


def threads_of(forest: Any) -> int:
    """How many threads its `n_jobs` allows."""
    return thread_count(getattr(forest, "n_jobs", None))


def row_loss(output: Float[Any, "*rows classes"], y: Shaped[Any, "*rows"]) -> Float[Any, "*rows"]:
    """1 for a wrong class, or without a class axis the squared error. It takes NumPy or JAX."""
    return (output - y) ** 2 if output.ndim == y.ndim else 1.0 * (output.argmax(-1) != y)
