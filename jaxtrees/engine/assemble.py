"""Turn a finished pool into trees: number the leaves, link the splits, and compute the values."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Shaped

from jaxtrees.base.ops import between, iota, once, put, running_count, take
from jaxtrees.engine import sums
from jaxtrees.engine.inputs import Bags, Roots, Table, Task
from jaxtrees.engine.keys import fraction
from jaxtrees.engine.tree import Forest, Grown, Tree


class Cuts(NamedTuple):
    """Splits, indexed by the place where each cut the pool. No place is cut twice."""

    #: As in `Nodes`. It is 0 where there is no cut.
    link: Int[Array, " pool"]
    #: 2 * the feature + (1 if missing values go left).
    route: Int[Array, " pool"]
    #: The threshold lies between these ranks, where -1 stands for no bound on that side.
    low: Int[Array, " pool"]
    high: Int[Array, " pool"]
    #: The node's seed, if it drew its threshold at random.
    seed: Int[Array, " pool"] | None = None


def assemble(
    table: Table, bags: Bags, roots: Roots, task: Task, pool: Int[Array, " pool"], cuts: Cuts
) -> Grown:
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
    leaves = sums.Segments(*once((jnp.where(used, slot, size), jnp.diff(first))))
    place = jnp.minimum(first[:-1], size - 1)
    own = jax.tree.map(lambda field: jnp.where(leaves.count > 0, take(field, place), 0), cuts)

    # A child is the leaf beside the cut, unless a split claims the link.
    index = jnp.where(leaves.count > 0, take(local, place), 0)
    children = ~jnp.maximum(index[:, None] + iota(2)[None] - 1, 0).ravel()
    claim = jnp.where(own.link > 0, 2 * take(slot, own.link >> 1) + (own.link & 1), 2 * size)
    children = put(children, claim, index).reshape(size, 2)
    children = jnp.where(index[:, None] == 0, children[:, 1:], children)

    feature, offset = own.route >> 1, take(roots.x_offset, tree)
    low, high = (
        table.value(take(offset, place), feature, jnp.maximum(r, 0)) for r in (own.low, own.high)
    )
    threshold = between(low, high, None if own.seed is None else fraction(own.seed, feature))
    threshold = jnp.where(own.high < 0, jnp.inf, jnp.where(own.low < 0, -jnp.inf, threshold))

    y = take(table.y, pool + take(roots.y_offset, tree))
    value, weight = _leaf_values(leaves, task, y, take(bags.weight, pool + take(bags.offset, tree)))
    threshold, missing_left = jnp.where(own.link > 0, threshold, 0), own.route & 1 > 0
    slots = Tree(children, feature, threshold, missing_left, value, weight, leaves.count)
    return Grown(Forest(slots, bounds), pool + offset, jnp.where(used, tree, len(bounds)), local)


def _leaf_values(
    leaves: sums.Segments, task: Task, y: Shaped[Array, " pool"], weight: Shaped[Array, " pool"]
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
        totals = counts.at[leaves.group, y].add(weights.digits, mode="drop").T * weights.unit[None]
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
