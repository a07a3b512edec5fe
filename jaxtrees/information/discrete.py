"""Measures of raw labels of any type, with optional weights, in float64."""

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
    """Compute the entropy of labels.

        H(Y) = -Σ p(y) log p(y)

    p(y) is the share of the rows that have the label y. For counts or probabilities, use
    `tables.entropy`.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        Labels of any hashable type. Each distinct number is a label, and NaN, None and NaT are one
        more.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row. None weighs all rows equally.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The entropy, which is 0 if all labels are equal.

    Examples
    --------
    >>> from jaxtrees import information
    >>> round(information.entropy(["a", "a", "b", "c"]), 4)
    1.5
    """
    return _of_counts(tables.entropy, _counts(_encode_sample("y", y), weights), base=base)


def gini(y: VectorLike, *, weights: VectorLike | None = None) -> float:
    """Compute the Gini impurity of labels.

        G(Y) = Σ p(y) (1 - p(y))

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        Labels of any hashable type. Each distinct number is a label, and NaN, None and NaT are one
        more.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row. None weighs all rows equally.

    Returns
    -------
    float
        The chance that two rows, drawn with replacement, differ in label.

    Examples
    --------
    >>> from jaxtrees import information
    >>> round(information.gini(["a", "a", "b", "c"]), 4)
    0.625
    """
    return _of_counts(tables.gini, _counts(_encode_sample("y", y), weights))


def joint_entropy(
    x: VectorLike, y: VectorLike, *, weights: VectorLike | None = None, base: float = 2
) -> float:
    """Compute the entropy of the pairs of two variables' labels.

        H(X, Y) = -Σ p(x, y) log p(x, y)

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        Labels of any hashable type. Each distinct number is a label, and NaN, None and NaT are one
        more.
    y : array-like of shape (n_rows,)
        The labels of a second variable, in the same rows.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row. None weighs all rows equally.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The joint entropy.

    Examples
    --------
    >>> from jaxtrees import information
    >>> x, y = list("aabbaabb"), [0, 1, 0, 0, 0, 1, 0, 0]
    >>> round(information.joint_entropy(x, y), 4)
    1.5
    """
    return _entropies(weights, x=x, y=y).joint.item() * per_bit(base)


def conditional_entropy(
    y: VectorLike,
    given: VectorLike,
    *,
    value: Hashable = _ALL_VALUES,
    weights: VectorLike | None = None,
    base: float = 2,
) -> float:
    """Compute the entropy that is left in y once another variable is known.

        H(Y | X) = Σ p(x) H(Y | X = x)

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        Labels of any hashable type. Each distinct number is a label, and NaN, None and NaT are one
        more.
    given : array-like of shape (n_rows,)
        The labels of X, in the same rows.
    value : hashable, optional
        Use only the rows where `given` has this label, for H(Y | X = value). None or NaN selects
        the rows where it is missing. By default all labels are averaged over.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row. None weighs all rows equally.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The conditional entropy, from 0 to the entropy of y in those rows.

    Examples
    --------
    >>> from jaxtrees import information
    >>> x, y = list("aabbaabb"), [0, 1, 0, 0, 0, 1, 0, 0]
    >>> round(information.conditional_entropy(y, given=x), 4)
    0.5
    >>> round(information.conditional_entropy(y, given=x, value="a"), 4)
    1.0
    """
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
    """Compute the mutual information of two variables' labels, from plain counts.

        I(X; Y) = H(Y) - H(Y | X)

    For a continuous variable, use `continuous_mutual_information`.

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        Labels of any hashable type. Each distinct number is a label, and NaN, None and NaT are one
        more.
    y : array-like of shape (n_rows,)
        The labels of a second variable, in the same rows.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row. None weighs all rows equally.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The mutual information, from 0 to the smaller of the two entropies.

    Examples
    --------
    >>> from jaxtrees import information
    >>> x, y = list("aabbaabb"), [0, 1, 0, 0, 0, 1, 0, 0]
    >>> round(information.mutual_information(x, y), 4)
    0.3113
    """
    return _entropies(weights, x=x, y=y).shared.item() * per_bit(base)


def gain_ratio(x: VectorLike, y: VectorLike, *, weights: VectorLike | None = None) -> float:
    """Compute the information gain of a split on x, relative to the entropy of x.

        I(X; Y) / H(X)

    The division offsets the advantage of a variable that has many labels.

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        Labels of any hashable type. Each distinct number is a label, and NaN, None and NaT are one
        more.
    y : array-like of shape (n_rows,)
        The labels of a second variable, in the same rows.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row. None weighs all rows equally.

    Returns
    -------
    float
        The ratio, from 0 to 1. It is 0 for a constant x.

    Examples
    --------
    >>> from jaxtrees import information
    >>> round(information.gain_ratio(["a", "b", "c", "d"], [0, 0, 1, 1]), 4)
    0.5
    """
    return _entropies(weights, x=x, y=y).gain_ratio.item()


def kl_divergence(
    x: VectorLike,
    reference: VectorLike,
    *,
    weights: VectorLike | None = None,
    reference_weights: VectorLike | None = None,
    base: float = 2,
) -> float:
    """Compute the Kullback-Leibler divergence of one sample's label frequencies from another's.

        D(p ‖ q) = Σ p log(p / q)

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        The sample whose frequencies are p. Labels may be of any hashable type.
    reference : array-like of shape (n_reference_rows,)
        The sample whose frequencies are q. It may have another length.
    weights : array-like of shape (n_rows,), default=None
        A non-negative weight for each row of x. None weighs all rows equally.
    reference_weights : array-like of shape (n_reference_rows,), default=None
        The same for `reference`.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The divergence. It is infinite if x has a label that `reference` lacks.

    Examples
    --------
    >>> from jaxtrees import information
    >>> round(information.kl_divergence(["a", "b"], ["a", "b", "c", "c"]), 4)
    1.0
    """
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
