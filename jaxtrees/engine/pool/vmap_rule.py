"""Grow a stack of padded trees, with a rule that folds any `vmap` into one more stack.

Plain `vmap` of the grower would run every tree to the slowest one's step count, and select over
its whole state at each step.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxtrees.base.context import standard_rules, wide_types
from jaxtrees.base.ops import iota, put, take
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.inputs import Limits, Options, Roots, Table
from jaxtrees.engine.plan import pool_size
from jaxtrees.engine.pool.grow import grow
from jaxtrees.engine.tree import Forest, Tree


class Job(NamedTuple):
    """The arguments of `grow` that are arrays."""

    table: Table
    weight: Float[Array, "trees rows"]
    roots: Roots
    limits: Limits


#: Trees, each padded to one slot per row, and the leaf of each row that entered them.
Padded = tuple[Tree, Int[Array, "trees rows"]]


@lru_cache(maxsize=128)
def pooled_grower(options: Options, platform: str) -> Callable[[Job], Padded]:
    """A function from a job to its trees, which `vmap` turns into one larger job."""

    @jax.custom_batching.custom_vmap
    def run(job: Job) -> Padded:
        with wide_types():
            return _grow_padded(job, options, platform)

    @run.def_vmap
    @standard_rules()
    def fold(size: int, batched: list[Job], job: Job) -> tuple[Padded, Padded]:
        trees = run(_fold(size, batched[0], job))
        trees = jax.tree.map(lambda a: a.reshape(size, -1, *a.shape[1:]), trees)
        return trees, jax.tree.map(lambda _: True, trees)

    return run


def _fold(size: int, batched: Job, job: Job) -> Job:
    """Merge a leading `vmap` axis into the trees. Data that is not mapped is not copied."""
    trees = job.weight.shape[-2]

    def per_tree(mapped: object, a: AnyArray) -> Array:
        a = a if mapped else a[None]
        return jnp.broadcast_to(a, (size, trees, *a.shape[2:])).reshape(-1, *a.shape[2:])

    def stack(mapped: object, a: AnyArray) -> tuple[AnyArray, Array]:
        """The mapped sets end to end, and how far that moves the start of each tree's set."""
        shift = jnp.repeat(iota(size), trees) * (a.shape[1] if mapped else 0)
        return (a.reshape(-1, *a.shape[2:]) if mapped else a), shift

    (ranks, x_shift), (values, _), (y, y_shift) = map(
        stack, batched.table[:3], job.table[:3], strict=True
    )
    seed, x_offset, y_offset = map(per_tree, batched.roots, job.roots, strict=True)
    limits = jax.tree.map(
        lambda mapped, a: per_tree(mapped, a) if mapped or len(a) > 1 else a,
        batched.limits,
        job.limits,
    )
    roots = Roots(seed, x_offset + x_shift, y_offset + y_shift)
    table = Table(ranks, values, y, job.table.shuffles)
    return Job(table, per_tree(batched.weight, job.weight), roots, limits)


def _grow_padded(job: Job, options: Options, platform: str) -> Padded:
    """Grow in equal batches, so that working memory does not rise with the number of trees."""
    trees, rows = job.weight.shape
    batches = -(-trees * rows // pool_size(rows, trees, options.n_classes or 1, platform))
    width = -(-trees // batches)
    # Leaf values keep the precision of the targets, or in classification that of the features.
    dtype = (job.table.values if options.n_classes else job.table.y).dtype

    def grow_batch(batch: Array) -> Padded:
        tree = batch * width + iota(width)
        weight, roots, limits = jax.tree.map(
            lambda a: a if len(a) == 1 else a.at[tree].get(mode="fill", fill_value=0), job[1:]
        )
        grown = grow(job.table, weight, roots, limits, options, width * rows, platform)
        padded = _pad(grown.forest, rows)
        padded = padded._replace(
            value=padded.value.astype(dtype), weight=padded.weight.astype(dtype)
        )
        cell = grown.tree * rows + grown.row
        cell -= take(roots.x_offset, jnp.minimum(grown.tree, width - 1))
        leaf = jnp.zeros(width * rows, jnp.int32)
        leaf = put(leaf, jnp.where(grown.tree < width, cell, width * rows), grown.leaf)
        return padded, leaf.reshape(width, rows)

    grown = jax.lax.map(grow_batch, iota(batches))
    return jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:])[:trees], grown)


def _pad(forest: Forest, rows: int) -> Tree:
    """Give each tree `rows` slots. A tree with no rows becomes one leaf that predicts NaN."""
    slot = forest.bounds[:-1, None] + iota(rows)[None]
    slot = jnp.where(slot < forest.bounds[1:, None], slot, len(forest.slots.rows))
    fill = Tree(~0, 0, 0, False, 0, 0, 0)  # type: ignore[arg-type]
    slots = forest.slots._replace(spread=None)
    trees = jax.tree.map(lambda a, f: a.at[slot].get(mode="fill", fill_value=f), slots, fill)
    empty = jnp.expand_dims(trees.rows[:, 0] == 0, range(1, trees.value.ndim))
    return trees._replace(value=jnp.where(empty, jnp.nan, trees.value))
