"""AdaBoost."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int, Shaped
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.read_only import read_only
from jaxtrees.base.runtime import platform
from jaxtrees.base.types import ColumnChoice, Seed, TableLike, VectorLike
from jaxtrees.batching.boosting import boost
from jaxtrees.batching.boosting_layout import adaboost_program, as_forest, boosting_data
from jaxtrees.batching.predictor import Predictor, join
from jaxtrees.batching.training import TrainingSets
from jaxtrees.boosting.adaptive import AdaBooster, margins, probabilities, reweigh
from jaxtrees.boosting.settings import AdaBoostParams, learning_rates
from jaxtrees.columns import MISSING_LEVEL
from jaxtrees.engine.settings import CriterionLike, TreeSettings
from jaxtrees.estimators.base import Classifying, Matrix, Training, all_or_nothing
from jaxtrees.estimators.cart import DecisionTreeClassifier, views
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.impurity import ImpurityModel
from jaxtrees.estimators.targets import are_whole, check_weights
from jaxtrees.trees.convert import to_forest, to_nodes
from jaxtrees.trees.levels import list_levels

Votes = Float[np.ndarray, "rows classes"]
#: In a column with more levels than the first, a level is rare with fewer rows than the second.
_MANY_LEVELS, _RARE_ROWS = 32, 5
#: What an `estimator` may set.
_TREE_PARAMETERS = (
    "criterion",
    "max_depth",
    "max_features",
    "min_samples_split",
    "min_samples_leaf",
    "max_bins",
)


@documented
@dataclass(repr=False, eq=False)
class AdaBoostClassifier(AdaBoostParams, ImpurityModel, Classifying):
    """Discrete AdaBoost (Freund and Schapire 1997), and SAMME for more classes (Zhu et al. 2009).

    Each round fits a tree, by default an exact stump, to weighted rows. With a weighted error of ε
    and K classes, the tree's vote is

        α = learning_rate × ½ (ln((1 - ε) / ε) + ln(K - 1))

    and the rows that it got wrong gain a factor of exp(2α) in weight. In a column of more than 32
    levels, those with fewer than 5 rows count as missing.

    Parameters
    ----------
    estimator : DecisionTreeClassifier or None
        A tree whose `criterion`, `max_depth`, `max_features`, `min_samples_split`,
        `min_samples_leaf` and `max_bins` replace those given here.
    n_estimators : int
        The most rounds. Boosting stops after a perfect tree, and before one at chance.
    learning_rate : float or callable
        A factor on each vote, or an Optax schedule that maps the number of earlier rounds to one.
    max_bins : int or None
        The number of bins, from 4 to 8,192, among whose edges thresholds are sought. None tries
        every threshold.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier
        Each round's tree, as a read-only view.
    estimator_errors_ : ndarray of shape (n_rounds,)
        Each tree's weighted error, ε.
    alphas_ : ndarray of shape (n_rounds,)
        Each tree's vote, α.
    estimator_weights_ : ndarray of shape (n_rounds,)
        The votes on scikit-learn's scale, 2α. An edit to them changes the predictions.
    feature_importances_ : ndarray of shape (n_features,)
        The trees' impurity importances, weighted by their votes.
    importances_ : ndarray of shape (n_rounds, n_features)
        Each tree's impurity importances. They are measured on first use.
    criterion_ : str, callable or Criterion
        The criterion of the fit, which a later `set_params` does not change.

    Examples
    --------
    >>> from jaxtrees import AdaBoostClassifier
    >>> X, y = [[0], [1], [2], [3], [4]], ["out", "out", "in", "in", "out"]
    >>> model = AdaBoostClassifier(n_estimators=3).fit(X, y)
    >>> model.estimator_errors_.round(3).tolist()
    [0.2, 0.25, 0.167]
    >>> list(model.staged_score(X, y))
    [0.8, 0.8, 1.0]
    """

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    criterion: CriterionLike = "gini"
    categorical_features: ColumnChoice | None = None
    n_jobs: int | None = None
    random_state: Seed = None

    @documented
    @all_or_nothing
    def fit(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> Self:
        """Boost until `n_estimators`, a perfect tree, or a tree that is no better than chance.

        Returns
        -------
        Self
            The fitted estimator.
        """
        rates = learning_rates(self.learning_rate, self.n_estimators)
        data = self._learn(X, y, sample_weight, self.categorical_features)
        data = data._replace(X=_without_rare_levels(data, self.schema_.levels))
        tree_parameters = self._tree_parameters()
        settings = TreeSettings(**tree_parameters)
        options, limits, *_ = settings.resolve(len(data.X), data.X.shape[1], data.n_classes)
        sets = TrainingSets.rank(
            data.X[None], data.y[None], self._threads, levels=self.schema_.levels
        )
        booster = AdaBooster(sets.specialise(options), int(limits.max_depth[0]), platform())
        booster, shape = adaboost_program(booster, sets)
        weight = data.weight / data.weight.max()
        table = boosting_data(booster, sets, shape, data.X, weight, self._seed())
        forests, (errors, votes) = [], np.zeros((2, 0))
        for _, rounds in boost(booster, table, limits, rates):
            forest = as_forest(rounds.tree)
            if sets.codes is not None:
                order = np.asarray(rounds.leaf)[:, : len(data.X)].argsort(1).ravel()
                forest = list_levels(forest, order, sets.codes, sets.traits.categorical)
            forests.append(to_forest(to_nodes(forest), sets.codes is not None))
            errors, votes = np.append(errors, rounds.error), np.append(votes, rounds.vote)
        # A tree at chance is dropped, unless it is the only one.
        kept = max(len(votes) - int(votes[-1] == 0), 1)
        self.estimator_errors_, self.estimator_weights_ = errors[:kept], votes[:kept]
        self.criterion_ = tree_parameters["criterion"]
        self.predictor_ = Predictor(join(forests), len(data.X)).part(range(kept))
        return self

    def _tree_parameters(self) -> dict[str, Any]:
        """The trees' parameters: those of `estimator` if there is one, or else the model's own."""
        direct = {name: getattr(self, name) for name in _TREE_PARAMETERS}
        if self.estimator is None:
            return direct
        if type(self.estimator).__name__ != "DecisionTreeClassifier":
            raise ValueError(f"estimator must be a DecisionTreeClassifier, not {self.estimator!r}.")
        given, defaults = self.estimator.get_params(), type(self.estimator)().get_params()
        for name in given.keys() - {*direct, "random_state"}:
            if given[name] != defaults[name]:
                raise ValueError(f"AdaBoost does not take a tree's {name}.")
        return {name: given.get(name, value) for name, value in direct.items()}

    @property
    def estimators_(self) -> list[DecisionTreeClassifier]:
        """Each round's tree."""
        # After `load`, `estimator` is a placeholder that has no parameters.
        known = self.estimator is None or hasattr(self.estimator, "get_params")
        return views(
            self, lambda: DecisionTreeClassifier(**self._tree_parameters() if known else {})
        )

    @property
    def alphas_(self) -> Float[np.ndarray, " rounds"]:
        """Half of each round's `estimator_weights_`."""
        return read_only(self.estimator_weights_ / 2)

    @property
    def feature_importances_(self) -> Float[np.ndarray, " features"]:
        """The trees' importances, weighted by their votes."""
        return self._vote_shares @ self.importances_

    @cached_property
    def importances_(self) -> Float[np.ndarray, "rounds features"]:
        """Each tree's importances. They are measured on first use, and then kept."""
        return np.array([tree.feature_importances_ for tree in self.estimators_])

    @documented
    def decision_function(self, X: TableLike) -> Float[np.ndarray, "rows *classes"]:
        """Compute the margin of each class.

        That is the trees' weighted mean vote, where a vote counts 1 for its class and -1 / (K - 1)
        for each of the others.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            For two classes, the second's margin less the first's. Otherwise one margin per class.
        """
        return _decision(self._group_means(self.encode(X))[0])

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
        return map(_decision, self._staged_votes(self.encode(X)))

    @documented
    def staged_predict_proba(self, X: TableLike) -> Iterator[Votes]:
        """Give the result of `predict_proba` after each round, in one pass over the trees.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
            The result of the first round, of the first two, and so on.
        """
        return map(probabilities, self._staged_votes(self.encode(X)))

    @documented
    def staged_predict(self, X: TableLike) -> Iterator[Shaped[np.ndarray, " rows"]]:
        """Give the result of `predict` after each round, in one pass over the trees.

        Yields
        ------
        ndarray of shape (n_rows,)
            The result of the first round, of the first two, and so on.
        """
        return (self.classes_[votes.argmax(1)] for votes in self._staged_votes(self.encode(X)))

    @documented
    def staged_score(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> Iterator[float]:
        """Give the result of `score` after each round, in one pass over the trees.

        Yields
        ------
        float
            The result of the first round, of the first two, and so on.
        """
        matrix = self.encode(X)
        truth = self.encode_targets(y, len(matrix))
        weight = check_weights(sample_weight, len(matrix))
        right = (votes.argmax(1) == truth for votes in self._staged_votes(matrix))
        return (float(np.average(rows, weights=weight)) for rows in right)

    @documented
    def staged_sample_weights(
        self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None
    ) -> Iterator[Float[np.ndarray, " rows"]]:
        """Replay the row weights of each round. Pass the data that `fit` got.

        Yields
        ------
        ndarray of shape (n_rows,)
            The weights that the round's tree was fitted with. They sum to 1.
        """
        matrix = self.encode(X)
        truth = self.encode_targets(y, len(matrix))
        weight = check_weights(sample_weight, len(matrix))
        weight = weight / weight.sum()
        for answer, vote in zip(self._answers(matrix), self.estimator_weights_, strict=True):
            yield weight
            weight = reweigh(weight, answer != truth, vote)

    @property
    def _vote_shares(self) -> Float[np.ndarray, " rounds"]:
        check_is_fitted(self)
        return self.estimator_weights_ / (self.estimator_weights_.sum() or 1)

    def tree_groups(self) -> list[Predictor]:
        return [self.predictor_.weighted_votes(self._vote_shares)]

    def outputs_from(self, means: list[np.ndarray]) -> Votes:
        return probabilities(means[0])

    def _answers(self, X: Matrix) -> Iterator[Int[np.ndarray, " rows"]]:
        """The class that each round's tree votes for."""
        return (tree for run in self.predictor_.values(X, self._threads) for tree in run.argmax(-1))

    def _staged_votes(self, X: Matrix) -> Iterator[Votes]:
        """Each class's share of the votes cast so far, after each round."""
        total = np.zeros((len(X), self.n_classes_))
        for answer, vote, so_far in zip(
            self._answers(X), self.estimator_weights_, self.estimator_weights_.cumsum(), strict=True
        ):
            total = total + vote * (answer[:, None] == np.arange(self.n_classes_))
            yield total / (so_far or 1)


def _decision(votes: Votes) -> Float[np.ndarray, "rows *classes"]:
    margin = margins(votes)
    return margin[:, 1] - margin[:, 0] if votes.shape[1] == 2 else margin


def _without_rare_levels(data: Training, levels: Int[np.ndarray, " features"]) -> Matrix:
    """In a column of many levels, let the rare ones count as missing, as new ones do.

    One stump could otherwise learn the rows by heart, and outvote all the others.
    """
    many = np.flatnonzero(levels > _MANY_LEVELS + 1)
    X = data.X.copy() if len(many) else data.X
    repeats = data.weight if are_whole(data.weight) else None
    for j in many:
        code = X[:, j].astype(int)
        X[np.bincount(code, repeats)[code] < _RARE_ROWS, j] = MISSING_LEVEL
    return X
