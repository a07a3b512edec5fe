"""Count the work that an H100 would be given, on a machine without one. It needs `jax[cuda13]`.

Each job runs on the CPU with the plan for a GPU, and every program that it calls is also compiled
for an H100. The figures are counts, not times.
"""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h100
import jax
import numpy as np
from cases import synthetic
from jax.extend.core import jaxpr_as_fun
from jax.stages import Compiled
from study import run_study
from timing import isolated, table

import jaxtrees
from jaxtrees.base import runtime
from jaxtrees.base.kernels import Kernel, Signature
from jaxtrees.batching import payoff


def _table(rows: int = 1_000_000) -> tuple[np.ndarray, np.ndarray]:
    X, y = synthetic(rows, 28)
    return X[:rows].astype(np.float32), y[:rows]


FOREST, BOOSTING = jaxtrees.RandomForestClassifier, jaxtrees.GradientBoostingClassifier
JOBS: dict[str, Callable[[], object]] = {
    "10 trees on 50,000 × 28": lambda: FOREST(10, random_state=0).fit(*_table(50_000)),
    "100 rounds of depth 6 on 1,000,000 × 28": lambda: BOOSTING(max_depth=6).fit(*_table()),
    "100 trees on the same": lambda: FOREST(random_state=0).fit(*_table()),
    "the variance study, `max_features=7`": lambda: run_study(7),
}


@dataclass
class Twins:
    """One kernel's program for the CPU, and its twin for the H100."""

    name: str
    run: Callable[..., list[jax.Array]]
    results: Any
    gpu: Compiled
    calls: int = 0

    @classmethod
    def of(cls, kernel: Kernel, signature: Signature, leaves: list[Any]) -> Twins:
        flat, donated, structures = kernel.flattened(signature)
        traced = jax.make_jaxpr(flat)(*leaves)
        function = jaxpr_as_fun(traced)
        gpu = h100.compiled(function, traced.in_avals, donated)
        cpu = jax.jit(function, donate_argnums=donated)
        return cls(kernel.__name__, cpu, structures[0], gpu)


class Recorder:
    """Stands in for the calls of kernels, and notes what crosses the bus."""

    def __init__(self) -> None:
        self.programs: dict[Signature, Twins] = {}
        self.totals, self.peak, self._lock = Counter[str](), 0, threading.RLock()

    def install(self) -> None:
        asarray, device_put = np.asarray, jax.device_put

        def fetch(a: object, *args: Any, **kwargs: Any) -> np.ndarray:
            if isinstance(a, jax.Array):
                self.totals.update(fetched=a.nbytes, waits=1)
            return asarray(a, *args, **kwargs)

        def send(arrays: object, *args: Any, **kwargs: Any) -> object:
            self._send(jax.tree.leaves(arrays))
            return device_put(arrays, *args, **kwargs)

        np.asarray, jax.device_put = fetch, send
        Kernel.__call__ = lambda kernel, *args, **kwargs: self._call(kernel, args, kwargs)
        Kernel.prepare = lambda *_: None

    def _send(self, leaves: list[Any]) -> None:
        self.totals.update(sent=sum(a.nbytes for a in leaves if isinstance(a, np.ndarray)))

    def _call(self, kernel: Kernel, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
        signature, leaves = kernel._split(args, kwargs)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return kernel._function(*args, **kwargs)
        with jax.enable_x64():
            with self._lock:
                if signature not in self.programs:
                    self.programs[signature] = Twins.of(kernel, signature, leaves)
                twins = self.programs[signature]
                twins.calls += 1
                self._send(leaves)
                needs = twins.gpu.memory_analysis()
                added = needs.temp_size_in_bytes + needs.output_size_in_bytes
                held = sum(a.nbytes for a in jax.live_arrays())
                self.peak = max(self.peak, held + added - needs.alias_size_in_bytes)
            return twins.results.unflatten(jax.block_until_ready(twins.run(*leaves)))


def _plan_for_gpu() -> None:
    stand_ins = {"platform": lambda: "gpu", "device_memory": lambda: 0.75 * h100.MEMORY}
    for name, real in [(name, getattr(runtime, name)) for name in stand_ins]:
        for module in [m for key, m in sys.modules.items() if key.startswith("jaxtrees.")]:
            if vars(module).get(name) is real:
                setattr(module, name, stand_ins[name])
    payoff.pays = lambda *_: True


def _count(job: str) -> dict[str, Any]:
    jax.config.update("jax_platforms", "cpu")
    _plan_for_gpu()
    h100.count_conditions()
    (recorder := Recorder()).install()
    JOBS[job]()
    launches, totals = Counter[str](), recorder.totals
    for twins in recorder.programs.values():
        text = twins.gpu.as_text()
        counted = h100.counts(text, twins.calls)
        launches[twins.name] += counted.launches
        totals.update(waits=counted.waits, scatters=h100.float_scatter_adds(text))
    return {
        "job": job,
        "launches": f"{launches.total():,}",
        "most of them in": ", ".join(f"`{name}` {n:,}" for name, n in launches.most_common(3)),
        "waits": f"{totals['waits']:,}",
        "MB sent": round(totals["sent"] / 1e6),
        "MB fetched": round(totals["fetched"] / 1e6),
        "peak MB": round(recorder.peak / 1e6),
        "float scatter-adds": totals["scatters"],
    }


def _rows() -> Iterator[dict[str, Any]]:
    return (isolated(_count, job) for job in JOBS)


def run(_: Path | None) -> None:
    if find_spec("jax_cuda13_plugin") is None:
        print("\nThe suite `launches` needs: pip install 'jax[cuda13]'")
    else:
        table("Counts for an H100, not times", _rows())
