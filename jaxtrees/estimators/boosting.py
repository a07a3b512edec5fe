"""Gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Shaped
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.arguments import non_negative
from jaxtrees.base.read_only import read_only
from jaxtrees.base.runtime import padded, to_device
from jaxtrees.batching.boosting import boost
from jaxtrees.batching.boosting_layout import as_forest, boosting_data, gradient_program, own_shape
from jaxtrees.batching.predictor import Predictor, join
from jaxtrees.batching.training import TrainingSets
from jaxtrees.boosting.losses import RowLoss, respond
from jaxtrees.boosting.settings import (
    BoostingSettings,
    GradientParams,
    check_finished,
    check_targets,
    learning_rates,
)
from jaxtrees.columns import MISSING_LEVEL, NEW_LEVEL
from jaxtrees.engine.settings import settings_from
from jaxtrees.estimators.base import (
    Classifying,
    Matrix,
    Regressing,
    TableModel,
    Training,
    all_or_nothing,
)
from jaxtrees.estimators.cart import DecisionTreeRegressor, views
from jaxtrees.estimators.targets import check_weights, with_class_weights
from jaxtrees.trees.convert import to_forest, to_nodes

Raw = Float[np.ndarray, "rows outputs"]


@dataclass(repr=False, eq=False, kw_only=True)
class _GradientBoosting(GradientParams, TableModel):
    """`predictor_` holds all trees of the first output, then all of the second, and so on."""

    validation_fraction: float = 0.1
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = None

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Boost on a table `[rows, features]` and one target per row.

        `X_val` and `y_val` are a validation set, in place of `validation_fraction` of the rows.
        `sample_weight_val` and `class_weight` weigh its rows.
        """
        rates, seed = learning_rates(self.learning_rate, self.n_estimators), self._seed()
        data = self._learn(X, y, sample_weight, self.categorical_features)
        if X_val is None and y_val is None and sample_weight_val is None:
            held = self._hold_out(data, seed)
        else:
            data, held = self._with_validation(data, X_val, y_val, sample_weight_val)
        # Whole weights are repeated rows. Others have no scale of their own to set λ against.
        trained = data.weight[~held]
        weight = data.weight / (trained.mean() if (trained % 1).any() else 1)
        sets = TrainingSets.rank(
            data.X[None], data.y[None], self._threads, levels=self.schema_.levels
        )
        settings = settings_from(BoostingSettings, self)
        shape, (rows, features) = own_shape(sets), data.X.shape
        booster, params = settings.resolve(rows, features, data.n_classes, sets.traits, shape.rows)
        check_targets(booster.loss, data.y)
        outputs: Any = np.int32(booster.loss.outputs)
        params = params._replace(outputs=outputs)
        with gradient_program(booster, sets, len(rates)) as (booster, shape):
            table, results = boosting_data(booster, sets, shape, data.X, weight * ~held, seed), []
            if held.any():
                table = table._replace(held=to_device(padded(weight * held, shape.rows)))
            for state, result in boost(booster, table, params, rates):
                check_finished(state.failed, state.rounds)
                results.append(result)
        self.baseline_, self.link_ = np.array(state.baseline)[:outputs], booster.loss.link
        rounds = jax.tree.map(lambda *parts: np.concatenate(parts), *results)
        self._keep(rounds, int(state.kept_rounds), bool(held.any()))
        return self

    def _with_validation(
        self, data: Training, X: Any, y: Any, weight: Any
    ) -> tuple[Training, Bool[np.ndarray, " rows"]]:
        """The training rows followed by the validation rows, and which are the latter."""
        if X is None or y is None:
            raise ValueError("A validation set needs both X_val and y_val.")
        X = self._encode(X)
        y, weight = (
            self.encode_targets(y, len(X)),
            check_weights(weight, len(X), "sample_weight_val"),
        )
        if data.n_classes:
            if y.min() < 0:
                raise ValueError("y_val holds a class that y lacks.")
            weight = with_class_weights(weight, self.class_weight, self.classes_, y)
        X = np.where((self.schema_.levels > 0) & (X == NEW_LEVEL), MISSING_LEVEL, X)
        both = data._replace(
            X=np.r_[data.X, X], y=np.r_[data.y, y], weight=np.r_[data.weight, weight]
        )
        return both, np.arange(len(both.y)) >= len(data.y)

    def _hold_out(self, data: Training, seed: int) -> Bool[np.ndarray, " rows"]:
        """Which rows are for validation: none, unless the model stops early."""
        n = len(data.y)
        held = np.zeros(n, bool)
        if self.n_iter_no_change is not None:
            share = non_negative("validation_fraction", self.validation_fraction, 1)
            order, group = np.random.default_rng(seed).permutation(n), data.y * bool(data.n_classes)
            order = order[group[order].argsort(kind="stable")]
            # Evenly spaced through each class, and never a class's first row.
            held[order] = (np.diff(np.floor(np.arange(n + 1) * share)) > 0) & (
                np.diff(group[order], prepend=-1) == 0
            )
            if not held.any() or share == 1:
                raise ValueError(f"validation_fraction={share} cannot split {n} rows in two.")
        return held

    def _keep(self, rounds: Any, kept: int, validated: bool) -> None:
        grown = jax.tree.map(lambda a: a[:kept, : len(self.baseline_)].swapaxes(0, 1), rounds.trees)
        gains = np.bincount(
            grown.tree.feature.ravel(), np.maximum(grown.gain, 0).ravel(), self.n_features_in_
        )
        self.feature_importances_ = gains / (gains.sum() or 1)
        self.n_estimators_, self.n_trees_per_iteration_ = kept, len(self.baseline_)
        self.train_score_ = rounds.train_loss[:kept]
        if validated:
            self.validation_score_ = rounds.validation_loss
        forest = to_forest(to_nodes(as_forest(grown.tree, grown.lists)), grown.lists is not None)
        self.predictor_ = Predictor(join([forest]), grown.gain.shape[-1])

    @property
    def estimators_(self) -> Shaped[np.ndarray, "rounds outputs"]:
        """Each tree as a regressor that predicts what it adds to the raw score."""
        check_is_fitted(self)
        trees = np.fromiter(views(self, DecisionTreeRegressor()), object)
        return read_only(trees.reshape(-1, self.n_estimators_).T)

    def tree_groups(self) -> list[Predictor]:
        """The trees of each raw score."""
        return self.predictor_.equal_parts(self.n_trees_per_iteration_)

    def outputs_from(self, means: list[np.ndarray]) -> Float[np.ndarray, "rows *classes"]:
        return respond(self._raw_from(means), self.link_)

    def _raw_from(self, means: list[np.ndarray]) -> Raw:
        return self.baseline_ + np.stack(means, 1) * self.n_estimators_

    def _raw(self, X: Matrix) -> Raw:
        return self._raw_from(self._group_means(X))

    def _staged_raw(self, X: Any) -> Iterator[Raw]:
        X, raw = self.encode(X), self.baseline_
        steps = [
            (tree for run in part.values(X, self._threads) for tree in run)
            for part in self.tree_groups()
        ]
        for step in zip(*steps, strict=True):
            raw = raw + np.stack(step, 1)
            yield raw


