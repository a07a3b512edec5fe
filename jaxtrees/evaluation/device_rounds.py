"""Run whole rounds of a study on a GPU: draw, rank, grow, predict and sum over the trees.

The host fetches each forest's sums, and never sees a training set or a tree.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from jaxtrees.base.kernels import kernel
from jaxtrees.base.ops import iota, take
from jaxtrees.base.runtime import default_device, gpu_cells, platform
from jaxtrees.base.types import AnyArray
from jaxtrees.batching.bagging import Batch
from jaxtrees.batching.program import GrowerProgram
from jaxtrees.batching.training import TrainingSets
from jaxtrees.datasets import Generated
from jaxtrees.engine.plan import pool_size
from jaxtrees.engine.settings import ResolvedSettings
from jaxtrees.engine.traverse import Block, Stack, lane_count
from jaxtrees.engine.tree import Forest
from jaxtrees.evaluation.replicates import Arrays, Draws, Points, Source, Target
from jaxtrees.evaluation.summaries import Counts, Summary, summarise_whole


class _Rows(NamedTuple):
    """The training sets and test points of some rounds."""

    sets: TrainingSets
    points: Float[AnyArray, "rounds points features"]
    targets: Float[np.ndarray, "rounds points outputs"]


@dataclass(frozen=True)
class DeviceRounds:
    """Forests of `counts[-1]` trees on a source's sets. With `hard`, each tree casts one vote."""

    source: Source
    resolved: ResolvedSettings
    counts: Counts
    hard: bool

    @property
    def most(self) -> int:
        """How many rounds fit one batch. It is 0 if the host must list levels or prune."""
        source, trees, outputs = self.source, int(self.counts[-1]), self.source.n_classes or 1
        if source.schema.levels.any() or self.resolved.max_leaf_nodes or self.resolved.ccp_alpha:
            return 0
        (rows, features), points = source.shape, source.n_test
        cells = max(trees * points * outputs, 4 * (rows + points) * features)
        growing = pool_size(rows, 2**30, outputs, platform()) // (rows * trees)
        return min(growing, gpu_cells() // cells) // source.sets_per_round

    def run(
        self, rounds: range, keys: UInt32[np.ndarray, "sets 2"], smoothing: float | None
    ) -> list[tuple[list[Summary], Target]]:
        """Each round's forests, and what they should predict."""
        source, per_set = self.source, int(self.counts[-1])
        if isinstance(source, Draws):
            sets, points, targets = _drawn_rows(source, rounds, default_device())
        else:
            X, y = (np.stack(a) for a in zip(*map(source.test, rounds), strict=True))
            sets, points, targets = _Rows(TrainingSets.rank_on_device(*source.arrays(rounds)), X, y)
        trees = len(keys) * per_set
        program = GrowerProgram.specialised(sets, self.resolved, sets.rows * trees, trees, None)
        forest = program.grow(Batch.of(keys, per_set, sets.capacity, [range(trees)], trees)).forest
        counts = tuple(self.counts.tolist())
        found = _summarise(forest, points, smoothing, counts, self.hard)
        means, spread, logs, _ = jax.tree.map(
            np.asarray, jax.block_until_ready(found)
        )  # Ctrl-C can end this wait.
        logs = np.full(spread.shape, None) if logs is None else logs
        each = zip(means, spread, logs, targets, strict=True)
        return [(list(map(Summary, *forests, strict=True)), target) for *forests, target in each]


@lru_cache(2)  # The jobs of a sweep over the model's settings share their rows.
def _drawn_rows(source: Draws, rounds: range, _: jax.Device) -> _Rows:
    (X, y), test = _draw(source.data, source.sets_per_round, source.seed, np.array(rounds))
    return _Rows(TrainingSets.rank_on_device(X, y), test.X, np.asarray(test.target))


@kernel("data", "sets_per_round")
def _draw(
    data: Generated, sets_per_round: int, seed: int, rounds: Int[np.ndarray, " rounds"]
) -> tuple[Arrays, Points]:
    source, numbers = Draws(data, seed, sets_per_round), jnp.asarray(rounds)
    sets, test = jax.vmap(lambda round_: (source.training(round_), source.test(round_)))(numbers)
    return jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), sets), test


@kernel("counts", "hard")
def _summarise(
    forest: Forest,
    points: Float[AnyArray, "rounds points features"],
    smoothing: float | None,
    counts: tuple[int, ...],
    hard: bool,
) -> Summary:
    """Every forest at its round's points. Each field's leading axes are the round and the set."""
    (rounds, size, d), (slots, bounds, _), trees = points.shape, forest, len(forest.bounds) - 1
    # The rounds' points lie side by side in one table, and each tree reads its own round's columns.
    starts = jnp.asarray(bounds)[: -1 : trees // rounds]
    round_: Array = jnp.searchsorted(starts, iota(len(slots.rows)), "right", method="scan_unrolled")
    slots = slots._replace(feature=slots.feature + d * (round_ - 1))
    block = Block(jnp.swapaxes(points, 0, 1).reshape(size, -1), size)
    leaves = Stack(slots, bounds, trees).descend(iota(trees), trees, block, lane_count(platform()))
    value = slots.value.reshape(len(slots.rows), -1)
    if hard:
        value = jax.nn.one_hot(value.argmax(1), value.shape[1], dtype=float)
    members = take(value, leaves.reshape(rounds, -1, counts[-1], size))
    return summarise_whole(members, np.array(counts), smoothing)
