"""Time jaxtrees beside its peers, on all cores, and print Markdown tables.

    python scripts/benchmark [SUITE ...] [--data FOLDER]

docs/benchmarks.md says which files the folder may hold. Cases whose file is absent are skipped.
"""

import argparse
import importlib
import os
import platform
from importlib.metadata import version
from pathlib import Path

import joblib
from timing import device, isolated

SUITES = (
    *("forests", "study", "commands", "scaling", "analysis", "information", "boosting", "corners"),
    *("accuracy", "tables", "references", "unseen", "calibration", "files", "launches", "gpu"),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {SUITES}; default all")
    parser.add_argument("--data", type=Path, help="a folder of public data sets")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {sorted(unknown)[0]!r}; choose from {SUITES}")
    # Stored programs would hide compile time.
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    os.environ["JAXTREES_CACHE_DIR"] = "off"
    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "scikit-learn"))
    print(
        f"{joblib.cpu_count()} cores, device {isolated(device)}, "
        f"Python {platform.python_version()}, {versions}"
    )
    for suite in arguments.suites or SUITES:
        importlib.import_module(suite).run(arguments.data)


if __name__ == "__main__":
    main()
