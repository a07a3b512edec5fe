"""A slow, obvious account of what a tree must be, in NumPy.

NaN in X is a missing value. A category column holds the model's codes for its levels, from 1 up.
"""

from itertools import combinations

import jax
import numpy as np

#: The code of a category's missing values, which split like any other level.
MISSING = 0
#: The grower may put two levels in either order if their means differ by less than this share of
#: the range of the node's means.
TIED = 2.0**-13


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


def bins_of(rows, max_bins):
    """The even bins of a node of so many rows, or None if it tries every threshold."""
    if max_bins is None or rows <= 32:
        return None
    return max_bins if rows > 2048 else min(max_bins, 64)


def ranks_of(x):
    """Each value's place among the column's distinct values. Missing values stay NaN."""
    return np.where(np.isnan(x), np.nan, np.unique(x, return_inverse=True)[1])


def levels_of(x):
    return np.where(np.isnan(x), MISSING, x).astype(int)


def threshold_sides(rank, bins):
    """The left sides that a node tries on a numeric column, given its rows' ranks."""
    missing = np.isnan(rank)
    if missing.all():
        return []
    if bins is not None:
        bins -= int(missing.any())  # Missing values take a bin of their own.
        rank = (rank - np.nanmin(rank)).astype(np.float32)
        scale = min(np.float32(bins) / (np.nanmax(rank) + 1), np.float32(1))
        rank = np.minimum(np.floor(rank * scale), bins - 1)
    sides = [rank <= value for value in np.unique(rank[~missing])[:-1]]
    if missing.any():
        return [*sides, *(side | missing for side in sides), ~missing]
    return sides


def level_orders(level, y, w, classes):
    """For each order of the levels, the mean target of each row's level.

    Regression and two classes have one order. More classes have one each, by that class's share.
    """
    assert len(set(level)) <= 8, "the discount on more levels is not modelled"
    assert (classes or 0) <= 8, "the choice among more classes is not modelled"
    targets = [y] if (classes or 0) <= 2 else [y == label for label in range(classes)]
    return [np.bincount(level, w * t)[level] / np.bincount(level, w)[level] for t in targets]


def ordered_sides(means, bins):
    """The cuts of one order of levels that a node cannot miss: no tie or bin spans them."""
    least_gap = np.ptp(means) * (TIED + (1 / bins if bins else 0)) + 1e-9
    values = np.unique(means)
    return [means <= value for value in values[:-1][np.diff(values) > least_gap]]


def category_sides(level, y, w, classes, bins, min_leaf):
    """The left sides that a node's split must match or beat on a category column.

    An order is sure to hold the best of all sets only in regression or for two classes, and only
    if neither bins nor a least leaf size rule out some of its cuts.
    """
    if (classes or 0) <= 2 and bins is None and min_leaf == 1:
        met = np.unique(level)
        return [np.isin(level, s) for k in range(1, len(met)) for s in combinations(met, k)]
    orders = level_orders(level, y, w, classes)
    return [side for means in orders for side in ordered_sides(means, bins)]


def is_cut_of(means, left):
    """Whether one side's levels all come before the other's in this order, ties aside."""
    slack = np.ptp(means) * TIED + 1e-9
    return any(means[side].max() <= means[~side].min() + slack for side in (left, ~left))


def trees_of(model):
    """An estimator's trees, one by one. With categories, `listed` holds each slot's set itself."""
    slots, bounds, levels = model.predictor_.forest
    if slots.listed is not None:
        sets = [frozenset(levels[start:stop].tolist()) for start, stop in slots.listed]
        slots = slots._replace(listed=np.array(sets))
    return [
        jax.tree.map(lambda a, t=t: a[bounds[t] : bounds[t + 1]], slots)
        for t in range(len(bounds) - 1)
    ]


def n_leaves(tree):
    return int((np.asarray(tree.rows) > 0).sum())


def root_of(tree):
    return int(tree.children[0, 0])


def goes_left(tree, split, x):
    """Where a split sends each of these values of its feature."""
    missing_left = tree.missing_left[split]
    if tree.listed is not None and tree.listed[split]:
        return np.isin(levels_of(x), list(tree.listed[split])) != missing_left
    return np.where(np.isnan(x), missing_left, x <= tree.threshold[split])


