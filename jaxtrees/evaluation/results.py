"""The result rows of a run's jobs as one table, and the words that tell its jobs apart."""

from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

#: A finished job, as its JSON file holds it.
Record = dict[str, Any]
#: Keys for which 1 is a count and 0.5 a share.
_COUNT_OR_SHARE = ("max_features", "max_samples", "min_samples_leaf", "min_samples_split")


class Results(NamedTuple):
    """The rows of some jobs of a run."""

    #: A column for each config key, then the study's own. The index is the job's number.
    table: pd.DataFrame
    #: The config keys that differ between jobs.
    swept: list[str]

    @classmethod
    def of(cls, records: list[Record]) -> Results:
        """A column that only some of the jobs have is blank for the others."""
        jobs = [record["job"] for record in records]
        # As objects, 1 and 1.0 stay apart: one feature, and all of them.
        configs = pd.DataFrame([record["config"] for record in records], jobs, dtype=object)
        rows = pd.concat([pd.DataFrame(r["rows"], [r["job"]] * len(r["rows"])) for r in records])
        values = configs.map(repr, na_action="ignore")
        # A key that only follows the data, as a default criterion does, sets no job apart.
        # Nor does one that an experiment's case sets.
        leading = [key for key in ("data", "case") if key in values]
        within = {**values.groupby(leading).nunique().max(), **values[leading].nunique()}
        # Between jobs of one model and study, a key that is null or absent does.
        kinds = [key for key in (*leading, "model", "study") if key in values]
        partly = values.groupby(kinds).nunique(dropna=False).max()
        swept = [k for k in values if max(within[k], partly.get(k, 0)) > 1]
        return cls(configs.join(rows), swept)

    @property
    def last_rows(self) -> pd.DataFrame:
        """Each job's last row. Of a curve over tree counts, that is the whole forest's."""
        return self.table.groupby(level=0).tail(1)

    def deciding_keys(self, without: tuple[str, ...] = ()) -> dict[str, int]:
        """The swept keys that tell jobs apart, each with its number of values.

        One that only follows others is left out, as `bootstrap` follows forests and extra trees.
        """
        values, counts, apart = self.last_rows[self.swept].map(repr), dict[str, int](), 1
        for key in (key for key in self.swept if key not in without):
            if (now := len(values[[*counts, key]].drop_duplicates())) > apart:
                counts[key], apart = values[key].nunique(), now
        return counts

    def is_quantity(self, key: str) -> bool:
        """Whether a key's values are numbers in one unit, and so can make an axis."""
        values = self.table[key]
        mixed = key.endswith(_COUNT_OR_SHARE) and values.map(type).nunique() > 1
        return is_numeric(values) and not mixed


def first_rows(table: pd.DataFrame, count: int, by: list[str] | None = None) -> pd.DataFrame:
    """Each job's first rows, or those with the highest values in the columns `by`."""
    ranked = table.sort_values(by, ascending=False, kind="stable") if by else table
    return ranked.groupby(level=0).head(count).sort_index(kind="stable")


def error_name(table: pd.DataFrame, for_classes: str = "error rate") -> str:
    """What the error columns of these rows hold."""
    names = {"classification": for_classes, "regression": "mean squared error"}
    return " or ".join(names[task] for task in table["task"].unique())


def is_numeric(values: Iterable[object]) -> bool:
    """Whether all of a key's values can lie on a number line."""
    return all(isinstance(v, Real) and not isinstance(v, bool) and v == v for v in values)


def short(key: str) -> str:
    """A config key without its group, unless it is the group."""
    return key.split(".", 1)[-1]


def label(row: pd.Series, keys: Iterable[str]) -> str:
    """Name a job by the values that set it apart."""
    return ", ".join(f"{short(key)} = {row[key]}" for key in keys if row[key] == row[key])


def data_caption(table: pd.DataFrame, sizes: bool = True) -> str:
    """The data sets and training sizes behind a figure."""
    paths = table.get("data.path", table["data"]).fillna(table["data"])
    names = ", ".join(dict.fromkeys(Path(str(path)).name for path in paths))
    counts = [f"{size:,.0f}" for size in sorted(set(table.get("n_train", ())))]
    rows = ", ".join(counts) if len(counts) <= 4 else f"{counts[0]} to {counts[-1]}"
    return f"{names}; training sets of {rows} rows" if sizes and counts else names
