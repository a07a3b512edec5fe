"""What the command needs from a study."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from jaxtrees.datasets import Data
from jaxtrees.evaluation.estimates import Estimate
from jaxtrees.evaluation.models import Model

#: Is told how many steps are done, and of how many.
Progress = Callable[[int, int], None]


class Findings(list[dict[str, Any]]):
    """Result rows, with the values behind their error bars and any files."""

    def __init__(self, rows: list[dict[str, Any]], files: dict[str, Any] | None = None) -> None:
        #: A DataFrame or a fitted estimator for each file name.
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


class Study(Protocol):
    """A frozen dataclass whose fields are the keys of `conf/study/<name>.yaml`."""

    @property
    def name(self) -> str: ...

    def check(self, data: Data, model: Model) -> dict[str, Any]:
        """Raise a ValueError if the study cannot run. Return the model's parameters."""

    def run(
        self, data: Data, model: Model, seed: int = 0, progress: Progress = ...
    ) -> list[dict[str, Any]]:
        """Result rows of plain numbers and text. Captions show their `n_train`."""
