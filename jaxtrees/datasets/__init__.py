"""Data for studies: generators with a known true function, named tables, and users' files."""

from jaxtrees.datasets.files import File
from jaxtrees.datasets.generators import Generated
from jaxtrees.datasets.public import Public
from jaxtrees.datasets.tables import Bundled, Labelled

Data = Generated | Bundled | File

__all__ = ["Bundled", "Data", "File", "Generated", "Labelled", "Public"]
