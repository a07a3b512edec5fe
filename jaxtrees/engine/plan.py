"""Plan the grower's stages.

A stage is the compiled code for nodes of one size class. Each of its steps splits a fixed number of
rows, laid out in tiles, and a row's place in a tile is a lane. See docs/engine.md.
"""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from math import isqrt

from jaxtyping import Array, Int

from jaxtrees.base.ops import SHORT
from jaxtrees.base.runtime import bucket, device_memory
from jaxtrees.engine.criteria import CLASSIFICATION, is_built_in
from jaxtrees.engine.inputs import LEADING, Options

#: Nodes up to this size try every threshold. It is also the widest tile, as a tile's rows are
#: counted with a bit each in a 32-bit word.
SMALL = 32
#: Nodes up to this size cut their range into at most `MEDIUM_BINS` even bins.
MEDIUM = 2048
MEDIUM_BINS = 64
#: In a large table on a CPU, nodes above this size get a stage and larger steps to themselves.
LARGE = 2**14
#: The most rows in a training set of a general program, which serves tables of many sizes.
GENERAL_ROWS = 2**18
#: The most rows, bins and depths of a general program for boosting.
BOOSTED_ROWS, BOOSTED_BINS, BOOSTED_DEPTH = SHORT, 256, 6
#: A pool up to this size gets fewer stages.
_SMALL_JOB = 2**14
#: The most rows in a table, since a node's row count shares a 64-bit word with its weight.
MAX_ROWS = 2**27
#: Two nodes' histograms must fit in memory: 2^26 cells at both limits.
MAX_BINS = 2**13
MAX_CLASSES = 2**12
#: The most rows times classes in exact search, which holds several words for each.
MAX_EXACT_CELLS = 2**28


class Search(Enum):
    """How a stage finds thresholds."""

    #: By a histogram over the node's own range of keys.
    RANGE = auto()
    #: By a histogram with a bin per rank, since the whole table has so few.
    RANK = auto()
    #: By comparing rows in pairs, or by sorting them. Both try every threshold.
    PAIRS = auto()
    SORT = auto()
    #: The same two, at a cost that does not grow with the number of classes.
    PAIRS_BY_CLASS = auto()
    SORT_BY_CLASS = auto()
    #: By the entries of a sparse table's columns, which are in order already.
    ENTRIES = auto()


SORTS = Search.SORT, Search.SORT_BY_CLASS


@dataclass(frozen=True)
class Stage:
    """One size class. Its step sizes have no bearing on the split that a node gets."""

    #: It takes the nodes that have more rows than the floor, and at most the ceiling.
    floor: int
    ceiling: int
    #: Rows per tile. A node fills whole tiles.
    width: int
    #: Tiles and nodes per step.
    tiles: int
    nodes: int
    search: Search
    #: A histogram's bins, and how many of them are extra ones near the ends of a node's range.
    bins: int
    tail_bins: int
    #: Whether scores are float64 rather than float32, and how many of their last bits are dropped.
    precise: bool
    tie_bits: int
    #: How many bits of a word a sum may fill.
    word_bits: int
    #: Whether a node that its drawn features cannot split skips ahead to a feature that varies,
    #: rather than trying each in turn.
    skips: bool
    #: A node's row count shares a word with its weight, and takes this many bits. The weight is
    #: rounded to the rest, so any two stages that may get one node must agree.
    count_bits: int
    on_gpu: bool

    @property
    def single_tile(self) -> bool:
        """Whether every node fits one tile."""
        return self.ceiling <= SMALL

    def tiles_for(self, rows: Int[Array, " nodes"]) -> Int[Array, " nodes"]:
        """How many tiles each node fills."""
        return (rows + (self.width - 1)) // self.width


def row_bits(rows: int) -> int:
    """The bits that boosting's sums keep free for a count of rows.

    All small tables keep the same number, so that padding one changes no rounding.
    """
    return max(rows, BOOSTED_ROWS).bit_length()


def plan_stages(
    rows: int, features: int, pool: int, options: Options, platform: str
) -> tuple[Stage, ...]:
    """Choose stages, largest nodes first, for trees of up to `rows` rows that share a `pool`."""
    ceilings = _ceilings(rows, pool, options, platform)
    return _stages(ceilings, rows, features, pool, options, platform)


