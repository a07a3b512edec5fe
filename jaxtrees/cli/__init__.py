"""The `jaxtrees` command, and `run` for notebooks. Nothing outside this package imports Hydra."""

from jaxtrees.cli.command import main
from jaxtrees.cli.notebook import run

__all__ = ["main", "run"]
