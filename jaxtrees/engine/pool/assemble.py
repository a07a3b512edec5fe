"""Turn a finished pool into trees: number the leaves, link the splits, and compute the values."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, Shaped

from jaxtrees.base.ops import barrier, between, iota, map_leading, put, running_count, take
from jaxtrees.engine.criteria import REGRESSION
from jaxtrees.engine.inputs import Bags, Options, Roots, Table
from jaxtrees.engine.split import fixed_point
from jaxtrees.engine.split.ordering import fraction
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
    table: Table,
    bags: Bags,
    roots: Roots,
    options: Options,
    pool: Int[Array, " pool"],
    cuts: Int[Array, "pool fields"],
) -> Grown:
    """The trees of a finished pool. A row of `cuts` holds the fields of `Cuts`.

    The pool's order is the leaves' order, so a running count of the cuts numbers the slots.
    """
    size, end = len(pool), bags.bounds[-1]
    opens_tree = jnp.zeros(size, jnp.int32).at[bags.bounds[:-1]].add(1, mode="drop")
    tree = jnp.cumsum(opens_tree, dtype=jnp.int32) - 1
    used = iota(size) < end
    opens_slot = used & ((cuts[:, 0] > 0) | (opens_tree > 0))
    slot = running_count(opens_slot) - 1
    bounds = jnp.where(bags.bounds < end, slot.at[bags.bounds].get(mode="clip"), slot[-1] + 1)
    local = slot - take(bounds, tree)

    # Each slot's first place in the pool. Unused slots get no rows.
    first = put(jnp.full(size + 1, end), jnp.where(opens_slot, slot, size + 1), iota(size))
    leaves = fixed_point.Segments(*barrier((jnp.where(used, slot, size), jnp.diff(first))))
    offset = take(roots.x_offset, tree)

    def splits(slots: Int[Array, " some"]) -> tuple[Array, ...]:
        """For each slot: its number in its tree, its parent's link to it, and its split."""
        filled = take(leaves.count, slots) > 0
        place = barrier(jnp.minimum(take(first, slots), size - 1))
        cut = Cuts(*barrier(jnp.where(filled[None], take(cuts, place).T, 0)))
        parent_link = jnp.where(cut.link > 0, 2 * take(slot, cut.link >> 1) + (cut.link & 1), 0)
        feature, missing_left = cut.route >> 1, cut.route & 1 > 0
        threshold = _thresholds(table, barrier(take(offset, place)), cut)
        return (
            jnp.where(filled, take(local, place), 0),
            parent_link,
            feature,
            threshold,
            missing_left,
        )

    index, parent_link, feature, threshold, missing_left = map_leading(splits, size, bounds[-1])
    # Each split first links to the two leaves beside it. Splits below it then overwrite those.
    children = ~jnp.maximum(index[:, None] + iota(2)[None] - 1, 0).ravel()
    children = put(children, jnp.where(parent_link > 0, parent_link, 2 * size), index).reshape(
        size, 2
    )
    children = jnp.where(index[:, None] == 0, children[:, 1:], children)

    y = take(table.y, pool + take(roots.y_offset, tree))
    value, weight, spread = _leaf_values(
        leaves, options, y, take(bags.weight, pool + take(bags.offset, tree))
    )
    slots = Tree(
        children, feature, threshold, missing_left, value, weight, leaves.count, spread=spread
    )
    return Grown(Forest(slots, bounds), pool + offset, jnp.where(used, tree, len(bounds)), local)


def _thresholds(table: Table, offset: Int[Array, " slots"], cuts: Cuts) -> Float[Array, " slots"]:
    """From ranks to values, in the training sets that start at these rows."""
    feature, ranks = cuts.route >> 1, (cuts.low, cuts.high)
    low, high = (barrier(table.value(offset, feature, jnp.maximum(rank, 0))) for rank in ranks)
    threshold = between(low, high, None if cuts.seed is None else fraction(cuts.seed, feature))
    threshold = jnp.where(cuts.high < 0, jnp.inf, jnp.where(cuts.low < 0, -jnp.inf, threshold))
    return jnp.where(cuts.link > 0, threshold, 0)


def _leaf_values(
    leaves: fixed_point.Segments,
    options: Options,
    y: Shaped[Array, " pool"],
    weight: Shaped[Array, " pool"],
) -> tuple[Float[Array, "pool ..."], Float[Array, " pool"], Float[Array, " pool"] | None]:
    """Each leaf's `value`, `weight` and `spread`, as `Tree` has them."""
    criterion, size = options.criterion, len(y)
    weights = fixed_point.to_fixed(leaves, weight, 62)
    total = leaves.sum(weights.integers) * weights.unit
    if options.n_classes is None:
        y = y.astype(jnp.float64)
    y, centre, scale = fixed_point.scale_targets(leaves, criterion, y)
    statistics = fixed_point.row_statistics(leaves, criterion, y, weight, 62)
    if statistics is None:
        counts = jnp.zeros((size, options.n_classes or 1), jnp.int64)
        totals = (
            counts.at[leaves.group, y].add(weights.integers, mode="drop").T * weights.unit[None]
        )
    else:
        totals = leaves.sum(statistics.integers) * statistics.unit
    filled, scaled = leaves.count > 0, criterion.leaf_value(totals, total)
    value, spread = jnp.where(filled[None], centre[None] + scale[None] * scaled, 0).T, None
    if criterion in REGRESSION.values():
        squares = fixed_point.to_fixed(leaves, y * y * weight.astype(jnp.float64), 62)
        variance = leaves.sum(squares.integers) * squares.unit / total - scaled[0] ** 2
        spread = jnp.where(variance > 0, scale * jnp.sqrt(variance), 0).astype(jnp.float32)
    if value.shape[1] != (outputs := options.n_classes or 1):
        raise ValueError(
            f"The criterion's leaf_value gives {value.shape[1]} outputs, not {outputs}."
        )
    return value if options.n_classes else value[:, 0], jnp.where(filled, total, 0), spread
