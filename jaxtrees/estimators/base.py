"""What every estimator shares: reading tables, labels and weights."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, NamedTuple, cast

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxtrees.base.arguments import as_int
from jaxtrees.base.deferred import is_pandas
from jaxtrees.base.runtime import thread_count
from jaxtrees.batching.predictor import Predictor
from jaxtrees.columns import Schema
from jaxtrees.columns.schema import as_table
from jaxtrees.estimators import targets
from jaxtrees.estimators.stored_form import StoredEstimator

Matrix = Float[np.ndarray, "rows features"]


class Training(NamedTuple):
    """The encoded rows that have a positive weight."""

    X: Matrix
    #: Indices into `classes_`, or floats.
    y: Shaped[np.ndarray, " rows"]
    weight: Float[np.ndarray, " rows"]
    #: Where these rows are in the user's table.
    position: Shaped[np.ndarray, " rows"]
    n_classes: int | None


def all_or_nothing[Fit: Callable[..., Any]](fit: Fit) -> Fit:
    """Start a fit from a clean slate, and if it fails, leave the earlier model as it was."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        for name in [name for name in before if name.endswith("_")]:
            delattr(self, name)
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


class TableModel(StoredEstimator):
    """An estimator that takes raw tables, and predicts through trees."""

    predictor_: Predictor
    schema_: Schema

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _learn_features(self, X: Any, categorical: Any) -> Matrix:
        table = as_table(X)
        validate_data(self, table, skip_check_array=True)
        self.schema_, matrix = Schema.learn(table, categorical)
        self.schema_ = replace(self.schema_, from_frame=is_pandas(X))
        return matrix

    def _learn(self, X: Any, y: Any, sample_weight: Any, categorical: Any) -> Training:
        X, n_classes = self._learn_features(X, categorical), None
        weight = targets.check_weights(sample_weight, len(X))
        if is_classifier(self):
            self.classes_, y = targets.encode_labels(y, len(X))
            self.n_classes_ = n_classes = len(self.classes_)
            class_weight = getattr(self, "class_weight", None)
            weight = targets.with_class_weights(weight, class_weight, self.classes_, y)
        else:
            y = targets.as_numbers(y, len(X))
        self.n_outputs_, kept = 1, np.flatnonzero(weight)
        if len(kept) < len(X):
            X, y, weight = X[kept], y[kept], weight[kept]
        return Training(X, y, weight, kept, n_classes)

    def encode(self, X: Any) -> Matrix:
        """X as the trees see it, after checking that it has the columns of the training table."""
        check_is_fitted(self)
        return self._encode(X)

    def _encode(self, X: Any) -> Matrix:
        table = as_table(X)
        validate_data(self, table, skip_check_array=True, reset=False)
        self.schema_.check_names(X)
        return self.schema_.encode(table)

    def encode_targets(self, y: Any, rows: int) -> Shaped[np.ndarray, " rows"]:
        """y as floats, or as indices into `classes_` with -1 for a class that training lacked."""
        if not is_classifier(self):
            return targets.as_numbers(y, rows)
        seen, index = targets.encode_labels(y, rows)
        place = {label: i for i, label in enumerate(self.classes_.tolist())}
        known = np.array([place.get(label, -1) for label in seen.tolist()])
        if (known < 0).all():
            raise ValueError(f"y holds {seen[0]!r}, and none of the classes {list(place)[:10]}.")
        return known[index]

    def _outputs(self, X: Matrix) -> Float[np.ndarray, "rows *classes"]:
        """Predicted targets or class probabilities, for encoded rows."""
        return self.outputs_from(self._group_means(X))

    def _group_means(self, X: Matrix) -> list[np.ndarray]:
        return [part.mean(X, self._threads) for part in self.tree_groups()]

    def tree_groups(self) -> list[Predictor]:
        """The sets of trees whose means decide the prediction."""
        return [self.predictor_]

    def outputs_from(self, means: list[np.ndarray]) -> Float[np.ndarray, "rows *classes"]:
        """Targets or class probabilities, from the mean of each of `tree_groups`."""
        return means[0]

    def plot_boundary(
        self, X: Any, y: Any = None, *, features: Any = (0, 1), ax: Any = None
    ) -> Any:
        """Draw the predictions over two numeric features, named or numbered, and return the axes.

        Other features are held at their median or commonest level in X. With y, the rows are shown.
        """
        from jaxtrees.trees.drawing import plot_boundary

        X, columns = self.encode(X), self.schema_.columns
        numeric = {
            key: j for j, c in enumerate(columns) if c.kind == "number" for key in (j, c.name)
        }
        places = [numeric[feature] for feature in features if feature in numeric]
        if not len(features) == len(set(places)) == 2:
            raise ValueError(f"features must name two numeric columns, not {features!r}.")
        y = None if y is None else self.encode_targets(y, len(X))
        classes = getattr(self, "classes_", None)
        return plot_boundary(self._outputs, self.schema_, classes, X, y, places, ax)

    @property
    def _threads(self) -> int:
        return thread_count(getattr(self, "n_jobs", None))

    def _seed(self) -> int:
        state = getattr(self, "random_state", 0)
        if isinstance(state, int | np.integer):
            return as_int("random_state", state, 0, 2**32 - 1)
        return int(check_random_state(state).randint(2**32, dtype=np.uint32))


class Classifying(ClassifierMixin, TableModel):
    """Predicts the class with the highest probability."""

    def predict_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """The probability of each class, in `classes_` order."""
        return self._outputs(self.encode(X))

    def predict_log_proba(self, X: Any) -> Float[np.ndarray, "rows classes"]:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Shaped[np.ndarray, " rows"]:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        likeliest = self.predict_proba(X).argmax(1)
        right = likeliest == self.encode_targets(y, len(likeliest))
        return float(np.average(right, weights=targets.check_weights(sample_weight, len(right))))


class Regressing(RegressorMixin, TableModel):
    """Predicts one number per row."""

    def predict(self, X: Any) -> Float[np.ndarray, " rows"]:
        """The predicted target of each row."""
        return self._outputs(self.encode(X))
