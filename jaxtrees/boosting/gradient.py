"""Gradient boosting with the second-order objective (Friedman 2001; Chen and Guestrin 2016)."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxtrees.base.ops import exponent_above, iota, mix, power_of_two, sum_of, take
from jaxtrees.base.types import AnyArray
from jaxtrees.boosting.line_search import minimise
from jaxtrees.boosting.losses import Leaves, Loss, Raw, pinball
from jaxtrees.boosting.pooled import grow_pooled
from jaxtrees.boosting.rounds import Data, depthwise_grower, run_rounds
from jaxtrees.engine.depthwise.grow import DepthwiseTree
from jaxtrees.engine.depthwise.search import SplitRules
from jaxtrees.engine.inputs import Options

#: The bits that a leaf's line search finds: 25 beyond the exponent.
_BITS = 36
#: The `patience` of a model that does not stop early.
NEVER = 2**30


class Hyperparameters(NamedTuple):
    """Hyperparameters that are data, and so can be mapped over."""

    rules: SplitRules
    reg_lambda: Float[Array, ""]
    #: None uses every row.
    subsample: Float[Array, ""] | None
    #: The share for the quantile loss, and for Huber's δ.
    alpha: Float[Array, ""]
    #: Stop once this many rounds in a row have not lowered the validation loss by `tol`. In
    #: regression the loss has the target's unit, so `tol` is a share of its fall so far.
    patience: Int[Array, ""] | int
    tol: Float[Array, ""]
    #: How many of the loss's outputs are real, if the others only pad them.
    outputs: Int[Array, ""] | np.int32 | None = None


class Scales(NamedTuple):
    """Scales that are measured once, at the best constant, and hold for every round."""

    #: The loss's third argument when rounds are scored. Huber's own δ shrinks with the residuals,
    #: which would lower its loss without any better fit.
    setting: Float[Array, ""]
    #: The unit of λ and of the least curvature in a leaf.
    curvature: Float[Array, ""]
    validation_loss: Float[Array, ""]


class Progress(NamedTuple):
    """The state between two rounds."""

    #: Each row's prediction so far, before the link function.
    raw: Raw
    #: The best constant, from which every row's raw scores started.
    baseline: Float[Array, " outputs"]
    scales: Scales
    rounds: Int[Array, ""]
    best_loss: Float[Array, ""]
    best_rounds: Int[Array, ""]
    #: The rounds of the final model: all, or up to the best one if it stops early.
    kept_rounds: Int[Array, ""]
    #: Whether the last round met a value that is not finite.
    failed: Bool[Array, ""]


class Pulls(NamedTuple):
    """What all the trees of one round are fitted to."""

    seed: UInt32[Array, ""]
    #: 0 for a row that the round leaves out.
    weight: Float[Array, " rows"]
    #: The loss's third argument.
    setting: Float[Array, ""]
    gradient: Float[Array, "outputs rows"]
    curvature: Float[Array, "outputs rows"]


class Round(NamedTuple):
    """What one round adds to the model, and the losses after it."""

    #: One per output, with the learning rate in their leaves.
    trees: DepthwiseTree
    train_loss: Float[Array, ""]
    validation_loss: Float[Array, ""]


@dataclass(frozen=True)
class GradientBooster:
    """Gradient boosting as a `rounds.Booster`."""

    options: Options
    loss: Loss
    depth: int
    platform: str
    #: Whether trees grow in the pool, rather than a whole depth at a time.
    pooled: bool = False

    def start(self, data: Data, params: Hyperparameters) -> Progress:
        """Begin from the best constant."""
        y, n, classes = data.table.y, len(data.weight), self.loss.outputs
        if classes > 1:
            share = jax.lax.map(lambda k: _mean(y == k, data.weight), iota(classes))
            baseline = jnp.log(jnp.maximum(share, 1e-12))
            if params.outputs is not None:
                baseline = jnp.where(iota(classes) < params.outputs, baseline, -1e300)
        else:
            # Huber's δ depends on the residuals, so it starts from the median.
            loss = Loss("absolute_error", None) if self.loss.given == "huber" else self.loss

            def slope(step: Array) -> Array:
                return loss.gradient(step[:, None], y, params.alpha)[:, 0]

            baseline = minimise(slope, data.weight, 0 * iota(n), 1, 63, self.platform)
        raw, zero = jnp.broadcast_to(baseline, (n, classes)), jnp.int32(0)
        setting, unit = self._setting(data, params, raw), jnp.float64(1)
        if self.loss.leaves is Leaves.GUARDED:
            # The curvature may follow the target's unit, and a fixed λ could then swamp it.
            unit = _mean(self.loss.derivatives(raw, y, setting)[1][:, 0], data.weight)
        if self.loss.given == "poisson":
            # Here the curvature is the predicted count, whose unit is one event. The least positive
            # target stands for that.
            least = jnp.where((y > 0) & (data.weight > 0), y, jnp.inf).min()
            unit = jnp.where(least < jnp.inf, jnp.maximum(least, unit * 1e-9), 1)
        no_loss = jnp.float64(jnp.inf)
        scales = Scales(setting, unit, _mean(self.loss(raw, y, setting), data.held))
        return Progress(raw, baseline, scales, zero, no_loss, zero, zero, jnp.bool_(False))

    def _setting(self, data: Data, params: Hyperparameters, raw: Raw) -> Float[Array, ""]:
        """The loss's third argument: the quantile's share, or Huber's δ for these predictions."""
        if self.loss.given != "huber":
            return jnp.float64(params.alpha)
        size = jnp.abs(data.table.y - raw[:, 0])
        # Where most rows fit exactly, δ would be 0 and the loss flat, so the other rows set it.
        missed = _mean(size > 0, data.weight)
        weight = jnp.where((size > 0) | (missed > 1 - params.alpha + 1e-9), data.weight, 0)
        slope = jax.grad(lambda step: pinball(step, size, params.alpha).sum())
        (delta,) = minimise(slope, weight, 0 * iota(len(size)), 1, _BITS, self.platform)
        return jnp.where(missed > 0, delta, 1)

    def is_depthwise(self, rows: int) -> bool:
        return not self.pooled

    def goes_on(self, params: Hyperparameters, state: Progress) -> Bool[Array, ""]:
        return ~state.failed & (state.rounds - state.best_rounds < params.patience)

    def round(
        self, data: Data, params: Hyperparameters, state: Progress, rate: Array
    ) -> tuple[Progress, Round]:
        pulls = self.pulls(data, params, state)
        fit = partial(self.fit, data, params, state, pulls, rate)
        if self.loss.outputs == 1:
            trees, steps = jax.tree.map(lambda a: a[None], fit(jnp.int32(0)))
        else:
            count = self.loss.outputs if params.outputs is None else params.outputs
            trees, steps = run_rounds(
                lambda done, output: (done + 1, fit(output)),
                lambda done: done < count,
                jnp.int32(0),
                self.loss.outputs,
            )[1]
        state, *losses = self.advance(data, params, state, pulls, steps)
        return state, Round(trees, *losses)

    def pulls(self, data: Data, params: Hyperparameters, state: Progress) -> Pulls:
        """The first part of a round: draw its rows, and differentiate the loss."""
        y, weight, seed = data.table.y, data.weight, mix(data.seed, state.rounds)
        if params.subsample is not None:
            uniform = mix(mix(seed, iota(len(y))) ^ seed) * 2.0**-32
            # The row with the lowest draw always stays, so that no subsample is empty.
            first = jnp.where(weight > 0, uniform, 1).min()
            weight = jnp.where((uniform < params.subsample) | (uniform == first), weight, 0)
        setting = self._setting(data, params, state.raw)
        gradient, curvature = self.loss.derivatives(state.raw, y, setting)
        if self.loss.leaves is Leaves.SEARCH:
            curvature = jnp.ones_like(curvature)
        if self.loss.is_kinked:
            gradient *= _distance_from_kink(self.loss(state.raw, y, setting), weight)[:, None]
        return Pulls(seed, weight, setting, gradient.T, curvature.T)

    def fit(
        self,
        data: Data,
        params: Hyperparameters,
        state: Progress,
        pulls: Pulls,
        rate: Array,
        output: Int[Array, ""],
    ) -> tuple[DepthwiseTree, Float[Array, " rows"]]:
        """The tree for one output, and what it adds to each row's raw score."""
        derivatives = pulls.gradient[output], pulls.curvature[output]
        seed, unit = mix(pulls.seed, output), state.scales.curvature
        grown, leaf = self._tree(data, params, unit, seed, pulls.weight, *derivatives)
        value = grown.tree.value
        if self.loss.leaves is not Leaves.NEWTON:
            along = (iota(self.loss.outputs) == output)[None]

            def slope(step: Array) -> Array:
                moved = state.raw + along * step[:, None]
                return self.loss.gradient(moved, data.table.y, pulls.setting)[:, output]

            found = minimise(slope, pulls.weight, leaf, len(value), _BITS, self.platform)
            nearer = (self.loss.leaves is Leaves.SEARCH) | (jnp.abs(found) < jnp.abs(value))
            value = jnp.where(nearer, found, value)
        value = rate * value
        return grown._replace(tree=grown.tree._replace(value=value)), take(value, leaf)

    def advance(
        self,
        data: Data,
        params: Hyperparameters,
        state: Progress,
        pulls: Pulls,
        steps: Float[AnyArray, "outputs rows"],
    ) -> tuple[Progress, Float[Array, ""], Float[Array, ""]]:
        """The last part of a round: the next state, and its training and validation loss."""
        raw = state.raw + steps.T
        losses = self.loss(raw, data.table.y, state.scales.setting)
        train, rounds = _mean(losses, data.weight), state.rounds + 1
        validation, margin = _mean(losses, data.held), params.tol
        if self.loss.n_classes is None:
            margin *= jnp.maximum(state.scales.validation_loss - state.best_loss, 0)
        better = (data.held is None) | (validation < state.best_loss - margin)
        # A NaN or an infinity in any of these makes their sum one too.
        checked = train + _mean((pulls.gradient * 0 + pulls.curvature * 0).sum(0), data.weight)
        checked += 0 if data.held is None else validation
        best_rounds = jnp.where(better, rounds, state.best_rounds)
        state = state._replace(
            raw=raw,
            rounds=rounds,
            best_loss=jnp.where(better, validation, state.best_loss),
            best_rounds=best_rounds,
            kept_rounds=jnp.where(params.patience < NEVER, best_rounds, rounds),
            failed=~jnp.isfinite(checked),
        )
        return state, train, validation

    def _tree(
        self,
        data: Data,
        params: Hyperparameters,
        unit: Float[Array, ""],
        seed: Array,
        weight: Array,
        gradient: Array,
        curvature: Array,
    ) -> tuple[DepthwiseTree, Int[Array, " rows"]]:
        """One tree for the Newton objective, and each row's leaf.

        That is a least-squares tree whose row weights are the curvatures.
        """
        pull, curvature = jnp.where(weight > 0, -weight * gradient / unit, 0), curvature / unit
        # Scores are squares, which for very large or small targets would leave float64's range.
        exponent = exponent_above(jnp.abs(pull)).max()
        shrink, scale = power_of_two(-exponent), power_of_two(exponent)
        rules = params.rules._replace(min_gain=params.rules.min_gain / unit * shrink * shrink)
        # A kinked loss has no curvature to set λ against, and λ would veto the splits that part
        # rows whose gradients are nearly equal.
        prior = params.reg_lambda * (not self.loss.is_kinked)
        mass = jnp.where(weight > 0, jnp.maximum(weight * jnp.maximum(curvature, 1e-16), 1e-300), 0)
        job = data, self.options, rules, mass, pull * shrink, prior, self.platform
        grow = partial(grow_pooled, *job) if self.pooled else depthwise_grower(*job).grow
        grown, leaf = grow(seed, self.depth)
        tree = grown.tree._replace(value=grown.tree.value * scale)
        return DepthwiseTree(tree, grown.gain * scale * scale * unit, grown.lists), leaf


def _distance_from_kink(
    losses: Float[Array, " rows"], weight: Float[Array, " rows"]
) -> Float[Array, " rows"]:
    """A factor for each row's gradient: near 1 for most rows, and 0 for one that sits on the kink.

    The gradient of such a loss is only a sign. With tied targets it can be the same for every row,
    on the kink or far from it, and no tree could then part them.
    """
    size = jnp.abs(losses) ** 0.1
    typical = _mean(size, jnp.where(size > 0, weight, 0))
    return jnp.where(size > 0, jnp.minimum(size / typical, 1.5), 0)


def _mean(
    values: Float[Array, " rows"], weight: Float[AnyArray, " rows"] | None
) -> Float[Array, ""]:
    """The weighted mean, or NaN if `weight` is None."""
    if weight is None:
        return jnp.float64(jnp.nan)
    return sum_of(jnp.where(weight > 0, weight * values, 0)) / sum_of(jnp.asarray(weight))
