"""Error bars on one forest's predictions, and ρ at its training size. See docs/analysis.md."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from jaxtrees import analysis
from jaxtrees.analysis.jackknife import check_bootstrap
from jaxtrees.datasets import Data
from jaxtrees.evaluation.fold_forests import FoldForests, ForestStudy
from jaxtrees.evaluation.models import DEFAULT, Model
from jaxtrees.evaluation.plots import Measure, Plot
from jaxtrees.evaluation.results import Results, first_rows
from jaxtrees.evaluation.study import Findings, Overview, Progress, quiet

#: The trees must outnumber the training rows, so the forest grows with the square of the rows.
#: Unless it is told otherwise the study takes the first many, and refuses more than the second.
_USUAL_ROWS, _MOST_ROWS = 5000, 10_000


@dataclass(frozen=True, kw_only=True)
class UncertaintyStudy(ForestStudy):
    """Apply the infinitesimal jackknife to one bootstrap forest."""

    name: str = "uncertainty"
    #: One of this many folds of a table is held out, and the forest trains on the rest.
    folds: int = 10

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per test point. For a classifier it describes the point's true class."""
        forests = self._setup(data, model, seed)
        forest, train, (X, y) = next(forests.each(progress, 1))
        result = analysis.infinitesimal_jackknife(forest, *train, X)
        progress(1, 1)
        points = np.stack(result[:4], -1)
        if points.ndim == 3:
            true_class = (y[:, None] == forest.classes_)[..., None]
            points, y = (points * true_class).sum(1), np.ones(len(y))
        names = ("prediction", "jackknife_variance", "jackknife_unclipped", "monte_carlo_se")
        constants = forests.constants | {
            name: getattr(result, name)
            for name in ("rho", "floor", "tree_variance", "trees_needed")
        }
        rows = [
            constants | {"point": i, "target": float(y[i])} | dict(zip(names, point, strict=True))
            for i, point in enumerate(points)
        ]
        return Findings(rows)

    @classmethod
    def overview(cls, results: Results) -> Overview:
        columns = {"rho": "ρ", "floor": "floor", "tree_variance": "σ²"}
        return Overview(
            results.last_rows, columns | {"n_trees": "trees", "trees_needed": "trees needed"}
        )

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        table = results.table
        shown, regress = first_rows(table, 100), (table["task"] == "regression").all()
        few = (table["n_trees"] < table["trees_needed"]).any()
        warning = " There are too few trees, so the variances are mostly noise." if few else ""
        name = "prediction" if regress else "prediction (of the true class, in classification)"
        yield Plot(
            name="uncertainty",
            caption="Predictions at up to 100 test points. Their bars come from the jackknife's "
            f"variance, and leave out bias and noise.{warning}",
            x="target" if regress else "place",
            x_label="observed target" if regress else "test points, sorted",
            y=[Measure(name, "prediction", style="o", error="sqrt(jackknife_variance)")],
            sweep="panels",
            table=shown.assign(place=shown.groupby(level=0)["prediction"].rank("first").to_numpy()),
        )
        yield Plot(
            name="jackknife_variance",
            caption=f"The jackknife's variance at each test point.{warning}",
            kind="histogram",
            x="point",
            x_label="test points",
            y={"jackknife variance, unclipped": "jackknife_unclipped"},
            sweep="panels",
        )

    def _setup(self, data: Data, model: Model, seed: int) -> FoldForests:
        forests = super()._setup(data, model, seed)
        if model.params.get("n_estimators", DEFAULT) == DEFAULT:
            forests = _with_enough_trees(forests, data.n_train)
        weighted = getattr(forests.forest, "class_weight", None) is not None
        rows, trees = forests.constants["n_train"], forests.forest.n_estimators
        check_bootstrap(forests.resolved.sampler, rows, trees, weighted)
        return forests


def _with_enough_trees(forests: FoldForests, n_train: int | None) -> FoldForests:
    """As many trees as training rows, and up to five times as many where they are cheap."""
    train = [rows[: n_train or _USUAL_ROWS] for rows in forests.folds.train]
    rows = len(train[0])
    if rows > _MOST_ROWS:
        raise ValueError(
            f"The jackknife needs a tree for each of the {rows:,} training rows, which would take "
            f"too much memory. Set data.n_train to at most {_MOST_ROWS:,}, or model.n_estimators."
        )
    trees = max(rows, min(5 * rows, _USUAL_ROWS), 100)
    forest = clone(forests.forest).set_params(n_estimators=trees)
    return replace(forests, folds=forests.folds._replace(train=train), forest=forest)
