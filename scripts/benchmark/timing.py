"""Measure run time, compile time and peak memory, and print the results."""

import multiprocessing
import resource
import sys
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import jax
from joblib.externals.loky import get_reusable_executor

from jaxtrees.batching import payoff
from jaxtrees.evaluation.timing import Stopwatch

#: Bytes per unit of `ru_maxrss`.
RSS_UNIT = 1 if sys.platform == "darwin" else 1024
REPEATS = 20

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["jaxtrees", "sklearn.ensemble"])


class Timing(NamedTuple):
    #: The fastest call that compiled nothing.
    run: float
    #: Wall time spent tracing, lowering and compiling.
    compile: float
    #: The most memory that the process has held so far, in MB.
    peak: int
    result: Any


def measure(call: Callable[[], Any], seconds: float = 1.5) -> Timing:
    """Repeat a call until it has run for this long without compiling, or `REPEATS` times.

    It gets specialised programs at once. The `commands` suite times the general ones.
    """
    payoff.pays = lambda *_: True
    compiled, runs = [], []
    while not runs or (sum(runs) < seconds and len(runs) < REPEATS):
        watch, result = Stopwatch(), None  # The last result must not count towards the peak.
        with watch.running():
            result = jax.block_until_ready(call())
        if watch.compiling:
            compiled.append(watch.compiling)
        else:
            runs.append(watch.working)
        if len(compiled) > 3:
            raise RuntimeError("Every call compiled something.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT // 10**6
    return Timing(min(runs), float(sum(compiled)), peak, result)


def isolated[T](function: Callable[..., T], *args: Any) -> T:
    """Call in a new process, which has compiled nothing and shares no thread pool or GPU memory."""
    with ProcessPoolExecutor(1, _processes) as process:
        return process.submit(_call, function, *args).result()


def _call[T](function: Callable[..., T], *args: Any) -> T:
    warnings.simplefilter("ignore")
    try:
        return function(*args)
    finally:  # joblib's idle workers would keep the process alive for minutes.
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def device() -> str:
    """The kind of device that JAX picks."""
    return jax.devices()[0].device_kind


def table(title: str, rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Print rows as they arrive, under the first one's columns, and return them."""
    print(f"\n{title}\n")
    seen: list[dict[str, Any]] = []
    for row in rows:
        if not seen:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        seen.append(row)
        cells = (row.get(column, "") for column in seen[0])
        print(f"| {' | '.join(f'{c:.3g}' if isinstance(c, float) else str(c) for c in cells)} |")
        sys.stdout.flush()
    return seen


def race(
    job: str, entries: Iterable[str], time_one: Callable[..., Timing], *args: Any
) -> list[dict[str, Any]]:
    """A row for each entry, from `time_one(entry, *args)`, whose result is a score or None."""
    timings = {entry: isolated(time_one, entry, *args) for entry in entries}
    first = next(iter(timings.values())).run
    return [
        {
            "job": job if index == 0 else "",
            "run by": entry,
            "seconds": timing.run,
            "relative": timing.run / first,
            "compile": timing.compile or "",
            "peak MB": timing.peak,
            "score": "" if timing.result is None else f"{timing.result:.4g}",
        }
        for index, (entry, timing) in enumerate(timings.items())
    ]
