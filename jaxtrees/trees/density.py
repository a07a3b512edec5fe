"""Density estimation trees (Ram and Gray 2011): a histogram whose boxes follow the data."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.base.midpoints import midpoint
from jaxtrees.trees.nodes import LEAF, Nodes

Matrix = Float[np.ndarray, "rows features"]


def grow_density(X: Matrix, max_depth: float, min_leaf: int) -> Nodes:
    """Split the bounding box of X. A node's value is its log density, log(rows / (N × volume))."""
    return Nodes.arrange(_layers(X, max_depth, min_leaf))[0]


def with_split_densities(nodes: Nodes) -> Nodes:
    """Give each split the log density of its whole box, which its leaves' boxes fill."""
    log_rows = np.log(nodes.weight)
    log_volume = np.where(nodes.is_leaf, log_rows - nodes.value, -np.inf)
    for layer in nodes.layers[:0:-1]:
        np.logaddexp.at(log_volume, nodes.parent[layer], log_volume[layer])
    return replace(nodes, value=np.where(nodes.is_leaf, nodes.value, log_rows - log_volume))


def _layers(X: Matrix, max_depth: float, min_leaf: int) -> Iterator[Nodes]:
    """The nodes of each depth. `low` and `high` are the corners of their boxes."""
    low, high, parent = X.min(0)[None], X.max(0)[None], np.array([-1])
    # Each feature's list holds the rows that reach this depth, sorted by node and then by value.
    lists, node = list(X.argsort(0).T), np.zeros(len(X), int)
    depth = seen = 0
    while size := len(parent):
        rows = np.bincount(node[lists[0]])
        best, feature, threshold = np.ones(size), np.full(size, LEAF), np.full(size, float(LEAF))
        for j, row in enumerate(lists if depth < max_depth else []):
            score, cut = _best_cuts(X[row, j], rows, low[:, j], high[:, j], min_leaf)
            better = score > best + 1e-12
            best[better], feature[better], threshold[better] = score[better], j, cut[better]
        value = np.log(rows / len(X)) - np.log(high - low).sum(1)
        leaves = Nodes.leaves(parent, np.full(size, depth), value, rows)
        yield replace(leaves, feature=feature, threshold=threshold, default=np.arange(size) % 2 > 0)

        split = np.flatnonzero(feature != LEAF)
        lists = [row[feature[node[row]] != LEAF] for row in lists]
        row, owner = lists[0], node[lists[0]]
        node[row] = 2 * np.searchsorted(split, owner) + (X[row, feature[owner]] > threshold[owner])
        lists = [row[node[row].argsort(kind="stable")] for row in lists]
        low, high, left = low[split.repeat(2)], high[split.repeat(2)], 2 * np.arange(len(split))
        high[left, feature[split]] = low[left + 1, feature[split]] = threshold[split]
        parent, seen, depth = seen + split.repeat(2), seen + size, depth + 1


def _best_cuts(
    x: Float[np.ndarray, " rows"],
    rows: Int[np.ndarray, " nodes"],
    low: Float[np.ndarray, " nodes"],
    high: Float[np.ndarray, " nodes"],
    min_leaf: int,
) -> tuple[Float[np.ndarray, " nodes"], Float[np.ndarray, " nodes"]]:
    """The score and threshold of each node's best cut in one feature. x is sorted within nodes.

    The score is Σ mass² / volume over the two sides, both as shares of the node's. It is 1 without
    a cut, and the squared error falls as it rises.
    """
    start, node = rows.cumsum() - rows, np.repeat(np.arange(len(rows)), rows)
    left, following = np.arange(len(x)) - start[node] + 1, np.roll(x, -1)
    cut = x / 2 + following / 2
    mass, volume = left / rows[node], (cut - low[node]) / (high - low)[node]
    valid = (x <= cut) & (cut < following) & (volume > 0) & (volume < 1)
    valid &= np.minimum(left, rows[node] - left) >= min_leaf
    volume = np.where(valid, volume, 0.5)
    score = np.where(valid, mass**2 / volume + (1 - mass) ** 2 / (1 - volume), 0)
    best = np.maximum.reduceat(score, start)
    first = np.minimum.reduceat(np.where(score == best[node], np.arange(len(x)), len(x)), start)
    return best, midpoint(x[first], following[first])
