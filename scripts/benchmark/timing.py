"""Measure run time apart from compile time, and print the results."""

import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax

_compiling: list[tuple[float, float]] = []


def _record(event: str, start: float, end: float, **_: Any) -> None:
    if event.startswith("/jax/core/compile/"):
        _compiling.append((start, end))


jax.monitoring.register_event_time_span_listener(_record)


class Timing(NamedTuple):
    #: The fastest call that compiled nothing.
    run: float
    #: Wall time spent tracing, lowering and compiling.
    compile: float
    result: Any


def measure(call: Callable[[], Any], repeats: int = 3) -> Timing:
    """Call until `repeats` calls have run without compiling. Work on a device is awaited."""
    compiled, runs = 0.0, []
    for _ in range(repeats + 2):
        _compiling.clear()
        start = time.perf_counter()
        result = jax.block_until_ready(call())
        if not _compiling:
            runs.append(time.perf_counter() - start)
        compiled += _covered(_compiling)
        if len(runs) == repeats:
            break
    if not runs:
        raise RuntimeError("Every call compiled something.")
    return Timing(min(runs), compiled, result)


def _covered(spans: list[tuple[float, float]]) -> float:
    """Spans nest, and overlap across threads."""
    total, reached = 0.0, 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def table(title: str, rows: Iterable[dict[str, Any]]) -> None:
    """Print rows as they arrive. Floats get three significant digits."""
    print(f"\n{title}\n")
    for index, row in enumerate(rows):
        if index == 0:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        cells = (f"{v:.3g}" if isinstance(v, float) else str(v) for v in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)
