"""The grower: take nodes from a stack, split them, partition their rows, push the children.

The pool is one array of the rows of a whole batch of trees, in which each node owns a contiguous
range. A stage handles the nodes of one size class, and has a stack of its own.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, Shaped

from jaxtrees.base.ops import barrier, iota, mix, put, running_count, take, to_ordinal
from jaxtrees.engine.inputs import Bags, Limits, Options, Roots, Table, of_trees
from jaxtrees.engine.plan import Search, Stage, plan_stages
from jaxtrees.engine.pool.assemble import assemble
from jaxtrees.engine.pool.replicas import Replicas
from jaxtrees.engine.pool.search import Splits, find_splits
from jaxtrees.engine.pool.sparse_search import SparseSearch
from jaxtrees.engine.pool.stacks import Nodes, Stacks
from jaxtrees.engine.split.ordering import LAST, Ordering
from jaxtrees.engine.split.row_stats import RowStats
from jaxtrees.engine.split.scoring import MinLeaf
from jaxtrees.engine.split.thresholds import Thresholds
from jaxtrees.engine.tiles import Tiles
from jaxtrees.engine.tree import Grown


class Growth(NamedTuple):
    """A batch of trees that is under way."""

    #: The bags' rows, ordered so that every node's are contiguous.
    pool: Int[Array, " pool"]
    stacks: Stacks
    #: Row p holds the `Cuts` fields of the split that cut the pool before place p.
    cuts: Int[Array, "pool fields"]
    #: In a sparse table, the place in the pool of the row behind each of the bags' weights.
    places: Int[Array, " cells"] | None = None


class Inputs(NamedTuple):
    """All that stays the same while a batch of trees grows."""

    table: Table
    bags: Bags
    roots: Roots
    limits: Limits


def grow(
    table: Table,
    weight: Shaped[Array, "trees rows"],
    roots: Roots,
    limits: Limits,
    options: Options,
    size: int,
    platform: str,
) -> Grown:
    """Grow as many of the leading trees as fit a pool of `size` rows. It needs 64-bit types on.

    `weight` is each row's weight in each tree. `limits` have a leading axis of one entry per tree,
    or of one entry for all.
    """
    stages = plan_stages(weight.shape[1], table.ranks.shape[1], size, options, platform)
    weight = weight.astype(jnp.uint8 if options.traits.counts else jnp.float64)
    bags = Bags.pack(weight.ravel(), weight.sum(1, dtype=jnp.float64), weight.shape[1], size)
    return grow_bags(Inputs(table, bags, roots, limits), options, stages)


def grow_bags(inputs: Inputs, options: Options, stages: tuple[Stage, ...]) -> Grown:
    """Grow trees from rows that are packed into a pool already."""
    table, bags, roots, limits = inputs
    floors = tuple(stage.floor for stage in stages)
    state = plant(bags, roots, limits, floors, options.random_thresholds)
    # Children are never larger than their parent, so a drained stage stays drained.
    for index, stage in enumerate(stages):
        state = drain(inputs, options, index, stage, state)
    return assemble(table, bags, roots, options, state.pool, state.cuts)


def plant(
    bags: Bags,
    roots: Roots,
    limits: Limits,
    floors: tuple[int, ...],
    random_thresholds: bool,
    sparse: bool = False,
) -> Growth:
    """Put each tree's root on the stack of its size. `floors` has each `Stage.floor`."""
    size, bounds = len(bags.row), jnp.asarray(bags.bounds)
    start, tree = bounds[:-1], iota(len(roots.seed))
    count = bounds[1:] - start
    seed, zero = jnp.astype(roots.seed, jnp.int32), 0 * tree
    nodes = Nodes(start, count, 2 * start + 1, seed, zero, tree, zero)
    stacks = Stacks.empty(floors, size).push(nodes, _may_split(nodes, limits))
    cuts = jnp.zeros((size, 5 if random_thresholds else 4), jnp.int32)
    drawn = jnp.asarray(bags.weight) > 0
    places = jnp.where(drawn, running_count(drawn) - 1, -1) if sparse else None
    return Growth(jnp.asarray(bags.row), stacks, cuts, places)


