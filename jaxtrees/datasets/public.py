"""Public classification sets by name, from a folder of the user's or else from OpenML."""

from dataclasses import dataclass
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

import sklearn

from jaxtrees.datasets.files import File
from jaxtrees.datasets.tables import Bundled, Labelled


class Entry(NamedTuple):
    """Where one set is found."""

    file: str
    #: The target column in the file. OpenML's copy declares its own.
    target: str
    openml_id: int
    #: The features of OpenML's copy that the papers use.
    columns: slice = slice(None)


PUBLIC = {
    "breast_cancer_wisconsin": Entry("breast_cancer_wisconsin.csv", "Class", 15),
    "ionosphere": Entry("ionosphere.csv", "Class", 59),
    "letters": Entry("letters.parquet", "lettr", 6),
    "sonar": Entry("sonar.csv", "Class", 40),
    "spambase": Entry("spambase.parquet", "type", 44),
    "votes": Entry("votes.csv", "Class", 56),
    # The columns before these ten describe the speaker.
    "vowel": Entry("vowel.csv", "y", 307, slice(-10, None)),
}


@dataclass(frozen=True, kw_only=True)
class Public(Bundled):
    """One of `PUBLIC`."""

    #: The folder that holds the set's file. None downloads the set, which scikit-learn caches.
    folder: str | None = None

    @cached_property
    def table(self) -> Labelled:
        if self.name not in PUBLIC:
            raise ValueError(f"data.name must be one of {list(PUBLIC)}, not {self.name!r}.")
        entry = PUBLIC[self.name]
        return self._download(entry) if self.folder is None else self._read(entry)

    def _read(self, entry: Entry) -> Labelled:
        path = Path(str(self.folder)).expanduser() / entry.file
        if not path.is_file():
            raise ValueError(
                f"There is no {path}. Put it there, or set data.folder=null to use OpenML."
            )
        return File(name="file", path=str(path), target=entry.target, task="classification").table

    def _download(self, entry: Entry) -> Labelled:
        try:
            X, y = sklearn.datasets.fetch_openml(
                data_id=entry.openml_id, as_frame=True, return_X_y=True
            )
        except (OSError, ValueError, HTTPException) as error:
            raise ValueError(
                f"Cannot download {self.name} from OpenML ({error}). Set data.folder to a folder "
                f"that holds {entry.file}, with the target column {entry.target!r}."
            ) from error
        return Labelled.of(X.iloc[:, entry.columns], y, classify=True)
