"""Fit boosted models. Every round runs in compiled code."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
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
    """A gradient-boosted model. Rounds that did not run, or did not help, have leaves of 0."""

    #: `[rounds, outputs, slots]`, with the learning rate in the leaves.
    trees: Tree
    baseline: Float[Array, " outputs"]
    n_rounds: Int[Array, ""]
    train_loss: Float[Array, " rounds"]
    validation_loss: Float[Array, " rounds"]
    #: The round, from 1, in which the loss was not finite, or 0. The model then predicts NaN.
    failed_round: Int[Array, ""]
    link: str = field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AdaBoosted:
    """An AdaBoost model. Rounds that did not run have an α of 0."""

    trees: Tree
    errors: Float[Array, " rounds"]
    #: ½ ln((1 - ε) / ε) for two classes, times the learning rate.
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
    """Fit gradient boosting. `params` are the fields of `BoostingSettings`.

    A row with no `sample_weight` is not trained on, so folds are a `vmap` over weights. Rows with a
    `validation_weight` give the loss on which `n_iter_no_change` stops.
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
    """Fit AdaBoost. `params` shape each tree, which by default is an exact stump."""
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
def _compiled(fit: Callable[..., Any], booster: Any) -> Callable[..., Any]:
    return jax.jit(_mappable(partial(fit, booster), booster.platform))


def _mappable(function: Callable[..., Any], platform: str) -> Callable[..., Any]:
    """The function with 64-bit types on, and a `vmap` rule that suits the device.

    A GPU batches the models. A CPU loops over them, since one model's histograms stay in cache.
    """

    @jax.custom_batching.custom_vmap
    def run(*args: Any) -> Any:
        with wide_types():
            return function(*args)

    @run.def_vmap
    @standard_rules()
    def batch(size: int, batched: list[Any], *args: Any) -> tuple[Any, Any]:
        def one(index: Array, *args: Any) -> Any:
            own = jax.tree.map(lambda mapped, a: a[index] if mapped else a, tuple(batched), args)
            return function(*own)

        def every(*args: Any) -> Any:
            together = None if platform == "cpu" else size
            return jax.lax.map(lambda index: one(index, *args), iota(size), batch_size=together)

        result = _mappable(every, platform)(*args)
        return result, jax.tree.map(lambda _: True, result)

    return run


def _widen(values: Any) -> Any:
    return _cast(values, jnp.float64)


def _cast(values: Any, dtype: Any) -> Any:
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
    children, value = (
        jnp.where(kept[..., None], trees.children, ~0),
        jnp.where(kept, trees.value, 0),
    )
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
