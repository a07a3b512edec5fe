"""Kernels: JAX functions that the host calls, each compiled once per signature and then kept."""

import inspect
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import update_wrapper
from itertools import chain, count
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Sharding
from jax.stages import Compiled, Lowered
from jax.tree_util import PyTreeDef

from jaxtrees.base import identity, store
from jaxtrees.base.context import wide_types
from jaxtrees.base.runtime import busy_devices, default_device, map_threads
from jaxtrees.base.store import Program

#: XLA's option that lists the passes to skip. It ignores a name that it does not know.
SKIP_PASSES = "xla_disable_hlo_passes"
#: XLA's options on a CPU. Each kernel fills in the passes that it skips.
CPU_OPTIONS: dict[str, int | str] = {
    "xla_cpu_prefer_vector_width": 512,
    SKIP_PASSES: "",
    # Keep YNNPACK out. It sums only large arrays, and rounds them unlike XLA's own code.
    "xla_cpu_experimental_ynn_fusion_type": "",
}
#: XLA's options on a GPU. Autotuning compiles and times variants of a kernel, and the one that
#: happens to win may sum floats in another order.
GPU_OPTIONS: dict[str, int | str] = {"xla_gpu_autotune_level": 0}
#: XLA's pass that spreads a loop over threads. With a kernel on every core, they only contend.
THREADING = "cpu-parallel-task-assigner"
#: XLA's pass that merges a whole `while_loop` into one kernel, where reductions do not vectorise.
LOOP_MERGING = "small-while-loop-hoisting"
#: The programs that stay loaded have at most this `size` in all, or about 9,000 memory maps. A
#: Linux process that passes 65,530 of those crashes.
LOADED = 100_000
#: Added to each program's `size`, for what even the smallest one takes.
_LEAST_SIZE = 500
#: The `jax.monitoring` event with which a compilation starts.
COMPILING = "/jaxtrees/compiling"
#: The `jax.monitoring` time span in which a program is loaded, or traced and compiled.
PREPARING = "/jaxtrees/compile/prepare"

#: The programs in memory, by signature and device. The one that was used last is at the end.
_loaded: OrderedDict[Hashable, Program] = OrderedDict()
#: For each program that some thread is preparing, an event that is set once it has stopped.
_preparing: dict[Hashable, threading.Event] = {}
_lock = threading.Lock()
_thread = threading.local()


#: An array's shape, its type, whether that is weak, and its devices if it is pinned to them.
type _ArrayType = tuple[tuple[int, ...], np.dtype, bool, Sharding | None]


class Signature(NamedTuple):
    """All that decides which program serves a call."""

    function: Callable[..., object]
    static: tuple[tuple[str, Hashable], ...]
    #: The other arguments: their names or positions, their pytree, and each leaf's type.
    names: tuple[str | int, ...]
    structure: PyTreeDef
    types: tuple[type | _ArrayType, ...]
    settings: tuple[Hashable, ...]


