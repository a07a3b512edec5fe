"""Forests: presets of one grower that differ in how rows and thresholds are drawn."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import sklearn
from jaxtyping import Float, Int, Shaped
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtrees.analysis import bags
from jaxtrees.analysis.oob import accumulate
from jaxtrees.analysis.prefixes import prefix_means
from jaxtrees.base.arguments import as_int
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor
from jaxtrees.engine.criteria import Criterion, Impurity
from jaxtrees.engine.sampling import Sampler
from jaxtrees.engine.settings import ForestDefaults, TreeSettings
from jaxtrees.estimators.base import Classifying, Regressing, Training
from jaxtrees.estimators.binary_trees import BinaryTreeModel, PendingFit
from jaxtrees.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor, views
from jaxtrees.estimators.export import to_sklearn
from jaxtrees.trees.convert import to_nodes


@dataclass(repr=False, eq=False)
class BaseForest(BinaryTreeModel):
    """The mean of many trees."""

    splitter: ClassVar[str] = TreeSettings.splitter

    n_estimators: int = 100
    _: KW_ONLY
    max_bins: int | None = TreeSettings.max_bins
    bootstrap: bool = ForestDefaults.bootstrap
    max_samples: int | float | None = None
    sampler: Sampler | None = None
    oob_score: bool | Callable[[Any, Any], float] = False
    n_jobs: int | None = None

    def _start_fit(self, X: TableLike, y: VectorLike, weight: VectorLike | None) -> PendingFit:
        as_int("n_estimators", self.n_estimators, 1)
        if not (isinstance(self.oob_score, bool | np.bool_) or callable(self.oob_score)):
            raise ValueError(f"oob_score must be True, False or a metric, not {self.oob_score!r}.")
        self.votes_hard()  # A wrong `voting` fails now, not at the first prediction.
        fit = super()._start_fit(X, y, weight)
        data, sampler = fit.data, fit.resolved.sampler
        if self.oob_score:
            bags.check_leaves_rows_out(sampler, len(data.y))
            sampler = bags.scoring_every_row(sampler, fit.weight)

        def finish() -> None:
            self.bags_ = bags.record(
                sampler, fit.seed, data.X, data.y, fit.weight, data.position, len(np.asarray(y))
            )
            if self.oob_score:
                self._score_out_of_bag(bags.Bags.of(self, X, y), data)

        return fit._replace(resolved=fit.resolved._replace(sampler=sampler), finish=finish)

    def votes_hard(self) -> bool:
        """Whether each tree casts one whole vote, rather than adding its probabilities."""
        voting = getattr(self, "voting", "soft")
        if voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard', not {voting!r}.")
        return voting == "hard"

    def voters(self) -> Predictor:
        """The trees whose mean is the forest's prediction."""
        check_is_fitted(self)
        return self.predictor_.votes if self.votes_hard() else self.predictor_

    def tree_groups(self) -> list[Predictor]:
        return [self.voters()]

    def _score_out_of_bag(self, drawn: bags.Bags, data: Training) -> None:
        result = accumulate(drawn, self.voters())
        scored = result.n_trees[data.position] > 0
        if not scored.all():
            warnings.warn(
                f"{(~scored).sum()} of {len(scored)} rows were in every tree's bag. Their "
                "out-of-bag predictions are NaN, and oob_score_ leaves them out. Grow more trees.",
                stacklevel=6,
            )
        truth, answer = data.y[scored], result.prediction[data.position[scored]]
        if is_classifier(self):
            self.oob_decision_function_, metric = result.prediction, sklearn.metrics.accuracy_score
            truth, answer = self.classes_[truth], self.classes_[answer.argmax(1)]
        else:
            self.oob_prediction_, metric = result.prediction, sklearn.metrics.r2_score
        self.oob_score_ = (self.oob_score if callable(self.oob_score) else metric)(truth, answer)

    def staged_predict(self, X: Any) -> Iterator[Shaped[np.ndarray, " rows"]]:
        """The prediction of the first tree, of the first two, and so on, in one pass."""
        for mean in self._staged(X):
            yield self.classes_[mean.argmax(1)] if is_classifier(self) else mean

    def _staged(self, X: Any) -> Iterator[Float[np.ndarray, "rows *classes"]]:
        return prefix_means(self.voters(), self.encode(X), self._threads)

    @property
    def estimators_(self) -> list[Any]:
        """Each tree as an estimator of its own, which shares the forest's memory."""
        check_is_fitted(self)
        kind = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        return views(self, kind(**{name: getattr(self, name) for name in kind().get_params()}))

    def predict_trees(self, X: Any) -> Float[np.ndarray, "trees rows *classes"]:
        """Each tree's own prediction: targets, or class probabilities in `classes_` order."""
        X = self.encode(X)
        return np.concatenate(list(self.predictor_.values(X, self._threads)))

    def apply(self, X: Any) -> Int[np.ndarray, "rows trees"]:
        """The leaf that each row reaches in each tree, as a node of that tree's `tree_`."""
        X, numbers = self.encode(X), []
        for part in self.predictor_.parts():
            nodes = to_nodes(part.forest)
            first = np.asarray(part.forest.bounds)[:-1, None]
            slot = np.concatenate(list(part.leaves(X, self._threads))) + first
            numbers.append(
                np.flatnonzero(nodes.is_leaf)[slot] - np.flatnonzero(nodes.parent < 0)[:, None]
            )
        return np.concatenate(numbers).T

    def decision_path(self, X: Any) -> tuple[sparse.csr_matrix, Int[np.ndarray, " trees+1"]]:
        """The trees' `decision_path`s side by side, and the column at which each starts."""
        paths = [tree.decision_path(X) for tree in self.estimators_]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def to_sklearn(self) -> Any:
        """A fitted scikit-learn forest with the same trees. Every column must be numeric."""
        if self.votes_hard():
            raise ValueError("scikit-learn's forests cannot vote hard. Set voting='soft' first.")
        family = "RandomForest" if self.splitter == "best" else "ExtraTrees"
        role = "Classifier" if is_classifier(self) else "Regressor"
        return to_sklearn(self, f"sklearn.ensemble:{family}{role}", self.estimators_)


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(BaseForest, Classifying):
    """Breiman's random forest, with scikit-learn's parameters and defaults.

    It also takes `max_bins`, `feature_weights`, a `sampler`, a function as `criterion`, and
    `voting="hard"`. `n_jobs=None` uses every core.

    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[0.2], [2.9]]).tolist()
    ['low', 'high']
    """

    criterion: str | Impurity | Criterion = "gini"
    max_features: int | float | str | None = ForestDefaults.max_features
    class_weight: dict[Any, float] | str | None = None
    voting: str = "soft"

    def staged_predict_proba(self, X: Any) -> Iterator[Float[np.ndarray, "rows classes"]]:
        """The probabilities from the first tree, from the first two, and so on, in one pass."""
        return self._staged(X)


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(BaseForest, Regressing):
    """A random forest for one numeric target. See `RandomForestClassifier`."""

    criterion: str | Criterion = "squared_error"
    max_features: int | float | str | None = 1.0


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesClassifier(RandomForestClassifier):
    """Extremely randomised trees (Geurts, Ernst and Wehenkel 2006): all rows, random thresholds."""

    splitter: ClassVar[str] = "random"
    bootstrap: bool = False


@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesRegressor(RandomForestRegressor):
    """Extremely randomised trees for one numeric target."""

    splitter: ClassVar[str] = "random"
    bootstrap: bool = False
