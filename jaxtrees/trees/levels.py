"""Read each category split's sets of levels off the training rows that went each way."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from jaxtrees.columns import MISSING_LEVEL
from jaxtrees.engine.tree import Forest
from jaxtrees.trees.nodes import Indices, runs, spans_of


def list_levels(
    forest: Forest,
    row: Int[np.ndarray, " pool"],
    codes: Int[np.ndarray, "rows features"],
    categorical: tuple[bool, ...],
) -> Forest:
    """The forest with the levels of each category split filled in.

    `row` holds the training rows of every leaf, leaf after leaf, and `codes` their levels. A split
    lists the levels that do not go to its default side. That is the side that got missing values,
    or else the larger side, which `missing_left` names on entry.
    """
    slots, bounds = jax.tree.map(np.asarray, (forest.slots, forest.bounds))
    spans = _spans(slots.children, bounds)
    split = np.flatnonzero((spans[1] > 0) & np.array(categorical)[slots.feature])
    first_row = np.append(0, slots.rows.cumsum())

    def listed_pairs(split: Indices, missing_left: np.ndarray) -> Indices:
        """`slot << 16 | level` for each level on the side that is not the default, sorted."""
        low, high = np.where(
            missing_left[split], (split, spans[1, split]), (spans[0, split], split)
        )
        count = first_row[high] - first_row[low]
        level = codes[row[runs(first_row[low], count)], np.repeat(slots.feature[split], count)]
        pairs = np.sort(np.repeat(split << 16, count) | level)
        return pairs[np.diff(pairs, prepend=-1) > 0]

    # The larger sides hold most rows, and are read only if the smaller one got the missing values.
    pairs, missing_left = listed_pairs(split, slots.missing_left), slots.missing_left.copy()
    flipped = pairs[pairs & 0xFFFF == MISSING_LEVEL] >> 16
    missing_left[flipped] ^= True
    kept = pairs[(missing_left == slots.missing_left)[pairs >> 16]]
    pairs = np.sort(np.append(kept, listed_pairs(flipped, missing_left)))

    count, threshold = np.bincount(pairs >> 16, minlength=len(slots.rows)), slots.threshold.copy()
    threshold[split] = 0
    listed = spans_of(count)
    slots = slots._replace(threshold=threshold, missing_left=missing_left, listed=listed)
    levels: Any = pairs.astype(np.uint16)
    return Forest(slots, forest.bounds, levels)


def _spans(
    children: Int[np.ndarray, "slots 2"], bounds: Int[np.ndarray, " trees+1"]
) -> Int[np.ndarray, "2 slots"]:
    """The first leaf under each split, and the one after its last. Slots with no split get 0."""
    base = bounds[:-1]
    spans = np.zeros((2, len(children)), int)
    link, low, high = children[base, 0], base, bounds[1:]
    while (split := link > 0).any():
        base, low, high, slot = base[split], low[split], high[split], (base + link)[split]
        spans[:, slot] = low, high
        link, base = children[slot].T.ravel(), np.tile(base, 2)
        low, high = np.append(low, slot), np.append(slot, high)
    return spans
