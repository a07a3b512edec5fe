"""Run one kernel on all local devices at once, each on its own share of the work."""

from collections.abc import Callable

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxtrees.base.context import wide_types
from jaxtrees.base.runtime import busy_devices, default_device

_SPLIT, _WHOLE = PartitionSpec("shares"), PartitionSpec()


def usable_devices() -> list[jax.Device]:
    """All local devices, unless `jax.default_device` has picked one."""
    return jax.local_devices() if jax.config.jax_default_device is None else [default_device()]


def local_mesh(shares: int) -> Mesh | None:
    """The usable devices, if there are several and each can have a share."""
    devices = usable_devices()
    return Mesh(np.array(devices), ("shares",)) if 1 < len(devices) <= shares else None


def replicate[T](arrays: T, mesh: Mesh | None) -> T:
    """Copy arrays to every device once, rather than at every call."""
    with wide_types():
        return arrays if mesh is None else jax.device_put(arrays, NamedSharding(mesh, _WHOLE))


def on_each[T](mesh: Mesh | None, function: Callable[..., T], split: object, *whole: object) -> T:
    """Within a kernel, call a function on each device of a mesh, or just call it.

    Each device gets its share of `split` along axis 0, and all of the other arguments. Their
    results are laid end to end. Devices exchange nothing, so each computes what it would alone.
    """
    if mesh is not None:
        specs = (_SPLIT, *[_WHOLE] * len(whole))
        function = jax.shard_map(
            function, mesh=mesh, in_specs=specs, out_specs=_SPLIT, check_vma=False
        )
    return function(split, *whole)


def shares_of[T](result: T) -> list[T]:
    """Each device's own part of a sharded kernel's result."""
    arrays, structure = jax.tree.flatten(result)
    busy_devices.update(arrays[0].devices())
    shards = (sorted(a.addressable_shards, key=lambda s: s.index[0].start or 0) for a in arrays)
    return [
        jax.tree.unflatten(structure, [s.data for s in on_device])
        for on_device in zip(*shards, strict=True)
    ]
