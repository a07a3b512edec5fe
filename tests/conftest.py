import gc
import os
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxtrees.base import kernels, runtime, store
from jaxtrees.batching import payoff

jax.config.update("jax_numpy_rank_promotion", "raise")
# Workers and subprocesses share what they compile. JAX's own cache serves `functional`.
_cache = Path(__file__).parents[1] / ".pytest_cache"
os.environ.setdefault(store.VARIABLE, str(_cache))
_xla = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(_cache / "xla"))
jax.config.update("jax_compilation_cache_dir", _xla)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The tests come back to more programs than a user's process does.
kernels.LOADED *= 2

_prepared = []


def _record(event, duration, fun_name=None, **_):
    if event.endswith("jaxpr_to_mlir_module_duration"):
        _prepared.append(fun_name)


jax.monitoring.register_event_duration_secs_listener(_record)


def pytest_collection_finish():
    """Spare the garbage collector from searching the imported libraries again and again."""
    gc.freeze()


@pytest.fixture
def compiled(monkeypatch):
    """The functions that were traced, or loaded from the store, since this list was cleared."""
    load = store.load
    monkeypatch.setattr(store, "load", lambda *args: _prepared.append("load") or load(*args))
    _prepared.clear()
    return _prepared


@pytest.fixture(autouse=True)
def use_programs(monkeypatch):
    """Choose "general" or "specialised" programs, which would otherwise depend on the clock.

    Tests get general ones wherever those exist. "timed" restores the product's own choice.
    """
    timed = payoff.Payoff.specialised

    def use(kind):
        chosen = timed if kind == "timed" else property(lambda _: kind == "specialised")
        monkeypatch.setattr(payoff.Payoff, "specialised", chosen)

    use("general")
    return use


@pytest.fixture
def plan_for_gpu(monkeypatch):
    """From this call on, plan as for a GPU. The kernels still run on this machine's device."""

    def switch():
        real = runtime.platform
        for name, module in list(sys.modules.items()):
            if name.startswith("jaxtrees.") and vars(module).get("platform") is real:
                monkeypatch.setattr(module, "platform", lambda: "gpu")

    return switch


@pytest.fixture
def rng():
    return np.random.default_rng(0)
