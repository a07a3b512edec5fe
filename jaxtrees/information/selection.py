"""Choose features one after another: by score alone, by mRMR, or by JMI.

mRMR is minimum redundancy, maximum relevance. JMI is joint mutual information.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxtrees.information.binning import bin_count, pair_bin_count
from jaxtrees.information.chance import Columns, Shuffled, shuffle_test
from jaxtrees.information.checks import one_of, same_length
from jaxtrees.information.features import Features
from jaxtrees.information.labels import Coded
from jaxtrees.information.scores import bias_per_freedom, estimate

#: Shuffles in each permutation test of two features. With the real order that makes 8 targets,
#: which `counting.cross` measures in one call.
_PAIR_SHUFFLES = 7
#: The search of all pairs takes time in the square of the features, so it samples the rows.
_PAIR_SEARCH_ROWS = 2048


class Selection(NamedTuple):
    """The chosen features, and what each feature is worth alone, in bits."""

    order: Int[np.ndarray, " chosen"]
    scores: Columns
    p_values: Columns
    mutual_information: Columns


@dataclass(frozen=True)
class _Problem:
    """What every method of selection starts from."""

    features: Features
    target: Coded
    #: The permutation test of each feature, on its own, against the target.
    alone: Shuffled
    seed: int

    @cached_property
    def coarse(self) -> list[Coded]:
        """Columns in bins wide enough that tables of two of them stay well filled."""
        bins = pair_bin_count(len(self.features), self.target.levels)
        return self.features.coded(bins, few=bins)

    @cached_property
    def ranking(self) -> Int[np.ndarray, " features"]:
        """Features by falling score. Those no better than chance score 0, and go by p-value."""
        return np.lexsort((-self.alone.excess, self.alone.p_value, -self.alone.score))

    def best(self, merit: Columns, chosen: list[int]) -> int:
        """The feature of the highest merit that is not chosen yet. Ties go by the ranking."""
        free = self.ranking[~np.isin(self.ranking, chosen)]
        return int(free[merit[free].argmax()])

    def test(
        self, columns: Sequence[Coded], target: Coded, beside: Coded | None = None
    ) -> Shuffled:
        threads = self.features.threads
        return shuffle_test(columns, target, _PAIR_SHUFFLES, self.seed, threads, beside)


def _top_k(problem: _Problem, k: int) -> list[int]:
    return problem.ranking[:k].tolist()


def _mrmr(problem: _Problem, k: int) -> list[int]:
    """Relevance, less the mean information shared with the features chosen so far."""
    chosen, redundancy = _top_k(problem, 1), np.zeros(len(problem.ranking))
    while len(chosen) < k:
        redundancy += problem.test(problem.coarse, problem.coarse[chosen[-1]]).score
        merit = problem.alone.score - redundancy / len(chosen)
        # A constant or a row number shares nothing with anything, which is no reason to keep it.
        chosen.append(problem.best(np.where(problem.alone.p_value < 1, merit, -np.inf), chosen))
    return chosen


def _jmi(problem: _Problem, k: int) -> list[int]:
    """Choose by merit: the mean of I(feature; target | s) over the features s chosen so far.

    Neither half of an XOR has any merit until the other is chosen, so a step takes two features
    if together they are worth more apiece than the best single one.
    """
    chosen: list[int] = []
    merit, total = problem.alone.score, np.zeros(len(problem.ranking))
    first, second, synergy = _synergies(problem) if k > 1 else np.zeros((3, 0), int)
    while len(chosen) < k:
        picks = [problem.best(merit, chosen)]
        free = ~(np.isin(first, chosen) | np.isin(second, chosen))
        apiece = np.where(free, (merit[first] + merit[second] + synergy) / 2, -np.inf)
        if len(chosen) + 2 <= k and apiece.max(initial=-np.inf) > merit[picks[0]]:
            pair = first[apiece.argmax()], second[apiece.argmax()]
            picks = [int(j) for j in problem.ranking if j in pair]
        chosen += picks
        for pick in picks if len(chosen) < k else ():
            given = problem.test(problem.coarse, problem.target, problem.coarse[pick])
            total += given.score
        merit = total / len(chosen)
    return chosen


def _synergies(
    problem: _Problem,
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"], Float[np.ndarray, " pairs"]]:
    """The pairs of features that tell more about the target together than apart, and by how much.

    The amount is net of what the luckiest of so many pairs would show by chance.
    """
    rng = np.random.default_rng(problem.seed)
    rows = rng.permutation(len(problem.features))[:_PAIR_SEARCH_ROWS]
    columns, target = [c.take(rows) for c in problem.coarse], problem.target.take(rows)
    alone, synergy = problem.test(columns, target).excess, np.zeros((len(columns), len(columns)))
    unit, surprise = bias_per_freedom(len(rows)), 2 * math.log(len(columns)) + 2
    for i in range(1, len(columns)):
        gain = problem.test(columns[:i], target, columns[i]).excess
        freedom = np.array([(c.levels - 1) * columns[i].levels for c in columns[:i]])
        freedom = np.minimum(freedom * (target.levels - 1), len(rows))
        # A χ² variable exceeds its mean by this much with a chance under exp(-surprise).
        luck = 2 * unit * (np.sqrt(freedom * surprise) + surprise)
        synergy[i, :i] = gain - alone[:i] - luck
    first, second = np.nonzero(synergy > 0)
    return first, second, synergy[first, second]


METHODS: dict[str, Callable[[_Problem, int], list[int]]] = {
    "top_k": _top_k,
    "mrmr": _mrmr,
    "jmi": _jmi,
}


def check_method(name: str, method: str) -> None:
    """Refuse a name that is not in `METHODS`."""
    one_of(name, method, METHODS)


def select(
    features: Features, target: Coded, k: int, method: str, shuffles: int, seed: int
) -> Selection:
    """The first k features that a method chooses."""
    same_length(X=features, y=target.codes)
    columns = features.coded(bin_count(len(features), target.levels))
    alone = shuffle_test(columns, target, shuffles, seed, features.threads)
    order = METHODS[method](_Problem(features, target, alone, seed), k)
    information = estimate(columns, [target], features.threads)[0]
    return Selection(np.array(order), alone.score, alone.p_value, information)
