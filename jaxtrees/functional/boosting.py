"""Fit boosted models. Every round runs in compiled code."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, Int

from jaxtrees.base.arguments import is_traced
from jaxtrees.base.context import standard_rules, wide_types
from jaxtrees.base.ops import iota
from jaxtrees.base.runtime import platform
from jaxtrees.batching.boosting import boost
from jaxtrees.boosting.adaptive import AdaBooster
from jaxtrees.boosting.gradient import GradientBooster, Hyperparameters
from jaxtrees.boosting.rounds import Data
from jaxtrees.boosting.settings import (
    AdaBoostParams,
    BoostingSettings,
    Rate,
    check_finished,
    check_targets,
    learning_rates,
)
from jaxtrees.engine.inputs import Limits, Traits
from jaxtrees.engine.sampling import seed_of
from jaxtrees.engine.settings import TreeSettings
from jaxtrees.engine.tree import Tree
from jaxtrees.functional.checks import as_features, as_targets, as_weights, may_be_missing
from jaxtrees.functional.fit import table_of

_NOT_FOR_ADABOOST = {
    *("bootstrap", "sampler", "max_samples"),
    *("max_leaf_nodes", "ccp_alpha", "feature_weights"),
}


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Boosted:
    """A gradient-boosted model, as `fit_boosting` returns it. It is a pytree.

    There is one output, or raw score, per class for more than two classes, and otherwise one.

    Attributes
    ----------
    trees : Tree
        Trees of shape (n_estimators, n_outputs, n_slots), with the learning rate in their leaves.
        Rounds that did not run, or that early stopping dropped, have leaves of 0.
    baseline : Array of shape (n_outputs,)
        The constant raw scores from which boosting started.
    n_rounds : Array of shape ()
        The number of rounds that were kept.
    train_loss : Array of shape (n_estimators,)
        The mean training loss after each round, and 0 for rounds that did not run.
    validation_loss : Array of shape (n_estimators,)
        The same for the rows with a `validation_weight`. NaN stands for a loss without any.
    failed_round : Array of shape ()
        The round, counted from 1, in which the loss was not finite, or 0 if there was none. A
        model that failed predicts NaN.
    link : str
        What turns raw scores into predictions: "identity", "exp" or "softmax".

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.arange(20.0)[:, None], jnp.repeat(jnp.array([1.0, 5.0]), 10)
    >>> model = functional.fit_boosting(jax.random.key(0), X, y)
    >>> int(model.n_rounds), model.baseline.round().tolist(), model.link
    (100, [3.0], 'identity')
    """

    trees: Tree
    baseline: Float[Array, " outputs"]
    n_rounds: Int[Array, ""]
    train_loss: Float[Array, " rounds"]
    validation_loss: Float[Array, " rounds"]
    failed_round: Int[Array, ""]
    link: str = field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AdaBoosted:
    """An AdaBoost model, as `fit_adaboost` returns it. It is a pytree.

    Attributes
    ----------
    trees : Tree
        Each round's tree, stacked on a leading axis.
    errors : Array of shape (n_estimators,)
        Each tree's weighted error, ε.
    alphas : Array of shape (n_estimators,)
        Each tree's vote: ½ (ln((1 - ε) / ε) + ln(K - 1)) for K classes, times the learning rate.
        It is 0 for rounds that did not run.
    n_rounds : Array of shape ()
        The number of rounds that ran.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.arange(5.0)[:, None], jnp.array([0, 0, 1, 1, 0])
    >>> model = functional.fit_adaboost(jax.random.key(0), X, y, n_classes=2, n_estimators=3)
    >>> [round(error, 3) for error in model.errors.tolist()]
    [0.2, 0.25, 0.167]
    """

    trees: Tree
    errors: Float[Array, " rounds"]
    alphas: Float[Array, " rounds"]
    n_rounds: Int[Array, ""]


@standard_rules()
def fit_boosting(
    key: Array,
    X: ArrayLike,
    y: ArrayLike,
    *,
    n_estimators: int = BoostingSettings.n_estimators,
    n_classes: int | None = None,
    learning_rate: Rate = BoostingSettings.learning_rate,
    sample_weight: ArrayLike | None = None,
    validation_weight: ArrayLike | None = None,
    **params: Any,
) -> Boosted:
    """Fit gradient boosting (Friedman 2001; Chen and Guestrin 2016).

    `GradientBoostingRegressor` gives the objective. A loss that is not finite raises a ValueError,
    or under `jit` and `vmap` sets the result's `failed_round`.

    Parameters
    ----------
    key : Array
        A JAX random key.
    X : array-like of shape (n_rows, n_features)
        Numbers, in which NaN is missing.
    y : array-like of shape (n_rows,)
        Class indices below `n_classes`, or numeric targets.
    n_estimators : int, default=100
        The most rounds.
    n_classes : int or None, default=None
        The number of classes. None regresses.
    learning_rate : float or callable, default=0.1
        A factor on each tree, or an Optax schedule that maps the number of earlier rounds to one.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight in training. A row of weight 0 is not trained on, so folds are a `vmap`
        over weights.
    validation_weight : array-like of shape (n_rows,), default=None
        Each row's weight in the validation loss.
    **params
        Any of the other parameters below.

    Other Parameters
    ----------------
    loss : str, callable or None, default=None
        "log_loss", "squared_error", "absolute_error", "huber", "quantile", "poisson", or a convex
        function of `(prediction, target)`. None takes log loss, or squared error in regression.
    alpha : float, default=0.9
        The quantile for the "quantile" and "huber" losses.
    max_depth : int, default=3
        The most splits on a path from the root, from 1 to 16. It cannot be traced.
    max_features : int, float, "sqrt", "log2" or None, default=None
        How many features each node draws: a count, a share, or a function of their number. None
        takes all.
    min_samples_split : int or float, default=2
        The fewest distinct rows in a node that is split, or their share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest distinct rows in a leaf, or their share of all rows.
    min_child_weight : float, default=0.001
        The least summed curvature in a leaf.
    reg_lambda : float, default=1.0
        The penalty on squared leaf values.
    gamma : float, default=0.0
        The least gain of a split.
    subsample : float, default=1.0
        The chance that a row enters a round.
    max_bins : int or None, default=256
        The number of bins per feature. None tries every threshold.
    n_iter_no_change : int or None, default=None
        Stop after this many rounds in a row that lower the validation loss by less than `tol`,
        and keep the best round. It needs a `validation_weight`.
    tol : float, default=0.0001
        The least fall in validation loss that counts; in regression, a share of the fall so far.

    Returns
    -------
    Boosted
        The model, for `predict`.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.arange(20.0)[:, None], jnp.repeat(jnp.array([1.0, 5.0]), 10)
    >>> model = functional.fit_boosting(jax.random.key(0), X, y)
    >>> functional.predict(model, jnp.array([[2.0], [17.0]])).round().tolist()
    [1.0, 5.0]
    """
    X = as_features(X)
    n, settings = len(X), BoostingSettings(**params)
    booster, hyperparameters = settings.resolve(
        n, X.shape[1], n_classes, Traits(missing=may_be_missing(X)), n
    )
    y, weight = as_targets(y, n, n_classes), as_weights("sample_weight", sample_weight, n)
    check_targets(booster.loss, y)
    held = (
        None if validation_weight is None else as_weights("validation_weight", validation_weight, n)
    )
    if held is None and settings.n_iter_no_change is not None:
        raise ValueError("n_iter_no_change needs rows with a validation_weight.")
    rates = learning_rates(learning_rate, n_estimators)
    model = _compiled(_boost, booster)(key, X, y, weight, held, hyperparameters, rates)
    check_finished(model.failed_round, model.failed_round)
    return model


@standard_rules()
def fit_adaboost(
    key: Array,
    X: ArrayLike,
    y: ArrayLike,
    *,
    n_classes: int,
    n_estimators: int = AdaBoostParams.n_estimators,
    learning_rate: Rate = AdaBoostParams.learning_rate,
    sample_weight: ArrayLike | None = None,
    **params: Any,
) -> AdaBoosted:
    """Fit AdaBoost (Freund and Schapire 1997), or SAMME for more classes (Zhu et al. 2009).

    Parameters
    ----------
    key : Array
        A JAX random key.
    X : array-like of shape (n_rows, n_features)
        Numbers, in which NaN is missing.
    y : array-like of shape (n_rows,)
        Class indices below `n_classes`.
    n_classes : int
        The number of classes.
    n_estimators : int, default=50
        The most rounds. Boosting stops at a perfect tree, or at one that is no better than chance.
    learning_rate : float or callable, default=1.0
        A factor on each vote, or an Optax schedule that maps the number of earlier rounds to one.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight in the first round. None weighs all alike.
    **params
        These parameters of `fit_tree`: `criterion`, `splitter`, `max_depth`, `max_features`,
        `min_samples_split`, `min_samples_leaf`, `min_weight_fraction_leaf`,
        `min_impurity_decrease` and `max_bins`. Two defaults differ, so that each tree is an exact
        stump: `max_depth=1` and `max_bins=None`.

    Returns
    -------
    AdaBoosted
        The model, for `predict`.

    Examples
    --------
    >>> import jax
    >>> import jax.numpy as jnp
    >>> from jaxtrees import functional
    >>> X, y = jnp.arange(5.0)[:, None], jnp.array([0, 0, 1, 1, 0])
    >>> model = functional.fit_adaboost(jax.random.key(0), X, y, n_classes=2, n_estimators=3)
    >>> functional.predict(model, X).argmax(1).tolist()
    [0, 0, 1, 1, 0]
    """
    X = as_features(X)
    if refused := _NOT_FOR_ADABOOST & set(params):
        raise ValueError(f"AdaBoost does not take {sorted(refused)[0]}.")
    params = {"max_depth": AdaBoostParams.max_depth, "max_bins": AdaBoostParams.max_bins} | params
    options, limits, *_ = TreeSettings(**params).resolve(len(X), X.shape[1], n_classes)
    depth = len(X) if is_traced(limits.max_depth) else int(limits.max_depth[0])
    booster = AdaBooster(
        replace(options, traits=Traits(missing=may_be_missing(X))), depth, platform()
    )
    y, weight = as_targets(y, len(X), n_classes), as_weights("sample_weight", sample_weight, len(X))
    return _compiled(_adaboost, booster)(
        key, X, y, weight, limits, learning_rates(learning_rate, n_estimators)
    )


@lru_cache(maxsize=128)
def _compiled[Model](
    fit: Callable[..., Model], booster: GradientBooster | AdaBooster
) -> Callable[..., Model]:
    return jax.jit(_mappable(partial(fit, booster), booster.platform))


def _mappable[Model](function: Callable[..., Model], platform: str) -> Callable[..., Model]:
    """The function with 64-bit types on, and a `vmap` rule that suits the device.

    A GPU batches the models. A CPU loops over them, since one model's histograms stay in cache.
    """

    @jax.custom_batching.custom_vmap
    def run(*args: object) -> Model:
        with wide_types():
            return function(*args)

    @run.def_vmap
    @standard_rules()
    def batch(size: int, batched: list[object], *args: object) -> tuple[Model, object]:
        def one(index: Array, *args: object) -> Model:
            sliced = jax.tree.map(lambda mapped, a: a[index] if mapped else a, tuple(batched), args)
            return function(*sliced)

        def every(*args: object) -> Model:
            together = None if platform == "cpu" else size
            return jax.lax.map(lambda index: one(index, *args), iota(size), batch_size=together)

        result = _mappable(every, platform)(*args)
        return result, jax.tree.map(lambda _: True, result)

    return run


def _widen[T](values: T) -> T:
    return _cast(values, jnp.float64)


def _cast[T](values: T, dtype: DTypeLike) -> T:
    """A pytree with its floats in this type."""
    return jax.tree.map(
        lambda a: a.astype(dtype) if jnp.issubdtype(a.dtype, jnp.floating) else a, values
    )


def _boost(
    booster: GradientBooster,
    key: Array,
    X: Array,
    y: Array,
    weight: Array,
    held: Array | None,
    params: Hyperparameters,
    rates: Array,
) -> Boosted:
    y, weight, held, params, rates = _widen((y, weight, held, params, rates))
    data = Data(table_of(X, y), X.T, weight, seed_of(key), held)
    ((state, rounds),) = boost(booster, data, params, rates)
    trees, kept = rounds.trees.tree, (iota(len(rates)) < state.kept_rounds)[:, None, None]
    # The link ~0 names the first leaf, so a tree that is not kept is one leaf that adds nothing.
    children = jnp.where(kept[..., None], trees.children, ~0)
    value = jnp.where(kept, trees.value, 0)
    model = Boosted(
        trees=trees._replace(children=children, value=value),
        baseline=jnp.where(state.failed, jnp.nan, state.baseline),
        n_rounds=state.kept_rounds,
        train_loss=rounds.train_loss,
        validation_loss=rounds.validation_loss,
        failed_round=jnp.where(state.failed, state.rounds, 0),
        link=booster.loss.link,
    )
    return _cast(model, X.dtype)


def _adaboost(
    booster: AdaBooster, key: Array, X: Array, y: Array, weight: Array, limits: Limits, rates: Array
) -> AdaBoosted:
    data = Data(table_of(X, y), X.T, _widen(weight), seed_of(key))
    ((state, rounds),) = boost(booster, data, limits, _widen(rates))
    ran = (iota(len(rates)) < state.rounds)[:, None, None]
    trees = rounds.tree._replace(children=jnp.where(ran, rounds.tree.children, ~0))
    return _cast(AdaBoosted(trees, rounds.error, rounds.vote / 2, state.rounds), X.dtype)
