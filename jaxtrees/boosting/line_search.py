"""Minimise a convex loss in every leaf at once, from its derivative alone."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxtrees.base.ops import (
    add_at,
    exponent_above,
    from_ordinal,
    iota,
    power_of_two,
    take,
    to_ordinal,
)
from jaxtrees.engine.plan import row_bits

_ADDRESSES = 2**12


def minimise(
    slope: Callable[[Float[Array, " rows"]], Float[Array, " rows"]],
    weight: Float[Array, " rows"],
    leaf: Int[Array, " rows"],
    leaves: int,
    bits: int,
    platform: str,
) -> Float[Array, " leaves"]:
    """The step nearest 0 at which each leaf's summed `slope(step)` changes sign or is 0.

    Bisecting the floats' bit patterns needs no bracket and suits any scale. Of the `bits` that it
    finds, 11 are the exponent.
    """
    # On a GPU, rows that add to one address wait in turn, so each leaf has many copies of its sum.
    copies = 1 if platform == "cpu" else max(_ADDRESSES // leaves, 1)
    cell = leaf if copies == 1 else leaf + iota(len(leaf)) % copies * leaves

    def summed(step: Float[Array, " leaves"]) -> Int[Array, " leaves"]:
        row_step = take(step, leaf)
        terms = jnp.where(weight > 0, weight * slope(row_step), 0)
        terms = jnp.clip(
            jnp.where(jnp.isnan(terms), jnp.sign(row_step) * jnp.inf, terms), -1e300, 1e300
        )
        # Integers add up alike in any order. Each leaf has its own scale, as steps differ vastly.
        least = jnp.full(copies * leaves, -1022, jnp.int32)
        exponent = least.at[cell].max(exponent_above(jnp.abs(terms))).reshape(copies, -1).max(0)
        scale = power_of_two(62 - row_bits(len(leaf)) - exponent)
        integers = jnp.rint(terms * take(scale, leaf)).astype(jnp.int64)
        sums = add_at(jnp.zeros(copies * leaves, jnp.int64), cell, integers)
        return sums.reshape(copies, -1).sum(0)

    direction = -jnp.sign(summed(jnp.zeros(leaves)))

    def refine(bit: Int[Array, ""], reached: Int[Array, " leaves"]) -> Int[Array, " leaves"]:
        """Set the next bit of each step's size, if the loss is still falling there."""
        trial = jnp.minimum(reached | jnp.int64(1) << (62 - bit), to_ordinal(jnp.float64(1e300)))
        return jnp.where(direction * summed(direction * from_ordinal(trial)) < 0, trial, reached)

    reached = lax.fori_loop(0, bits, refine, jnp.zeros(leaves, jnp.int64))
    return direction * from_ordinal(reached + (1 << (63 - bits)))
