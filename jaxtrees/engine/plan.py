"""Size classes of nodes, and how much of each one step takes."""

from dataclasses import dataclass

import jax

#: Nodes up to this size try every threshold. It is also the widest tile: one bit per row in 32.
SMALL = 32
#: Nodes up to this size use at most `MEDIUM_BINS` bins.
MEDIUM = 2048
MEDIUM_BINS = 64
#: A node's row count shares a 64-bit word with its weight.
MAX_ROWS = 2**27
#: Two nodes' histograms must fit in memory: 2^26 cells at both limits.
MAX_BINS = 2**13
MAX_CLASSES = 2**12


@dataclass(frozen=True)
class Stage:
    """One size class. Only `bins` and `precise` bear on the split that a node gets."""

    #: It takes the nodes that have more rows than this and that no earlier stage took.
    floor: int
    #: Rows per tile. A node fills whole tiles.
    width: int
    #: Tiles and nodes per step.
    tiles: int
    nodes: int
    #: Histogram bins over the node's own range of ranks. None gives each value a bin of its own.
    bins: int | None
    #: Whether scores are float64 rather than float32.
    precise: bool

    @property
    def single_tile(self) -> bool:
        """Whether every node fits one tile."""
        return self.floor < SMALL


def platform() -> str:
    """The kind of the default device, which `jax.default_device` can change."""
    device = jax.config.jax_default_device
    return jax.default_backend() if device is None else getattr(device, "platform", device)


def bucket(n: int, least: int = 1) -> int:
    """Round a size up to a power of two, so that nearby sizes share compiled code."""
    return max(1 << max(n - 1, 0).bit_length(), least)


def plan_stages(
    rows: int, pool: int, statistics: int, max_bins: int, platform: str
) -> tuple[Stage, ...]:
    """Choose stages, largest nodes first, for trees of up to `rows` rows that share a `pool`."""
    # A CPU step stays in cache. A GPU step must outlast the launch of its hundred kernels.
    step, cells = (4096, 2**18) if platform == "cpu" else (2**21, 2**27)
    step = min(step, bucket(pool, 2 * SMALL))

    def stage(floor: int, ceiling: int, width: int, bins: int | None, typical: int) -> Stage:
        nodes = max(min(max(step, ceiling) // typical, cells // (statistics * (bins or width))), 2)
        # The largest node must fit one step, or its queue would never drain.
        tiles = max(-(-ceiling // width), nodes * typical // width)
        return Stage(floor, width, tiles, nodes, bins, precise=floor >= MEDIUM)

    stages = [
        stage(MEDIUM, rows, SMALL, max_bins, 2 * MEDIUM),
        stage(SMALL, min(rows, MEDIUM), SMALL, min(max_bins, MEDIUM_BINS), (4 if rows > 256 else 2) * SMALL),
        stage(8, SMALL, SMALL, None, SMALL),
        stage(1, 8, 8, None, 8),
    ]
    return tuple(s for s in stages if s.floor < max(rows, 2))


def pool_size(rows: int, trees: int, outputs: int, platform: str) -> int:
    """Room for about `trees` trees of `rows` rows, within the memory budget of one batch.

    A place in the pool costs about 100 bytes, and 8 per output. One tree always fits.
    """
    budget = 2**22 if platform == "cpu" else 2**29
    return max(min(rows * trees, budget // bucket(outputs + 12)), rows)
