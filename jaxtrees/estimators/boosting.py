"""Gradient boosting."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Bool, Float, Shaped

from jaxtrees.base.arguments import non_negative
from jaxtrees.base.read_only import read_only
from jaxtrees.base.runtime import padded, to_device
from jaxtrees.base.types import ClassWeight, ColumnChoice, Seed, TableLike, VectorLike
from jaxtrees.batching.boosting import boost
from jaxtrees.batching.boosting_layout import as_forest, boosting_data, gradient_program, own_shape
from jaxtrees.batching.predictor import Predictor, join
from jaxtrees.batching.training import TrainingSets
from jaxtrees.boosting.gradient import Round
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
    Regressing,
    TableModel,
    Training,
    all_or_nothing,
)
from jaxtrees.estimators.cart import DecisionTreeRegressor, views
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.targets import are_whole, check_weights, with_class_weights
from jaxtrees.trees.convert import to_forest, to_nodes

#: The sum of the baseline and the trees: logits, a target, or for the Poisson loss its logarithm.
Raw = Float[np.ndarray, "rows outputs"]


@dataclass(repr=False, eq=False, kw_only=True)
class _GradientBoosting(GradientParams, TableModel):
    """What the two gradient-boosting estimators share.

    Parameters
    ----------
    n_estimators : int
        The most rounds.
    learning_rate : float or callable
        A factor on each tree, or an Optax schedule that maps the number of earlier rounds to one.
    max_depth : int
        The most splits on a path from the root, from 1 to 16.
    min_child_weight : float
        The least summed curvature, H, in a leaf. XGBoost's default is 1.
    reg_lambda : float
        λ, the penalty on squared leaf values. scikit-learn's boosting has none.
    gamma : float
        γ, the least gain of a split, on the scale of XGBoost's parameter.
    subsample : float
        The chance that a row enters a round.
    max_bins : int or None
        The number of bins per feature, from 4 to 8,192, which are fixed for the whole fit. None
        tries every threshold.
    n_iter_no_change : int or None
        Stop after this many rounds in a row that lower the validation loss by less than `tol`,
        and keep the best round. None runs all rounds.
    tol : float
        The least fall in validation loss that counts. In regression it is a share of the fall
        so far.
    validation_fraction : float
        The share of the rows held out for `n_iter_no_change`, unless `fit` gets `X_val`.

    Attributes
    ----------
    estimators_ : ndarray of shape (n_estimators_, n_trees_per_iteration_)
        Each tree, as a read-only `DecisionTreeRegressor` of what it adds to the raw score.
    n_estimators_ : int
        The number of rounds that were kept.
    n_trees_per_iteration_ : int
        The number of raw scores: one per class for more than two classes, and otherwise 1.
    baseline_ : ndarray of shape (n_trees_per_iteration_,)
        The constant raw scores from which boosting started.
    link_ : str
        What turns raw scores into predictions: "identity", "exp" or "softmax".
    train_score_ : ndarray of shape (n_estimators_,)
        The mean training loss after each round.
    validation_score_ : ndarray of shape (n_rounds,)
        The mean validation loss after each round that ran, kept or not. Only set with
        `n_iter_no_change` or `X_val`.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the gain of all splits.
    """

    validation_fraction: float = 0.1
    categorical_features: ColumnChoice | None = None
    n_jobs: int | None = None
    random_state: Seed = None

    @documented
    @all_or_nothing
    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None = None,
        *,
        X_val: TableLike | None = None,
        y_val: VectorLike | None = None,
        sample_weight_val: VectorLike | None = None,
    ) -> Self:
        """Boost on training data.

        Parameters
        ----------
        X_val : array-like, sparse matrix or DataFrame of shape (n_val_rows, n_features)
            Validation rows, in place of `validation_fraction` of the training rows.
        y_val : array-like of shape (n_val_rows,)
            Their labels or targets.
        sample_weight_val : array-like of shape (n_val_rows,)
            Their weights. `class_weight` applies to them too.

        Returns
        -------
        Self
            The fitted estimator.
        """
        rates, seed = learning_rates(self.learning_rate, self.n_estimators), self._seed()
        data = self._learn(X, y, sample_weight, self.categorical_features)
        if X_val is None and y_val is None and sample_weight_val is None:
            held = self._hold_out(data, seed)
        else:
            data, held = self._with_validation(data, X_val, y_val, sample_weight_val)
        # `reg_lambda` is measured in weight. Whole weights count rows, and others get a mean of 1.
        trained = data.weight[~held]
        weight = data.weight / (1 if are_whole(trained) else trained.mean())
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
            for state, result in boost(booster, table, params, rates, self._threads):
                check_finished(state.failed, state.rounds)
                results.append(result)
        self.baseline_, self.link_ = np.array(state.baseline)[:outputs], booster.loss.link
        rounds = jax.tree.map(lambda *parts: np.concatenate(parts), *results)
        self._keep(rounds, int(state.kept_rounds), bool(held.any()))
        return self

    def _with_validation(
        self,
        data: Training,
        X: TableLike | None,
        y: VectorLike | None,
        sample_weight: VectorLike | None,
    ) -> tuple[Training, Bool[np.ndarray, " rows"]]:
        """The training rows followed by the validation rows, and which are the latter."""
        if X is None or y is None:
            raise ValueError("A validation set needs both X_val and y_val.")
        matrix = self._encode(X)
        target = self.encode_targets(y, len(matrix))
        weight = check_weights(sample_weight, len(matrix), "sample_weight_val")
        if data.n_classes:
            if target.min() < 0:
                raise ValueError("y_val holds a class that y lacks.")
            weight = with_class_weights(weight, self.class_weight, self.classes_, target)
        matrix = np.where((self.schema_.levels > 0) & (matrix == NEW_LEVEL), MISSING_LEVEL, matrix)
        both = data._replace(
            X=np.r_[data.X, matrix], y=np.r_[data.y, target], weight=np.r_[data.weight, weight]
        )
        return both, np.arange(len(both.y)) >= len(data.y)

    def _hold_out(self, data: Training, seed: int) -> Bool[np.ndarray, " rows"]:
        """Which rows are for validation: none, unless the model stops early."""
        rows = len(data.y)
        held = np.zeros(rows, bool)
        if self.n_iter_no_change is None:
            return held
        share = non_negative("validation_fraction", self.validation_fraction, 1)
        # The rows are shuffled, and then sorted by class. Regression has one class.
        group = data.y if data.n_classes else np.zeros(rows)
        order = np.random.default_rng(seed).permutation(rows)
        order = order[group[order].argsort(kind="stable")]
        evenly_spaced = np.diff(np.floor(np.arange(rows + 1) * share)) > 0
        first_of_class = np.diff(group[order], prepend=-1) != 0
        held[order] = evenly_spaced & ~first_of_class
        if not held.any() or share == 1:
            raise ValueError(f"validation_fraction={share} cannot split {rows} rows in two.")
        return held

    def _keep(self, rounds: Round, kept: int, validated: bool) -> None:
        """Set the fitted attributes from the stacked results, of which the first `kept` count."""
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
        trees = np.fromiter(views(self, DecisionTreeRegressor), object)
        return read_only(trees.reshape(-1, self.n_estimators_).T)

    def tree_groups(self) -> list[Predictor]:
        # `predictor_` holds all trees of the first raw score, then all of the second, and so on.
        return self.predictor_.equal_parts(self.n_trees_per_iteration_)

    def outputs_from(self, means: list[np.ndarray]) -> Float[np.ndarray, "rows *classes"]:
        return respond(self._raw_from(means), self.link_)

    def _raw_from(self, means: list[np.ndarray]) -> Raw:
        return self.baseline_ + np.stack(means, 1) * self.n_estimators_

    def _staged_raw(self, X: TableLike) -> Iterator[Raw]:
        matrix, raw = self.encode(X), self.baseline_
        steps = [
            (tree for run in part.values(matrix, self._threads) for tree in run)
            for part in self.tree_groups()
        ]
        for step in zip(*steps, strict=True):
            raw = raw + np.stack(step, 1)
            yield raw


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingClassifier(_GradientBoosting, Classifying):
    """Gradient boosting for classification (Friedman 2001; Chen and Guestrin 2016).

    Each round adds a small tree to each logit. With G and H the summed gradients
    and curvatures of a node's rows, a leaf holds -G / (H + λ), and a split must gain

        G_L² / (H_L + λ) + G_R² / (H_R + λ) - G² / (H + λ) ≥ γ

    Parameters
    ----------
    loss : "log_loss" or callable
        The loss to minimise. Your own is a convex JAX function from `(prediction, target)` to one
        value per row. It gets a logit and a 0 or 1, or for more than two classes logits
        `[rows, classes]` and class indices.

    Examples
    --------
    >>> from jaxtrees import GradientBoostingClassifier
    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> GradientBoostingClassifier().fit(X, y).predict([[0.2], [2.9]]).tolist()
    ['low', 'high']
    """

    loss: str | RowLoss = "log_loss"
    class_weight: ClassWeight = None

    @documented
    def decision_function(self, X: TableLike) -> Float[np.ndarray, "rows *classes"]:
        """Compute the logits.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            For two classes, the log odds of the second. Otherwise one logit per class.
        """
        return _logits(self._raw_from(self._group_means(self.encode(X))))

    @documented
    def staged_decision_function(
        self, X: TableLike
    ) -> Iterator[Float[np.ndarray, "rows *classes"]]:
        """Give the result of `decision_function` after each round, in one pass over the trees.

        Yields
        ------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            The result of the first round, of the first two, and so on.
        """
        return map(_logits, self._staged_raw(X))

    @documented
    def staged_predict_proba(self, X: TableLike) -> Iterator[Float[np.ndarray, "rows classes"]]:
        """Give the result of `predict_proba` after each round, in one pass over the trees.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
            The result of the first round, of the first two, and so on.
        """
        return (respond(raw, self.link_) for raw in self._staged_raw(X))

    @documented
    def staged_predict(self, X: TableLike) -> Iterator[Shaped[np.ndarray, " rows"]]:
        """Give the result of `predict` after each round, in one pass over the trees.

        Yields
        ------
        ndarray of shape (n_rows,)
            The result of the first round, of the first two, and so on.
        """
        return (self.classes_[p.argmax(1)] for p in self.staged_predict_proba(X))


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class GradientBoostingRegressor(_GradientBoosting, Regressing):
    """Gradient boosting for one numeric target (Friedman 2001; Chen and Guestrin 2016).

    Each round adds a small tree to the prediction. With G and H the summed gradients
    and curvatures of a node's rows, a leaf holds -G / (H + λ), and a split must gain

        G_L² / (H_L + λ) + G_R² / (H_R + λ) - G² / (H + λ) ≥ γ

    If the curvature can be 0, as in absolute error, a leaf holds the loss's minimum instead.

    Parameters
    ----------
    loss : str or callable
        The loss to minimise: "squared_error", "absolute_error", "huber", "quantile" or
        "poisson". Your own is a convex JAX function from `(prediction, target)` to one value
        per row.
    alpha : float
        The quantile that the "quantile" loss predicts. For "huber", the quantile of the absolute
        residuals at which the loss turns linear.

    Examples
    --------
    >>> from jaxtrees import GradientBoostingRegressor
    >>> model = GradientBoostingRegressor().fit([[0], [1], [2], [3]], [1, 1, 5, 5])
    >>> model.predict([[0], [3]]).round(1).tolist()
    [1.0, 5.0]
    """

    loss: str | RowLoss = "squared_error"
    alpha: float = BoostingSettings.alpha

    @documented
    def staged_predict(self, X: TableLike) -> Iterator[Float[np.ndarray, " rows"]]:
        """Give the result of `predict` after each round, in one pass over the trees.

        Yields
        ------
        ndarray of shape (n_rows,)
            The result of the first round, of the first two, and so on.
        """
        return (respond(raw, self.link_) for raw in self._staged_raw(X))


def _logits(raw: Raw) -> Float[np.ndarray, "rows *classes"]:
    return raw[:, 0] if raw.shape[1] == 1 else raw