def drain(
    inputs: Inputs, options: Options, index: int, stage: Stage, state: Growth, steps: int = 2**62
) -> Growth:
    """Split nodes until the stack of the `index`-th stage is empty, or for so many steps."""

    def goes_on(carry: tuple[Growth, int]) -> Bool[Array, ""]:
        return (carry[0].stacks.heights[index] > 0) & (carry[1] > 0)

    def step(carry: tuple[Growth, int]) -> tuple[Growth, int]:
        return _step(inputs, options, index, stage, carry[0]), carry[1] - 1

    return lax.while_loop(goes_on, step, (state, steps))[0]


def _may_split(nodes: Nodes, limits: Limits) -> Bool[Array, " nodes"]:
    """Whether the limits on size and depth let each node be split."""
    least = jnp.maximum(limits.min_samples_split, 2 * limits.min_samples_leaf)
    deepest = of_trees(limits.max_depth, nodes.tree)
    return (nodes.size >= of_trees(least, nodes.tree)) & (nodes.depth < deepest)


def _step(inputs: Inputs, options: Options, index: int, stage: Stage, state: Growth) -> Growth:
    """Split as many nodes from the top of the `index`-th stack as fill the stage's tiles."""
    table, bags, roots, limits = inputs
    replicas, nodes = Replicas.of(stage, state.stacks.peek(index, stage.nodes))
    tiles = Tiles.cover(stage, nodes.size)
    node_limits = jax.tree.map(lambda limit: of_trees(limit, nodes.tree), limits)

    # A lane past the end of its node repeats the node's first row, so extremes need no mask.
    real = tiles.real
    start = tiles.spread(nodes.start)
    row = barrier(take(state.pool, start + jnp.where(real, tiles.place, 0)))
    in_bags = take(bags.offset, nodes.tree)
    cell = row + tiles.spread(in_bags)
    weight = barrier(take(bags.weight, cell))
    y = barrier(take(table.y, row + tiles.spread(take(roots.y_offset, nodes.tree))))
    if options.n_classes is None:
        y = y.astype(jnp.float64)
    offset, total = tiles.spread(take(roots.x_offset, nodes.tree)), take(bags.total, nodes.tree)

    row_stats = RowStats.prepare(tiles, options, y, weight, node_limits.prior)
    if stage.search in (Search.PAIRS, Search.SORT):
        row_stats = row_stats.dense()
    share = node_limits.min_weight_fraction_leaf
    min_leaf = MinLeaf(node_limits.min_samples_leaf, None if share is None else share * total)
    thresholds = Thresholds(
        tiles, row_stats, row_stats.total(tiles), min_leaf, options.traits.missing
    )
    blank = int(jnp.iinfo(table.ranks.dtype).max)
    ordering = Ordering(tiles, options, y, weight, blank, table.extent)
    if stage.search is Search.ENTRIES:
        assert state.places is not None
        search = SparseSearch(thresholds, table, options, nodes, state.places, in_bags)
        splits = search.find_splits(row, node_limits)
    else:
        splits = find_splits(thresholds, ordering, table, offset, row, nodes, replicas, node_limits)
    label = y if options.n_classes else to_ordinal(y)
    low, high = _side_ranges(tiles, splits, label)
    min_gain = node_limits.min_impurity_decrease * total
    # A split that gains nothing is kept, since XOR needs one. With a prior, a split can also lose.
    free = (min_gain if node_limits.prior is None else min_gain + node_limits.prior) <= 0
    # Only a root can be pure here.
    split = splits.found & (low.min(0) < high.max(0)) & (free | (splits.gain >= min_gain))

    # Partition each node's range of the pool, keeping the order of the rows on each side.
    before, n_left = tiles.count_before(splits.left & real)
    place = jnp.where(splits.left, before, tiles.spread(n_left) + tiles.place - before)
    moves, places = real & tiles.spread(splits.found), state.places
    pool = put(state.pool, jnp.where(moves, start + place, len(state.pool)), row)
    if places is not None:
        places = put(places, jnp.where(moves, cell, len(places)), start + place)

    record = _record(ordering, nodes, splits, n_left)
    cuts = put(state.cuts, jnp.where(split, nodes.start + n_left, len(pool)), record)

    children = _children(nodes, n_left)
    wanted = (split[None] & (low < high)).ravel() & _may_split(children, limits)
    # A node whose search is unfinished goes back on the stack, in the place of its left child.
    again = jnp.concatenate([splits.unfinished, jnp.zeros_like(split)])
    waiting = Nodes(*(jnp.tile(a, 2) for a in nodes._replace(turn=splits.turn)))
    children, wanted = jax.tree.map(partial(jnp.where, again), waiting, children), wanted | again
    stacks = state.stacks.pop(index, replicas.distinct)
    return Growth(pool, stacks.push(children, wanted), cuts, places)


