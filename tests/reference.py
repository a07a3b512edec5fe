"""A slow, obvious account of what a tree must be, in NumPy."""

import jax
import numpy as np


def gini(y, w):
    p = np.bincount(y, w) / w.sum()
    return 1 - (p**2).sum()


def entropy(y, w):
    p = np.bincount(y, w) / w.sum()
    return -(p[p > 0] * np.log2(p[p > 0])).sum()


def misclassification(y, w):
    return 1 - np.bincount(y, w).max() / w.sum()


def squared_error(y, w):
    return np.average((y - np.average(y, weights=w)) ** 2, weights=w)


def gain(impurity, y, w, left):
    sides = sum(w[side].sum() * impurity(y[side], w[side]) for side in (left, ~left))
    return w.sum() * impurity(y, w) - sides


def candidates(rank, max_bins):
    """The left sides that a node tries on one feature, given its rows' ranks."""
    if max_bins is not None and len(rank) > 32:
        bins = max_bins if len(rank) > 2048 else min(max_bins, 64)
        scale = min(np.float32(bins) / np.float32(np.ptp(rank) + 1), np.float32(1))
        rank = np.minimum(((rank - rank.min()).astype(np.float32) * scale).astype(int), bins - 1)
    return [rank <= level for level in np.unique(rank)[:-1]]


def trees_of(model):
    """An estimator's trees, one by one."""
    slots, bounds, _ = model.predictor_.forest
    return [
        jax.tree.map(lambda a, t=t: a[bounds[t] : bounds[t + 1]], slots)
        for t in range(len(bounds) - 1)
    ]


def n_leaves(tree):
    return int((np.asarray(tree.rows) > 0).sum())


def root_of(tree):
    return int(tree.children[0, 0])


def check_tree(
    tree,
    X,
    y,
    impurity,
    weight=None,
    *,
    max_bins=256,
    max_depth=np.inf,
    min_leaf=1,
    min_split=2,
    greedy=True,
):
    """Assert that every split is a best one, and that every leaf had to be one and is right."""
    tree = jax.tree.map(np.asarray, tree)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    ranks = np.stack([np.unique(column, return_inverse=True)[1] for column in X.T], 1)
    leaves, stack = [], [(root_of(tree), np.flatnonzero(weight), 0)]
    while stack:
        link, rows, depth = stack.pop()
        ys, ws = y[rows], weight[rows]
        sides = [
            side
            for rank in ranks[rows].T
            for side in candidates(rank, max_bins)
            if min(side.sum(), (~side).sum()) >= min_leaf
        ]
        allowed = depth < max_depth and len(rows) >= min_split and len(set(ys)) > 1 and sides
        assert bool(allowed) == (link > 0)
        if link < 0:
            leaves.append(~link)
            expected = ys if tree.value.ndim == 1 else np.eye(tree.value.shape[1])[ys]
            np.testing.assert_allclose(tree.value[~link], np.average(expected, 0, ws), 1e-6, 1e-9)
            np.testing.assert_allclose(tree.weight[~link], ws.sum(), 1e-6)
            assert tree.rows[~link] == len(rows)
            continue
        x = X[rows, tree.feature[link]]
        left = x <= tree.threshold[link]
        assert min(left.sum(), (~left).sum()) >= min_leaf
        np.testing.assert_allclose(
            tree.threshold[link], (x[left].max() + x[~left].min()) / 2, 1e-6, 1e-9
        )
        if greedy:
            best = max(gain(impurity, ys, ws, side) for side in sides)
            assert gain(impurity, ys, ws, left) >= best - 1e-4 * ws.sum() * impurity(ys, ws) - 1e-12
        stack.append((tree.children[link, 1], rows[~left], depth + 1))
        stack.append((tree.children[link, 0], rows[left], depth + 1))
    assert leaves == list(range(n_leaves(tree)))


def predict(tree, X):
    """Walk each row down, one node at a time."""
    tree, out = jax.tree.map(np.asarray, tree), []
    for x in X:
        link = root_of(tree)
        while link > 0:
            link = tree.children[link, int(x[tree.feature[link]] > tree.threshold[link])]
        out.append(tree.value[~link])
    return np.array(out)


def assert_same_trees(a, b):
    """Bit for bit, whatever the padding."""
    assert n_leaves(a) == n_leaves(b)
    for x, y in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        np.testing.assert_array_equal(x[: n_leaves(a)], y[: n_leaves(a)])
