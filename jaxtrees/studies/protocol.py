"""What the command needs from a study."""

from collections.abc import Callable
from typing import Any, Protocol

from jaxtrees.datasets import Data
from jaxtrees.studies.models import Model

#: Is told how many steps are done, and of how many.
Progress = Callable[[int, int], None]


class Findings(list[dict[str, Any]]):
    """Result rows that come with files. A study that has none returns a plain list."""

    def __init__(self, rows: list[dict[str, Any]], files: dict[str, Any]) -> None:
        super().__init__(rows)
        #: A DataFrame or a fitted estimator for each file name.
        self.files = files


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