def _record(
    ordering: Ordering, nodes: Nodes, splits: Splits, n_left: Int[Array, " nodes"]
) -> Int[Array, "nodes fields"]:
    """The `Cuts` fields of each split.

    If a node has no missing values, those met in prediction go to its larger side.
    """
    tiles, known, rank = ordering.tiles, ordering.known(splits.rank), splits.rank
    at_random = ordering.options.random_thresholds
    left, right = splits.left & known, ~splits.left & known
    # The ranks on either side of the cut, then those at the node's ends. -1 stands for none.
    ends = [jnp.where(left, -rank, -LAST), jnp.where(right, rank, -1)] if at_random else []
    low, high, *ends = tiles.maxima(
        jnp.where(left, rank, -1), jnp.where(right, -rank, -LAST), *ends
    )
    missing_left = 2 * n_left > nodes.size
    if ordering.options.traits.missing:
        side = tiles.max(jnp.where(known, -1, splits.left.astype(jnp.int32)))
        missing_left = jnp.where(side < 0, missing_left, side > 0)
    route = 2 * splits.feature + missing_left
    if not at_random:
        return jnp.stack([nodes.link, route, low, jnp.where(high == -LAST, -1, -high)], 1)
    # A random threshold is drawn again at assembly, from the seed and the node's whole range.
    return jnp.stack([nodes.link, route, jnp.where(low < 0, low, -ends[0]), ends[1], nodes.seed], 1)


def _side_ranges(
    tiles: Tiles, splits: Splits, label: Int[Array, "width tiles"]
) -> tuple[Shaped[Array, "2 nodes"], Shaped[Array, "2 nodes"]]:
    """The least and greatest label on the left and on the right of each split."""
    lowest = jnp.iinfo(label.dtype).min
    sides = (splits.left, ~splits.left)
    # `~` reverses the order of integers, so a maximum finds the least.
    found = tiles.maxima(*(jnp.where(side, x, lowest) for x in (~label, label) for side in sides))
    return ~jnp.stack(found[:2]), jnp.stack(found[2:])


def _children(nodes: Nodes, n_left: Int[Array, " nodes"]) -> Nodes:
    """All left children, then all right children."""
    right, cut = iota(2)[:, None], nodes.start + n_left
    children = Nodes(
        start=jnp.where(right, cut[None], nodes.start[None]),
        size=jnp.where(right, (nodes.size - n_left)[None], n_left[None]),
        link=2 * cut[None] + right,
        seed=mix(nodes.seed.astype(jnp.uint32)[None], 1 + right).astype(jnp.int32),
        depth=nodes.depth[None] + 1,
        tree=nodes.tree[None],
        turn=0 * right,
    )
    return Nodes(*(jnp.broadcast_to(a, (2, len(cut))).ravel() for a in children))
