"""What each split of a fitted tree gained, from its nodes' values and weights alone."""

import numpy as np
from jaxtyping import Array, Float

from jaxtrees.base.kernels import kernel
from jaxtrees.base.runtime import padded
from jaxtrees.engine.criteria import Criterion, is_built_in, weighted_mean
from jaxtrees.trees.nodes import Nodes

#: Nodes are scored in blocks of this size, so that one compiled program serves every tree.
_BLOCK = 2**12
#: Fewer classes are padded to this many, and share compiled code.
_CLASSES = 8
PerNode = Float[np.ndarray, " nodes"]


@kernel("criterion")
def _score_block(criterion: Criterion, mean: Array, weight: Array) -> Array:
    return criterion.score(mean.T * weight[None], weight)


def scores(
    criterion: Criterion, mean: Float[np.ndarray, "nodes *classes"], weight: PerNode
) -> PerNode:
    """The criterion's score of nodes with these mean statistics."""
    mean = mean.reshape(len(mean), -1)
    if is_built_in(criterion) and 1 < mean.shape[1] < _CLASSES:
        mean = np.pad(mean, ((0, 0), (0, _CLASSES - mean.shape[1])))
    blocks = [
        _score_block(criterion, *(padded(a[i : i + _BLOCK], _BLOCK, float) for a in (mean, weight)))  # type: ignore[arg-type]
        for i in range(0, len(weight), _BLOCK)
    ]
    return np.concatenate(blocks)[: len(weight)]


def check_means(criterion: Criterion) -> None:
    """Refuse a criterion whose sums cannot be read back from its leaves."""
    if criterion.leaf_value is not weighted_mean:
        raise ValueError(
            "Pruning and impurity importance need leaves that hold means, and this criterion has "
            "its own leaf_value."
        )


def split_gains(nodes: Nodes, criterion: Criterion) -> PerNode:
    """The fall in impurity at each split, weighted by the share of its tree that reaches it."""
    check_means(criterion)
    as_parent = as_child = nodes.value
    if criterion.standardize:
        # Targets are centred on the mean of the node that is split.
        as_parent, as_child = 0 * nodes.value, nodes.value - nodes.value[nodes.parent]
    after = nodes.sum_children(scores(criterion, as_child, nodes.weight))
    gain = np.where(nodes.is_leaf, 0, after - scores(criterion, as_parent, nodes.weight))
    return np.maximum(gain, 0) / nodes.weight[nodes.root_of]


def impurities(nodes: Nodes, criterion: Criterion) -> PerNode:
    """Each node's impurity. That of a regression leaf without a `Tree.spread` counts as 0."""
    if nodes.variance is not None:
        return nodes.variance
    if nodes.value.ndim > 1:
        return -scores(criterion, nodes.value, np.ones(len(nodes)))
    return nodes.sum_up(split_gains(nodes, criterion)) * nodes.weight[nodes.root_of] / nodes.weight
