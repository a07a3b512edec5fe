"""Each feature's share of the fall in impurity, straight from the stored trees.

The leaves under a split lie side by side, so the sums on its two sides are differences of running
sums over the leaves. `gains.py` gives the same gains for a list of nodes, many times slower.
"""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jaxtrees.base.kernels import THREADING, kernel
from jaxtrees.base.ops import any_of, barrier, iota, take
from jaxtrees.base.runtime import aligned_zeros, bucket, map_threads, padded, platform
from jaxtrees.base.types import AnyArray
from jaxtrees.engine.criteria import Criterion, is_built_in
from jaxtrees.engine.tree import Forest
from jaxtrees.trees.gains import check_means

#: Trees are read in runs of up to this many values, unless one is larger, and share compiled code.
_CELLS = 2**16
#: The classes of a named criterion are padded to one of these numbers, for the same reason.
CLASSES = (2, 8, 32)


def importances(
    forest: Forest, criterion: Criterion, features: int, threads: int
) -> Float[np.ndarray, " features"]:
    """The mean over the trees of each feature's share. Trees that gain nothing do not count."""
    check_means(criterion)
    slots, bounds = forest.slots, np.asarray(forest.bounds)
    values = slots.value.reshape(len(slots.rows), -1)
    outputs = values.shape[1]
    if is_built_in(criterion) and outputs > 1:
        outputs = next((count for count in CLASSES if count >= outputs), outputs)
    # At a stride of a power of two, the classes' sums would evict each other from cache.
    size, cuts = bucket(int(np.diff(bounds).max()), _CELLS // bucket(outputs, 2)) + 8, [0]
    while cuts[-1] < len(bounds) - 1:
        cuts.append(bounds.searchsorted(bounds[cuts[-1]] + size, "right") - 1)

    def shares(run: int) -> Float[np.ndarray, " features"]:
        own = bounds[cuts[run] : cuts[run + 1] + 1]
        span, starts, sizes = slice(own[0], own[-1]), own[:-1] - own[0], np.diff(own)
        value = aligned_zeros((size, outputs), float)
        value[: own[-1] - own[0], : values.shape[1]] = values[span]
        arrays = np.repeat(starts.astype(np.int32), sizes), slots.children[span], slots.weight[span]
        gain = np.asarray(slot_gains(criterion, value, *(padded(a, size) for a in arrays)))
        gain = gain[: own[-1] - own[0]]
        total = np.add.reduceat(gain, starts)
        gain = gain / np.repeat(np.where(total > 0, total, 1), sizes)
        return np.bincount(slots.feature[span], gain, features)

    total = np.sum(list(map_threads(shares, range(len(cuts) - 1), threads)), 0)
    return total / (total.sum() or 1)


@kernel("criterion", without=(THREADING,))
def slot_gains(
    criterion: Criterion,
    value: Float[AnyArray, "slots outputs"],
    start: Int[AnyArray, " slots"],
    children: Int[AnyArray, "slots 2"],
    weight: Float[AnyArray, " slots"],
    prior: Float[AnyArray, ""] | float = 0.0,
) -> Float[Array, " slots"]:
    """The gain of each slot's split. `start` is the first slot of its tree.

    The criterion sees the weight `prior` in every node besides its own, as boosting's λ.
    """
    slot = iota(len(start))

    def outermost(link: AnyArray) -> Int[Array, " slots"]:
        """The leaf that is reached by always taking this link. Each pass doubles the stride."""
        # Links now count from the start of the run. Padding has links of 0, and becomes leaf 0.
        link = jnp.where(link > 0, start + link, jnp.minimum(link, -1) - start)

        def jump(link: Array) -> Array:
            return jnp.where(link > 0, barrier(take(link, jnp.maximum(link, 0))), link)

        return ~lax.while_loop(lambda link: any_of(link > 0), jump, link)

    low, high = outermost(children[:, 0]), outermost(children[:, 1]) + 1
    if criterion.standardize:  # Running sums of distances from one leaf survive a large offset.
        value = value - take(value, start)
    sums = _running(jnp.concatenate([weight[:, None], value * weight[:, None]], 1))
    left, right = barrier(((sums[:-1] - take(sums, low)).T, (take(sums, high) - sums[:-1]).T))
    both = left + right
    mean = both[1:] / both[:1] if criterion.standardize else 0

    def score(side: Array) -> Array:
        return criterion.score(side[1:] - mean * side[:1], side[0] + prior)

    is_split = (slot > start) & (left[0] > 0) & (right[0] > 0)
    return jnp.where(is_split, jnp.maximum(score(left) + score(right) - score(both), 0), 0)


def _running(x: Float[Array, "slots planes"]) -> Float[Array, "slots+1 planes"]:
    """The sum before each slot, and then the whole. On a CPU, XLA turns this loop into one pass."""
    if platform() != "cpu":
        return jnp.pad(x.cumsum(0), ((1, 0), (0, 0)))
    last, before = lax.scan(lambda total, row: (total + row, total), jnp.zeros_like(x[0]), x)
    return jnp.concatenate([before, last[None]])
