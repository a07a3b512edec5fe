"""Trees as a list of nodes, each with any number of children, for reading and pruning.

`convert.py` makes this view from the stored trees, and turns it back into them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int, Shaped

from jaxtrees.base.read_only import read_only

Indices = Int[np.ndarray, " nodes"]
Mask = Bool[np.ndarray, " nodes"]

#: The feature and the threshold of a leaf, as in scikit-learn.
LEAF = -2


@dataclass(frozen=True, eq=False)
class Nodes:
    """One or more trees in preorder, so a node's descendants directly follow it."""

    #: -1 for a root.
    parent: Indices
    depth: Indices
    feature: Indices
    #: A row takes the first child if its feature is at most this. NaN where children list levels.
    threshold: Float[np.ndarray, " nodes"]
    #: Whether this child takes missing numbers, and levels that no sibling lists. If no child does,
    #: the parent answers for them itself.
    default: Mask
    #: How many entries of `levels` lead to this child.
    n_levels: Indices
    #: The codes of those levels, node after node.
    levels: Int[np.ndarray, " listed"]
    #: What the node predicts, the weight of its training rows, and how many they are.
    value: Float[np.ndarray, "nodes *classes"]
    weight: Float[np.ndarray, " nodes"]
    rows: Indices
    #: The variance of the node's targets, if its leaves have a `Tree.spread`.
    variance: Float[np.ndarray, " nodes"] | None = None

    def __post_init__(self) -> None:
        self.__setstate__(self.__getstate__())

    @classmethod
    def arrange(cls, parts: Iterable[Nodes]) -> tuple[Nodes, Indices]:
        """Join parts and put their nodes in preorder, with siblings in the order given.

        The parts' `parent`s are positions in the parts laid end to end. The second result is each
        node's position there.
        """
        arrays = [part.__getstate__() for part in parts]
        joined = cls(**{name: np.concatenate([a[name] for a in arrays]) for name in arrays[0]})
        size = joined.sum_up(np.ones(len(joined), int))
        # A node's place is one past its parent's, plus the sizes of its earlier siblings' subtrees.
        by_parent = joined.parent.argsort(kind="stable")
        before, parents = size[by_parent].cumsum() - size[by_parent], joined.parent[by_parent]
        place = np.empty_like(size)
        place[by_parent] = before - before[np.searchsorted(parents, parents)]
        for layer in joined.layers[1:]:
            place[layer] += place[joined.parent[layer]] + 1
        origin = np.empty_like(place)
        origin[place] = np.arange(len(place))
        return joined.select(origin), origin

    @classmethod
    def leaves(cls, parent: Indices, depth: Indices, value: np.ndarray, rows: Indices) -> Nodes:
        """Leaves that are each their parent's default child, and whose rows weigh 1 each."""
        return cls(
            parent=parent,
            depth=depth,
            feature=np.full(len(parent), LEAF),
            threshold=np.full(len(parent), float(LEAF)),
            default=np.ones(len(parent), bool),
            n_levels=np.zeros(len(parent), int),
            levels=np.zeros(0, int),
            value=value,
            weight=rows * 1.0,
            rows=rows,
        )

    def __len__(self) -> int:
        return len(self.parent)

    def __getstate__(self) -> dict[str, np.ndarray]:
        """The fields that it has, without the cached properties."""
        return {f.name: a for f in fields(self) if (a := getattr(self, f.name)) is not None}

    def __setstate__(self, state: dict[str, np.ndarray]) -> None:
        """Lock the arrays: they are copies, so the model would ignore an edit to them."""
        vars(self).update({name: read_only(array) for name, array in state.items()})

    def select(self, kept: Indices) -> Nodes:
        """Some nodes, which must include their parents, in a new order."""
        place = np.full(len(self) + 1, -1)
        place[kept] = np.arange(len(kept))
        per_node = {name: a[kept] for name, a in self.__getstate__().items() if name != "levels"}
        per_node["parent"] = place[per_node["parent"]]
        return Nodes(
            **per_node, levels=self.levels[runs(self.level_start[kept], self.n_levels[kept])]
        )

    def collapse(self, chosen: Mask) -> Nodes:
        """Turn the chosen nodes into leaves."""
        reach = np.maximum.accumulate(np.where(chosen, self.end, 0))
        below = np.arange(len(self)) < np.append(0, reach[:-1])
        feature, threshold = (np.where(chosen, LEAF, a) for a in (self.feature, self.threshold))
        return replace(self, feature=feature, threshold=threshold).select(np.flatnonzero(~below))

    @cached_property
    def layers(self) -> list[Indices]:
        """The nodes at each depth."""
        depth = self.depth.astype(np.min_scalar_type(self.depth.max()))  # Small types sort faster.
        return np.split(depth.argsort(kind="stable"), np.bincount(depth).cumsum()[:-1])

    def sum_up(self, x: Shaped[np.ndarray, "nodes ..."]) -> Shaped[np.ndarray, "nodes ..."]:
        """The sum of x over each node and its descendants."""
        total = x.copy()
        for layer in self.layers[:0:-1]:
            np.add.at(total, self.parent[layer], total[layer])
        return total

    def sum_children(self, x: Float[np.ndarray, " nodes"]) -> Float[np.ndarray, " nodes"]:
        """The sum of x over each node's children."""
        return np.bincount(self.parent + 1, x, len(self) + 1)[1:]

    @cached_property
    def end(self) -> Indices:
        """The first node after each one's descendants."""
        return np.arange(len(self)) + self.sum_up(np.ones(len(self), int))

    @cached_property
    def level_start(self) -> Indices:
        """Where each node's entries start in `levels`."""
        return self.n_levels.cumsum() - self.n_levels

    @property
    def roots(self) -> Indices:
        return np.flatnonzero(self.parent < 0)

    @property
    def root_of(self) -> Indices:
        """The root of each node's tree."""
        roots = self.roots
        return np.repeat(roots, self.end[roots] - roots)

    @property
    def is_leaf(self) -> Mask:
        return self.feature == LEAF

    @property
    def answers_unlisted(self) -> Mask:
        """The splits that have no default child."""
        return ~self.is_leaf & (self.sum_children(self.default.astype(float)) == 0)

    def children(self, node: int) -> list[int]:
        found, child = [], node + 1
        while child < self.end[node]:
            found.append(child)
            child = int(self.end[child])
        return found

    def levels_of(self, node: int) -> list[int]:
        """The codes of the levels that lead to a node."""
        return self.levels[self.level_start[node] :][: self.n_levels[node]].tolist()

    # scikit-learn's names for the same things.

    @property
    def node_count(self) -> int:
        return len(self)

    @property
    def n_leaves(self) -> int:
        return int(self.is_leaf.sum())

    @property
    def max_depth(self) -> int:
        return int(self.depth.max())

    @property
    def n_node_samples(self) -> Indices:
        return self.rows

    @property
    def weighted_n_node_samples(self) -> Float[np.ndarray, " nodes"]:
        return self.weight

    @cached_property
    def children_left(self) -> Indices:
        """The first child, or -1."""
        return read_only(np.where(self.is_leaf, -1, np.arange(len(self)) + 1))

    @cached_property
    def children_right(self) -> Indices:
        """The last child, or -1."""
        last = np.full(len(self) + 1, -1)
        np.maximum.at(last, self.parent, np.arange(len(self)))
        return read_only(last[:-1])


def runs(start: Indices, count: Indices) -> Int[np.ndarray, " total"]:
    """`start[i]` to `start[i] + count[i] - 1` for every i, end to end."""
    return np.repeat(start - (count.cumsum() - count), count) + np.arange(count.sum())


def spans_of(count: Indices) -> Int[np.ndarray, "runs 2"]:
    """Where each run starts and stops, if runs of these lengths lie end to end."""
    return np.stack([count.cumsum() - count, count.cumsum()], 1).astype(np.int32)


def per_node(x: Shaped[np.ndarray, " nodes"], like: np.ndarray) -> np.ndarray:
    """x with an axis for the classes, if `like` has one."""
    return x.reshape(-1, *(1,) * (like.ndim - 1))
