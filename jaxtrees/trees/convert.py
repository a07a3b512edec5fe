"""Between the stored trees (`Forest`), which predict, and the view for reading them (`Nodes`)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxtrees.engine.tree import Forest, Tree
from jaxtrees.trees.nodes import LEAF, Indices, Nodes, per_node, runs, spans_of


def to_nodes(forest: Forest) -> Nodes:
    """The stored trees as binary nodes. A split's value is the weighted mean of its leaves'."""
    nodes, _ = Nodes.arrange(_layers(forest))
    weight, rows, value = nodes.sum_up(nodes.weight), nodes.sum_up(nodes.rows), nodes.value.copy()
    variance = None if nodes.variance is None else nodes.variance.copy()
    for layer in nodes.layers[:0:-1]:
        parent = nodes.parent[layer]
        share = weight[layer] / weight[parent]
        np.add.at(value, parent, per_node(share, value) * value[layer])
        if variance is not None:
            with np.errstate(over="ignore", invalid="ignore"):
                about_parent = variance[layer] + (value[layer] - value[parent]) ** 2
                np.add.at(variance, parent, share * about_parent)
    return replace(nodes, value=value, weight=weight, rows=rows, variance=variance)


def _layers(forest: Forest) -> Iterator[Nodes]:
    """The nodes of each depth. Splits get no weight or value yet."""
    slots, start = jax.tree.map(np.asarray, (forest.slots, forest.bounds[:-1]))
    levels = np.zeros(0, int) if forest.levels is None else np.asarray(forest.levels)
    link, parent, seen, depth = slots.children[start, 0], np.full(len(start), -1), 0, 0
    # Whether each node is its parent's default child, and the levels that its parent lists.
    default, by_parent = np.zeros(len(start), bool), np.zeros((len(start), 2), int)
    while len(link):
        split, slot = link > 0, start + np.where(link > 0, link, ~link)
        listed = np.zeros((len(slot), 2), int) if slots.listed is None else slots.listed[slot]
        n_levels = np.where(default, 0, by_parent[:, 1] - by_parent[:, 0])
        threshold = np.where(listed[:, 1] > listed[:, 0], np.nan, slots.threshold[slot])
        value, weight, rows = (
            np.where(per_node(split, a), 0, a[slot])
            for a in (slots.value, slots.weight, slots.rows)
        )
        yield Nodes(
            parent=parent,
            depth=np.full(len(link), depth),
            feature=np.where(split, slots.feature[slot], LEAF),
            threshold=np.where(split, threshold, LEAF),
            default=default,
            n_levels=n_levels,
            levels=levels[runs(by_parent[:, 0], n_levels)],
            value=value,
            weight=weight,
            rows=rows,
            variance=None
            if slots.spread is None
            else np.where(split, 0, slots.spread[slot].astype(float) ** 2),
        )
        parent = np.repeat(seen + np.flatnonzero(split), 2)
        seen, depth = seen + len(link), depth + 1
        link, start = slots.children[slot[split]].ravel(), np.repeat(start[split], 2)
        default = (slots.missing_left[slot[split], None] == [True, False]).ravel()
        by_parent = np.repeat(listed[split], 2, axis=0)


def merge_chains(nodes: Nodes) -> Nodes:
    """The multiway trees that `to_forest` stored, from the binary ones that `to_nodes` reads.

    Each link of a chain is the default child of the one before. The last is a leaf without rows,
    which holds the split's own value.
    """
    chained = nodes.default & np.isnan(nodes.threshold[nodes.parent]) & (nodes.parent >= 0)
    head, parent, depth = np.arange(len(nodes)), nodes.parent.copy(), nodes.depth.copy()
    for layer in nodes.layers[1:]:
        parent[layer] = head[parent[layer]]
        head[layer] = np.where(chained[layer], parent[layer], layer)
        depth[layer] = depth[parent[layer]] + 1
    value, last = nodes.value.copy(), chained & nodes.is_leaf
    value[head[last]] = value[last]
    return replace(nodes, parent=parent, depth=depth, value=value).select(np.flatnonzero(~chained))


def to_forest(nodes: Nodes, categories: bool) -> Forest:
    """The trees in their stored form. `categories` says whether the table has any.

    A split with m children becomes a chain of m - 1 binary splits, each of which tests one child.
    """
    nodes, _ = _with_fallbacks(nodes)
    leaf, index = nodes.is_leaf, np.arange(len(nodes))
    first_leaf, roots = leaf.cumsum() - leaf, nodes.roots
    # The slot of each node's first leaf, counted from the start of its tree as links are.
    local = first_leaf - first_leaf[nodes.root_of]
    following = np.minimum(nodes.end, len(nodes) - 1)
    has_next = (nodes.parent >= 0) & (nodes.end < nodes.end[nodes.parent])
    link = np.where(leaf, ~local, local[following[np.minimum(index + 1, len(nodes) - 1)]])

    # Each pair of neighbouring siblings makes one binary split, in the slot of the right one's
    # first leaf.
    left = np.flatnonzero(has_next)
    left = left[first_leaf[following[left]].argsort()]
    right, size = following[left], int(leaf.sum())

    def at_splits(values: np.ndarray, dtype: type) -> np.ndarray:
        out: np.ndarray = np.zeros((size, *values.shape[1:]), dtype)
        out[first_leaf[right]] = values
        return out

    onward = np.where(has_next[right], local[following[right]], link[right])
    children = at_splits(np.stack([link[left], onward], 1), np.int32)
    children[first_leaf[roots]] = link[roots, None]
    # The sibling whose levels the split lists: the one that is not the default.
    lister = np.where(nodes.default[left], right, left)
    count = at_splits(nodes.n_levels[lister], np.int32)
    threshold = nodes.threshold[nodes.parent[left]]
    slots: dict[str, Any] = {
        "children": children,
        "feature": at_splits(nodes.feature[nodes.parent[left]], np.int32),
        "threshold": at_splits(np.where(np.isnan(threshold), 0, threshold), np.float64),
        "missing_left": at_splits(nodes.default[left], bool),
        "value": nodes.value[leaf],
        "weight": nodes.weight[leaf],
        "rows": nodes.rows[leaf].astype(np.int32),
    }
    if nodes.variance is not None:
        with np.errstate(over="ignore"):
            slots["spread"] = np.sqrt(nodes.variance[leaf]).astype(np.float32)
    bounds = np.append(first_leaf[roots], size)
    if not categories:
        return Forest(Tree(**slots), bounds)
    levels = nodes.levels[runs(nodes.level_start[lister], nodes.n_levels[lister])]
    return Forest(Tree(**slots, listed=spans_of(count)), bounds, levels.astype(np.uint16))


def node_of_slot(nodes: Nodes) -> Int[np.ndarray, " slots"]:
    """The node that answers for each leaf slot of `to_forest(nodes)`."""
    expanded, origin = _with_fallbacks(nodes)
    return origin[expanded.is_leaf]


def _with_fallbacks(nodes: Nodes) -> tuple[Nodes, Indices]:
    """Give every split a default child, with the split's own value if it has to be added.

    The second result is the original node that each new one stands for.
    """
    owner = np.flatnonzero(nodes.answers_unlisted)
    if not len(owner):
        return nodes, np.arange(len(nodes))
    added = Nodes.leaves(owner, nodes.depth[owner] + 1, nodes.value[owner], 0 * owner)
    expanded, origin = Nodes.arrange([nodes, added])
    return expanded, np.append(np.arange(len(nodes)), owner)[origin]