def check_tree(
    tree,
    X,
    y,
    impurity,
    weight=None,
    *,
    categorical=(),
    max_bins=256,
    max_depth=np.inf,
    min_leaf=1,
    min_split=2,
    greedy=True,
):
    """Assert that every split is a best one, and that every leaf had to be one and is right.

    `categorical` holds the positions of the category columns.
    """
    tree = jax.tree.map(np.asarray, tree)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    classes = None if tree.value.ndim == 1 else tree.value.shape[1]
    ranks = np.stack([ranks_of(column) for column in X.T], 1)

    def candidates(rows):
        sides, bins = [], bins_of(len(rows), max_bins)
        for feature in range(X.shape[1]):
            if feature in categorical:
                level = levels_of(X[rows, feature])
                sides += category_sides(level, y[rows], weight[rows], classes, bins, min_leaf)
            else:
                sides += threshold_sides(ranks[rows, feature], bins)
        return [side for side in sides if min(side.sum(), (~side).sum()) >= min_leaf]

    leaves, stack = [], [(root_of(tree), np.flatnonzero(weight), 0)]
    while stack:
        link, rows, depth = stack.pop()
        ys, ws = y[rows], weight[rows]
        may_split = depth < max_depth and len(rows) >= min_split and len(set(ys)) > 1
        sides = candidates(rows) if may_split else []
        if link < 0:
            assert not sides, "a leaf could have been split"
            check_leaf(tree, ~link, ys if classes is None else np.eye(classes)[ys], ws)
            leaves.append(~link)
            continue
        assert may_split, "a split should have been a leaf"
        x = X[rows, tree.feature[link]]
        left = goes_left(tree, link, x)
        assert min(left.sum(), (~left).sum()) >= min_leaf, "a side has too few rows"
        if not np.isnan(x).any() and left.sum() != (~left).sum():
            larger = left.sum() > (~left).sum()
            assert tree.missing_left[link] == larger, "missing values take the smaller side"
        if tree.feature[link] in categorical:
            check_listed(tree, link, levels_of(x), left)
            orders = level_orders(levels_of(x), ys, ws, classes)
            assert any(is_cut_of(means, left) for means in orders), "a set follows no order"
        else:
            assert sides, "a split should have been a leaf"
            check_threshold(tree.threshold[link], x, left)
        if greedy and sides:
            best = max(gain(impurity, ys, ws, side) for side in sides)
            slack = 1e-4 * ws.sum() * impurity(ys, ws) + 1e-12
            assert gain(impurity, ys, ws, left) >= best - slack, "another split gains more"
        stack.append((tree.children[link, 1], rows[~left], depth + 1))
        stack.append((tree.children[link, 0], rows[left], depth + 1))
    assert leaves == list(range(n_leaves(tree)))


def check_leaf(tree, leaf, targets, w):
    message = "a leaf does not sum up its rows"
    assert tree.rows[leaf] == len(w), message
    np.testing.assert_allclose(tree.weight[leaf], w.sum(), 1e-6, err_msg=message)
    mean = np.average(targets, 0, w)
    np.testing.assert_allclose(tree.value[leaf], mean, 1e-6, 1e-9, err_msg=message)


def check_threshold(threshold, x, left):
    """It lies midway between the sides, or at infinity if one side has only missing values."""
    known = ~np.isnan(x)
    middle = (x[left & known].max(initial=-np.inf) + x[~left & known].min(initial=np.inf)) / 2
    np.testing.assert_allclose(threshold, middle, 1e-6, 1e-9, err_msg="a threshold is off centre")


def check_listed(tree, split, level, left):
    """Only levels that the split met are listed, so any other goes where missing values do."""
    met = set(level[left != tree.missing_left[split]].tolist())
    assert tree.listed[split] == met - {MISSING}, "a split lists a level that it should not"


def predict(tree, X):
    """Walk each row down, one node at a time."""
    tree, out = jax.tree.map(np.asarray, tree), []
    for x in X:
        link = root_of(tree)
        while link > 0:
            link = tree.children[link, 0 if goes_left(tree, link, x[tree.feature[link]]) else 1]
        out.append(tree.value[~link])
    return np.array(out)


def assert_same_trees(a, b):
    """Bit for bit, whatever the padding."""
    assert n_leaves(a) == n_leaves(b)
    for x, y in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        np.testing.assert_array_equal(x[: n_leaves(a)], y[: n_leaves(a)])
