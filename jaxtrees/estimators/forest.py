"""Random forests and extra trees, which differ in how rows and thresholds are drawn."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import sklearn
from jaxtyping import Float, Int, Shaped
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from jaxtrees.analysis import bags
from jaxtrees.analysis.oob import accumulate
from jaxtrees.analysis.prefixes import prefix_means
from jaxtrees.base.arguments import as_int
from jaxtrees.base.types import ClassWeight, TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor
from jaxtrees.engine.criteria import Criterion
from jaxtrees.engine.sampling import Sampler
from jaxtrees.engine.settings import CriterionLike, ForestDefaults, TreeSettings
from jaxtrees.estimators.base import Classifying, Regressing, Training
from jaxtrees.estimators.binary_trees import BinaryTreeModel, PendingFit
from jaxtrees.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor, views
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.export import to_sklearn
from jaxtrees.estimators.single import PredictiveTree
from jaxtrees.trees.convert import to_nodes


@dataclass(repr=False, eq=False)
class BaseForest(BinaryTreeModel):
    """The mean of many trees.

    Parameters
    ----------
    n_estimators : int
        The number of trees.
    bootstrap : bool
        Whether each tree's rows are drawn with replacement.
    max_samples : int, float or None
        How many rows are drawn for each tree, as a count or a share. None draws as many as
        there are. Without `bootstrap`, they are drawn without replacement.
    sampler : callable or None
        Your own draw of rows, in place of `bootstrap` and `max_samples`: a JAX function from
        `(key, y)` to how often each row enters the tree.
    oob_score : bool or callable
        Whether `fit` scores each row with the trees that left it out. True measures accuracy
        or R², and a function is called as `metric(y_true, y_pred)`.

    Attributes
    ----------
    estimators_ : list of DecisionTreeClassifier or DecisionTreeRegressor
        The trees, as read-only views of the forest.
    oob_score_ : float
        The score of the out-of-bag predictions. Only set with `oob_score`.
    bags_ : dict
        The seed, the sampling rule and a checksum of the data, from which `jaxtrees.analysis`
        draws each tree's rows again.
    """

    splitter: ClassVar[str] = TreeSettings.splitter

    n_estimators: int = 100
    _: KW_ONLY
    max_bins: int | None = TreeSettings.max_bins
    bootstrap: bool = ForestDefaults.bootstrap
    max_samples: int | float | None = None
    sampler: Sampler | None = None
    oob_score: bool | Callable[[np.ndarray, np.ndarray], float] = False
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
        """Tell whether each tree casts one whole vote, rather than adding its probabilities.

        Returns
        -------
        bool
            True for a classifier with `voting="hard"`.
        """
        voting = getattr(self, "voting", "soft")
        if voting not in ("soft", "hard"):
            raise ValueError(f"voting must be 'soft' or 'hard', not {voting!r}.")
        return voting == "hard"

    def voters(self) -> Predictor:
        """Give the trees whose mean is the prediction. A hook for `jaxtrees.analysis`.

        Returns
        -------
        Predictor
            The trees. Under hard voting, each leaf holds one whole vote for its likeliest class.
        """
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

    @documented
    def staged_predict(self, X: TableLike) -> Iterator[Shaped[np.ndarray, " rows"]]:
        """Give the result of `predict` as trees are added, in one pass over them.

        Yields
        ------
        ndarray of shape (n_rows,)
            The prediction of the first tree, of the first two, and so on.
        """
        for mean in self._staged(X):
            yield self.classes_[mean.argmax(1)] if is_classifier(self) else mean

    def _staged(self, X: TableLike) -> Iterator[Float[np.ndarray, "rows *classes"]]:
        return prefix_means(self.voters(), self.encode_rows(X), self._threads)

    @property
    def estimators_(self) -> list[PredictiveTree]:
        """Each tree as an estimator of its own, which shares the forest's memory."""
        kind = DecisionTreeClassifier if is_classifier(self) else DecisionTreeRegressor
        return views(
            self, lambda: kind(**{name: getattr(self, name) for name in kind().get_params()})
        )

    @documented
    def predict_trees(self, X: TableLike) -> Float[np.ndarray, "trees rows *classes"]:
        """Predict with each tree on its own.

        Returns
        -------
        ndarray of shape (n_trees, n_rows) or (n_trees, n_rows, n_classes)
            Targets, or class probabilities in the order of `classes_`.
        """
        matrix = self.encode_rows(X)
        return np.concatenate(list(self.predictor_.values(matrix, self._threads)))

    @documented
    def apply(self, X: TableLike) -> Int[np.ndarray, "rows trees"]:
        """Find the leaf that each row reaches in each tree.

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
            Positions in each tree's `tree_`.
        """
        matrix, numbers = self.encode_rows(X), []
        for part in self.predictor_.parts():
            nodes = to_nodes(part.forest)
            first = np.asarray(part.forest.bounds)[:-1, None]
            slot = np.concatenate(list(part.leaves(matrix, self._threads))) + first
            numbers.append(np.flatnonzero(nodes.is_leaf)[slot] - nodes.roots[:, None])
        return np.concatenate(numbers).T

    @documented
    def decision_path(self, X: TableLike) -> tuple[sparse.csr_matrix, Int[np.ndarray, " trees+1"]]:
        """Find the nodes that each row passes in each tree.

        Returns
        -------
        indicator : sparse matrix of shape (n_rows, n_nodes)
            1 where a row passes a node. The trees lie side by side.
        starts : ndarray of shape (n_trees + 1,)
            The column at which each tree starts, and then the number of columns.
        """
        paths = [tree.decision_path(X) for tree in self.estimators_]
        return sparse.hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    def to_sklearn(self) -> BaseEstimator:
        """Copy the forest into scikit-learn's own class, for tools such as SHAP.

        Every column must be numeric, and voting must be soft.

        Returns
        -------
        sklearn.base.BaseEstimator
            A fitted forest of the same name, with the same trees. It compares features in float32.
        """
        if self.votes_hard():
            raise ValueError("scikit-learn's forests cannot vote hard. Set voting='soft' first.")
        family = "RandomForest" if self.splitter == "best" else "ExtraTrees"
        role = "Classifier" if is_classifier(self) else "Regressor"
        return to_sklearn(self, f"sklearn.ensemble:{family}{role}")


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestClassifier(BaseForest, Classifying):
    """Breiman's random forest for classification.

    Each tree grows on a bootstrap sample, and each node chooses among a few random features. The
    forest averages the trees' class probabilities. The defaults are scikit-learn's, but thresholds
    are sought among `max_bins` bins, and all cores are used.

    Parameters
    ----------
    voting : "soft" or "hard"
        Whether the trees' probabilities are averaged, or each tree casts one whole vote.

    Attributes
    ----------
    oob_decision_function_ : ndarray of shape (n_rows, n_classes)
        Each training row's class probabilities from the trees that left it out, or NaN if none
        did. Only set with `oob_score`.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier
    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> RandomForestClassifier(random_state=0).fit(X, y).predict([[0.2], [2.9]]).tolist()
    ['low', 'high']
    """

    criterion: CriterionLike = "gini"
    max_features: int | float | str | None = ForestDefaults.max_features
    class_weight: ClassWeight = None
    voting: str = "soft"

    @documented
    def staged_predict_proba(self, X: TableLike) -> Iterator[Float[np.ndarray, "rows classes"]]:
        """Give the result of `predict_proba` as trees are added, in one pass over them.

        Yields
        ------
        ndarray of shape (n_rows, n_classes)
            The probabilities from the first tree, from the first two, and so on.
        """
        return self._staged(X)


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class RandomForestRegressor(BaseForest, Regressing):
    """Breiman's random forest for one numeric target.

    Each tree grows on a bootstrap sample, and the forest averages their predictions. The defaults
    are scikit-learn's, but thresholds are sought among `max_bins` bins, and all cores are used.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_rows,)
        Each training row's prediction by the trees that left it out, or NaN if none did. Only
        set with `oob_score`.

    Examples
    --------
    >>> from jaxtrees import RandomForestRegressor
    >>> X, y = [[x] for x in range(20)], [1] * 10 + [5] * 10
    >>> RandomForestRegressor(random_state=0).fit(X, y).predict([[2], [17]]).round(1).tolist()
    [1.0, 5.0]
    """

    criterion: str | Criterion = "squared_error"
    max_features: int | float | str | None = 1.0


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesClassifier(RandomForestClassifier):
    """Extremely randomised trees for classification (Geurts, Ernst and Wehenkel 2006).

    A forest in which each node draws one random threshold per feature, and takes the best of these.
    By default every tree sees all rows, so `oob_score` needs `bootstrap` or `max_samples`.

    Examples
    --------
    >>> from jaxtrees import ExtraTreesClassifier
    >>> X, y = [[0], [1], [2], [3]], ["low", "low", "high", "high"]
    >>> ExtraTreesClassifier(random_state=0).fit(X, y).predict([[0.2], [2.9]]).tolist()
    ['low', 'high']
    """

    splitter: ClassVar[str] = "random"
    bootstrap: bool = False


@documented
@dataclass(repr=False, eq=False, kw_only=True)
class ExtraTreesRegressor(RandomForestRegressor):
    """Extremely randomised trees for one numeric target (Geurts, Ernst and Wehenkel 2006).

    A forest in which each node draws one random threshold per feature, and takes the best of these.
    By default every tree sees all rows, so `oob_score` needs `bootstrap` or `max_samples`.

    Examples
    --------
    >>> from jaxtrees import ExtraTreesRegressor
    >>> X, y = [[0], [1], [2], [3]], [1, 1, 5, 5]
    >>> ExtraTreesRegressor(random_state=0).fit(X, y).predict([[0], [3]]).round(1).tolist()
    [1.0, 5.0]
    """

    splitter: ClassVar[str] = "random"
    bootstrap: bool = False
