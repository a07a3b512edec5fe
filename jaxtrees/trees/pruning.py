"""Choose which splits of a grown tree to undo."""

import heapq
from collections import defaultdict

import numpy as np
import scipy
from jaxtyping import Float

from jaxtrees.trees.gains import PerNode
from jaxtrees.trees.nodes import Nodes


def keep_best_first(nodes: Nodes, gain: PerNode, leaves: int) -> Nodes:
    """The binary trees that result from always splitting the leaf that gains most."""
    undone = ~nodes.is_leaf
    for root in np.flatnonzero(undone & (nodes.parent < 0)):
        frontier = [(0.0, int(root))]
        for _ in range(leaves - 1):
            if not frontier:
                break
            _, node = heapq.heappop(frontier)
            undone[node] = False
            for child in nodes.children(node):
                if undone[child]:
                    heapq.heappush(frontier, (-gain[child], child))
    return nodes.collapse(undone)


def weakest_links(nodes: Nodes, gain: PerNode) -> tuple[PerNode, Float[np.ndarray, "steps 2"]]:
    """Minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone 1984, chapter 3).

    Returns the price per leaf, α, from which each split's subtree no longer pays, and the steps of
    the pruning sequence as (α, gain lost). Merging small heaps into large keeps it near linear.
    """
    alpha = np.full(len(nodes), np.inf)
    added_leaves = nodes.sum_children(np.ones(len(nodes))) - 1
    # For each node, the pruning steps below it as a heap of (-α, gain lost, leaves lost).
    steps: dict[int, list[tuple[float, float, float]]] = defaultdict(list)
    for node in np.flatnonzero(~nodes.is_leaf)[::-1].tolist():
        heap, gained, leaves = steps.pop(node, []), float(gain[node]), float(added_leaves[node])
        # Descendants that would outlast this split go together with it.
        while heap and -heap[0][0] >= gained / leaves:
            _, more_gain, more_leaves = heapq.heappop(heap)
            gained, leaves = gained + more_gain, leaves + more_leaves
        alpha[node] = gained / leaves
        heapq.heappush(heap, (-gained / leaves, gained, leaves))
        small, large = sorted((heap, steps[nodes.parent[node]]), key=len)
        for step in small:
            heapq.heappush(large, step)
        steps[nodes.parent[node]] = large
    return alpha, np.reshape(sorted((-a, gained) for a, gained, _ in steps[-1]), (-1, 2))


def prune_by_cost(
    nodes: Nodes, as_leaf: PerNode, as_split: PerNode | float = 0, slack: float = 0
) -> Nodes:
    """Undo each split that saves no more than `slack` over a leaf, from the bottom up.

    `as_leaf` is each node's cost if it were a leaf. `as_split` is the cost of the rows that a
    split answers for itself, because no child takes their level.
    """
    kept = np.where(nodes.is_leaf, as_leaf, as_split)
    undone = np.zeros(len(nodes), bool)
    for layer in nodes.layers[::-1]:
        undone[layer] = as_leaf[layer] <= kept[layer] * (1 + 1e-12) + slack
        if nodes.depth[layer[0]]:
            cost = np.where(undone[layer], as_leaf[layer], kept[layer])
            np.add.at(kept, nodes.parent[layer], cost)
    return nodes.collapse(undone)


def pessimistic_errors(nodes: Nodes, cases: float, confidence: float) -> PerNode:
    """C4.5's estimate: each node's share of the cases, times the upper limit of its error rate."""
    count = nodes.weight * (cases / nodes.weight[0])
    errors = count * (1 - nodes.value.max(1))
    return count * scipy.special.betaincinv(errors + 1, count - errors, 1 - confidence)
