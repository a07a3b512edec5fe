"""Size classes of nodes, and how much of each one step takes."""

from dataclasses import dataclass
from enum import Enum, auto

import jax

from jaxtrees.engine.inputs import Task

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


class Binning(Enum):
    """How a node's ranks become bins."""

    #: The node's own range of ranks is cut evenly.
    RANGE = auto()
    #: The rank is the bin, since the whole table has so few values.
    RANK = auto()
    #: There are no bins. Rows are compared in pairs, and each row's own value is a threshold.
    PAIRS = auto()


@dataclass(frozen=True)
class Stage:
    """One size class. Only `resolution` and `precise` bear on the split that a node gets."""

    #: It takes the nodes that have more rows than this and that no earlier stage took.
    floor: int
    #: Rows per tile. A node fills whole tiles.
    width: int
    #: Tiles and nodes per step.
    tiles: int
    nodes: int
    #: The most bins that such a node may use, and how many this table and width can fill.
    resolution: int
    bins: int
    binning: Binning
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


def plan_stages(rows: int, pool: int, task: Task, platform: str) -> tuple[Stage, ...]:
    """Choose stages, largest nodes first, for trees of up to `rows` rows that share a `pool`."""
    # A CPU step stays in cache. A GPU step must outlast the launch of its hundred kernels.
    step, cells = (4096, 2**18) if platform == "cpu" else (2**21, 2**27)
    step = min(step, bucket(pool, 2 * SMALL))

    def stage(floor: int, ceiling: int, resolution: int, typical: int) -> Stage:
        width, small = min(typical, SMALL), floor < SMALL
        bins, binning = (width, Binning.PAIRS) if small else (resolution, Binning.RANGE)
        if task.levels <= bins and (not small or (task.n_classes or 2) * width > 8 * task.levels):
            bins, binning = task.levels, Binning.RANK
        nodes = max(min(max(step, ceiling) // typical, cells // ((task.n_classes or 2) * bins)), 2)
        # The largest node must fit one step, or its queue would never drain.
        tiles = max(-(-ceiling // width), nodes * typical // width)
        if tiles > 512 and not small:
            tiles += 16  # At a stride of a power of two, a tile's rows evict each other from cache.
        return Stage(floor, width, tiles, nodes, resolution, bins, binning, floor >= MEDIUM)

    stages = [
        stage(MEDIUM, rows, task.max_bins, 2 * MEDIUM),
        stage(SMALL, min(rows, MEDIUM), min(task.max_bins, MEDIUM_BINS), 128 if rows > 256 else 64),
        stage(8, SMALL, SMALL, SMALL),
        stage(1, 8, SMALL, 8),
    ]
    return tuple(s for s in stages if s.floor < max(rows, 2))


def pool_size(rows: int, trees: int, outputs: int, platform: str) -> int:
    """Room for about `trees` trees of `rows` rows, within the memory budget of one batch.

    A place in the pool costs about 100 bytes, and 8 per output. One tree always fits.
    """
    budget = 2**22 if platform == "cpu" else 2**29
    return max(min(rows * trees, budget // bucket(outputs + 12)), rows)