class Kernel[**P, R]:
    """Like `jax.jit` with 64-bit types, but its programs outlive the process in the store."""

    def __init__(
        self,
        function: Callable[P, R],
        static: tuple[str, ...],
        without: tuple[str, ...],
        donate: str | None,
    ) -> None:
        self._function, self._static = function, static
        self._without, self._donate = without, donate
        self._names = inspect.getfullargspec(function).args
        update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        signature, leaves = self._split(args, kwargs)
        with wide_types():
            if jax.config.jax_disable_jit or any(isinstance(a, jax.core.Tracer) for a in leaves):
                return self._function(*args, **kwargs)
            program = self._program(signature, leaves)
            return program.results.unflatten(program.executable(*leaves))

    def prepare(self, *args: object) -> None:
        """Load or compile the program for such a call."""
        with wide_types():
            self._program(*self._split(args, {}))

    def is_loaded(self, *args: object) -> bool:
        """Whether such a call would start at once."""
        return (self._split(args, {})[0], default_device()) in _loaded

    def _split(
        self, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> tuple[Signature, list[object]]:
        """The signature of a call, and the arrays and numbers that its program is run on."""
        given: dict[Any, Any] = dict(zip(chain(self._names, count()), args, strict=False)) | kwargs
        static = tuple([(name, given.pop(name)) for name in self._static if name in given])
        leaves, structure = jax.tree_util.tree_flatten(list(given.values()))
        types = tuple([_type_of(leaf) for leaf in leaves])
        parts = static, tuple(given), structure, types, identity.settings()
        return Signature(self._function, *parts), leaves

    def _program(self, signature: Signature, leaves: list[object]) -> Program:
        """The loaded program. If several threads lack it, one prepares it and the others wait."""
        key = signature, default_device()
        busy_devices.add(key[1])
        while True:
            with _lock:
                if (program := _loaded.get(key)) is not None:
                    _loaded.move_to_end(key)
                    return program
                new_event = threading.Event()
                stopped = _preparing.setdefault(key, new_event)
            if stopped is not new_event:
                with _waiting():
                    stopped.wait()
                continue
            try:
                with _waiting():
                    program = self._prepare(signature, leaves)
                with _lock:
                    _loaded[key] = program
                    while len(_loaded) > 1 and sum(p.size for p in _loaded.values()) > LOADED:
                        _loaded.popitem(last=False)
                return program
            finally:
                _preparing.pop(key).set()

    def _prepare(self, signature: Signature, leaves: list[object]) -> Program:
        """Load the program from the store, or else compile it and store it."""
        device = default_device()
        by_call = identity.key_of_call(signature, device)
        if by_call and (program := store.load(by_call, device.platform)):
            return program
        # The traced code is a second key, and the only one if the call holds a user's function.
        lowered, results = self._lower(signature, leaves)
        options = dict(GPU_OPTIONS) if device.platform == "gpu" else {}
        if device.platform == "cpu":
            options = CPU_OPTIONS | {SKIP_PASSES: ",".join(self._without)}
        code = lowered.as_text()
        whole = f"{signature.types} {_arguments_read(lowered)} {results} {code}"
        by_code = identity.key_of_code(whole, options, device)
        if by_code and (program := store.load(by_code, device.platform)):
            if by_call:
                store.copy(by_code, by_call)
            return program._replace(results=results)
        keys = [key for key in (by_call, by_code) if key and store.folder()]
        if keys:
            # An executable from JAX's own disk cache is saved without its code (jax 0.12). Naming
            # a pass that does not exist changes nothing, except that such a cache cannot match.
            options[SKIP_PASSES] = f"{options.get(SKIP_PASSES, '')},{uuid.uuid4().hex}"
        jax.monitoring.record_event(COMPILING, kernel=self._function.__name__)
        program = Program(_compile(lowered, options), results, code.count("\n") + _LEAST_SIZE)
        store.save(keys, program)
        return program

    def _lower(self, signature: Signature, leaves: list[object]) -> tuple[Lowered, PyTreeDef]:
        """Trace the function on flat arguments. Also return the pytree that its results form."""
        flat, donated, structures = self.flattened(signature)
        jitted = jax.jit(flat, donate_argnums=donated)
        return jitted.lower(*map(_outline, leaves)), structures[0]

    def flattened(
        self, signature: Signature
    ) -> tuple[Callable[..., list[object]], list[int], list[PyTreeDef]]:
        """The function on flat arguments, and the places of those that it may overwrite.

        Tracing it adds the pytree of its results to the last list.
        """
        structures = []

        # JAX keeps a trace as long as its function lives, so each gets a function of its own.
        def flat(*leaves: object) -> list[object]:
            given = zip(signature.names, signature.structure.unflatten(leaves), strict=True)
            named: dict[Any, Any] = dict(chain(signature.static, given))
            order = [*self._names, *range(len(named))]
            positional = [named.pop(name) for name in order if name in named]
            results, structure = jax.tree.flatten(self._function(*positional, **named))
            structures.append(structure)
            return results

        flat.__name__ = self._function.__name__
        parts = zip(signature.names, signature.structure.children(), strict=True)
        owners = [name for name, part in parts for _ in range(part.num_leaves)]
        donated = [place for place, name in enumerate(owners) if name == self._donate]
        return flat, donated, structures


def kernel[**P, R](
    *static: str, without: tuple[str, ...] = (), donate: str | None = None
) -> Callable[[Callable[P, R]], Kernel[P, R]]:
    """A decorator that makes a `Kernel`, with the named arguments compiled in.

    On a CPU it uses wide vectors, and skips the XLA passes named in `without`. The result may take
    over the memory of the argument named in `donate`.
    """
    return lambda function: Kernel(function, static, without, donate)


def prepare_together(calls: Sequence[tuple[Kernel, tuple[object, ...]]]) -> None:
    """Load or compile the programs of several calls at once, so that tracing overlaps compiling."""
    absent = [(kernel, args) for kernel, args in calls if not kernel.is_loaded(*args)]
    if len(absent) > 1:
        with _waiting():
            list(map_threads(lambda call: call[0].prepare(*call[1]), absent, len(absent)))


@contextmanager
def _waiting() -> Iterator[None]:
    """Count the time within the block towards `waited`, and report it to `jax.monitoring`."""
    start = time.time()
    try:
        yield
    finally:
        end = time.time()
        _thread.waited = waited() + end - start
        jax.monitoring.record_event_time_span(PREPARING, start, end)


def waited() -> float:
    """The seconds that this thread has spent waiting for programs, as opposed to running them."""
    return getattr(_thread, "waited", 0.0)


def _type_of(leaf: Any) -> type | _ArrayType:
    """A Python number's type; or an array's shape and type, and its devices if it is pinned."""
    if not hasattr(leaf, "dtype"):
        return type(leaf)
    if not isinstance(leaf, jax.Array) or isinstance(leaf, jax.core.Tracer):
        return leaf.shape, leaf.dtype, False, None
    return leaf.shape, leaf.dtype, leaf.weak_type, leaf.sharding if leaf.committed else None


def _outline(leaf: object) -> object:
    """An array's shape and type, to trace with in its place.

    The results of a stored program carry more in their types, which JAX cannot mix with others.
    """
    if not isinstance(leaf, jax.Array):
        return leaf
    sharding = leaf.sharding if leaf.committed else None
    return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=sharding, weak_type=leaf.weak_type)


def _arguments_read(lowered: Lowered) -> list[str]:
    """The arguments that the code reads. JAX drops the rest, and its text does not say which.

    `keep_unused` would keep them, and with them every program in JAX's caches (jax 0.12).
    """
    module: Any = lowered.compiler_ir()
    main = next(part for part in module.body if part.sym_name.value == "main")
    return [str(argument.location) for argument in main.arguments]


def _compile(lowered: Lowered, options: dict[str, int | str]) -> Compiled:
    """Compile on another thread, so that this one can still be stopped by Ctrl-C."""
    pool = ThreadPoolExecutor(1)
    compiled: Future[Compiled] = pool.submit(wide_types()(lowered.compile), options)
    pool.shutdown(wait=False)
    return compiled.result()
