"""Check a user's hyperparameters, and turn them into what the grower takes."""

import math
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxtrees.base.arguments import as_int, as_share, is_traced, non_negative
from jaxtrees.base.context import standard_rules
from jaxtrees.base.types import AnyArray
from jaxtrees.base.user_code import UserFunction, behaviour
from jaxtrees.engine import criteria
from jaxtrees.engine.criteria import Criterion, Impurity, ImpurityScore
from jaxtrees.engine.inputs import Limits, Options
from jaxtrees.engine.plan import MAX_BINS, MAX_CLASSES, MAX_EXACT_CELLS, MAX_ROWS
from jaxtrees.engine.sampling import Resample, Sampler

#: A built-in criterion's name, an impurity function, or a whole criterion.
type CriterionLike = str | Impurity | Criterion


class ResolvedSettings(NamedTuple):
    """Settings resolved for one shape of data."""

    options: Options
    #: Each limit has one entry, which all trees share.
    limits: Limits
    #: A pytree, so that it can be passed to a kernel.
    sampler: Sampler
    #: Pruning after growth.
    max_leaf_nodes: int | None
    ccp_alpha: float


@dataclass(repr=False, eq=False, kw_only=True)
class NodeParams:
    """The parameters that every binary tree has, boosted or not, with their defaults."""

    max_features: int | float | str | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1


@dataclass(repr=False, eq=False, kw_only=True)
class TreeParams(NodeParams):
    """The parameters that single trees, forests and `functional` share."""

    max_depth: int | None = None
    min_impurity_decrease: float = 0.0
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    ccp_alpha: float = 0.0
    feature_weights: ArrayLike | None = None


class ForestDefaults:
    """Where a random forest's defaults differ from those of `TreeSettings`."""

    bootstrap = True
    #: In classification.
    max_features = "sqrt"


