"""Compile for an H100 without one, and count what the compiled program would launch.

The program says which kernels lie in which loop or branch. How often those run depends on the
data, so the same traced code runs on the CPU, with a counter in each condition.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Any, NamedTuple
from unittest.mock import patch

import jax
import numpy as np
from jax import lax
from jax._src.lax.control_flow import loops
from jax.experimental import topologies
from jax.sharding import SingleDeviceSharding
from jax.stages import Compiled

from jaxtrees.base.kernels import GPU_OPTIONS

MEMORY = 84_929_347_584
_CARD = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": MEMORY,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "threads_per_warp": 32,
    "threads_per_block_limit": 2**10,
    "threads_per_core_limit": 2**11,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "cuda_compute_capability": "{ major: 9 }",
}
#: How often each numbered condition has been false and true, by (number, outcome).
outcomes = Counter[tuple[int, bool]]()


@cache
def _device() -> jax.Device:
    card = " ".join(f"{key}: {value}" for key, value in _CARD.items())
    config = (
        f'gpu_device_info {{ {card} }} platform_name: "CUDA" runtime_version {{ major: 13 }} '
        'dnn_version_info { major: 9 minor: 10 } device_description_str: "NVIDIA H100 80GB HBM3"'
    )
    return topologies.get_topology_desc("", "cuda", target_config=config, topology="1x1x1").devices[
        0
    ]


def compiled(function: Callable[..., Any], types: list[Any], donated: list[int]) -> Compiled:
    place = SingleDeviceSharding(_device())
    shapes = [jax.ShapeDtypeStruct(t.shape, t.dtype, sharding=place) for t in types]
    return jax.jit(function, donate_argnums=donated).lower(*shapes).compile(GPU_OPTIONS)


@contextmanager
def counting_conditions(first: int) -> Iterator[None]:
    """Each `while_loop` and `cond` that is traced gets a counter, and a number from `first` on."""
    numbers, while_loop, cond = count(first), lax.while_loop, lax.cond

    def counted(number: int, flag: jax.Array) -> jax.Array:
        def note(flags: np.ndarray) -> np.ndarray:
            outcomes[number, bool((flags := np.array(flags)).any())] += 1
            return flags

        def on_cpu(flag: jax.Array) -> jax.Array:
            return jax.pure_callback(note, flag, flag, vmap_method="broadcast_all")

        return lax.platform_dependent(flag, cpu=on_cpu, default=lambda flag: flag)

    def counted_loop(goes_on: Callable[..., Any], step: Callable[..., Any], start: Any) -> Any:
        with jax.named_scope(f"condition{(number := next(numbers))}"):
            return while_loop(lambda state: counted(number, goes_on(state)), step, start)

    def counted_cond(flag: jax.Array, *branches: Any) -> Any:
        with jax.named_scope(f"condition{(number := next(numbers))}"):
            return cond(counted(number, flag), *branches)

    with (
        patch.multiple(lax, while_loop=counted_loop, cond=counted_cond),
        patch.object(loops, "while_loop", counted_loop),  # `fori_loop` calls this private name.
    ):
        yield


class Counts(NamedTuple):
    launches: int
    #: Conditions that the host must fetch before it knows what to launch next.
    waits: int


def counts(text: str, calls: int) -> Counts:
    """The sums over all calls so far of a program, from its text."""
    bodies = _bodies(text)
    launches = waits = 0
    pending = [(re.findall(r"(?m)^ENTRY %([\w.-]+)", text)[0], calls)]
    while pending:
        name, runs = pending.pop()
        for line in bodies[name].splitlines() if runs else ():
            if re.search(r" (fusion|custom-call|sort|copy)\(", line):
                launches += runs
            elif " call(" in line:
                pending.append((_called(line, "to_apply"), runs))
            elif trips := re.search(r' while\(.*"known_trip_count":\{"n":"(\d+)"', line):
                pending.append((_called(line, "body"), runs * int(trips[1])))
            elif found := re.search(r" (while|conditional)\(", line):
                number = int(re.findall(r"condition(\d+)", line)[-1])
                false, true = outcomes[number, False], outcomes[number, True]
                waits += false + true
                if found[1] == "while":
                    pending.append((_called(line, "condition"), false + true))
                    pending.append((_called(line, "body"), true))
                else:
                    pending += zip(_branches(line), (false, true), strict=True)
    return Counts(launches, waits)


def float_scatter_adds(text: str) -> int:
    """A GPU adds these in no fixed order, so that a seed would not repeat."""
    bodies, reducers = _bodies(text), re.findall(r" scatter\(.*to_apply=%([\w.-]+)", text)
    return sum(bool(re.search(r" = f\d+\[\] add\(", bodies[name])) for name in reducers)


def _bodies(text: str) -> dict[str, str]:
    """The text of each of a program's computations, by its name."""
    return dict(re.findall(r"(?ms)^(?:ENTRY )?%([\w.-]+) \([^\n]*\{\n(.*?)^\}", text))


def _called(line: str, role: str) -> str:
    return re.findall(rf"{role}=%([\w.-]+)", line)[0]


def _branches(line: str) -> tuple[str, str]:
    """What a conditional runs if its flag is false, and if it is true."""
    listed = re.findall(r"branch_computations=\{%([\w.-]+), %([\w.-]+)", line)
    if listed:
        return listed[0]
    return _called(line, "false_computation"), _called(line, "true_computation")
