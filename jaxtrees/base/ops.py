"""Array primitives that the kernels share, each written in the form that XLA runs fastest."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Shaped, UInt32

from jaxtrees.base.midpoints import middle
from jaxtrees.base.runtime import platform
from jaxtrees.base.types import AnyArray

#: `sum_of` ignores trailing zeros in arrays up to this long, on any device.
SHORT = 2**13


def barrier[T](arrays: T) -> T:
    """The arrays unchanged. On a CPU, XLA must then compute them once and store them.

    It would otherwise fuse a costly producer, such as a gather, into each of its consumers and
    repeat it there. For a GPU it weighs that cost itself, and a barrier would only add a launch.
    """
    return lax.optimization_barrier(arrays) if platform() == "cpu" else arrays


def divide(a: Float[AnyArray, "..."], b: Float[AnyArray, "..."]) -> Float[Array, "..."]:
    """`a / b`, rounded as on a CPU. XLA's float32 division on a GPU can be two bits off."""
    if platform() == "cpu" or jnp.result_type(a, b) != jnp.float32:
        return a / b  # type: ignore[return-value]
    # LLVM would narrow a plain float64 division again. This product rounds to the same float32.
    return (jnp.astype(a, float) * (1 / jnp.astype(b, float))).astype(jnp.float32)


def take(a: Shaped[AnyArray, "n ..."], i: Int[AnyArray, "..."]) -> Shaped[Array, "..."]:
    """`a[i]` for indices that are known to be in range."""
    i = jnp.asarray(i)
    # `a.at[i]` does the same, and takes several times as long to trace.
    numbers = lax.GatherDimensionNumbers(tuple(range(i.ndim, i.ndim + a.ndim - 1)), (0,), (0,))
    index = lax.expand_dims(i, (i.ndim,))
    return lax.gather(a, index, numbers, (1, *a.shape[1:]), mode="promise_in_bounds")


def put(
    a: Shaped[Array, "n ..."], i: Int[Array, "..."], values: ArrayLike
) -> Shaped[Array, "n ..."]:
    """`a[i] = values`, where an index past the end writes nothing."""
    return _scatter(lax.scatter, a, i, values)


def add_at(
    a: Shaped[Array, "n ..."], i: Int[Array, "..."], values: ArrayLike
) -> Shaped[Array, "n ..."]:
    """`a[i] += values`, where an index past the end adds nothing."""
    return _scatter(lax.scatter_add, a, i, values)


def _scatter(scatter: Callable[..., Array], a: Array, i: Array, values: ArrayLike) -> Array:
    values = jnp.broadcast_to(jnp.asarray(values, a.dtype), i.shape + a.shape[1:])
    numbers = lax.ScatterDimensionNumbers(tuple(range(1, a.ndim)), (0,), (0,))
    # Without the barrier XLA fuses the index arithmetic with the reshape, and cannot vectorise it.
    index = barrier(i).reshape(-1, 1)
    return scatter(a, index, values.reshape(-1, *a.shape[1:]), numbers, mode="drop")


def count_of(x: Bool[Array, "..."] | Int[Array, "..."]) -> Int[Array, ""]:
    """`x.sum()`, on a CPU 32 at a time, since XLA does not vectorise a longer reduction."""
    counts = x.astype(jnp.promote_types(x.dtype, jnp.int32)).ravel()
    while platform() == "cpu" and len(counts) > 32 and len(counts) % 32 == 0:
        counts = barrier(counts.reshape(32, -1).sum(0, dtype=counts.dtype))
    return counts.sum(dtype=counts.dtype)


def sum_of(x: Float[Array, " n"]) -> Float[Array, ""]:
    """`x.sum()`, in an order such that trailing zeros do not change its rounding."""
    if platform() == "cpu":
        return barrier(barrier(jnp.pad(x, (0, -len(x) % 64))).reshape(-1, 64).sum(0)).sum()
    # A GPU's order follows the length, so all short arrays get the same one.
    return (
        lax.optimization_barrier(jnp.pad(x, (0, SHORT - len(x)))) if len(x) <= SHORT else x
    ).sum()


def any_of(flag: Bool[Array, "..."]) -> Bool[Array, ""]:
    """`flag.any()`, vectorised."""
    return count_of(flag) > 0


def iota(n: int) -> Int[Array, " n"]:
    """0 to n - 1 as int32, whether or not 64-bit types are on."""
    return lax.iota(jnp.int32, n)


def prefix_sum(x: Int[Array, "*shape"], axis: int = 0) -> Int[Array, "*shape"]:
    """The inclusive cumulative sum. On a CPU, shifted adds vectorise where `cumsum` does not."""
    if platform() != "cpu":
        return lax.cumsum(x, axis)
    n, reach = x.shape[axis], 1
    # Each pass adds 8 shifted copies. With 9, the usual histogram of 80 bins takes two, not three.
    terms = 9 if 64 < n <= 81 else 8
    while reach < n:
        total = x
        for shift in range(reach, min(terms * reach, n), reach):
            padding = [(shift, -shift, 0) if a == axis else (0, 0, 0) for a in range(x.ndim)]
            total += lax.pad(x, jnp.zeros((), x.dtype), padding)
        x, reach = barrier(total), terms * reach
    return x


