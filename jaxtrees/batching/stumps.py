"""The engine's exact split search as a service, for growers that the host drives."""

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxtrees.base.kernels import kernel
from jaxtrees.base.runtime import bucket, padded, platform
from jaxtrees.batching.general import padded_classes
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.criteria import CLASSIFICATION
from jaxtrees.engine.inputs import Bags, Roots, Traits
from jaxtrees.engine.plan import plan_stages
from jaxtrees.engine.pool.grow import Inputs, grow_bags
from jaxtrees.engine.settings import TreeSettings

_grow_bags = kernel("options", "stages")(grow_bags)
PerRow = Int[np.ndarray, " rows"]


class Stumps:
    """Finds the best threshold of one numeric feature for many nodes at once.

    To the engine, the feature is a training set of its own, and each node a tree of depth one.
    """

    def __init__(
        self,
        X: Float[np.ndarray, "rows features"],
        y: PerRow,
        weight: Float[np.ndarray, " rows"],
        n_classes: int,
        min_leaf: int,
    ) -> None:
        self._X, self._y, self._weight = X, y, weight
        settings = TreeSettings(
            criterion="entropy", max_depth=1, min_samples_leaf=min_leaf, max_bins=None
        )
        self._resolved = settings.resolve(
            len(y), 1, padded_classes(CLASSIFICATION["entropy"], n_classes)
        )
        self._ranked: dict[int, TrainingSets] = {}

    def _sets(self, feature: int) -> TrainingSets:
        """A feature as a training set.

        It is padded to a power of 4 and has no traits, so that few programs serve all tables.
        """
        if feature not in self._ranked:
            rows = len(self._y)
            least = 2 ** (bucket(rows, 256).bit_length() // 2 * 2) if rows <= 2**14 else 1
            self._ranked[feature] = TrainingSets.rank(
                self._X[None, :, [feature]], self._y[None], traits=Traits(), least_rows=least
            )
        return self._ranked[feature]

    def best(
        self, feature: int, row: PerRow, node: PerRow, nodes: int
    ) -> tuple[Float[np.ndarray, " nodes"], Bool[np.ndarray, " nodes"]]:
        """Each node's threshold of most gain, and whether missing values go left.

        Rows are sorted by node, and a node has none or at least two. If it cannot be split,
        everything goes left.
        """
        sets, counts = self._sets(feature), np.bincount(node, minlength=nodes)
        used, trees = np.flatnonzero(counts), sets.capacity // 2
        bounds = np.full(trees + 1, len(row), np.int32)
        bounds[: len(used)] = counts[used].cumsum() - counts[used]
        rows, weight = padded(row, sets.capacity, np.int32), padded(self._weight, sets.capacity)
        zeros = np.zeros(trees, np.int32)
        bags = Bags(rows, bounds, weight, zeros, np.ones(trees))
        roots = Roots(zeros.astype(np.uint32), zeros, zeros)
        options = sets.specialise(self._resolved.options)
        stages = plan_stages(sets.capacity, 1, sets.capacity, options, platform())
        inputs = Inputs(sets.table, bags, roots, self._resolved.limits)
        forest = _grow_bags(inputs, options, stages).forest
        slots, first = jax.device_get(forest.slots), np.asarray(forest.bounds)[: len(used) + 1]
        split = np.diff(first) > 1
        threshold, missing_left = np.full(nodes, np.inf), np.ones(nodes, bool)
        threshold[used[split]] = slots.threshold[first[:-1][split] + 1]
        missing_left[used[split]] = slots.missing_left[first[:-1][split] + 1]
        return threshold, missing_left
