"""The gain of every threshold of every feature."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.kernels import kernel
from jaxtrees.base.midpoints import midpoint
from jaxtrees.base.ops import prefix_sum
from jaxtrees.base.ranking import rank_on_host
from jaxtrees.base.runtime import bucket, device_threads, map_threads, padded, thread_count
from jaxtrees.base.types import AnyArray, TableLike, VectorLike
from jaxtrees.columns.schema import Schema, as_table
from jaxtrees.information import impurity, tables
from jaxtrees.information.checks import one_of, per_bit, same_length
from jaxtrees.information.counting import LEAST_ROWS, count, step_size
from jaxtrees.information.labels import as_integers, as_series, checked_weights, encode

_CRITERIA = {"entropy": impurity.entropy, "gini": impurity.gini}
#: The limit on rows times classes, the size of a table of counts that is held in several copies.
_MOST_CELLS = 2**26


class ThresholdGains(NamedTuple):
    """The result of `threshold_gains`.

    Each array has one entry per split `x <= threshold`, in order of feature and then of threshold.

    Attributes
    ----------
    feature : ndarray of shape (n_splits,)
        The column's position.
    threshold : ndarray of shape (n_splits,)
        Midway between two neighbouring values. Infinity parts the missing rows from all others.
    gain : ndarray of shape (n_splits,)
        The fall in impurity.
    boundary : ndarray of shape (n_splits,)
        Whether the label changes here: false only if both neighbouring values hold the same single
        class.
    missing_left : ndarray of shape (n_splits,)
        Whether missing rows go left. They join the side on which they gain more.

    Examples
    --------
    >>> from jaxtrees import information
    >>> found = information.threshold_gains([1, 2, 3, 4, 5, 6], list("FFFPFP"))
    >>> found.threshold[found.boundary].tolist()
    [3.5, 4.5, 5.5]
    """

    feature: Int[np.ndarray, " candidates"]
    threshold: Float[np.ndarray, " candidates"]
    gain: Float[np.ndarray, " candidates"]
    boundary: Bool[np.ndarray, " candidates"]
    missing_left: Bool[np.ndarray, " candidates"]


def threshold_gains(
    X: TableLike,
    y: VectorLike,
    *,
    weights: VectorLike | None = None,
    criterion: str = "entropy",
    base: float = 2,
    n_jobs: int | None = None,
) -> ThresholdGains:
    """Compute how far each split of each numeric column lowers the impurity of the classes.

        gain = impurity(all rows) - Σ (a side's share of the weight) × impurity(that side)

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows[, n_features])
        Numbers, which may be missing. Dates and durations count in microseconds.
    y : array-like of shape (n_rows,)
        Class labels. Rows times classes may be 2²⁶ at most.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row. None weighs all rows equally.
    criterion : {"entropy", "gini"}, default="entropy"
        The measure of impurity.
    base : float, default=2
        The base of the logarithm, for "entropy": 2 gives bits, and `math.e` nats.
    n_jobs : int, default=None
        The number of threads. None uses every core.

    Returns
    -------
    ThresholdGains
        The feature, threshold and gain of every split.

    Examples
    --------
    >>> from jaxtrees import information
    >>> found = information.threshold_gains([1, 2, 3, 4, 5, 6], list("FFFPFP"))
    >>> found.threshold.tolist()
    [1.5, 2.5, 3.5, 4.5, 5.5]
    >>> found.gain.round(4).tolist()
    [0.1092, 0.2516, 0.4591, 0.0441, 0.3167]
    """
    one_of("criterion", criterion, _CRITERIA)
    unit = per_bit(base) if criterion == "entropy" else 1
    labels, matrix = encode("y", y), _numeric(X)
    same_length(X=matrix, y=labels.codes)
    weights = checked_weights(weights, len(matrix))
    # A row without weight offers no threshold.
    kept = np.s_[:] if weights.all() else weights > 0
    n, classes = int(np.count_nonzero(weights)), bucket(labels.levels, 2)
    if n * labels.levels > _MOST_CELLS:
        raise ValueError(
            f"y has {labels.levels:,} classes in {n:,} rows, and the limit on their product is "
            f"{_MOST_CELLS:,}. If y holds measurements, cut it into classes first."
        )
    # The last rank is spare, for the missing rows.
    rows = bucket(n + 1, LEAST_ROWS)
    codes = padded(labels.codes[kept], rows, np.int32)
    integer_weights = padded(as_integers(weights[kept]), rows)
    width = min(max(step_size() // (rows * classes), 1), step_size() // 2**15)

    def scan(first: int) -> tuple[np.ndarray, ...]:
        """The fields of `ThresholdGains` for `width` features."""
        block = np.ascontiguousarray(matrix[kept, first : first + width].T, np.float64)
        missing = np.isnan(block)
        ranks, values = rank_on_host(np.where(missing, np.inf, block))
        candidates = np.arange(n) < ranks.max(1, keepdims=True)
        stacked = np.zeros((width, rows), np.int32)
        stacked[: len(block), :n] = np.where(missing, rows - 1, ranks)
        scanned = _scan(stacked, codes, integer_weights, classes, _CRITERIA[criterion])
        feature, place = np.nonzero(candidates)
        gain, boundary, left = (np.asarray(part)[feature, place] for part in scanned)
        threshold = midpoint(values[feature, place], values[feature, place + 1])
        return first + feature, threshold, gain * unit, boundary, left

    threads = device_threads(thread_count(n_jobs))
    blocks = map_threads(scan, range(0, matrix.shape[1], width), threads)
    return ThresholdGains(*map(np.concatenate, zip(*blocks, strict=True)))


def _numeric(X: TableLike) -> Float[np.ndarray, "rows features"]:
    table = as_table(as_series("X", X).to_frame() if np.ndim(X) == 1 else X)
    if isinstance(table, pd.DataFrame):
        table = table.astype({name: "Float64" for name, t in table.dtypes.items() if t.kind == "b"})
    schema, matrix = Schema.learn(table)
    for column in schema.columns:
        if column.kind == "category":
            raise ValueError(
                f"Column {column.name!r} holds levels, which have no thresholds. "
                "Leave it out, and score it with mutual_information."
            )
    return matrix


@kernel("classes", "measure")
def _scan(
    ranks: Int[AnyArray, "features rows"],
    y: Int[AnyArray, " rows"],
    weights: Int[AnyArray, " rows"],
    classes: int,
    measure: Callable[[Array], Array],
) -> tuple[
    Float[Array, "features rows"], Bool[Array, "features rows"], Bool[Array, "features rows"]
]:
    """The gain, `boundary` and `missing_left` of the split after each rank of each feature.

    The last rank holds the rows whose value is missing.
    """
    features, rows = ranks.shape
    counts = count(ranks * classes + y[None], weights, rows * classes).reshape(features, rows, -1)
    below, missing = prefix_sum(counts, 1), counts[:, -1:]
    total = below[:, -1:]
    before = measure(tables.proportions(total.astype(jnp.float64)))

    def gain(left: Int[Array, "features rows classes"]) -> Float[Array, "features rows"]:
        sides = jnp.stack([left, total - left], 2).astype(jnp.float64)
        return jnp.maximum(before - tables.after_split(measure, sides), 0)

    to_right, to_left = gain(below), gain(below + missing)
    missing_left = (to_left > to_right) & missing.any(-1)
    following = jnp.roll(counts, -1, 1)
    # After the highest value come the missing rows.
    following = jnp.where(following.any(-1, keepdims=True), following, missing)
    boundary = (counts + following > 0).sum(-1) > 1
    return jnp.where(missing_left, to_left, to_right), boundary, missing_left
