"""Impurity of class proportions: the formulas that trees and feature scores share."""

import math

import jax.numpy as jnp
from jaxtyping import Array, Float


def entropy(p: Float[Array, "*batch classes"]) -> Float[Array, " *batch"]:
    """Shannon entropy in bits, -Σ p log2 p, with 0 log 0 = 0."""
    return (p * jnp.log(jnp.where(p > 0, p, 1))).sum(-1) * (-1 / math.log(2))


def gini(p: Float[Array, "*batch classes"]) -> Float[Array, " *batch"]:
    """The chance that two draws differ in class, Σ p (1 - p)."""
    return (p * (1 - p)).sum(-1)


def misclassification(p: Float[Array, "*batch classes"]) -> Float[Array, " *batch"]:
    """The error of always answering the likeliest class, 1 - max p."""
    return 1 - p.max(-1)
