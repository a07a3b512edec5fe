"""Where and how kernels run: the device, host memory, and threads."""

import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from numbers import Integral

import jax
import joblib
import numpy as np
from numpy.typing import DTypeLike

from jaxtrees.base.context import wide_types
from jaxtrees.base.types import AnyArray

#: XLA shares a NumPy array on a CPU, instead of copying it, if it starts at a multiple of this.
ALIGNMENT = 64
#: The devices that have run a kernel since this was last cleared.
busy_devices: set[jax.Device] = set()

# glibc keeps freed memory for reuse only up to the size of the largest block that was ever freed.
# Freeing this untouched block raises that limit. Otherwise every kernel call would fault its
# buffers in anew, which takes a tenth of a study's time.
np.empty(31 * 2**20, np.uint8)


def default_device() -> jax.Device:
    """The device that `jax.default_device` names, or else the first."""
    device = jax.config.jax_default_device
    return jax.local_devices(backend=device)[0] if isinstance(device, str | None) else device


def platform() -> str:
    """The kind of the default device."""
    return default_device().platform


def device_memory() -> float:
    """The bytes that JAX may use on a local device. A CPU states no limit."""
    return (default_device().memory_stats() or {}).get("bytes_limit", np.inf)


def gpu_cells() -> int:
    """How many numbers an array may hold, so that a GPU has room for several such at a time."""
    return int(min(device_memory() / 128, 2**27))


def is_out_of_memory(error: jax.errors.JaxRuntimeError) -> bool:
    """Whether a smaller job could succeed."""
    return "RESOURCE_EXHAUSTED" in str(error)


def bucket(n: int, least: int = 1) -> int:
    """Round a size up to a power of two, so that nearby sizes share compiled code."""
    return max(1 << max(n - 1, 0).bit_length(), least)


def close_bucket(n: int) -> int:
    """Round a size up by at most a quarter, for jobs whose padding would outlast a compilation."""
    step = max(bucket(n) // 8, 1)
    return -(-n // step) * step


def to_device[T](arrays: T) -> T:
    """Move a pytree of arrays to the default device, at full precision."""
    with wide_types():
        return jax.device_put(arrays)


def resident[T](arrays: T) -> T:
    """Put arrays where many kernel calls can read them.

    On a CPU they stay as they are, since a kernel reads an aligned NumPy array in place.
    """
    return arrays if platform() == "cpu" else to_device(arrays)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that `to_device` need not copy on a CPU. Padding that is never touched costs no RAM."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + ALIGNMENT, np.uint8)
    skip = -raw.ctypes.data % ALIGNMENT
    return raw[skip : skip + size].view(dtype).reshape(shape)


def releasable_copy(a: np.ndarray) -> np.ndarray:
    """A copy whose memory goes back to the system when it is freed, which malloc's may not."""
    if a.nbytes < 2**19:
        return a.copy()
    pages = mmap.mmap(-1, a.nbytes, access=mmap.ACCESS_COPY)
    copy = np.frombuffer(pages, a.dtype).reshape(a.shape)
    copy[...] = a
    return copy


def padded(a: AnyArray, length: int, dtype: DTypeLike | None = None) -> np.ndarray:
    """A copy with zeros appended along the first axis."""
    out = aligned_zeros((length, *a.shape[1:]), dtype or a.dtype)
    out[: len(a)] = a
    return out


@cache
def _cores() -> int:
    return joblib.cpu_count()


def _limit(variable: str) -> int:
    """The cores, or fewer if this variable of the environment says so."""
    value = os.environ.get(variable, "")
    return min(int(value) or 1, _cores()) if value.isdecimal() else _cores()


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: -1 means every usable core, and -2 all but one.

    None is like -1, unless `joblib.parallel_config` gives a number, or `OMP_NUM_THREADS` a limit.
    joblib sets that in each of its workers, to their share of the cores.
    """
    cores = _limit("SLURM_CPUS_PER_TASK")
    if n_jobs is None:
        n_jobs = joblib.parallel.get_active_backend()[1]
    if n_jobs is None:
        return min(cores, _limit("OMP_NUM_THREADS"))
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    return int(n_jobs) if int(n_jobs) > 0 else max(cores + 1 + int(n_jobs), 1)


def device_threads(threads: int) -> int:
    """How many of these threads should call kernels.

    On a CPU all do, since each kernel keeps to one core. On a GPU two are enough to overlap its
    work with the host's.
    """
    return threads if platform() == "cpu" else min(threads, 2)


def map_threads[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map` on threads, in order. It runs only a little ahead, so memory and Ctrl-C stay prompt."""
    items = list(items)
    if threads == 1 or len(items) <= 1:
        yield from map(function, items)
        return
    device = jax.config.jax_default_device

    def call(item: T) -> R:
        with jax.default_device(device):
            return function(item)

    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(call, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
