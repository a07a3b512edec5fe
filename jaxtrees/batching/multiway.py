"""ID3 and C4.5 (Quinlan 1986, 1993): one depth at a time, with a child for every level."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtrees.batching.stumps import Stumps
from jaxtrees.columns import MISSING_LEVEL
from jaxtrees.engine.criteria import CLASSIFICATION
from jaxtrees.trees.gains import PerNode, scores
from jaxtrees.trees.nodes import LEAF, Nodes

Counts = Float[np.ndarray, "groups classes"]
PerRow = Int[np.ndarray, " rows"]

#: Gains in bits that differ by less than this are equal, and the first column wins.
_TIE = 1e-10


class _Test(NamedTuple):
    """How one feature would split each node of a depth."""

    #: The node of each branch, in order, and the branch's class weights and row count.
    owner: Int[np.ndarray, " branches"]
    counts: Counts
    rows: Int[np.ndarray, " branches"]
    #: The branch of each row.
    branch: PerRow
    threshold: PerNode
    #: The branch's level, or -1 on a number, and whether missing values follow it.
    level: Int[np.ndarray, " branches"]
    takes_missing: Bool[np.ndarray, " branches"]


@dataclass(frozen=True)
class MultiwayGrower:
    """Grows one ID3 or C4.5 tree on the host. Rows must have positive weights."""

    X: Float[np.ndarray, "rows features"]
    y: PerRow
    weight: Float[np.ndarray, " rows"]
    n_classes: int
    #: `Schema.levels`: 0 for numbers, and for a category its levels and one for missing.
    levels: Int[np.ndarray, " features"]
    max_depth: float
    #: At least two branches of a split hold this many rows.
    min_branch: int
    #: C4.5's choices: gain ratio rather than gain, and no branch of their own for missing values.
    c45: bool

    def grow(self) -> Nodes:
        return Nodes.arrange(self._layers())[0]

    def _layers(self) -> Iterator[Nodes]:
        """The nodes of each depth in turn."""
        stumps = Stumps(
            self.X[:, self.levels == 0], self.y, self.weight, self.n_classes, self.min_branch
        )
        row, node = np.arange(len(self.y)), np.zeros(len(self.y), int)
        # `pairs` holds (node, level) for each level that leads to a node of this depth.
        parent, default, pairs = np.array([-1]), np.array([False]), np.zeros((0, 2), int)
        depth = seen = 0
        while len(parent):
            size, rows = len(parent), np.bincount(node)
            counts = self._count(row, node, size)
            is_open = ((counts > 0).sum(1) > 1) & (depth < self.max_depth)
            row, node = row[is_open[node]], node[is_open[node]]
            tests = [
                self._test(stumps, j, row, node, size) for j in range(self.X.shape[1]) if len(row)
            ]
            feature = self._choose(tests, counts) if tests else np.full(size, LEAF)
            chosen = _chosen_tests(tests, feature, node, self.n_classes)
            total = counts.sum(1)
            yield Nodes(
                parent=parent,
                depth=np.full(size, depth),
                feature=feature,
                threshold=chosen.threshold,
                default=default,
                n_levels=np.bincount(pairs[:, 0], minlength=size),
                levels=pairs[:, 1],
                value=counts / total[:, None],
                weight=total,
                rows=rows,
            )
            going = np.flatnonzero(chosen.branch >= 0)
            going = going[chosen.branch[going].argsort(kind="stable")]
            row, node = row[going], chosen.branch[going]
            parent, default = seen + chosen.owner, chosen.takes_missing & (chosen.level < 0)
            pairs, depth, seen = _level_lists(chosen), depth + 1, seen + size

    def _count(self, row: PerRow, group: PerRow, groups: int) -> Counts:
        """The weight of each class in each group of these rows."""
        cell, cells = group * self.n_classes + self.y[row], groups * self.n_classes
        return np.bincount(cell, self.weight[row], cells).reshape(groups, -1)

    def _test(self, stumps: Stumps, feature: int, row: PerRow, node: PerRow, size: int) -> _Test:
        """How a feature would split `size` nodes: by level, or at its best threshold."""
        x = self.X[row, feature]
        if self.levels[feature]:
            threshold, key = np.full(size, np.nan), x.astype(int)
        else:
            place = int((self.levels[:feature] == 0).sum())
            threshold, missing_left = stumps.best(place, row, node, size)
            key = np.where(np.isnan(x), ~missing_left[node], x > threshold[node])
        pairs, branch = np.unique(node << 16 | key, return_inverse=True)
        owner, key = np.divmod(pairs, 2**16)
        counts, rows = self._count(row, branch, len(pairs)), np.bincount(branch)
        if not self.levels[feature]:
            return _Test(
                owner, counts, rows, branch, threshold, 0 * key - 1, key != missing_left[owner]
            )
        test = _Test(owner, counts, rows, branch, threshold, key, key < 0)
        return _merge_missing(test, size) if self.c45 else test

    def _choose(self, tests: list[_Test], counts: Counts) -> Int[np.ndarray, " nodes"]:
        """Each node's best feature by gain or gain ratio, or `LEAF` if none can split it."""
        size, total, before = len(counts), counts.sum(1), _total_entropy(counts)
        gain, spread = np.zeros((2, len(tests), size))
        valid = np.zeros(gain.shape, bool)
        for j, test in enumerate(tests):
            share = test.counts.sum(1) / total[test.owner]
            gain[j] = (before - np.bincount(test.owner, _total_entropy(test.counts), size)) / total
            spread[j] = np.bincount(test.owner, -share * np.log2(share), size)
            valid[j] = np.bincount(test.owner, test.rows >= self.min_branch, size) >= 2
        if self.c45:
            # A lopsided split has a high ratio for no gain, so only gains above the mean compete.
            # Columns with a level for every few rows would inflate that mean.
            usual = valid & (self.levels - 1 < 0.3 * len(self.X))[:, None]
            usual |= valid & ~usual.any(0)
            valid &= gain >= (gain * usual).sum(0) / np.maximum(usual.sum(0), 1) - _TIE
            gain /= np.maximum(spread, _TIE)
        gain[~valid] = -np.inf
        return np.where(valid.any(0), (gain >= gain.max(0) - _TIE).argmax(0), LEAF)


