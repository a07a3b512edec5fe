"""Which jobs of a comparison met the same splits, and how far apart they are."""

from itertools import combinations

import numpy as np
import pandas as pd
from jaxtyping import Float

from jaxtrees.datasets.generators import PROBLEMS
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.metrics import METRICS
from jaxtrees.evaluation.results import Results, data_caption, label

#: Keys that change a model's answers or speed, but not the splits or how they are scored.
_CONTENDING = (
    "case",
    "model",
    "device",
    "study.grid",
    "study.budget",
    "study.inner_folds",
    "study.tuning",
)
#: The columns of `differences` that its CSV file has.
PAIRED_COLUMNS = [
    "problem",
    "metric",
    "first",
    "second",
    "splits",
    "difference",
    "low",
    "high",
    "p_value",
]


def named(results: Results) -> pd.DataFrame:
    """The rows with their `problem`, `contender` and `score`."""
    table = results.table.reset_index(drop=True)
    keys = [key for key in results.swept if key != "seed"]
    own = [key for key in keys if key.startswith(_CONTENDING)]
    sources = [data_caption(table.loc[[row]], sizes=False) for row in table.index]
    problem = _names(table, pd.Series(sources), [key for key in keys if key not in own])
    classes = table.get("model._target_", table["model"]).astype(str).str.rsplit(".", n=1).str[-1]
    models = table["model"].mask(table["model"] == "external", classes)
    # A default that follows the task, as the criterion does, sets no model apart.
    contender = _names(table, table.get("case", models), own, within=problem)
    score = [table.at[row, metric] for row, metric in table["metric"].items()]
    return table.assign(problem=problem, contender=contender, score=score)


def _names(
    table: pd.DataFrame, heads: pd.Series, keys: list[str], within: pd.Series | None = None
) -> pd.Series:
    """Each head, with the keys that differ between the rows that share it."""
    names = heads.astype(object)
    for head, rows in table.groupby(heads):
        parts = rows[keys].map(repr).groupby(heads if within is None else within)
        varying = [key for key in keys if parts[key].nunique().max() > 1]
        if varying:
            names[rows.index] = [f"{head} ({label(row, varying)})" for _, row in rows.iterrows()]
    return names


def over_folds(values: pd.Series, rows: pd.DataFrame) -> tuple[float, float, float]:
    """`Estimate.interval` for values of some rows of cross-validation."""
    return fold_estimate(values, rows).interval


def fold_estimate(values: pd.Series, rows: pd.DataFrame) -> Estimate:
    """A table's folds overlap, and a generator's share no row."""
    overlap = 0 if is_generated(rows) else rows["n_test"].sum() / rows["n_train"].sum()
    return Estimate(_per_split(values, rows), overlap)


def is_generated(rows: pd.DataFrame) -> bool:
    """Whether all of these results are on data from generators."""
    return "data" in rows and bool(rows["data"].isin(PROBLEMS).all())


def _per_split(values: pd.Series, rows: pd.DataFrame) -> Float[np.ndarray, " splits"]:
    """Time-ordered folds are the same for every seed, so seeds add no splits there."""
    if "study.time" in rows and rows["study.time"].notna().all():
        values = values.groupby(rows["split"].to_numpy()).mean()
    return values.dropna().to_numpy(float)


def differences(table: pd.DataFrame) -> pd.DataFrame:
    """Each pair of contenders on each problem, over the folds that both have finished."""
    lines = []
    for problem, rows in table[table["part"] == "cv"].groupby("problem", sort=False):
        scores = rows.pivot(index=["seed", "split"], columns="contender", values="score")
        splits = rows.groupby(["seed", "split"]).first().reset_index()
        for first, second in combinations(rows["contender"].unique(), 2):
            gaps = scores[first] - scores[second]
            gap = fold_estimate(gaps, splits)
            (mean, half, p_value), count = gap.interval, len(gap.samples)
            pair = problem, rows["metric"].iloc[0], first, second, count
            lines.append((*pair, mean, mean - half, mean + half, p_value, gap.error, count))
    return pd.DataFrame(lines, columns=[*PAIRED_COLUMNS, "difference_se", "n_rounds"])


def mean_ranks(table: pd.DataFrame) -> pd.DataFrame:
    """1 is best. Only problems on which every contender has a score count."""
    folds = table[table["part"] == "cv"]
    signed = folds["score"] * folds["metric"].map(METRICS)
    means = signed.groupby([folds["problem"], folds["contender"]]).mean().unstack().dropna()
    # Rounding lets means that differ only by their order of summation tie.
    ranks = means.map(lambda mean: float(f"{mean:.12g}")).rank(axis=1, ascending=False).mean()
    columns = {"model": ranks.index, "mean_rank": ranks.to_numpy(), "problems": len(means)}
    return pd.DataFrame(columns).sort_values("mean_rank", kind="stable")
