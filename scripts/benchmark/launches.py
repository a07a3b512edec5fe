"""Count the work that an H100 would be given, on a machine without one. It needs `jax[cuda13]`.

Each job runs on the CPU with the plan for a GPU, and every program that it calls is also compiled
for an H100. The figures are counts, not times, except for the host's own work between those calls.
"""

import gc
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any
from unittest.mock import patch

import h100
import jax
import joblib
import numpy as np
from cases import synthetic
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun
from jax.stages import Compiled
from jax.tree_util import PyTreeDef
from study import run_study
from timing import isolated, table

from jaxtrees import GradientBoostingClassifier, RandomForestClassifier
from jaxtrees.base import ops, runtime
from jaxtrees.base.kernels import CPU_OPTIONS, LOOP_MERGING, SKIP_PASSES, Kernel, Signature
from jaxtrees.batching import payoff


def _fit(model: Any) -> Callable[[], object]:
    X, y = synthetic(1_000_000, 28)
    return partial(model.fit, X[:1_000_000].astype(np.float32), y[:1_000_000])


#: Each makes its table, and returns the call that is counted.
JOBS: dict[str, Callable[[], Callable[[], object]]] = {
    "the variance study, `max_features=7`": lambda: partial(run_study, 7),
    "100 rounds of depth 6 on 1,000,000 × 28": lambda: _fit(
        GradientBoostingClassifier(max_depth=6)
    ),
    "100 trees on the same": lambda: _fit(RandomForestClassifier(random_state=0)),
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
    def of(cls, kernel: Kernel, signature: Signature, leaves: list[Any], number: int) -> Twins:
        """The `number`-th pair. Both follow the GPU's plan, with their own devices' operations."""

        def traced(platform: str) -> tuple[ClosedJaxpr, list[int], PyTreeDef]:
            flat, donated, structures = kernel.flattened(signature)
            with (
                patch.object(ops, "platform", lambda: platform),
                h100.counting_conditions(1000 * number),
            ):
                return jax.make_jaxpr(flat)(*leaves), donated, structures[0]

        (on_cpu, donated, results), (on_gpu, *_) = traced("cpu"), traced("gpu")
        gpu = h100.compiled(jaxpr_as_fun(on_gpu), on_gpu.in_avals, donated)
        options = CPU_OPTIONS | {SKIP_PASSES: LOOP_MERGING}
        cpu = jax.jit(jaxpr_as_fun(on_cpu), donate_argnums=donated, compiler_options=options)
        return cls(kernel.__name__, cpu, results, gpu)


class Recorder:
    """Stands in for the calls of kernels, and notes what crosses the bus."""

    def __init__(self) -> None:
        self.programs: dict[Signature, Twins] = {}
        self.totals, self.peak, self.seconds_in_kernels = Counter[str](), 0, 0.0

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
        # Tracing may call another kernel, whose time must not count twice.
        start = perf_counter() - self.seconds_in_kernels
        with jax.enable_x64():
            if signature not in self.programs:
                self.programs[signature] = Twins.of(kernel, signature, leaves, len(self.programs))
            twins = self.programs[signature]
            twins.calls += 1
            self._send(leaves)
            needs = twins.gpu.memory_analysis()
            added = (
                needs.temp_size_in_bytes + needs.output_size_in_bytes - needs.alias_size_in_bytes
            )
            self.peak = max(self.peak, sum(a.nbytes for a in jax.live_arrays()) + added)
            results = jax.block_until_ready(twins.run(*leaves))
        self.seconds_in_kernels = perf_counter() - start
        return twins.results.unflatten(results)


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
    call = JOBS[job]()
    # Neither JAX's start nor a collection of the libraries' objects is the job's work.
    jax.devices()
    gc.freeze()
    (recorder := Recorder()).install()
    with joblib.parallel_config(n_jobs=1):
        start = perf_counter()
        call()
        on_host = perf_counter() - start - recorder.seconds_in_kernels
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
        "seconds on one host thread": on_host,
        "float scatter-adds": totals["scatters"],
    }


def _rows() -> Iterator[dict[str, Any]]:
    return (isolated(_count, job) for job in JOBS)


def run(_: Path | None) -> None:
    if find_spec("jax_cuda13_plugin") is None:
        print("\nThe suite `launches` needs: pip install 'jax[cuda13]'")
    else:
        table("Counts for an H100, not times", _rows())
