"""The benchmark's suite for a GPU runs here at small sizes, so that it works when one is there."""

import subprocess
import sys
from pathlib import Path

#: One process and general programs spare most of the compilation.
_SMALL = """
import timing
from jaxtrees.batching import payoff
timing.isolated = lambda function, *args: function(*args)
payoff.Payoff.specialised = False
import agreement, gpu, study
study.TREES, study.POINTS, timing.REPEATS = 4, 20, 1
agreement.MODELS = {name: agreement.MODELS[name] for name in ("forest", "boosting")}
gpu.run(None, rows=200, sets=12)
"""


def test_the_suite_checks_trees_and_times_every_job():
    folder = Path(__file__).parents[1] / "scripts" / "benchmark"
    done = subprocess.run(
        [sys.executable, "-c", _SMALL], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    for model in ("forest", "boosting"):
        assert f"| {model} | 200 | 30 | 30 | 0 | True |" in done.stdout
    for job in (
        "`max_features=49`",
        "fully grown",
        "depth 16",
        "synthetic, 200 × 28",
        "64 × 200 × 10",
    ):
        assert f"| {job} | " in done.stdout
