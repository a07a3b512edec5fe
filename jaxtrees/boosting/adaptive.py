"""AdaBoost (Freund and Schapire 1997), and SAMME for more classes (Zhu et al. 2009)."""

from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxtrees.base.ops import iota, mix, take
from jaxtrees.base.types import AnyArray
from jaxtrees.boosting.losses import respond
from jaxtrees.boosting.rounds import Data, depthwise_grower
from jaxtrees.engine.depthwise.bins import bin_count
from jaxtrees.engine.depthwise.search import SplitRules
from jaxtrees.engine.inputs import Limits, Options, Roots
from jaxtrees.engine.pool.vmap_rule import Job, pooled_grower
from jaxtrees.engine.split.scoring import MinLeaf
from jaxtrees.engine.tree import Tree


class Progress(NamedTuple):
    """The state between two rounds."""

    #: They sum to 1.
    weight: Float[Array, " rows"]
    rounds: Int[Array, ""]
    stopped: Bool[Array, ""]


class Round(NamedTuple):
    """What one round adds to the model."""

    tree: Tree
    error: Float[Array, ""]
    #: The tree's vote, 2α. It is 0 if the tree is no better than chance.
    vote: Float[Array, ""]
    #: Each row's leaf, if the table has categories.
    leaf: Int[AnyArray, " rows"] | None


def reweigh[A: AnyArray](weight: A, wrong: AnyArray, vote: AnyArray | float) -> A:
    """Make the wrong rows e^vote times as heavy as before, relative to the rest, and normalise.

    It lowers the other rows' weights, which unlike raising these cannot overflow.
    """
    xp: ModuleType = np if isinstance(weight, np.ndarray) else jnp
    raised = xp.where(wrong, weight, weight * xp.exp(-vote))
    return xp.where(weight > 0, xp.maximum(raised / raised.sum(), np.finfo(float).eps), 0)


@dataclass(frozen=True)
class AdaBooster:
    """AdaBoost as a `rounds.Booster`."""

    options: Options
    depth: int
    platform: str

    def is_depthwise(self, rows: int) -> bool:
        """Whether histograms of a whole depth would be smaller than a few passes over the rows."""
        if self.options.traits.categorical or self.options.random_thresholds or self.depth > 8:
            return False
        cells = 2 ** (self.depth - 1) * bin_count(self.options, rows)
        return cells * (self.options.n_classes or 1) <= 16 * rows

    def start(self, data: Data, limits: Limits) -> Progress:
        return Progress(data.weight / data.weight.sum(), jnp.int32(0), jnp.bool_(False))

    def goes_on(self, limits: Limits, state: Progress) -> Bool[Array, ""]:
        return ~state.stopped

    def round(
        self, data: Data, limits: Limits, state: Progress, rate: Array
    ) -> tuple[Progress, Round]:
        classes = self.options.n_classes or 1
        tree, leaf = self._tree(data, limits, state.weight, mix(data.seed, state.rounds))
        wrong = take(likeliest(tree.value), leaf) != data.table.y
        error = jnp.where(wrong, state.weight, 0).sum() / state.weight.sum()
        useless = error >= (1 - 1 / classes) * (1 - 1e-12)
        vote = rate * (jnp.log1p(-error) - jnp.log(error) + np.log(max(classes - 1, 1)))
        # A perfect tree's vote would be infinite. It gets 1, as in scikit-learn.
        vote = jnp.where(error == 0, 1, jnp.where(useless, 0, vote))
        state = Progress(
            reweigh(state.weight, wrong, vote), state.rounds + 1, useless | (error == 0)
        )
        return state, Round(tree, error, vote, leaf if self.options.traits.categorical else None)

    def _tree(self, data: Data, limits: Limits, weight: Array, seed: Array) -> tuple[Tree, Array]:
        """One tree for these weights, and each row's leaf. Deep trees grow in the pool."""
        if data.binned is None:
            first = jnp.zeros(1, jnp.int32)
            job = Job(data.table, weight[None], Roots(seed[None], first, first), limits)
            trees, leaf = pooled_grower(self.options, self.platform)(job)
            return jax.tree.map(lambda a: a[0, : 2 ** min(self.depth, 31)], trees), leaf[0]
        scalars = jax.tree.map(lambda a: a[0], limits)
        sides = MinLeaf(scalars.min_samples_leaf, scalars.min_weight_fraction_leaf)
        rules = SplitRules(
            scalars.max_features, scalars.min_samples_split, sides, scalars.min_impurity_decrease
        )
        grower = depthwise_grower(data, self.options, rules, weight, None, None, self.platform)
        grown, leaf = grower.grow(seed, self.depth)
        return grown.tree, leaf


def likeliest(value: Float[AnyArray, "*batch classes"]) -> Int[Array, " *batch"]:
    """The first likeliest class. `argmax` fails to lower where 64-bit types are on only locally."""
    classes = jnp.broadcast_to(iota(value.shape[-1]), value.shape)
    return jnp.where(value == value.max(-1, keepdims=True), classes, value.shape[-1]).min(-1)


def probabilities[A: (np.ndarray, Array)](votes: A) -> A:
    """scikit-learn's probabilities, from each class's share of the votes `[..., classes]`."""
    classes = votes.shape[-1]
    if classes == 1:
        return 0 * votes + 1
    return respond(margins(votes) / (classes - 1), "softmax")


def margins[A: (np.ndarray, Array)](votes: A) -> A:
    """Shares of the votes, where a vote counts 1 for its class and -1 / (K - 1) for each other."""
    return votes - (votes.sum(-1, keepdims=True) - votes) / max(votes.shape[-1] - 1, 1)
