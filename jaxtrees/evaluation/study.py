"""What a study declares: its keys, its rows, its plots and its overview."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import pandas as pd

from jaxtrees.datasets import Data
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.models import Model
from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results

#: Is told how many steps are done, and of how many.
Progress = Callable[[int, int], None]


def quiet(done: int, steps: int) -> None:
    """A `Progress` that shows nothing."""


class Findings(list[dict[str, Any]]):
    """Result rows, with the values behind their error bars and any files."""

    def __init__(self, rows: list[dict[str, Any]], files: dict[str, Any] | None = None) -> None:
        #: A DataFrame, a `SpooledTable` or a fitted estimator for each file name.
        self.files = files or {}
        #: The columns of each row that have an error bar.
        self.estimates = [
            {name: value for name, value in row.items() if isinstance(value, Estimate)}
            for row in rows
        ]
        super().__init__(dict(_columns(row)) for row in rows)


def _columns(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    rounds = set()
    for name, value in row.items():
        if isinstance(value, Estimate):
            yield from [(name, value.mean), (f"{name}_se", value.error)]
            rounds.add(len(value.counted))
        else:
            yield name, value
    if rounds:
        yield "n_rounds", min(rounds - {0}, default=0)


class Overview(NamedTuple):
    """The few rows and columns that sum a run up, in the terminal and on the page."""

    rows: pd.DataFrame
    #: Each column with its heading.
    columns: dict[str, str]
    #: How many of those columns name a row, and so are repeated if the table must be continued.
    names: int = 0
    #: Whether the swept keys go before them.
    swept: bool = True


@dataclass(frozen=True, kw_only=True)
class Study(ABC):
    """A study's fields are its keys. The class methods see the results of all its jobs in a run."""

    #: The column that tells a job's rows apart when jobs are compared. Without one, they are
    #: compared by their last rows.
    row_key: ClassVar[str | None] = None
    #: The columns with an error bar that describe the whole job, and are the same in each row.
    per_job: ClassVar[tuple[str, ...]] = ()

    name: str

    @abstractmethod
    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. Return the model's parameters."""

    @abstractmethod
    def run(self, data: Data, model: Model, seed: int = 0, progress: Progress = quiet) -> Findings:
        """The result rows of one job. Captions show their `n_train`."""

    @classmethod
    @abstractmethod
    def overview(cls, results: Results) -> Overview:
        """The table that sums the jobs up."""

    @classmethod
    def plots(cls, results: Results) -> Iterable[Plot]:
        """The figures. One that has nothing to show is left out."""
        return ()

    @classmethod
    def tables(cls, results: Results) -> dict[str, pd.DataFrame]:
        """Further tables of numbers, by their file names."""
        return {}