def running_count(flag: Bool[Array, "*batch n"]) -> Int[Array, "*batch n"]:
    """The inclusive cumulative sum of flags. A CPU counts them as the bits of 32-bit words."""
    *batch, n = flag.shape
    if platform() != "cpu":
        return prefix_sum(flag.astype(jnp.int32), len(batch))
    runs = jnp.pad(flag, [(0, 0)] * len(batch) + [(0, -n % 32)]).reshape(*batch, -1, 32)
    bit = jnp.uint32(1) << lax.broadcasted_iota(jnp.uint32, runs.shape, runs.ndim - 1)
    word = barrier(jnp.where(runs, bit, 0).sum(-1, dtype=jnp.uint32, keepdims=True))
    whole, within = (
        lax.population_count(a).astype(jnp.int32) for a in (word, word & (2 * bit - 1))
    )
    earlier = barrier(prefix_sum(whole, len(batch)) - whole)
    return (earlier + within).reshape(*batch, -1)[..., :n]


def map_leading[T](function: Callable[[Int[Array, " some"]], T], size: int, count: Array) -> T:
    """`function(iota(size))` for an elementwise function that gives 0 from `count` on.

    It works through a sixteenth at a time, and stops after the part that holds `count`.
    """
    step = max(size // 16, min(size, 2**10))
    part = jax.jit(function)  # One trace then serves both `eval_shape` and the loop.

    def fill(index: Int[Array, ""], whole: T) -> T:
        start = jnp.minimum(index * step, size - step)
        place = partial(lax.dynamic_update_slice_in_dim, start_index=start, axis=0)
        return jax.tree.map(place, whole, part(start + iota(step)))

    zeros = jax.tree.map(lambda a: jnp.zeros(size, a.dtype), jax.eval_shape(part, iota(step)))
    return lax.fori_loop(jnp.int32(0), -(-count // step), fill, zeros)


def to_ordinal(x: Float[AnyArray, "*shape"]) -> Int[Array, "*shape"]:
    """The floats' ordinals: their bits, as integers that are in the same order as the floats.

    Comparing these is exact for subnormal numbers too, which XLA's CPU code treats as zero.
    """
    bits = lax.bitcast_convert_type(x, jnp.dtype(f"i{x.dtype.itemsize}"))
    return jnp.where(bits < 0, jnp.iinfo(bits.dtype).min - bits, bits)


def from_ordinal(ordinal: Int[Array, "*shape"]) -> Float[Array, "*shape"]:
    """The inverse of `to_ordinal`."""
    bits = jnp.where(ordinal < 0, jnp.iinfo(ordinal.dtype).min - ordinal, ordinal)
    return lax.bitcast_convert_type(bits, jnp.dtype(f"f{ordinal.dtype.itemsize}"))


def between(
    low: Float[Array, "*shape"], high: Float[Array, "*shape"], share: Array | None = None
) -> Array:
    """A threshold t with low <= t < high.

    It lies halfway, or `share` of the way if that is given. Where that rounds to `high`, it is
    `low`.
    """
    if share is not None:
        point = low * (1 - share) + high * share
    else:
        point = middle(low, high) if low.dtype == jnp.float64 else low / 2 + high / 2
    inside = (to_ordinal(low) <= to_ordinal(point)) & (to_ordinal(point) < to_ordinal(high))
    return jnp.where(inside, point, low)


def exponent_above(x: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    """The least e with x < 2^e, for float64 x >= 0."""
    return (lax.bitcast_convert_type(x, jnp.int64) >> 52).astype(jnp.int32) - 1022


def power_of_two(exponent: Int[Array, "*shape"]) -> Float[Array, "*shape"]:
    """2^exponent exactly, clipped to float64's normal range."""
    biased = jnp.clip(exponent, -1022, 1022).astype(jnp.int64) + 1023
    return lax.bitcast_convert_type(biased << 52, jnp.float64)


def mix(x: UInt32[Array, "*shape"], salt: int | Array = 0) -> UInt32[Array, "*shape"]:
    """Hash 32 bits (MurmurHash3's finaliser). Each salt gives an unrelated stream."""
    x = x + jnp.asarray(salt, jnp.uint32) * jnp.uint32(0x9E3779B9)
    x = (x ^ (x >> 16)) * jnp.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * jnp.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def below(bits: UInt32[Array, "..."], n: ArrayLike) -> Int[Array, "..."]:
    """Map random bits evenly to 0 to n - 1."""
    return ((bits.astype(jnp.uint64) * jnp.asarray(n, jnp.uint64)) >> 32).astype(jnp.int32)
