"""What every estimator shares: reading tables, labels and weights."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from jaxtyping import Float, Shaped
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxtrees.base.arguments import as_int
from jaxtrees.base.deferred import as_pandas, is_pandas
from jaxtrees.base.runtime import thread_count
from jaxtrees.base.sparse_rows import stays_sparse
from jaxtrees.base.types import ColumnChoice, TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor
from jaxtrees.columns import Schema
from jaxtrees.columns.schema import as_table
from jaxtrees.estimators import targets
from jaxtrees.estimators.docstrings import documented
from jaxtrees.estimators.stored_form import StoredEstimator

if TYPE_CHECKING:
    import matplotlib.axes

#: An alias is evaluated lazily, so a signature that names it can be read without matplotlib.
type Axes = matplotlib.axes.Axes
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


def all_or_nothing[Fit: Callable[..., object]](fit: Fit) -> Fit:
    """Start a fit from a clean slate, and if it fails, leave the earlier model as it was."""

    @wraps(fit)
    def guarded(self: object, *args: object, **kwargs: object) -> object:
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
    """An estimator that takes raw tables, and predicts through trees.

    Attributes
    ----------
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names. Only set for a DataFrame whose column names are all text.
    schema_ : Schema
        Each column's name, kind and levels, by which later tables are checked and encoded.
    predictor_ : Predictor
        The trees, in the compact form that predicts. Its layout is internal.
    """

    predictor_: Predictor
    schema_: Schema
    #: Whether its fit takes `SparseRows` in place of a matrix.
    _fits_sparse = False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _learn_features(self, X: TableLike, categorical: ColumnChoice | None) -> Matrix:
        """Record the training table's columns, and return it encoded."""
        if self._fits_sparse and categorical is None and stays_sparse(X):
            validate_data(self, X, skip_check_array=True)
            self.schema_ = Schema.of_names(cast(Matrix, X))
            return cast(Matrix, self.schema_.encode_sparse(X))
        table = as_table(X := as_pandas(X))
        validate_data(self, table, skip_check_array=True)
        self.schema_, matrix = Schema.learn(table, categorical)
        self.schema_ = replace(self.schema_, from_frame=is_pandas(X))
        return matrix

    def _learn(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None,
        categorical: ColumnChoice | None,
    ) -> Training:
        """Record the columns and classes of the training data, and return it encoded."""
        matrix, n_classes = self._learn_features(X, categorical), None
        weight = targets.check_weights(sample_weight, len(matrix))
        if is_classifier(self):
            self.classes_, target = targets.encode_labels(y, len(matrix))
            self.n_classes_ = n_classes = len(self.classes_)
            class_weight = getattr(self, "class_weight", None)
            weight = targets.with_class_weights(weight, class_weight, self.classes_, target)
        else:
            target = targets.as_numbers(y, len(matrix))
        self.n_outputs_, kept = 1, np.flatnonzero(weight)
        if len(kept) < len(matrix):
            matrix, target, weight = matrix[kept], target[kept], weight[kept]
        return Training(matrix, target, weight, kept, n_classes)

    @documented
    def encode(self, X: TableLike) -> Matrix:
        """Turn a table into the matrix of numbers that the trees read.

        The prediction methods call this themselves, and so does `jaxtrees.analysis`.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Numbers as they are, dates as microseconds, and categories as the codes of their levels.
        """
        check_is_fitted(self)
        return self._encode(X)

    def _encode(self, X: TableLike) -> Matrix:
        """`encode`, for use during a fit."""
        table = as_table(X := as_pandas(X))
        validate_data(self, table, skip_check_array=True, reset=False)
        self.schema_.check_names(X)
        return self.schema_.encode(table)

    @documented
    def encode_rows(self, X: TableLike) -> Matrix:
        """Like `encode`, but a large sparse matrix stays sparse. A hook for `jaxtrees.analysis`.

        Returns
        -------
        array-like of shape (n_rows, n_features)
            It has a length and a shape, gives rows by index, and NumPy can make it an array.
        """
        check_is_fitted(self)
        if not (stays_sparse(X) and self.schema_.are_numbers.all()):
            return self.encode(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return cast(Matrix, self.schema_.encode_sparse(X))

    @documented
    def encode_targets(self, y: VectorLike, rows: int) -> Shaped[np.ndarray, " rows"]:
        """Turn labels or targets into the numbers that the trees were fitted to.

        Parameters
        ----------
        rows : int
            How many entries y must have.

        Returns
        -------
        ndarray of shape (n_rows,)
            Floats, or for a classifier indices into `classes_`, with -1 for an unknown class.
        """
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
        """Group the trees by the mean that they contribute to. A hook for `jaxtrees.analysis`.

        A model predicts by averaging each group, and passing the means to `outputs_from`.

        Returns
        -------
        list of Predictor
            One group, except in gradient boosting, which has one for each raw score.
        """
        return [self.predictor_]

    @documented
    def outputs_from(self, means: list[np.ndarray]) -> Float[np.ndarray, "rows *classes"]:
        """Turn the mean of each of `tree_groups` into predictions. A hook for `jaxtrees.analysis`.

        Parameters
        ----------
        means : list of ndarray
            For each group, its trees' mean prediction of each row.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            Predicted targets, or class probabilities.
        """
        return means[0]

    @documented
    def plot_boundary(
        self,
        X: TableLike,
        y: VectorLike | None = None,
        *,
        features: Sequence[int | str] = (0, 1),
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the predictions over two numeric features.

        The plot spans their range in X. Other features are held at their median or commonest level.

        Parameters
        ----------
        y : array-like of shape (n_rows,)
            Labels or targets. If given, the rows are drawn as points in their colours.
        features : pair of int or str
            The positions or names of the two features.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.
        """
        from jaxtrees.trees.drawing import plot_boundary

        matrix, columns = self.encode(X), self.schema_.columns
        numeric = {
            key: j for j, c in enumerate(columns) if c.kind == "number" for key in (j, c.name)
        }
        places = [numeric[feature] for feature in features if feature in numeric]
        if not len(features) == len(set(places)) == 2:
            raise ValueError(f"features must name two numeric columns, not {features!r}.")
        target = None if y is None else self.encode_targets(y, len(matrix))
        classes = getattr(self, "classes_", None)
        return plot_boundary(self._outputs, self.schema_, classes, matrix, target, places, ax)

    @property
    def _threads(self) -> int:
        return thread_count(getattr(self, "n_jobs", None))

    def _seed(self) -> int:
        state = getattr(self, "random_state", 0)
        if isinstance(state, int | np.integer):
            return as_int("random_state", state, 0, 2**32 - 1)
        return int(check_random_state(state).randint(2**32, dtype=np.uint32))


class Classifying(ClassifierMixin, TableModel):
    """Predicts the class with the highest probability.

    Parameters
    ----------
    criterion : str, callable or Criterion
        The impurity that splits lower: "gini", "entropy", "log_loss" (the same as entropy) or
        "misclassification". Or your own: a JAX function from class proportions
        `[..., classes]` to `[...]`, or a `Criterion`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_classes_ : int
        The number of classes.
    n_outputs_ : int
        The number of targets, which is always 1.
    """

    @documented
    def predict_proba(self, X: TableLike) -> Float[np.ndarray, "rows classes"]:
        """Predict the probability of each class.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Probabilities in the order of `classes_`.
        """
        return self._outputs(self.encode_rows(X))

    @documented
    def predict_log_proba(self, X: TableLike) -> Float[np.ndarray, "rows classes"]:
        """Predict the natural logarithm of the probability of each class.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            Logarithms in the order of `classes_`, with `-inf` for a probability of 0.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @documented
    def predict(self, X: TableLike) -> Shaped[np.ndarray, " rows"]:
        """Predict the likeliest class.

        Returns
        -------
        ndarray of shape (n_rows,)
            A label from `classes_` for each row.
        """
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    @documented
    def score(self, X: TableLike, y: VectorLike, sample_weight: VectorLike | None = None) -> float:
        """Measure the accuracy.

        Returns
        -------
        float
            The weighted share of rows that are predicted correctly.
        """
        likeliest = self.predict_proba(X).argmax(1)
        right = likeliest == self.encode_targets(y, len(likeliest))
        return float(np.average(right, weights=targets.check_weights(sample_weight, len(right))))


class Regressing(RegressorMixin, TableModel):
    """Predicts one number per row.

    Parameters
    ----------
    criterion : "squared_error" or Criterion
        The error that splits lower.

    Attributes
    ----------
    n_outputs_ : int
        The number of targets, which is always 1.
    """

    @documented
    def predict(self, X: TableLike) -> Float[np.ndarray, " rows"]:
        """Predict the target.

        Returns
        -------
        ndarray of shape (n_rows,)
            A number for each row.
        """
        return self._outputs(self.encode_rows(X))
