"""What studies keep of an ensemble's predictions, so that memory does not follow its size."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.analysis.decomposition import smoothed_log

Counts = Int[np.ndarray, " counts"]


class Summary(NamedTuple):
    """One ensemble at the test points. A classifier has one output per class."""

    #: The prediction at each tree count.
    means: Float[np.ndarray, "counts points outputs"]
    #: The mean squared distance of a member from the whole ensemble.
    spread: float
    #: The mean of the members' smoothed log probabilities, if a smoothing was given.
    logs: Float[np.ndarray, "points outputs"] | None
    #: What an outside classifier's `predict` gave, which need not be the likeliest class.
    predicted: Int[np.ndarray, " points"] | None = None

    @property
    def classes(self) -> Int[np.ndarray, "counts points"]:
        """The class that is predicted at each tree count."""
        likeliest = self.means.argmax(-1)
        return likeliest if self.predicted is None else np.r_[likeliest[:-1], [self.predicted]]


def tree_counts(most: int) -> Counts:
    """Round numbers and powers of two from 1 to `most`, about evenly spaced on a log scale."""
    counts = (
        {3, 6, most}
        | {2**i for i in range(32)}
        | {m * 10**i for m in (5, 10, 20) for i in range(9)}
    )
    return np.array(sorted(count for count in counts if count <= most))


def summarise(
    runs: Iterable[Float[np.ndarray, "trees points *classes"]],
    counts: Counts,
    smoothing: float | None,
) -> Iterator[Summary]:
    """Fold a stream of members' predictions, ensemble after ensemble, keeping none of them."""
    done, trees = 0, int(counts[-1])
    for run in runs:
        run = run.reshape(*run.shape[:2], -1)
        while len(run):
            if done == 0:
                first, squares = run[0].copy(), 0.0
                segments, logs = np.zeros((len(counts), *first.shape)), np.zeros(first.shape)
            part, run = run[: trees - done], run[trees - done :]
            cuts = [min(max(count - done, 0), len(part)) for count in counts.tolist()]
            for index, (start, stop) in enumerate(pairwise([0, *cuts])):
                if start < stop:
                    _add(segments[index], part[start:stop])
            if smoothing:
                _add(logs, smoothed_log(part, smoothing))
            # Unlike raw squares, distances from the first member survive a large offset.
            offsets = (part - first).reshape(len(part), -1)
            squares = sum(np.einsum("ij,ij->i", offsets, offsets).tolist(), squares)
            done = (done + len(part)) % trees
            if done == 0:
                means = segments.cumsum(0) / counts[:, None, None]
                spread = (squares / trees - np.square(means[-1] - first).sum()) / len(first)
                yield Summary(means, spread, logs / trees if smoothing else None)


def _add(total: np.ndarray, values: np.ndarray) -> None:
    """Add the values in order, so that rounding does not depend on where a run was cut."""
    if len(values) > 4:
        np.add.reduce(np.concatenate([total[None], values]), 0, out=total)
    else:
        for value in values:
            total += value
