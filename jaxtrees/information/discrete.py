"""Measures of raw labels of any type, with optional weights, in float64.

>>> x, y = list("aabbaabb"), [0, 1, 0, 0, 0, 1, 0, 0]
>>> round(mutual_information(x, y), 4), round(conditional_entropy(y, given=x, value="a"), 4)
(0.3113, 1.0)
"""

import inspect
import warnings
from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from jaxtrees.base.kernels import kernel
from jaxtrees.base.runtime import bucket, padded
from jaxtrees.base.types import AnyArray, VectorLike
from jaxtrees.information import tables
from jaxtrees.information.checks import per_bit, same_length
from jaxtrees.information.counting import LEAST_ROWS, count, cross
from jaxtrees.information.labels import Coded, as_integers, as_series, checked_weights, encode


class _AllValues:
    """The default of `value`. None cannot serve, since it selects the rows that are missing."""

    def __repr__(self) -> str:
        return "<all values>"


_ALL_VALUES = _AllValues()


def entropy(y: VectorLike, *, weights: VectorLike | None = None, base: float = 2) -> float:
    """H(Y) = -Σ p log p over the labels' frequencies."""
    return _of_counts(tables.entropy, _counts(_encode_sample("y", y), weights), base=base)


def gini(y: VectorLike, *, weights: VectorLike | None = None) -> float:
    """The chance that two rows, drawn with replacement, differ in label."""
    return _of_counts(tables.gini, _counts(_encode_sample("y", y), weights))


def joint_entropy(
    x: VectorLike, y: VectorLike, *, weights: VectorLike | None = None, base: float = 2
) -> float:
    """H(X, Y)."""
    return _entropies(weights, x=x, y=y).joint.item() * per_bit(base)


def conditional_entropy(
    y: VectorLike,
    given: VectorLike,
    *,
    value: Hashable = _ALL_VALUES,
    weights: VectorLike | None = None,
    base: float = 2,
) -> float:
    """H(Y | X) averaged over X, or H(Y | X = value). None or NaN asks for the missing rows."""
    if value is _ALL_VALUES:
        return _entropies(weights, given=given, y=y).remaining.item() * per_bit(base)
    labels, condition = encode("y", y), as_series("given", given)
    same_length(y=labels.codes, given=condition)
    codes = _encode_together("given", condition, as_series("value", (value,))).codes
    weights = checked_weights(weights, len(condition)) * (codes[:-1] == codes[-1])
    if not weights.any():
        raise ValueError(f"given never takes the value {value!r} in a row that has weight.")
    return _of_counts(tables.entropy, _counts(labels, weights), base=base)


def mutual_information(
    x: VectorLike, y: VectorLike, *, weights: VectorLike | None = None, base: float = 2
) -> float:
    """I(X; Y) = H(Y) - H(Y | X), by plain counts. Each distinct number is a label of its own."""
    return _entropies(weights, x=x, y=y).shared.item() * per_bit(base)


def gain_ratio(x: VectorLike, y: VectorLike, *, weights: VectorLike | None = None) -> float:
    """I(X; Y) / H(X), and 0 for a constant x."""
    return _entropies(weights, x=x, y=y).gain_ratio.item()


def kl_divergence(
    x: VectorLike,
    reference: VectorLike,
    *,
    weights: VectorLike | None = None,
    reference_weights: VectorLike | None = None,
    base: float = 2,
) -> float:
    """The divergence of one sample's label frequencies from another's, of any length."""
    n = len(_encode_sample("x", x).codes)
    both = _encode_together("reference", as_series("x", x), as_series("reference", reference))
    p, q = _counts(both.take(np.s_[:n]), weights), _counts(both.take(np.s_[n:]), reference_weights)
    return _of_counts(tables.kl_divergence, p, q, base=base)


def _encode_sample(name: str, labels: VectorLike) -> Coded:
    """`encode`, with a warning if the labels look like a vector of probabilities."""
    series = as_series(name, labels)
    if series.dtype.kind == "f" and (series % 1 > 0).any() and abs(series.sum() - 1) < 1e-6:
        warnings.warn(
            f"{name} sums to 1, but its values are taken for labels, one per row. "
            "For probabilities, use jaxtrees.information.tables.",
            stacklevel=3,
        )
    return encode(name, series)


def _encode_together(name: str, first: pd.Series, second: pd.Series) -> Coded:
    """Encode two samples end to end, so that a label has the same code in both."""
    return encode(name, pd.concat([first.astype(object), second.astype(object)]))


def _entropies(weights: VectorLike | None, **named: VectorLike) -> tables.Entropies[np.ndarray]:
    """H(X), H(Y) and H(X, Y) of two variables, which errors call by their keywords."""
    x, y = coded = [encode(name, labels) for name, labels in named.items()]
    same_length(**{name: c.codes for name, c in zip(named, coded, strict=True)})
    integers = None if weights is None else as_integers(checked_weights(weights, len(x.codes)))
    return cross([x], [y], weights=integers).entropies


def _counts(labels: Coded, weights: VectorLike | None) -> Int[np.ndarray, " cells"]:
    """Each label's total weight, on an arbitrary scale and padded with zeros."""
    rows = bucket(len(labels.codes), LEAST_ROWS)
    integers = as_integers(checked_weights(weights, len(labels.codes)))
    cells = bucket(labels.levels, LEAST_ROWS)
    return np.asarray(_count(padded(labels.codes, rows, np.int32), padded(integers, rows), cells))


_count = kernel("cells")(count)


@kernel("measure")
def _apply(measure: Callable[..., Array], *counts: Int[AnyArray, " cells"]) -> Float[Array, ""]:
    return measure(*(c.astype(np.float64) for c in counts))


def _of_counts(
    measure: Callable[..., Array], *counts: Int[np.ndarray, " cells"], base: float = 2
) -> float:
    """Apply a measure of `tables` in float64."""
    # The disk cache of compiled programs can name a plain function, but not a decorator's closure.
    return per_bit(base) * float(_apply(inspect.unwrap(measure), *counts))
