"""The grower as kernels: one that starts a batch, one per stage, and one that assembles the trees.

Jobs that have a stage in common share its code, and a stage that no node reaches is not compiled.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jax.sharding import Mesh

from jaxtrees.base.kernels import LOOP_MERGING, THREADING, kernel, prepare_together
from jaxtrees.base.runtime import padded, platform, resident
from jaxtrees.base.sharding import on_each, replicate
from jaxtrees.base.types import AnyArray
from jaxtrees.batching.bagging import Batch, Source, check_counts, draw_batch
from jaxtrees.batching.general import STACKED_ROWS, Size, general_options, general_table
from jaxtrees.batching.training import TrainingSets
from jaxtrees.engine.inputs import Bags, Limits, Options, Roots, Table
from jaxtrees.engine.plan import SMALL, Stage, general_stages, plan_stages
from jaxtrees.engine.pool.assemble import assemble
from jaxtrees.engine.pool.grow import Growth, Inputs, drain, plant
from jaxtrees.engine.sampling import Resample
from jaxtrees.engine.settings import ResolvedSettings
from jaxtrees.engine.tree import Grown

#: What stays the same about a batch's trees as they grow: their rows, seeds and training sets.
Trees = tuple[Bags, Roots]
#: The XLA passes that these kernels run faster without.
_SKIPPED = THREADING, LOOP_MERGING
#: The rows times features that one call may search. Nothing can stop a call, even after Ctrl-C.
_CPU_CALL, _GPU_CALL = 2**25, 2**32
#: A depth that few trees exceed, for estimating the work in a batch.
_DEPTH = 32


class Layout(NamedTuple):
    """The sizes and choices that the start of a batch is compiled for."""

    #: Places in the pool, and room for the drawn weights.
    pool: int
    cells: int
    floors: tuple[int, ...]
    random_thresholds: bool
    sparse: bool
    #: The number of rows, if a user's sampler needs it as a shape.
    fixed_rows: int | None
    mesh: Mesh | None


@kernel("layout", without=_SKIPPED)
def _plant(batch: Batch, source: Source, limits: Limits, layout: Layout) -> tuple[Trees, Growth]:
    def on_device(batch: Batch, source: Source, limits: Limits) -> tuple[Trees, Growth]:
        drawn = draw_batch(batch, source, layout.fixed_rows, layout.cells)
        bags = Bags.pack(drawn.weight, drawn.total, source.rows, layout.pool)
        roots = Roots(drawn.seed, batch.offset, batch.offset)
        return (bags, roots), plant(
            bags, roots, limits, layout.floors, layout.random_thresholds, layout.sparse
        )

    return on_each(layout.mesh, on_device, batch, source, limits)


@kernel("options", "index", "stage", "mesh", without=_SKIPPED, donate="state")
def _grow_stage(
    state: Growth,
    trees: Trees,
    table: Table,
    limits: Limits,
    steps: int,
    options: Options,
    index: int,
    stage: Stage,
    mesh: Mesh | None,
) -> Growth:
    def on_device(share: tuple[Trees, Growth], table: Table, limits: Limits, steps: int) -> Growth:
        (bags, roots), state = share
        return drain(Inputs(table, bags, roots, limits), options, index, stage, state, steps)

    return on_each(mesh, on_device, (trees, state), table, limits, steps)


@kernel("options", "mesh", without=_SKIPPED)
def _assemble(
    state: Growth, trees: Trees, table: Table, options: Options, mesh: Mesh | None
) -> Grown:
    def on_device(share: tuple[Trees, Growth], table: Table) -> Grown:
        (bags, roots), state = share
        return assemble(table, bags, roots, options, state.pool, state.cuts)

    return on_each(mesh, on_device, (trees, state), table)


@dataclass(frozen=True)
class GrowerProgram:
    """The kernels for one job, and the job's arrays in the shapes that they take."""

    table: Table
    limits: Limits
    source: Source
    layout: Layout
    #: Entries in a `Batch`, for each device.
    width: int
    options: Options
    #: The stages that a node may reach, by their index, each with its own options.
    stages: dict[int, tuple[Options, Stage]]

    @classmethod
    def specialised(
        cls,
        sets: TrainingSets,
        resolved: ResolvedSettings,
        pool: int,
        width: int,
        mesh: Mesh | None,
    ) -> GrowerProgram:
        """Compiled for the shape and traits of these sets, and run on all of a mesh's devices."""
        options = sets.specialise(resolved.options, resolved.sampler)
        stages = plan_stages(sets.capacity, sets.table.ranks.shape[1], pool, options, platform())
        cells = sets.capacity if width == 1 else 2 * pool
        table, weight = replicate(resident((sets.table, sets.weight)), mesh)
        layout = _layout(sets, resolved, stages, pool, cells, mesh)
        source = _source(sets, resolved, table, weight)
        reached = {index: (options, stage) for index, stage in enumerate(stages)}
        return cls(table, resolved.limits, source, layout, width, options, reached)

    @classmethod
    def general(cls, sets: TrainingSets, resolved: ResolvedSettings, size: Size) -> GrowerProgram:
        """Compiled for any sets that fit the size."""
        given = sets.specialise(resolved.options, resolved.sampler)
        options, small = general_options(given), general_options(given, small_nodes=True)
        stages = general_stages(size.rows, size.pool, options, platform())
        stages = (*stages[:-1], general_stages(size.rows, size.pool, small, platform())[-1])
        reached = {
            index: (small if stage.single_tile else options, stage)
            for index, stage in enumerate(stages)
            if stage.floor < sets.rows
        }
        weight = None if sets.weight is None else padded(sets.weight, STACKED_ROWS)
        table, weight = resident((general_table(sets, size, given.n_classes), weight))
        layout = _layout(sets, resolved, stages, size.pool, 2 * size.pool, None)
        source = _source(sets, resolved, table, weight)
        return cls(table, resolved.limits, source, layout, size.trees, options, reached)

    @property
    def devices(self) -> int:
        return 1 if self.layout.mesh is None else self.layout.mesh.size

    @property
    def most_trees(self) -> int:
        """How many trees a batch may want from each device."""
        return min(self.width, self.layout.cells // self.source.rows)

    def plant(self, batch: Batch) -> tuple[Trees, Growth]:
        """Draw the rows of the wanted trees, and pack as many of the leading trees as fit."""
        # Planting does not read these, and without them more jobs share its program.
        limits = self.limits._replace(min_weight_fraction_leaf=None, feature_weights=None)
        trees, state = _plant(batch, self.source, limits, self.layout)
        if self.layout.fixed_rows:
            weights = np.asarray(trees[0].weight).reshape(self.devices, -1)
            counts = batch.wanted.reshape(self.devices, -1).sum(1)
            for weight, count in zip(weights, counts, strict=True):
                if count:
                    check_counts(weight[: count * self.source.rows].reshape(count, -1))
        return trees, state

    def grow(self, batch: Batch) -> Grown:
        """Grow the trees that `plant` packs."""
        trees, state = self.plant(batch)
        table, mesh, limits = self.table, self.layout.mesh, self.limits
        rows_per_call = (_CPU_CALL if platform() == "cpu" else _GPU_CALL) // int(
            limits.max_features.max()
        )
        # Deep trees reach every stage, so all are compiled ahead. Shallow ones may not, so the host
        # looks at a stage's stack before calling it. It does so too if one call would be too long.
        shallow = self.source.rows >> int(limits.max_depth.max()) > SMALL
        in_pieces = shallow or self.layout.pool * _DEPTH > rows_per_call
        stages = {}
        for index, (options, stage) in self.stages.items():
            steps = max(rows_per_call // (stage.tiles * stage.width), 1) if in_pieces else 2**62
            stages[index] = trees, table, limits, steps, options, index, stage, mesh
        assembly = trees, table, self.options, mesh
        expected = [*stages.values()][: 1 if shallow else None]
        calls = [(_grow_stage, (state, *arguments)) for arguments in expected]
        prepare_together([*calls, (_assemble, (state, *assembly))])
        for index, arguments in stages.items():
            if not in_pieces:
                state = _grow_stage(state, *arguments)
            while in_pieces and self._has_nodes(state, index):
                state = _grow_stage(state, *arguments)
        return _assemble(state, *assembly)

    def _has_nodes(self, state: Growth, stage: int) -> bool:
        """Whether any device has nodes left on a stage's stack."""
        heights = state.stacks.heights.block_until_ready()  # Ctrl-C can end this wait.
        return bool(np.asarray(heights).reshape(self.devices, -1)[:, stage].any())


def _source(
    sets: TrainingSets, resolved: ResolvedSettings, table: Table, weight: AnyArray | None
) -> Source:
    y = None if isinstance(resolved.sampler, Resample) else table.y
    return Source(resolved.sampler, y, weight, sets.rows)


def _layout(
    sets: TrainingSets,
    resolved: ResolvedSettings,
    stages: tuple[Stage, ...],
    pool: int,
    cells: int,
    mesh: Mesh | None,
) -> Layout:
    fixed_rows = None if isinstance(resolved.sampler, Resample) else sets.rows
    floors = tuple(stage.floor for stage in stages)
    return Layout(
        pool,
        cells,
        floors,
        resolved.options.random_thresholds,
        sets.table.entries is not None,
        fixed_rows,
        mesh,
    )
