import sys

import pandas as pd
import pytest

from jaxtrees.cli import main
from jaxtrees.report import style


@pytest.fixture
def jaxtrees(tmp_path, monkeypatch):
    """Run the command in this process, in a scratch folder, and return its table."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(style.STYLE, "savefig.dpi", 30)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(command, out="out"):
        monkeypatch.setattr(sys, "argv", ["jaxtrees", *command.split(), f"out={out}"])
        main()
        return pd.read_csv(tmp_path / out / "results.csv", dtype={"model.max_features": str})

    return run
