"""Differential entropy and mutual information of one continuous variable.

`method` is "histogram" (bins that all classes share), "gaussian" (a normal per class) or "kde"
(a kernel density per class). With densities, the marginal is their prior-weighted mixture.
"""

import math

import numpy as np
from jaxtyping import Float

from jaxtrees.base.arguments import as_int
from jaxtrees.base.context import wide_types
from jaxtrees.base.types import VectorLike
from jaxtrees.information import checks, tables
from jaxtrees.information.binning import bin_count, bin_starts, discretize
from jaxtrees.information.checks import per_bit
from jaxtrees.information.densities import Density, on_grid
from jaxtrees.information.features import code_target
from jaxtrees.information.labels import Coded, as_series
from jaxtrees.information.scores import bias_per_freedom, estimate

Values = Float[np.ndarray, " rows"]
_METHODS = ("histogram", "gaussian", "kde")


def differential_entropy(
    x: VectorLike, *, method: str = "histogram", bins: int | None = None, base: float = 2
) -> float:
    """Estimate the differential entropy of a continuous variable.

        h(X) = -∫ f(x) log f(x) dx

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        Numbers, none of them missing or infinite.
    method : {"histogram", "gaussian", "kde"}, default="histogram"
        How the density f is estimated: by quantile bins, by a normal, or by a kernel density of
        Silverman's width.
    bins : int, default=None
        The number of bins of x, for "histogram". None chooses it from the size of the data.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The entropy. It can be negative, and is -inf for a constant.

    Examples
    --------
    >>> import numpy as np
    >>> from jaxtrees import information
    >>> round(information.differential_entropy(np.linspace(0, 0.25, 10_000)), 1)  # log2(0.25)
    -2.0
    """
    return _entropy(_checked(x, method, bins), method, bins) * per_bit(base)


def conditional_differential_entropy(
    x: VectorLike,
    given: VectorLike,
    *,
    method: str = "histogram",
    bins: int | None = None,
    discrete_target: bool | str = "auto",
    base: float = 2,
) -> float:
    """Estimate the differential entropy that is left in x once another variable is known.

        h(X | Y) = Σ p(y) h(X | Y = y)    for classes
        h(X | Y) = h(X) - I(X; Y)         for a continuous Y

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        Numbers, none of them missing or infinite.
    given : array-like of shape (n_rows,)
        Y: class labels or numbers, none of them missing.
    method : {"histogram", "gaussian", "kde"}, default="histogram"
        How densities are estimated: by quantile bins, by a normal per class, or by a kernel density
        per class. For a continuous Y, "gaussian" assumes a joint normal, and the others take its
        bins for classes.
    bins : int, default=None
        The number of bins of x, for "histogram". None chooses it from the size of the data.
    discrete_target : bool or "auto", default="auto"
        Whether `given` holds classes. With "auto", text, categories and booleans do. So do numbers
        with no more values than bins, and whole numbers with at most max(32, n_rows / 10) values.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The entropy. It can be negative, and is -inf if x is constant in some class.

    Examples
    --------
    >>> import numpy as np
    >>> from jaxtrees import information
    >>> x = np.linspace(0, 4, 10_000)
    >>> round(information.conditional_differential_entropy(x, given=x > 2), 1)  # log2(2)
    1.0
    """
    values, target = _checked(x, method, bins), code_target(given, discrete_target, "given")
    checks.same_length(x=values, given=target.codes)
    if target.binned:
        result = _entropy(values, method, bins) - _information(values, given, target, method, bins)
    else:
        result = sum(
            len(part) / len(values) * _entropy(part, method, bins)
            for part in _by_class(values, target)
        )
    return result * per_bit(base)


