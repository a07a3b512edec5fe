"""Reduce result rows to the points that a figure shows, each with its 95% interval."""

import numpy as np
import pandas as pd

from jaxtrees.evaluation.estimates import Estimate, margin
from jaxtrees.evaluation.pairing import is_generated, over_folds
from jaxtrees.evaluation.plots import Plot

_PLACE = ["panel", "series", "x"]


def points_of(table: pd.DataFrame, plot: Plot) -> pd.DataFrame:
    """One row per `panel`, `series`, `x`, `measure` and `axis`, with its `value` and `margin`."""
    # A setting of null is a value like any other, though groupby would drop it.
    keys = {role: table[key].map(_or_null).to_numpy() for role, key in plot.keys.items()}
    table = (
        table.assign(**{"panel": "", "series": ""} | keys).infer_objects().reset_index(drop=True)
    )
    table = table.query(plot.rows) if plot.rows else table
    parts = []
    for name, value, axis, _, error in plot.measures:
        errors = table.eval(error) if error else table.get(f"{value}_se", np.nan)
        # An error that comes from no rounds of a study is taken as known.
        half = margin(errors, table["n_rounds"].fillna(np.inf) if "n_rounds" in table else np.inf)
        rows = table.assign(value=table.eval(value).astype(float), margin=half)
        rows = rows if plot.relative_to is None else _ratios(rows, plot.relative_to)
        rows = rows[np.isfinite(rows["value"])]
        if plot.sweep != "panels" and rows.duplicated(_PLACE).any():
            means = [(*place, *_mean(own)) for place, own in rows.groupby(_PLACE, sort=False)]
            rows = pd.DataFrame(means, columns=[*_PLACE, "value", "margin"])
        parts.append(rows[[*_PLACE, "value", "margin"]].assign(measure=name, axis=axis))
    return pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)


def _or_null(value: object) -> object:
    return "null" if pd.isna(value) else value


def _ratios(rows: pd.DataFrame, series: str) -> pd.DataFrame:
    """Divide each value by that of one series on the same data."""
    pairs = [rows[key] for key in ("panel", "x", "seed", "split") if key in rows]
    base = rows["value"].where(rows["series"] == series).groupby(pairs).transform("first")
    return rows.assign(value=rows["value"] / base, margin=np.nan)


def _mean(rows: pd.DataFrame) -> tuple[float, float]:
    """The mean of some folds or seeds, and half of its 95% interval."""
    if "part" in rows and (rows["part"] == "cv").all():
        return over_folds(rows["value"], rows)[:2]
    if rows["margin"].isna().any() or not rows["seed"].is_unique:
        return Estimate(rows["value"].to_numpy()).interval[:2]
    # The bars of a table's folds allow for another table too, of which more seeds tell nothing.
    seeds = 1 if "study.folds" in rows and not is_generated(rows) else len(rows)
    return rows["value"].mean(), float(np.sqrt(np.square(rows["margin"]).mean() / seeds))
