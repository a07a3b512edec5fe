"""Turn a finished pool into trees: number the leaves, link the splits, and compute the values."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Shaped

from jaxtrees.engine import sums
from jaxtrees.engine.inputs import Bags, Roots, Table, Task
from jaxtrees.engine.ops import iota, once, put, running_count, take, to_ordinal
from jaxtrees.engine.tree import Forest, Tree


class Cuts(NamedTuple):
    """Splits, indexed by the place where each cut the pool. No place is cut twice."""

    #: As in `Nodes`. It is 0 where there is no cut.
    link: Int[Array, " pool"]
    feature: Int[Array, " pool"]
    #: The ranks of the node's own values on either side of the cut.
    last_left: Int[Array, " pool"]
    first_right: Int[Array, " pool"]


@dataclass(frozen=True)
class _Leaves:
    """The pool's rows, grouped by leaf."""

    leaf: Int[Array, " pool"]
    count: Int[Array, " pool"]

    def spread(self, x: Shaped[Array, "*batch pool"]) -> Shaped[Array, "*batch pool"]:
        return x.at[..., self.leaf].get(mode="clip", wrap_negative_indices=False)

    def max(self, x: Shaped[Array, "*batch pool"]) -> Shaped[Array, "*batch pool"]:
        return jax.ops.segment_max(x.T, self.leaf, len(self.leaf)).T

    def sum(self, x: Int[Array, "*batch pool"]) -> Int[Array, "*batch pool"]:
        return jax.ops.segment_sum(x.T, self.leaf, len(self.leaf)).T


def assemble(
    table: Table, bags: Bags, roots: Roots, task: Task, pool: Int[Array, " pool"], cuts: Cuts
) -> Forest:
    """The pool's order is the leaves' order, so a running count of the cuts numbers the slots."""
    size, end = len(pool), bags.bounds[-1]
    opens_tree = jnp.zeros(size, jnp.int32).at[bags.bounds[:-1]].add(1, mode="drop")
    tree = jnp.cumsum(opens_tree, dtype=jnp.int32) - 1
    used = iota(size) < end
    opens_slot = used & ((cuts.link > 0) | (opens_tree > 0))
    slot = running_count(opens_slot) - 1
    bounds = jnp.where(bags.bounds < end, slot.at[bags.bounds].get(mode="clip"), slot[-1] + 1)
    local = slot - take(bounds, tree)

    # `place` goes back from a slot to the pool. Unused slots get no rows.
    first = put(jnp.full(size + 1, end), jnp.where(opens_slot, slot, size + 1), iota(size))
    leaves = _Leaves(*once((jnp.where(used, slot, size), jnp.diff(first))))
    place = jnp.minimum(first[:-1], size - 1)
    own = Cuts(*(jnp.where(leaves.count > 0, take(field, place), 0) for field in cuts))

    # A child is the leaf beside the cut, unless a split claims the link.
    index = jnp.where(leaves.count > 0, take(local, place), 0)
    children = ~jnp.maximum(index[:, None] + iota(2)[None] - 1, 0).ravel()
    claim = jnp.where(own.link > 0, 2 * take(slot, own.link >> 1) + (own.link & 1), 2 * size)
    children = put(children, claim, index).reshape(size, 2)
    children = jnp.where(index[:, None] == 0, children[:, 1:], children)

    offset = take(roots.x_offset, take(tree, place))
    low, high = (
        table.values[offset + rank, own.feature] for rank in (own.last_left, own.first_right)
    )
    threshold = jnp.where(own.link > 0, midpoint(low, high), 0)

    y = take(table.y, take(bags.row, pool) + take(roots.y_offset, tree))
    value, weight = _leaf_values(leaves, task, y, take(bags.weight, pool).astype(jnp.float64))
    return Forest(Tree(children, own.feature, threshold, value, weight, leaves.count), bounds)


def midpoint(low: Float[Array, "*shape"], high: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """A threshold t with low <= t < high: halfway, unless that rounds onto `high`."""
    middle = low / 2 + high / 2
    between = (to_ordinal(low) <= to_ordinal(middle)) & (to_ordinal(middle) < to_ordinal(high))
    return jnp.where(between, middle, low)


def _leaf_values(
    leaves: _Leaves, task: Task, y: Shaped[Array, " pool"], weight: Float[Array, " pool"]
) -> tuple[Float[Array, "pool ..."], Float[Array, " pool"]]:
    criterion, size = task.criterion, len(y)
    weights = sums.to_fixed(leaves, weight, 62)
    total = leaves.sum(weights.digits) * weights.unit
    if task.n_classes is None:
        y = y.astype(jnp.float64)
    y, centre, scale = sums.scale_targets(leaves, criterion, y)
    statistics = sums.row_statistics(leaves, criterion, y, weight, 62)
    if statistics is None:
        counts = jnp.zeros((size, task.n_classes or 1), jnp.int64)
        totals = counts.at[leaves.leaf, y].add(weights.digits, mode="drop").T * weights.unit[None]
    else:
        totals = leaves.sum(statistics.digits) * statistics.unit
    filled = leaves.count > 0
    value = centre[None] + scale[None] * criterion.leaf_value(totals, total)
    value = jnp.where(filled[None], value, 0).T
    if value.shape[1] != (task.n_classes or 1):
        raise ValueError(
            f"The criterion's leaf_value gives {value.shape[1]} outputs, not {task.n_classes or 1}."
        )
    return value if task.n_classes else value[:, 0], jnp.where(filled, total, 0)
