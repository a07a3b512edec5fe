"""Criteria and samplers as a user would write them, outside the package."""

import jax
import jax.numpy as jnp

from jaxtrees import Criterion


def tsallis(p, q=2.0):
    """At q = 2 it is the Gini index."""
    return (1 - (p**q).sum(-1)) / (q - 1)


def unguarded_entropy(p):
    return -(p * jnp.log2(p)).sum(-1)


def half(key, y):
    return jax.random.permutation(key, len(y)) < len(y) // 2


poisson_deviance = Criterion(
    statistics=lambda y: y[None],
    score=lambda sums, weight: jax.scipy.special.xlogy(sums[0], sums[0] / weight),
)