def general_stages(rows: int, pool: int, options: Options, platform: str) -> tuple[Stage, ...]:
    """The fewest stages that serve any table of up to `rows` rows."""
    # Sorting pays dearly for padding, so the few thousand rows of a small table get a stage too.
    few = [4 * MEDIUM] if options.max_bins is None else []
    return _stages([rows, *few, MEDIUM, SMALL], rows, LEADING, pool, options, platform)


def _stages(
    ceilings: list[int], rows: int, features: int, pool: int, options: Options, platform: str
) -> tuple[Stage, ...]:
    return tuple(
        _stage(floor, ceiling, rows, features, pool, options, platform)
        for ceiling, floor in pairwise([*ceilings, 1])
        if floor < min(ceiling, max(rows, 2))
    )


def _ceilings(rows: int, pool: int, options: Options, platform: str) -> list[int]:
    """The largest node of each stage. A further stage saves padding, but compiles for a second."""
    traits = options.traits
    if traits.mean_entries:  # In a sparse table, a small node costs what its columns do.
        return [bucket(rows), MEDIUM, SMALL]
    if pool <= _SMALL_JOB and rows <= MEDIUM:
        # Class counts are exact in any stage, so a histogram finds the split that pairs would.
        counted = traits.counts and options.criterion.statistics is None
        alike = (
            _search(options, SMALL, SMALL)[0] is Search.PAIRS
            and (options.max_bins or SMALL) >= SMALL
        )
        return [MEDIUM] if counted and alike and SMALL < rows <= 512 else [MEDIUM, SMALL]
    if rows <= 256 and options.n_classes is None and not traits.categorical:
        # Many small regression trees, as in a study, spend most of their time in tiny nodes.
        return [MEDIUM, SMALL, 16, 8, 4, 2]
    large = [LARGE] if rows > 4 * LARGE and not traits.categorical and platform == "cpu" else []
    return [bucket(rows), *large, MEDIUM, SMALL, 8]


