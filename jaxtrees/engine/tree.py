"""The arrays of a fitted tree."""

from typing import NamedTuple

from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.types import AnyArray


class Tree(NamedTuple):
    """A tree of L leaves in L slots, or a stack of such trees.

    Slot k holds the k-th leaf from the left, and the split that lies between leaves k - 1 and k.
    A link names a node: k > 0 is split k, and ~k (always negative) is leaf k. Slot 0 has no split;
    both of its links name the root. Slots that no link names are padding, with `rows` of 0.

    Attributes
    ----------
    children : Array of shape (..., n_slots, 2)
        The links to the left and right child of each split.
    feature : Array of shape (..., n_slots)
        The feature that each split tests.
    threshold : Array of shape (..., n_slots)
        A row goes left when its feature is at most this.
    missing_left : Array of shape (..., n_slots)
        The side for a missing value, and for a level that is not listed.
    value : Array of shape (..., n_slots, n_classes) or (..., n_slots)
        What each leaf predicts: class probabilities, or in regression a number.
    weight : Array of shape (..., n_slots)
        The summed weight of each leaf's training rows, repeats included.
    rows : Array of shape (..., n_slots)
        The number of distinct training rows in each leaf.
    listed : Array of shape (..., n_slots, 2) or None
        Where a split's levels start and stop in `Forest.levels`. If it lists any, they go to the
        other side than missing values do, and the threshold is unused. None without categories.
    spread : Array of shape (..., n_slots) or None
        The standard deviation of each leaf's targets, which is the root of its impurity: float32
        could not hold the square of every target. Only estimators of squared error keep it.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.array([[0, 0], [0, 1], [1, 0], [1, 1]]), jnp.array([0, 1, 1, 0])
    >>> tree = functional.fit_tree(jax.random.key(0), X, y, n_classes=2)
    >>> tree.rows.tolist(), tree.value.argmax(1).tolist()
    ([1, 1, 1, 1], [0, 1, 1, 0])
    """

    children: Int[AnyArray, "*trees slots 2"]
    feature: Int[AnyArray, "*trees slots"]
    threshold: Float[AnyArray, "*trees slots"]
    missing_left: Bool[AnyArray, "*trees slots"]
    value: Float[AnyArray, "*trees slots classes"] | Float[AnyArray, "*trees slots"]
    weight: Float[AnyArray, "*trees slots"]
    rows: Int[AnyArray, "*trees slots"]
    listed: Int[AnyArray, "*trees slots 2"] | None = None
    spread: Float[AnyArray, "*trees slots"] | None = None


class Forest(NamedTuple):
    """Trees laid end to end without padding between them. Links count from a tree's own start."""

    slots: Tree
    #: Tree t fills slots `bounds[t]` to `bounds[t + 1] - 1`.
    bounds: Int[AnyArray, " trees+1"]
    #: Level codes, split by split in slot order, and sorted within each split.
    levels: Int[AnyArray, " listed"] | None = None


class Grown(NamedTuple):
    """Trees as they leave the grower, before any split lists its levels."""

    forest: Forest
    #: The training rows of every leaf, leaf after leaf, as rows of the whole `Table`.
    row: Int[Array, " pool"]
    #: Each such row's tree, past the last for an unused place, and its leaf in that tree.
    tree: Int[Array, " pool"]
    leaf: Int[Array, " pool"]