def continuous_mutual_information(
    x: VectorLike,
    y: VectorLike,
    *,
    method: str = "histogram",
    bins: int | None = None,
    discrete_target: bool | str = "auto",
    base: float = 2,
) -> float:
    """Estimate the mutual information of a continuous variable with classes or with another one.

        I(X; Y) = h(X) - h(X | Y)

    Parameters
    ----------
    x : array-like of shape (n_rows,)
        Numbers, none of them missing or infinite.
    y : array-like of shape (n_rows,)
        Class labels or numbers, none of them missing.
    method : {"histogram", "gaussian", "kde"}, default="histogram"
        How densities are estimated: by quantile bins, by a normal per class, or by a kernel density
        per class. For a continuous y, "gaussian" assumes a joint normal, and the others take its
        bins for classes.
    bins : int, default=None
        The number of bins of x, for "histogram". None chooses it from the size of the data.
    discrete_target : bool or "auto", default="auto"
        Whether y holds classes. With "auto", text, categories and booleans do. So do numbers with
        no more values than bins, and whole numbers with at most max(32, n_rows / 10) values.
    base : float, default=2
        The base of the logarithm: 2 gives bits, and `math.e` nats.

    Returns
    -------
    float
        The mutual information. It is at least 0, and for classes at most their entropy.

    Examples
    --------
    >>> import numpy as np
    >>> from jaxtrees import information
    >>> x = np.linspace(0, 4, 10_000)
    >>> round(information.continuous_mutual_information(x, x > 2), 1)
    1.0
    """
    values, target = _checked(x, method, bins), code_target(y, discrete_target)
    checks.same_length(x=values, y=target.codes)
    return _information(values, y, target, method, bins) * per_bit(base)


def _checked(x: VectorLike, method: str, bins: int | None) -> Values:
    checks.one_of("method", method, _METHODS)
    if bins is not None:
        as_int("bins", bins, 2)
        if method != "histogram":
            raise ValueError(f"bins applies to method='histogram', not to {method!r}.")
    return checks.numbers("x", as_series("x", x))


def _standardized(x: Values) -> tuple[Values, float]:
    """x shifted and scaled into ±1, where squares cannot overflow, and log2 of the divisor."""
    centred = x / 2 - np.median(x / 2)
    scale = np.abs(centred).max()
    return centred / scale, math.log2(scale) + 1


def _by_class(x: Values, target: Coded) -> list[Values]:
    order = target.codes.argsort(kind="stable")
    return np.split(x[order], np.flatnonzero(np.diff(target.codes[order])) + 1)


def _entropy(x: Values, method: str, bins: int | None) -> float:
    if x.min() == x.max():
        return -math.inf
    x, log_scale = _standardized(x)
    if method == "gaussian":
        return math.log2(2 * math.pi * math.e * x.var()) / 2 + log_scale
    if method == "kde":
        widths, masses = on_grid([Density.kde(x)])
        return _stepwise_entropy(masses[:, 0], widths) + log_scale
    x = np.sort(x)
    starts = bin_starts(x, bins or bin_count(len(x), 2))
    edges = np.concatenate([x[:1], (x[starts - 1] + x[starts]) / 2, x[-1:]])
    counts = np.diff(starts, prepend=0, append=len(x))
    # Miller and Madow's correction: counts underestimate entropy.
    bias = len(starts) * bias_per_freedom(len(x))
    return _stepwise_entropy(counts, np.diff(edges)) + bias + log_scale


def _stepwise_entropy(masses: np.ndarray, widths: Float[np.ndarray, " cells"]) -> float:
    """A density that is flat within each cell has h = log(range) - D(masses ‖ widths)."""
    masses = np.where(widths > 0, masses, 0)
    with wide_types():
        return math.log2(widths.sum()) - float(tables.kl_divergence(masses, widths))


def _information(x: Values, y: VectorLike, target: Coded, method: str, bins: int | None) -> float:
    if x.min() == x.max():
        return 0.0
    if method == "histogram":
        column = discretize(x, bins or bin_count(len(x), target.levels), discrete=False)
        return estimate([column], [target]).item()
    x = _standardized(x)[0]
    if method == "gaussian" and target.binned:
        return _joint_normal_information(x, checks.numbers("y", as_series("y", y)))
    parts = _by_class(x, target)
    _, masses = on_grid([getattr(Density, method)(part) for part in parts])
    with wide_types():
        return float(tables.mutual_information(masses * [len(part) for part in parts]))


def _joint_normal_information(x: Values, y: Values) -> float:
    if y.min() == y.max():
        return 0.0
    unexplained = 1 - np.corrcoef(x, _standardized(y)[0])[0, 1] ** 2
    return -math.log2(unexplained) / 2 if unexplained > 0 else math.inf
