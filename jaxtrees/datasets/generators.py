"""Problems whose true function is known, so that bias and noise can be told apart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float, Int, Shaped

from jaxtrees.base.arguments import as_int, non_negative
from jaxtrees.columns import Column, Schema
from jaxtrees.datasets.streams import Stream

Inputs = Float[np.ndarray, "*rows features"]
Targets = Float[np.ndarray, " *rows"]
_STROBL_LEVELS = (2, 4, 10, 20)


class Problem(NamedTuple):
    """y = truth(x) + normal noise; or, with two classes, y = 1 with probability truth(x).

    Both functions serve NumPy and JAX arrays, so that a GPU can draw its own rows.
    """

    draw: Callable[[Stream, tuple[int, ...]], Inputs]
    truth: Callable[[Inputs], Targets]
    #: The least number of features that `truth` reads.
    needs: int = 1
    classify: bool = False
    #: The variance of `truth`, where the noise may be given as a ratio to it.
    signal: float | None = None
    #: The features' names, if their number is fixed.
    names: tuple[str, ...] = ()


def _scaled_sum(x: Inputs) -> Targets:
    """Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, figure 15.9."""
    return x.sum(-1) / x.shape[-1] ** 0.5


def _sum_of_five(x: Inputs) -> Targets:
    """Louppe 2014, Understanding Random Forests, chapter 4; and Mentch and Zhou 2020."""
    return x[..., :5].sum(-1)


def _friedman1(x: Inputs) -> Targets:
    """Friedman 1991, Multivariate Adaptive Regression Splines."""
    a, b, c, d, e = (x[..., j] for j in range(5))
    return 10 * x.__array_namespace__().sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def _one_dominant(x: Inputs) -> Targets:
    return 4 * x[..., 0] + x[..., 1:5].sum(-1)


def _outside_sphere(x: Inputs) -> Targets:
    """Hastie, Tibshirani and Friedman, figure 10.2. The sphere holds half of the rows."""
    return ((x * x).sum(-1) > scipy.stats.chi2.median(x.shape[-1])).astype(x.dtype)


def _coin(x: Inputs) -> Targets:
    return 0 * x[..., 0] + 0.5


def _chain_covariance(features: int) -> Float[np.ndarray, "features features"]:
    """Features i and j have the correlation 0.35 ** |i - j|."""
    return scipy.linalg.toeplitz(0.35 ** np.arange(features))


def _correlated_normal(stream: Stream, shape: tuple[int, ...]) -> Inputs:
    root = np.linalg.cholesky(_chain_covariance(shape[-1]))
    return stream.normal(shape) @ root.T


def _normal_and_levels(stream: Stream, shape: tuple[int, ...]) -> Inputs:
    """Strobl, Boulesteix, Zeileis and Hothorn 2007, with levels as whole numbers."""
    rows = shape[:-1]
    levels = [stream.branch(j).integers(rows, count) for j, count in enumerate(_STROBL_LEVELS, 1)]
    normal = stream.branch(0).normal(rows)
    return normal.__array_namespace__().stack([normal, *levels], axis=-1)


PROBLEMS = {
    "esl_linear": Problem(Stream.normal, _scaled_sum, signal=1),
    "louppe_linear": Problem(Stream.normal, _sum_of_five, 5, signal=5),
    "friedman1": Problem(Stream.uniform, _friedman1, 5),
    "mentch_zhou": Problem(_correlated_normal, _sum_of_five, 5, signal=_chain_covariance(5).sum()),
    "dominant": Problem(Stream.normal, _one_dominant, 5, signal=20),
    "nested_spheres": Problem(Stream.normal, _outside_sphere, classify=True),
    "strobl": Problem(
        _normal_and_levels,
        _coin,
        classify=True,
        names=("normal", *(f"{count} levels" for count in _STROBL_LEVELS)),
    ),
}


@dataclass(frozen=True, kw_only=True)
class Generated:
    """An endless supply of rows from one of `PROBLEMS`."""

    name: str
    n_train: int
    n_test: int
    n_features: int
    #: The standard deviation of the noise; with classes, the chance that a label is flipped.
    noise: float = 0.0
    #: The variance of the true function over that of the noise, in place of `noise`.
    signal_to_noise: float | None = None

    def __post_init__(self) -> None:
        if self.name not in PROBLEMS:
            raise ValueError(f"data.name must be one of {list(PROBLEMS)}, not {self.name!r}.")
        problem = PROBLEMS[self.name]
        as_int("data.n_train", self.n_train, 2)
        as_int("data.n_test", self.n_test, 1)
        fixed = len(problem.names)
        as_int("data.n_features", self.n_features, fixed or problem.needs, fixed or np.inf)
        non_negative("data.noise", self.noise, 0.5 if problem.classify else np.inf)
        if self.signal_to_noise is None:
            return
        if problem.signal is None:
            raise ValueError(f"data={self.name} takes data.noise, not data.signal_to_noise.")
        if not non_negative("data.signal_to_noise", self.signal_to_noise):
            raise ValueError("data.signal_to_noise must be above 0.")
        if self.noise:
            raise ValueError("With data.signal_to_noise, data.noise must be 0.")

    @property
    def schema(self) -> Schema:
        names = PROBLEMS[self.name].names or [f"x{j + 1}" for j in range(self.n_features)]
        return Schema(tuple(map(Column, names)))

    @property
    def classes(self) -> Int[np.ndarray, " classes"] | None:
        """None for regression."""
        return np.arange(2) if PROBLEMS[self.name].classify else None

    @property
    def deviation(self) -> float:
        """The standard deviation of the noise in regression, however it was given."""
        signal, ratio = PROBLEMS[self.name].signal, self.signal_to_noise
        return float(signal / ratio) ** 0.5 if signal and ratio else self.noise

    def sample(
        self, stream: Stream, shape: tuple[int, ...]
    ) -> tuple[Inputs, Shaped[np.ndarray, " *rows"], Targets]:
        """Inputs, noisy targets and their expected values for a `shape` of rows."""
        problem, noise = PROBLEMS[self.name], stream.branch(1)
        X = problem.draw(stream.branch(0), (*shape, self.n_features))
        truth = problem.truth(X)
        if problem.classify:
            truth += self.noise * (1 - 2 * truth)
            return X, (noise.uniform(shape) < truth).astype(np.int32), truth
        return X, truth + self.deviation * noise.normal(shape), truth
