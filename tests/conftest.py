import os
from pathlib import Path

import jax
import numpy as np
import pytest

jax.config.update("jax_numpy_rank_promotion", "raise")
# Workers and subprocesses share what they compile.
_cache = Path(__file__).parents[1] / ".pytest_cache" / "xla"
jax.config.update(
    "jax_compilation_cache_dir", os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(_cache))
)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

_lowered = []


def _record(event, duration, fun_name=None, **_):
    # Lowering happens whether or not the persistent cache then has the result.
    if event.endswith("jaxpr_to_mlir_module_duration"):
        _lowered.append(fun_name)


jax.monitoring.register_event_duration_secs_listener(_record)


@pytest.fixture
def compiled():
    """The names of the functions compiled since the list was last cleared."""
    _lowered.clear()
    return _lowered


@pytest.fixture
def rng():
    return np.random.default_rng(0)
