"""Any estimator with scikit-learn's interface, fitted to one training set after another."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from jaxtyping import Float, Shaped

from jaxtrees.analysis.decomposition import smoothed_log
from jaxtrees.batching.windows import Rows
from jaxtrees.estimators.forest import BaseForest
from jaxtrees.evaluation.fitting import fit_each, with_categories
from jaxtrees.evaluation.models import Estimator
from jaxtrees.evaluation.replicates import Source
from jaxtrees.evaluation.summaries import Counts, Measurer, Summary, summarise, tree_counts

Outputs = Float[np.ndarray, "points outputs"]


@dataclass(frozen=True)
class ExternalEnsembles:
    """A trial fit tells whether it predicts in stages, averages its `estimators_`, or neither."""

    source: Source
    estimator: Estimator
    features_per_node = np.nan

    @property
    def counts(self) -> Counts:
        """Tree counts, or the rounds of a staged model."""
        return tree_counts(self._form[1])

    @property
    def members(self) -> int:
        """How many predictions an ensemble averages. Stages are not averaged."""
        return self._form[1] if self._form[0] == "mean" else 1

    def rounds[T](
        self,
        rounds: int,
        seed: int,
        measure: Measurer[T],
        smoothing: float | None = None,
    ) -> Iterator[T]:
        """Measure the models of each round."""
        for index in range(rounds):
            X, y = self.source.arrays(range(index, index + 1))
            seeds = np.random.SeedSequence([seed, index, 1]).generate_state(len(X)).tolist()
            models, test = self._fit(X, y, seeds), self.source.test(index)
            yield measure(
                [self._summary(model, test.X, smoothing) for model in models], test.target
            )

    @cached_property
    def _form(self) -> tuple[Literal["staged", "mean", "single"], int]:
        X, y = self.source.arrays(range(1))
        model, X = next(self._fit(X, y, [0])), self.source.test(0).X
        last = deque(enumerate(self._stages(model, X), 1), maxlen=1)
        # A subclass may change `predict` and leave the stages as they were.
        if last and self._is_prediction(model, X, last[0][1]):
            # Another training set may stop later than this one did.
            limit = getattr(model, "n_estimators", None) or getattr(model, "max_iter", None)
            return "staged", max(last[0][0], limit or 0)
        if len(getattr(model, "estimators_", ())) > 1:
            try:
                mean = sum(self._parts(model, X)) / len(model.estimators_)
                if self._is_prediction(model, X, mean):
                    return "mean", len(model.estimators_)
            except AttributeError, IndexError, TypeError, ValueError:
                pass  # Its `estimators_` are not models of the target on these columns.
        return "single", 1

    def _fit(self, X: np.ndarray, y: np.ndarray, seeds: list[int]) -> Iterator[Estimator]:
        estimator = with_categories(self.estimator, self.source.schema)
        return fit_each(estimator, zip(X, y, strict=True), seeds)

    def _summary(self, model: Estimator, X: Rows, smoothing: float | None) -> Summary:
        predicted = np.ravel(model.predict(X)).astype(int) if self.source.n_classes else None
        return self._means(model, X, smoothing)._replace(predicted=predicted)

    def _means(self, model: Estimator, X: Rows, smoothing: float | None) -> Summary:
        form, counts = self._form[0], self.counts
        if form == "mean":
            whole = len(model.estimators_) == counts[-1]
            runs = (part[None] for part in self._parts(model, X))
            summary = next(summarise(runs, counts, smoothing)) if whole else None
            if summary is None or not self._is_prediction(model, X, summary.means[-1]):
                raise ValueError(
                    f"{type(model).__name__} is the mean of {counts[-1]} estimators_ on one "
                    "training set and not on another, so it has no ρ."
                )
            return summary
        means = np.empty((len(counts), *self._shape))
        stages = self._stages(model, X) if form == "staged" else [self._predict(model, X)]
        for stage, outputs in enumerate(stages, 1):
            # A model that stops early keeps its last prediction.
            means[counts >= stage] = outputs
        return Summary(means, 0.0, smoothed_log(means[-1], smoothing) if smoothing else None)

    @property
    def _shape(self) -> tuple[int, int]:
        return self.source.n_test, self.source.n_classes or 1

    def _is_prediction(self, model: Estimator, X: Rows, mean: Outputs | float) -> bool:
        expected = self._predict(model, X)
        # Some libraries predict in float32.
        return bool(np.abs(mean - expected).max() <= 1e-6 * np.abs(expected).max())

    def _stages(self, model: Estimator, X: Rows) -> Iterator[Outputs]:
        name = "staged_predict_proba" if self.source.n_classes else "staged_predict"
        # A forest's stages are its first trees, which are averaged and so have a ρ.
        staged = hasattr(model, name) and not isinstance(model, BaseForest)
        stages = getattr(model, name)(X) if staged else ()
        return (self._outputs(stage, getattr(model, "classes_", None)) for stage in stages)

    def _parts(self, model: Estimator, X: Rows) -> Iterator[Outputs]:
        members = model.estimators_
        columns = getattr(model, "estimators_features_", [slice(None)] * len(members))
        for member, own in zip(members, columns, strict=True):
            yield self._predict(member, X[:, own], getattr(model, "classes_", None))

    def _predict(
        self, model: Estimator, X: Rows, parent_classes: np.ndarray | None = None
    ) -> Outputs:
        """A member's classes are indices into its ensemble's."""
        if not self.source.n_classes:
            return self._outputs(model.predict(X), None)
        classes = np.asarray(model.classes_).astype(int)
        if hasattr(model, "predict_proba"):
            p = model.predict_proba(X)
        else:
            p = model.predict(X)[:, None] == classes
        return self._outputs(p, classes if parent_classes is None else parent_classes[classes])

    def _outputs(
        self, predicted: np.ndarray, classes: Shaped[np.ndarray, " seen"] | None
    ) -> Outputs:
        """A class that a training set lacks gets the probability 0."""
        out = np.zeros(self._shape)
        out[:, [0] if classes is None else classes] = np.reshape(predicted, (len(out), -1))
        return out