def _stage(
    floor: int,
    ceiling: int,
    rows: int,
    features: int,
    pool: int,
    options: Options,
    platform: str,
) -> Stage:
    """The stage for nodes within these bounds, in trees of up to so many rows."""
    largest = min(ceiling, rows, pool)
    # `typical` is the number of rows that a step allows for each of its nodes.
    small, resolution = ceiling <= SMALL, options.max_bins or 256
    if small:
        typical, resolution = ceiling, SMALL
    elif floor < MEDIUM:
        # In classification nodes soon become pure, so fewer of them are as small as the floor.
        typical = 128 if (largest > 256 or options.n_classes) and floor >= SMALL else 64
        typical = 64 if options.max_bins is None else typical  # In a sort, a node costs little.
        resolution = min(resolution, MEDIUM_BINS)
    else:
        typical = 2 * floor
    width = min(typical, SMALL)
    search, bins = _search(options, width if small else None, resolution)
    traits = options.traits
    # Reading a whole column pays unless the node has far fewer rows than the column has entries.
    pays = traits.mean_entries <= 8 * ceiling or floor >= MEDIUM
    if traits.mean_entries and pays and not (traits.missing or options.random_thresholds):
        search, bins = Search.ENTRIES, 1
    tail_bins = bins // 4 if search is Search.RANGE and _key_count(options) > bins else 0
    bins += tail_bins

    # A step on a CPU stays in cache.
    step, cells = (4096, 2**18) if platform == "cpu" else (_gpu_step(pool), 2**26)
    if search in SORTS:  # A node and a lane share 32 bits, so more lanes would stay empty.
        step = min(step, bucket(isqrt(2**30 * typical)))
    # Room for a few of the largest nodes keeps a step full. One must fit, or it would never go.
    step = max(step, 4 * largest if largest <= MEDIUM else 2 * min(largest, LARGE))
    if options.max_bins is None and platform == "cpu":
        # Exact search is mostly of one tree, which would leave a longer step nearly empty.
        step = min(step, 1024)
    step = max(min(step, bucket(pool, 2 * SMALL)), largest)
    by_class = search in (Search.PAIRS_BY_CLASS, Search.SORT_BY_CLASS)
    planes = 3 if by_class else options.n_classes or 2
    per_node = max(planes * (typical if search in SORTS else bins), options.n_classes or 0)
    per_node += 0 if small else options.traits.category_levels // 2
    if platform != "cpu":  # With `feature_weights`, each of its many nodes sorts all features.
        per_node = max(per_node, features)
    nodes = max(min(step // typical, cells // per_node), 2)
    tiles = max(-(-largest // width), nodes * typical // width)
    if tiles > 512 and not small and platform == "cpu":
        tiles += 16  # At a stride of a power of two, a tile's rows evict each other from cache.
    if search in SORTS:  # A node, a key and a lane must fit one word.
        nodes = min(nodes, 2**32 // bucket(tiles * width))

    precise = options.max_bins is None or floor >= MEDIUM
    counted = options.traits.counts and options.criterion.statistics is None
    narrow = floor < MEDIUM and (counted or (not precise and (small or options.traits.counts)))
    # Scores of classes tie alike in small and medium nodes, so that one stage can take both.
    tie_bins = (
        min(options.max_bins or 256, MEDIUM_BINS) if small and options.n_classes else resolution
    )
    # Looking for a feature that varies pays where all of a node's draws may well be constant.
    skip_above = 16 if pool <= _SMALL_JOB else 1 if small else 32
    return Stage(
        floor=floor,
        ceiling=ceiling,
        width=width,
        tiles=tiles,
        nodes=nodes,
        search=search,
        bins=bins,
        tail_bins=tail_bins,
        precise=precise,
        tie_bits=max((tie_bins + tie_bins // 4 - 1).bit_length(), 6),
        word_bits=30 if narrow else 62,
        skips=traits.ties and not traits.mean_entries and floor < MEDIUM and features > skip_above,
        count_bits=(
            max(bucket(rows), GENERAL_ROWS) if floor >= MEDIUM else max(ceiling, SMALL)
        ).bit_length(),
        on_gpu=platform != "cpu",
    )


def _gpu_step(pool: int) -> int:
    """A step must outlast the launch of its kernels, but a stage's last steps are mostly empty."""
    return min(bucket(pool // 6, 2**18), 2**23)


def _search(options: Options, width: int | None, resolution: int) -> tuple[Search, int]:
    """The cheapest search that tries the thresholds it should, and its number of bins.

    `width` is that of a tile if every node fits one, and else None.
    """
    traits, keys = options.traits, _key_count(options)
    by_class = traits.counts and (options.n_classes or 0) > _most_by_planes(options)
    if width is not None:
        if by_class:
            return Search.PAIRS_BY_CLASS, width
        cheaper = keys <= width and (options.n_classes or 2) * width > 8 * keys
        return (Search.RANK, keys) if cheaper and not traits.missing else (Search.PAIRS, width)
    # Both ways give Gini the same bits, so there a short histogram may take the place of the sorts.
    short = options.criterion == CLASSIFICATION["gini"] and keys * (options.n_classes or 0) <= 2**11
    if by_class and options.max_bins is None and not (short or options.random_thresholds):
        return Search.SORT_BY_CLASS, SMALL
    if keys <= resolution:
        return Search.RANGE if traits.missing else Search.RANK, keys
    return (Search.SORT, SMALL) if options.max_bins is None else (Search.RANGE, resolution)


def _most_by_planes(options: Options) -> int:
    """With more classes than this, scores come from the criterion's terms.

    General programs pad classes to 4, 8 or 32, and must choose as the table's own program does.
    """
    criterion = options.criterion
    if criterion.terms is None or (options.max_bins is None and not is_built_in(criterion)):
        return MAX_CLASSES
    return 4 if options.max_bins else 8 if criterion == CLASSIFICATION["gini"] else 32


def _key_count(options: Options) -> int:
    """A bound on the number of different keys that rows are ordered by."""
    if options.random_thresholds:
        return 4 if options.traits.missing else 2
    return 2**31 if options.traits.category_levels else options.traits.levels


def pool_size(rows: int, trees: int, outputs: int, platform: str) -> int:
    """Room for about `trees` trees of `rows` rows, within the memory budget of one batch.

    A place in the pool costs about 100 bytes, and 8 per output. One tree always fits.
    """
    # Two batches are under way at a time, and together take at most half of a GPU's memory.
    budget = 2**22 if platform == "cpu" else bucket(int(min(device_memory() / 64, 2**29)))
    return max(min(rows * trees, budget // bucket(outputs + 12)), rows)