@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingClassifier(_GradientBoosting, Classifying):
    """Gradient boosting, with scikit-learn's parameters and XGBoost's `reg_lambda` and `gamma`."""

    loss: str | RowLoss = "log_loss"
    class_weight: dict[Any, float] | str | None = None

    def decision_function(self, X: Any) -> Float[np.ndarray, "rows *classes"]:
        """The logits: one per row for two classes, and otherwise one per class."""
        return _logits(self._raw(self.encode(X)))

    def staged_decision_function(self, X: Any) -> Iterator[Float[np.ndarray, "rows *classes"]]:
        """`decision_function` after each round."""
        return map(_logits, self._staged_raw(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Float[np.ndarray, "rows classes"]]:
        """`predict_proba` after each round."""
        return (respond(raw, self.link_) for raw in self._staged_raw(X))

    def staged_predict(self, X: Any) -> Iterator[Shaped[np.ndarray, " rows"]]:
        """`predict` after each round."""
        return (self.classes_[p.argmax(1)] for p in self.staged_predict_proba(X))


@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingRegressor(_GradientBoosting, Regressing):
    """Gradient boosting for one numeric target. See `GradientBoostingClassifier`."""

    loss: str | RowLoss = "squared_error"
    alpha: float = BoostingSettings.alpha

    def staged_predict(self, X: Any) -> Iterator[Float[np.ndarray, " rows"]]:
        """`predict` after each round."""
        return (respond(raw, self.link_) for raw in self._staged_raw(X))


def _logits(raw: Raw) -> Float[np.ndarray, "rows *classes"]:
    return raw[:, 0] if raw.shape[1] == 1 else raw