@dataclass(kw_only=True)
class TreeSettings(TreeParams):
    """All that says how to grow one tree. `DecisionTreeClassifier` describes the parameters."""

    criterion: CriterionLike | None = None
    splitter: str = "best"
    max_bins: int | None = 256
    bootstrap: bool = False
    max_samples: int | float | None = None
    sampler: Sampler | None = None

    def resolve(self, rows: int, features: int, n_classes: int | None) -> ResolvedSettings:
        """Check the settings against data of this size, and turn them into the grower's arguments.

        A ValueError names the first setting that is wrong.
        """
        check_size(rows, features, n_classes)
        depth = MAX_ROWS if self.max_depth is None else as_int("max_depth", self.max_depth, 1)
        leaves = self.max_leaf_nodes
        if leaves is not None:
            depth = min(depth, as_int("max_leaf_nodes", leaves, 2) - 1)
        share = non_negative("min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5)
        limits = Limits(
            _limit_array(_max_features(self.max_features, features), np.int32),
            _limit_array(depth, np.int32),
            _limit_array(
                _row_count("min_samples_split", self.min_samples_split, 2, rows), np.int32
            ),
            _limit_array(_row_count("min_samples_leaf", self.min_samples_leaf, 1, rows), np.int32),
            _limit_array(
                non_negative("min_impurity_decrease", self.min_impurity_decrease), np.float64
            ),
            _limit_array(share, np.float64) if is_traced(share) or share else None,
            _feature_weights(self.feature_weights, features),
        )
        alpha = non_negative("ccp_alpha", self.ccp_alpha)
        options, sampler = self._options(rows, n_classes), self._sampler(rows, n_classes)
        return ResolvedSettings(options, limits, sampler, leaves, alpha)

    def _options(self, rows: int, n_classes: int | None) -> Options:
        if self.splitter not in ("best", "random"):
            raise ValueError(f"splitter must be 'best' or 'random', not {self.splitter!r}.")
        bins = None if self.max_bins is None else as_int("max_bins", self.max_bins, 4, MAX_BINS)
        if bins is None and rows * (n_classes or 1) > MAX_EXACT_CELLS:
            raise ValueError(
                f"Exact search is limited to {MAX_EXACT_CELLS:,} rows times classes, and there are "
                f"{rows:,} rows and {n_classes} classes. Set max_bins, for example to 256."
            )
        return Options(
            resolve_criterion(self.criterion, n_classes), n_classes, bins, self.splitter == "random"
        )

    def _sampler(self, rows: int, n_classes: int | None) -> Sampler:
        if not isinstance(self.bootstrap, bool | np.bool_):
            raise ValueError(f"bootstrap must be True or False, not {self.bootstrap!r}.")
        if self.sampler is None:
            size, share = None, as_share("max_samples", self.max_samples)
            if share is not None:
                size = max(int(share * rows), 1)
            elif self.max_samples is not None:
                size = as_int("max_samples", self.max_samples, 1, rows)
            return Resample(bool(self.bootstrap), rows if size is None and self.bootstrap else size)
        if not callable(self.sampler):
            raise ValueError(f"sampler must be a function of (key, y), not {self.sampler!r}.")
        if self.max_samples is not None:
            raise ValueError("max_samples does not apply to a sampler of your own. Set only one.")
        if isinstance(self.sampler, Resample):
            return self.sampler
        key = jax.eval_shape(partial(jax.random.key, 0, impl="threefry2x32"))
        return UserFunction(self.sampler, behaviour(self.sampler, key, _targets(rows, n_classes)))


def settings_from[S: NodeParams](kind: type[S], estimator: object) -> S:
    """Build settings of some class from the estimator's parameters of the same names."""
    names = (field.name for field in fields(kind))
    return kind(**{name: getattr(estimator, name) for name in names if hasattr(estimator, name)})


def check_size(rows: int, features: int, n_classes: int | None) -> None:
    """Refuse data that is empty, or past the engine's limits."""
    if not rows or not features:
        raise ValueError(f"X is empty: it has {rows} rows and {features} features.")
    if rows > MAX_ROWS:
        raise ValueError(f"X has {rows:,} rows, and the limit is {MAX_ROWS:,}.")
    if n_classes is not None and as_int("n_classes", n_classes, 1) > MAX_CLASSES:
        raise ValueError(
            f"y has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "If it holds measurements, use regression."
        )


def _limit_array(value: Any, dtype: type) -> AnyArray:
    """A limit as an array of one entry, which all trees share."""
    if is_traced(value):
        return value[None].astype(jax.dtypes.canonicalize_dtype(dtype))
    return np.array([min(value, MAX_ROWS) if dtype is np.int32 else value], dtype)


def _row_count(name: str, value: object, least: int, rows: int) -> int:
    """A number of rows, from a whole number or a share of them all."""
    share = as_share(name, value)
    return as_int(name, value, least) if share is None else max(math.ceil(share * rows), least)


def _max_features(value: object, features: int) -> int:
    if value is None:
        return features
    if isinstance(value, str):
        if value not in ("sqrt", "log2"):
            raise ValueError(f"max_features must be 'sqrt', 'log2' or a number, not {value!r}.")
        return max(int(getattr(math, value)(features)), 1)
    share = as_share("max_features", value)
    if share is None:
        return as_int("max_features", value, 1, features)
    return max(int(share * features), 1)


def _feature_weights(value: Any, features: int) -> AnyArray | None:
    if value is None:
        return None
    weights = value if is_traced(value) else np.asarray(value, np.float64)
    if weights.shape != (features,):
        raise ValueError(f"feature_weights has shape {weights.shape}, for {features} features.")
    if not is_traced(value) and not (
        np.isfinite(weights).all() and weights.min() >= 0 < weights.max()
    ):
        raise ValueError("feature_weights must be finite, not negative, and not all 0.")
    return (weights / weights.max())[None]


def resolve_criterion(value: CriterionLike | None, n_classes: int | None) -> Criterion:
    """Check a `criterion` parameter. None takes Gini, or squared error in regression."""
    named = criteria.REGRESSION if n_classes is None else criteria.CLASSIFICATION
    if value is None:
        return next(iter(named.values()))
    if isinstance(value, str) and value in named:
        return named[value]
    if isinstance(value, Criterion):
        if value.statistics is None and n_classes is None:
            raise ValueError("A Criterion for regression needs its own statistics.")
        return value if criteria.is_built_in(value) else _snapshot(value, n_classes)
    if callable(value) and n_classes is not None:
        _check_impurity(value, n_classes)
        return _snapshot(Criterion(ImpurityScore(value)), n_classes)
    task = "regression" if n_classes is None else "classification"
    custom = "a Criterion" if n_classes is None else "an impurity function or a Criterion"
    raise ValueError(
        f"For {task}, criterion must be one of {list(named)} or {custom}, not {value!r}."
    )


def _targets(rows: int, n_classes: int | None) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct((rows,), np.float64 if n_classes is None else np.int32)


def _snapshot(criterion: Criterion, n_classes: int | None) -> Criterion:
    """A user's criterion, wrapped to equal an earlier one only if no function of it has changed."""

    def call_all(y: jax.Array, weight: jax.Array) -> object:
        statistics, terms = criterion.statistics, criterion.terms
        sums = statistics(y) if statistics else jax.nn.one_hot(y, n_classes or 1, axis=0)
        by_terms = terms and terms.score(terms.term(weight.astype(jnp.int32)) * 1.0, weight)
        return criterion.score(sums, weight), criterion.leaf_value(sums, weight), by_terms

    now = behaviour(call_all, _targets(2, n_classes), np.ones(2))
    return replace(criterion, score=UserFunction(criterion.score, now))


@standard_rules()
def _check_impurity(impurity: Impurity, n_classes: int) -> None:
    """Catch the usual slip, 0 log 0, which would make the grower avoid every pure split."""
    pure, even = np.eye(1, n_classes)[0], np.full(n_classes, 1 / n_classes)
    with jax.ensure_compile_time_eval():
        value = np.asarray(impurity(jnp.asarray(np.stack([pure, even]), jnp.float32)))
    if value.shape != (2,):
        raise ValueError(
            f"criterion must map [..., classes] to [...], but it maps {(2, n_classes)} to "
            f"{value.shape}. Reduce over the last axis only."
        )
    if not np.isfinite(value).all():
        raise ValueError(
            f"criterion gives {value[0]} for a pure node and {value[1]} for an even one. "
            "Both must be finite; guard a logarithm with jax.scipy.special.xlogy."
        )
