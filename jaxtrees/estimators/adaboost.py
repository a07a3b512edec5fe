"""AdaBoost."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from jaxtyping import Float, Int, Shaped
from sklearn.utils.validation import check_is_fitted

from jaxtrees.base.read_only import read_only
from jaxtrees.base.runtime import platform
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
from jaxtrees.estimators.impurity import ImpurityModel
from jaxtrees.estimators.targets import check_weights
from jaxtrees.trees.convert import to_forest, to_nodes
from jaxtrees.trees.levels import list_levels

Votes = Float[np.ndarray, "rows classes"]
_MANY_LEVELS, _RARE_ROWS = 32, 5
_TREE_PARAMETERS = (
    "criterion",
    "max_depth",
    "max_features",
    "min_samples_split",
    "min_samples_leaf",
    "max_bins",
)


@dataclass(repr=False, eq=False)
class AdaBoostClassifier(AdaBoostParams, ImpurityModel, Classifying):
    """Discrete AdaBoost, and SAMME for more than two classes. By default its trees are stumps.

    A fitted model has each round's `estimator_errors_` ε and `alphas_`, ½ ln((1 - ε) / ε) for two
    classes. `estimator_weights_` are scikit-learn's, which are twice those.
    """

    #: A `DecisionTreeClassifier`, whose parameters then replace those of the same name here.
    estimator: Any = None
    _: KW_ONLY
    criterion: CriterionLike = "gini"
    categorical_features: Any = None
    n_jobs: int | None = None
    random_state: Any = None

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Boost until `n_estimators`, a perfect tree, or a tree that is no better than chance."""
        rates = learning_rates(self.learning_rate, self.n_estimators)
        data = self._learn(X, y, sample_weight, self.categorical_features)
        data = data._replace(X=_without_rare_levels(data, self.schema_.levels))
        settings = TreeSettings(**self._tree_parameters())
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
                order = rounds.leaf[:, : len(data.X)].argsort(1).ravel()
                forest = list_levels(forest, order, sets.codes, sets.traits.categorical)
            forests.append(to_forest(to_nodes(forest), sets.codes is not None))
            errors, votes = np.append(errors, rounds.error), np.append(votes, rounds.vote)
        # A tree at chance is dropped, unless it is the only one.
        kept = max(len(votes) - int(votes[-1] == 0), 1)
        self.estimator_errors_, self.estimator_weights_ = errors[:kept], votes[:kept]
        self.criterion_ = settings.criterion
        self.predictor_ = Predictor(join(forests), len(data.X)).part(range(kept))
        return self

    def _tree_parameters(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in _TREE_PARAMETERS}
        if self.estimator is None:
            return own
        if type(self.estimator).__name__ != "DecisionTreeClassifier":
            raise ValueError(f"estimator must be a DecisionTreeClassifier, not {self.estimator!r}.")
        given, defaults = self.estimator.get_params(), type(self.estimator)().get_params()
        for name in given.keys() - {*own, "random_state"}:
            if given[name] != defaults[name]:
                raise ValueError(f"AdaBoost does not take a tree's {name}.")
        return {name: given.get(name, value) for name, value in own.items()}

    @property
    def estimators_(self) -> list[DecisionTreeClassifier]:
        """Each round's tree."""
        check_is_fitted(self)
        # A file holds no `estimator`, only a stand-in for it.
        known = self.estimator is None or hasattr(self.estimator, "get_params")
        params = self._tree_parameters() if known else {}
        return views(self, DecisionTreeClassifier(**params))

    @property
    def alphas_(self) -> Float[np.ndarray, " rounds"]:
        """Half of each round's `estimator_weights_`."""
        return read_only(self.estimator_weights_ / 2)

    @property
    def feature_importances_(self) -> Float[np.ndarray, " features"]:
        """The trees' importances, weighted by their votes."""
        return self._shares @ self.importances_

    @cached_property
    def importances_(self) -> Float[np.ndarray, "rounds features"]:
        """Each tree's importances. They are measured on first use, and then kept."""
        return np.array([tree.feature_importances_ for tree in self.estimators_])

    def decision_function(self, X: Any) -> Float[np.ndarray, "rows *classes"]:
        """The margin of each class; for two classes, the second's less the first's."""
        return _decision(self._votes(self.encode(X)))

    def staged_decision_function(self, X: Any) -> Iterator[Float[np.ndarray, "rows *classes"]]:
        """`decision_function` after each round."""
        return map(_decision, self._staged_votes(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Votes]:
        """`predict_proba` after each round."""
        return map(probabilities, self._staged_votes(X))

    def staged_predict(self, X: Any) -> Iterator[Shaped[np.ndarray, " rows"]]:
        """`predict` after each round."""
        return (self.classes_[votes.argmax(1)] for votes in self._staged_votes(X))

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """Accuracy after each round."""
        y, weight = self.encode_targets(y, len(y)), check_weights(sample_weight, len(y))
        return (float(np.average(v.argmax(1) == y, weights=weight)) for v in self._staged_votes(X))

    def staged_sample_weights(
        self, X: Any, y: Any, sample_weight: Any = None
    ) -> Iterator[Float[np.ndarray, " rows"]]:
        """The weights that each round's tree was fitted with, given the training data again."""
        y, weight = self.encode_targets(y, len(y)), check_weights(sample_weight, len(y))
        weight = weight / weight.sum()
        for answer, vote in zip(self._answers(X), self.estimator_weights_, strict=True):
            yield weight
            weight = reweigh(weight, answer != y, vote)

    @property
    def _shares(self) -> Float[np.ndarray, " rounds"]:
        check_is_fitted(self)
        return self.estimator_weights_ / (self.estimator_weights_.sum() or 1)

    def _votes(self, X: Matrix) -> Votes:
        return self._group_means(X)[0]

    def tree_groups(self) -> list[Predictor]:
        return [self.predictor_.weighted_votes(self._shares)]

    def outputs_from(self, means: list[np.ndarray]) -> Votes:
        return probabilities(means[0])

    def _answers(self, X: Any) -> Iterator[Int[np.ndarray, " rows"]]:
        X = self.encode(X)
        return (tree for run in self.predictor_.values(X, self._threads) for tree in run.argmax(-1))

    def _staged_votes(self, X: Any) -> Iterator[Votes]:
        total: Any = 0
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
    # Whole weights act as repeated rows.
    repeats = None if (data.weight % 1).any() else data.weight
    for j in many:
        code = X[:, j].astype(int)
        X[np.bincount(code, repeats)[code] < _RARE_ROWS, j] = MISSING_LEVEL
    return X
