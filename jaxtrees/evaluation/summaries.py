"""What studies keep of an ensemble's predictions, so that memory does not follow its size."""

from collections.abc import Callable, Iterable, Iterator
from itertools import batched, chain, islice, pairwise
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jaxtrees.analysis.decomposition import smoothed_log
from jaxtrees.evaluation.replicates import Target

Counts = Int[np.ndarray, " counts"]
#: Each member's predictions, in NumPy or JAX.
Members = Float[Any, "*sets trees points outputs"]
#: How many predictions are summed at once on the host. They stay in cache.
_CELLS = 2**17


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


#: What a study keeps of a round, from its ensembles and from what they should predict.
type Measurer[T] = Callable[[list[Summary], Target], T]


def tree_counts(most: int) -> Counts:
    """Round numbers and powers of two from 1 to `most`, about evenly spaced on a log scale."""
    counts = (
        {3, 6, most}
        | {2**i for i in range(32)}
        | {m * 10**i for m in (5, 10, 20) for i in range(9)}
    )
    return np.array(sorted(count for count in counts if count <= most))


class _Sums(NamedTuple):
    """Sums over some members of an ensemble."""

    #: Over those from each tree count to the next.
    segments: Float[Any, "*sets counts points outputs"]
    #: Squared distances from the first member, which unlike raw squares survive a large offset.
    squares: Float[Any, " *sets"]
    logs: Float[Any, "*sets points outputs"] | None

    @classmethod
    def of(cls, run: Members, first: Members, counts: Counts, smoothing: float | None) -> _Sums:
        """`counts` are relative to the start of the run."""
        xp, cuts = run.__array_namespace__(), pairwise([0, *counts.clip(0)])
        return cls(
            xp.stack([run[..., start:stop, :, :].sum(-3) for start, stop in cuts], axis=-3),
            xp.square(run - first).sum((-3, -2, -1)),
            None if smoothing is None else smoothed_log(run, smoothing).sum(-3),
        )

    def summary(self, first: Members, counts: Counts) -> Summary:
        sizes, trees = np.array(counts[:, None, None], ndmin=self.segments.ndim), int(counts[-1])
        means = self.segments.cumsum(-3) / sizes
        shift = ((means[..., -1:, :, :] - first) ** 2).sum((-3, -2, -1))
        spread = (self.squares / trees - shift) / first.shape[-2]
        return Summary(means, spread, None if self.logs is None else self.logs / trees)


def summarise_whole(members: Members, counts: Counts, smoothing: float | None) -> Summary:
    """Summarise ensembles whose members are all at hand. Their leading axes are kept."""
    first = members[..., :1, :, :]
    return _Sums.of(members, first, counts, smoothing).summary(first, counts)


def summarise(
    runs: Iterable[Float[np.ndarray, "trees points *classes"]],
    counts: Counts,
    smoothing: float | None,
) -> Iterator[Summary]:
    """Fold a stream of members' predictions, ensemble after ensemble, keeping few of them."""
    members = (member.reshape(len(member), -1) for run in runs for member in run)
    for first in members:
        sums, own = None, chain([first], islice(members, counts[-1] - 1))
        # Runs of a fixed length, so that rounding does not depend on where the stream was cut.
        length = max(_CELLS // first.size, len(counts))
        for index, run in enumerate(batched(own, length, strict=False)):
            more = _Sums.of(np.array(run), first, counts - index * length, smoothing)
            sums = more if sums is None else jax.tree.map(np.add, sums, more)
        assert sums is not None
        yield sums.summary(first, counts)
