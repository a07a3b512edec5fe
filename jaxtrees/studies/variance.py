"""Ensemble variance against tree correlation and tree count. docs/studies.md has the method."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxtrees.analysis.variance import floor_and_tree_variance
from jaxtrees.base.arguments import as_int
from jaxtrees.datasets import Data
from jaxtrees.evaluation.ensembles import Ensembles, ReplicateStudy
from jaxtrees.evaluation.estimates import Estimate, ratio
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Measure, Plot
from jaxtrees.evaluation.replicates import Target
from jaxtrees.evaluation.results import Results
from jaxtrees.evaluation.study import Findings, Overview, Progress, quiet
from jaxtrees.evaluation.summaries import Summary


class _Round(NamedTuple):
    """Unbiased estimates from one round, summed over classes and averaged over test points."""

    #: The variance between the round's forests, at each tree count.
    between: Float[np.ndarray, " *counts"]
    #: The squared distance from a forest to the target, at each tree count.
    error: Float[np.ndarray, " *counts"]
    #: The share of points that a classifier gets wrong, at each tree count.
    wrong: Float[np.ndarray, " *counts"]
    #: The variance between the trees of one forest. NaN for a model that is not a mean.
    within: Float[np.ndarray, " *rounds"]


@dataclass(frozen=True, kw_only=True)
class VarianceStudy(ReplicateStudy):
    """Estimate ρ, σ² and bias², and test the variance law on further, independent forests."""

    name: str = "variance"
    #: Training sets behind ρ and σ², rounded up to whole rounds.
    replicates: int = 200
    #: Further training sets, on which variance is measured. None takes a third, and at least 100
    #: or `replicates`, whichever is less.
    check_replicates: int | None = None

    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """One row per tree count, or per round of a staged model."""
        models = self._ensembles(data, model, seed)
        checks = self.check_replicates or max(self.replicates // 3, min(self.replicates, 100))
        main, extra = (-(-n // models.source.sets_per_round) for n in (self.replicates, checks))
        total, rounds = main + extra if models.members > 1 else main, []
        for result in models.rounds(total, seed, partial(_measure, models)):
            rounds.append(result)
            progress(len(rounds), total)
        return Findings(_rows(models, _Round(*map(np.array, zip(*rounds, strict=True))), main))

    @classmethod
    def overview(cls, results: Results) -> Overview:
        bias, bias_name = _bias(results)
        columns = {"rho": "ρ", "tree_variance": "σ²", "floor": "floor", bias: bias_name}
        columns |= {"variance": "variance", "variance_predicted": "by law", "mse": "mse"}
        return Overview(results.last_rows, columns)

    @classmethod
    def plots(cls, results: Results) -> Iterator[Plot]:
        table, (bias, bias_name) = results.table, _bias(results)
        errors = {bias_name: bias, "mean squared error": "mse"}
        yield Plot(
            name="variance_vs_trees",
            caption="The variance of a prediction between training sets, as trees are added.",
            x="n_trees",
            x_label="trees, B",
            y=[
                Measure("measured, on other forests", "variance", style="o"),
                Measure("the law, ρσ² + (1 − ρ)σ²/B", "variance_predicted", style="-"),
                Measure("its floor, ρσ²", "floor", style=":"),
            ],
            y_label="variance of the prediction",
            log=["x", "y"],
        )
        trees = {"correlation between trees, ρ": "rho", "variance of one tree, σ²": "tree_variance"}
        yield Plot(
            name="components",
            caption="The error of the whole ensemble, and the terms that make it up.",
            y=(trees if table["rho"].notna().any() else {"variance": "variance"}) | errors,
            table=results.last_rows,
        )
        share = "variance / σ²"
        yield Plot(
            name="variance_vs_rho",
            caption="A forest's variance against the correlation of its trees, at a few sizes.",
            x="rho",
            x_label="correlation between trees, ρ",
            y=[
                Measure("measured", "variance", style="o"),
                Measure("the law", "variance_predicted", style="_-"),
                Measure(
                    "measured",
                    "variance / tree_variance",
                    share,
                    "o",
                    "variance_se / tree_variance",
                ),
                Measure("the law", "variance_predicted / tree_variance", share, "_-"),
            ],
            y_label="variance of the forest",
            series="n_trees",
            sweep="along",
            rows=f"rho == rho and n_trees in [4, 10, 32, {table['n_trees'].max()}]",
        )
        yield Plot(
            name="bias_variance_by_round",
            caption="Variance, bias and error of a model that predicts in stages, by round.",
            x="n_trees",
            x_label="round",
            y={"variance": "variance"} | errors,
            table=table[table["floor"].isna() & table.index.duplicated(keep=False)],
            log=["x"],
        )

    def _fewest_replicates(self) -> int:
        as_int("study.replicates", self.replicates, 4)
        if self.check_replicates is not None:
            as_int("study.check_replicates", self.check_replicates, 4)
        return min(self.replicates, self.check_replicates or 100)


def _bias(results: Results) -> tuple[str, str]:
    """The column and its name. Only a generator's true function parts bias from noise."""
    known = results.table["bias2"].notna().all()
    return ("bias2", "bias²") if known else ("bias2_plus_noise", "bias² + noise")


def _measure(models: Ensembles, forests: list[Summary], target: Target) -> _Round:
    trees, points = models.members, len(target)
    means = np.stack([forest.means for forest in forests])
    spread = np.mean([forest.spread for forest in forests])
    return _Round(
        between=means.var(0, ddof=1).sum((1, 2)) / points,
        error=np.square(means - target).sum((0, 2, 3)) / (len(forests) * points),
        wrong=(np.stack([forest.classes for forest in forests]) != target.argmax(-1)).mean((0, 2)),
        within=np.asarray(spread * trees / (trees - 1) if trees > 1 else np.nan),
    )


def _rows(models: Ensembles, rounds: _Round, main: int) -> list[dict[str, Any]]:
    """The first `main` rounds give the law. The others check it, so the check is not circular."""
    source, trees, noise = models.source, models.members, models.source.noise
    is_main = np.arange(len(rounds.error)) < main
    between = np.where(is_main, rounds.between[:, -1], np.nan)
    floor, tree_variance = floor_and_tree_variance(between, rounds.within, trees)
    # A forest's expected squared error is the squared bias plus its variance.
    bias2, measured = rounds.error - rounds.between, rounds.between
    if trees > 1:
        # A mean has the bias of each of its members, and the whole forest measures it best.
        bias2[:], measured = bias2[:, -1:], np.where(is_main[:, None], np.nan, measured)
    return [
        {
            "n_trees": int(count),
            "n_train": source.shape[0],
            "n_test": source.n_test,
            "features_per_node": models.features_per_node,
            "rho": ratio(floor, tree_variance),
            "tree_variance": Estimate(tree_variance),
            "floor": Estimate(floor),
            "bias2": Estimate(bias2[:, i] * (np.nan if noise is None else 1)),
            "bias2_plus_noise": Estimate(bias2[:, i] + (noise or 0)),
            "variance": Estimate(measured[:, i]),
            "variance_predicted": Estimate(floor + rounds.within / count),
            "mse": Estimate(rounds.error[:, i] + (noise or 0)),
            **({"error_rate": Estimate(rounds.wrong[:, i])} if source.n_classes else {}),
        }
        for i, count in enumerate(models.counts)
    ]
