"""Regression problems whose true function is known, so that bias and noise can be told apart."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Key

from jaxtrees.base.arguments import non_negative, whole
from jaxtrees.columns import Column, Schema

Inputs = Float[Array, "*rows features"]
Targets = Float[Array, " *rows"]


class Problem(NamedTuple):
    """y = truth(x) + normal noise."""

    #: `(key, shape) -> inputs`.
    draw: Callable[..., Inputs]
    truth: Callable[[Inputs], Targets]
    #: The least number of features that `truth` reads.
    needs: int = 1


def _scaled_sum(x: Inputs) -> Targets:
    """Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, figure 15.9."""
    return x.sum(-1) / x.shape[-1] ** 0.5


def _sum_of_five(x: Inputs) -> Targets:
    """Louppe 2014, Understanding Random Forests, chapter 4."""
    return x[..., :5].sum(-1)


def _friedman1(x: Inputs) -> Targets:
    """Friedman 1991, Multivariate Adaptive Regression Splines."""
    a, b, c, d, e = jnp.unstack(x[..., :5], axis=-1)
    return 10 * jnp.sin(jnp.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


PROBLEMS = {
    "esl_linear": Problem(jax.random.normal, _scaled_sum),
    "louppe_linear": Problem(jax.random.normal, _sum_of_five, 5),
    "friedman1": Problem(jax.random.uniform, _friedman1, 5),
}


@dataclass(frozen=True, kw_only=True)
class Generated:
    """An endless supply of rows from one of `PROBLEMS`."""

    name: str
    n_train: int
    n_test: int
    n_features: int
    #: The standard deviation of the noise.
    noise: float

    def __post_init__(self) -> None:
        if self.name not in PROBLEMS:
            raise ValueError(f"data.name must be one of {list(PROBLEMS)}, not {self.name!r}.")
        whole("data.n_train", self.n_train, 2)
        whole("data.n_test", self.n_test, 1)
        whole("data.n_features", self.n_features, PROBLEMS[self.name].needs)
        non_negative("data.noise", self.noise)

    @property
    def schema(self) -> Schema:
        return Schema(tuple(Column(f"x{j + 1}") for j in range(self.n_features)))

    def sample(
        self, key: Key[Array, ""], shape: tuple[int, ...]
    ) -> tuple[Inputs, Targets, Targets]:
        """Inputs, noisy targets and true values for a `shape` of rows. It is pure."""
        problem, (inputs, noise) = PROBLEMS[self.name], jax.random.split(key)
        X = problem.draw(inputs, (*shape, self.n_features))
        truth = problem.truth(X)
        return X, truth + self.noise * jax.random.normal(noise, shape), truth
