"""The `jaxtrees` command. Nothing outside this package imports Hydra."""

from jaxtrees.cli.command import main

__all__ = ["main"]