def _total_entropy(counts: Counts) -> Float[np.ndarray, " groups"]:
    """Each group's entropy in bits, times its weight."""
    total = counts.sum(1)
    return -scores(CLASSIFICATION["entropy"], counts / total[:, None], total)


def _merge_missing(test: _Test, size: int) -> _Test:
    """Merge each node's missing values into the branch where they add least entropy.

    Among equals, as when there are none, the heaviest branch gets them.
    """
    is_missing, alone = test.level == MISSING_LEVEL, np.bincount(test.owner, minlength=size) == 1
    dropped = is_missing & ~alone[test.owner]
    missing = np.zeros((size, test.counts.shape[1]))
    missing[test.owner[dropped]] = test.counts[dropped]
    merged = test.counts + missing[test.owner]
    added = np.where(
        dropped, np.inf, np.round(_total_entropy(merged) - _total_entropy(test.counts), 9)
    )
    order = np.lexsort((-test.counts.sum(1), added, test.owner))
    host = order[np.searchsorted(test.owner, test.owner)]
    hosts, kept = host == np.arange(len(host)), ~dropped
    branch = (kept.cumsum() - 1)[np.where(dropped, host, np.arange(len(host)))][test.branch]
    counts = np.where(hosts[:, None], merged, test.counts)[kept]
    return _Test(
        test.owner[kept],
        counts,
        np.bincount(branch),
        branch,
        test.threshold,
        test.level[kept],
        hosts[kept],
    )


def _chosen_tests(
    tests: list[_Test], feature: Int[np.ndarray, " nodes"], node: PerRow, classes: int
) -> _Test:
    """One test that splits each node by its chosen feature. Rows of a leaf get the branch -1."""
    widths = np.zeros(len(feature), int)
    for j in np.unique(feature[feature != LEAF]):
        widths += np.bincount(tests[j].owner, minlength=len(feature)) * (feature == j)
    owner, first = np.repeat(np.arange(len(feature)), widths), widths.cumsum() - widths
    out = _Test(
        owner,
        np.zeros((len(owner), classes)),
        0 * owner,
        0 * node - 1,
        np.full(len(feature), float(LEAF)),
        0 * owner,
        owner < 0,
    )
    for j in np.unique(feature[feature != LEAF]):
        test, uses_it = tests[j], feature == j
        for name in ("counts", "rows", "level", "takes_missing"):
            getattr(out, name)[uses_it[owner]] = getattr(test, name)[uses_it[test.owner]]
        in_nodes = uses_it[node]
        shift = first[node[in_nodes]] - np.searchsorted(test.owner, node[in_nodes])
        out.branch[in_nodes] = test.branch[in_nodes] + shift
        out.threshold[uses_it] = test.threshold[uses_it]
    return out


def _level_lists(test: _Test) -> Int[np.ndarray, "listed 2"]:
    """Sorted pairs of a branch and a level that leads to it."""
    listing = np.flatnonzero(test.level >= 0)
    hosts = listing[test.takes_missing[listing]]
    pairs = np.r_[np.c_[listing, test.level[listing]], np.c_[hosts, 0 * hosts + MISSING_LEVEL]]
    return np.unique(pairs, axis=0)
