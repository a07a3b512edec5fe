"""Paired differences between the settings of a sweep, from the values of each round or fold."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.pairing import is_generated
from jaxtrees.evaluation.results import Results, data_caption, label
from jaxtrees.report.records import Record
from jaxtrees.studies import STUDIES

#: Jobs that differ in one of these keys have no rounds or folds in common.
_PROBLEM = ("data", "data.path", "data.sheet", "data.target", "data.task", "study.folds")
#: With more settings than this, each is compared only with the next.
_MOST_SETTINGS = 30

#: A metric, and the name of its row.
Measure = tuple[str, str]
#: For each measure and setting, the estimate of each seed.
Found = dict[Measure, dict[str, dict[int, Estimate]]]


def paired_differences(records: list[Record], swept: list[str]) -> pd.DataFrame:
    """`first` minus `second` for every number that has an error bar. Seeds add rounds."""
    problems = defaultdict(list)
    for record in records:
        config = _config(record, swept)
        name = data_caption(pd.DataFrame([record["config"]]))
        apart = label(config, [key for key in _PROBLEM[2:] if key in swept])
        problem = f"{name} ({apart})" if apart else name
        problems[record["config"].get("data.path"), problem].append(record)
    return pd.DataFrame(
        {"problem": problem, **line}
        for (_, problem), own in problems.items()
        for line in _lines(_by_setting(own, swept))
    )


def scope(results: Results, records: list[Record]) -> str:
    """What the error bars of these jobs cover, in words."""
    table = results.table
    if "part" not in table and not any(any(record.get("estimates", ())) for record in records):
        return ""
    if is_generated(table):
        text = "Error bars show how a number moves between seeds, each of which draws new data."
    elif "study.folds" in table:
        text = (
            "A table's folds overlap, so their error bars take Nadeau and Bengio's correction. "
            "They allow for another such table, so are wider than the spread between seeds."
        )
    else:
        text = (
            "Error bars show how a number moves between seeds, which draw other training sets, "
            "trees and test rows. They hold for this table, not for another sample like it."
        )
    if set(results.swept) - {"seed"}:
        text += (
            " To compare two settings, read their paired difference rather than their bars. From "
            "low to high is its 95% interval, which is not adjusted for the number of pairs."
        )
    return text


def _config(record: Record, keys: list[str]) -> pd.Series:
    return pd.Series(record["config"], dtype=object).reindex(keys)


def _by_setting(records: list[Record], swept: list[str]) -> Found:
    keys = [
        key
        for key in swept
        if key != "seed" and len({repr(record["config"].get(key)) for record in records}) > 1
    ]
    found: Found = defaultdict(lambda: defaultdict(dict))
    for record in records:
        setting, study = label(_config(record, keys), keys), STUDIES[record["config"]["study"]]
        rows = list(zip(record["rows"], record.get("estimates", ()), strict=False))
        for row, estimates in rows if study.row_key else rows[-1:]:
            for metric, (samples, overlap) in estimates.items():
                estimate = Estimate(np.array(samples, float), overlap)
                of = "" if metric in study.per_job else str(row.get(study.row_key, ""))
                if np.isfinite(estimate.error):
                    found[metric, of][setting][record["seed"]] = estimate
    return found


def _lines(found: Found) -> Iterator[dict[str, Any]]:
    named = any(of for _, of in found)
    for (metric, of), settings in found.items():
        many = len(settings) > _MOST_SETTINGS
        for first, second in pairwise(settings) if many else combinations(settings, 2):
            gap = _difference(settings[first], settings[second])
            mean, half, p_value = gap.interval
            yield {
                "metric": metric,
                **({"of": of} if named else {}),
                "first": first,
                "second": second,
                "rounds": len(gap.samples),
                "difference": mean,
                "low": mean - half,
                "high": mean + half,
                "p_value": p_value,
                "higher": "unclear" if abs(mean) <= half else "first" if mean > 0 else "second",
            }


def _difference(first: dict[int, Estimate], second: dict[int, Estimate]) -> Estimate:
    """Lay each side's seeds end to end, so that the same round of the same seed lines up."""
    sizes: dict[int, int] = {}
    for seed, estimate in (*first.items(), *second.items()):
        sizes[seed] = max(sizes.get(seed, 0), len(estimate.samples))

    def pooled(side: dict[int, Estimate]) -> Estimate:
        parts = {seed: np.full(size, np.nan) for seed, size in sizes.items()}
        for seed, estimate in side.items():
            parts[seed][: len(estimate.samples)] = estimate.samples
        return Estimate(np.concatenate(list(parts.values())), max(e.overlap for e in side.values()))

    return pooled(first).minus(pooled(second))
