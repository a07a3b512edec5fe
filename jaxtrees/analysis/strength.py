"""Strength, correlation and the error bound of Breiman 2001."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from sklearn.base import is_classifier

from jaxtrees.analysis.bags import Bags
from jaxtrees.analysis.forests import FittedForest, output_shape
from jaxtrees.base.types import TableLike, VectorLike
from jaxtrees.batching.predictor import Predictor

#: The class that each tree gives each row, or -1 where the row is in its bag.
Votes = Int[np.ndarray, "trees rows"]
#: The most groups of trees that the jackknife leaves out in turn.
_GROUPS = 50
#: The trees whose votes are computed at once.
_RUN = 32
#: The jackknife never lowers the correlation below this share of its uncorrected value.
_LEAST_KEPT = 0.25


class StrengthCorrelation(NamedTuple):
    """The result of `strength_correlation`.

    Attributes
    ----------
    strength : float
        s, the mean margin.
    correlation : float
        ρ̄, the mean correlation between two trees' raw margins, corrected for the number of trees.
        It is NaN if no tree's margin varies.
    bound : float
        ρ̄ (1 - s²) / s², which bounds the error rate. It is infinite unless s > 0.
    error : float
        The out-of-bag error rate of the vote.
    margins : ndarray of shape (n_rows,)
        The true class's share of the votes, less its best rival's. It is NaN for a row that no tree
        left out.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.strength_correlation(forest, X, y)
    >>> result.margins.shape, result.error <= result.bound
    ((20,), True)
    """

    strength: float
    correlation: float
    bound: float
    error: float
    margins: Float[np.ndarray, " rows"]


def strength_correlation(forest: FittedForest, X: TableLike, y: VectorLike) -> StrengthCorrelation:
    """Measure a forest's strength and correlation, which bound its error (Breiman 2001).

        margin = share of votes for the true class - share for its best rival
        s = mean margin
        ρ̄ = var(margin) / (mean sd)²
        error ≤ ρ̄ (1 - s²) / s²

    Each tree casts one whole vote on each of its out-of-bag rows, and sd is the standard deviation
    of its raw margin (1, -1 or 0) there. Chance in the votes inflates ρ̄ in a small forest, so a
    jackknife over the trees corrects it.

    Parameters
    ----------
    forest : estimator
        A fitted jaxtrees forest of at least two classes, with out-of-bag rows.
    X : array-like or DataFrame of shape (n_rows, n_features)
        The rows that the forest was fitted to, unchanged and in the same order.
    y : array-like of shape (n_rows,)
        The targets that it was fitted to.

    Returns
    -------
    StrengthCorrelation
        s, ρ̄, the bound, the out-of-bag error and each row's margin.

    Examples
    --------
    >>> from jaxtrees import RandomForestClassifier, analysis
    >>> X, y = [[i, i % 2] for i in range(20)], [0] * 10 + [1] * 10
    >>> forest = RandomForestClassifier(random_state=0).fit(X, y)
    >>> result = analysis.strength_correlation(forest, X, y)
    >>> round(result.strength, 1), round(result.error, 2), round(result.bound, 1)
    (0.8, 0.05, 0.4)
    """
    bags = Bags.of(forest, X, y)
    classes = output_shape(forest.predictor_)[0] if is_classifier(forest) else 0
    if classes < 2:
        raise ValueError("Strength and correlation need a classifier of at least two classes.")
    votes = _out_of_bag_votes(bags, forest.predictor_)
    tally = _tally(votes, classes)
    scored = tally.any(1)
    bags.check_scored(scored)
    margins, correlation = _margins_and_correlation(votes, tally, bags.y)
    groups = min(len(votes), _GROUPS)
    if groups > 1:
        # Chance in the votes inflates the correlation, by an amount that falls as 1 / trees. A
        # jackknife measures how it rises without each group, and extrapolates to infinite trees.
        group = np.arange(len(votes)) % groups
        without = [
            _margins_and_correlation(
                votes[group != g], tally - _tally(votes[group == g], classes), bags.y
            )[1]
            for g in range(groups)
        ]
        bias = (len(votes) / np.bincount(group) - 1) * np.subtract(without, correlation)
        # Where only a few trees ever err, the estimate jumps or is NaN without one of them.
        correlation = max(correlation - np.nansum(bias) / groups, correlation * _LEAST_KEPT)
    correlation = np.minimum(correlation, 1)
    strength = float(np.nanmean(margins))
    bound = np.inf if strength <= 0 else correlation * (1 - strength**2) / strength**2
    return StrengthCorrelation(
        strength,
        float(correlation),
        0.0 if strength == 1 else float(bound),
        float((tally.argmax(1) != bags.y)[scored].mean()),
        bags.in_table(margins, np.nan),
    )


def _out_of_bag_votes(bags: Bags, trees: Predictor) -> Votes:
    votes = np.empty((len(trees), len(bags.y)), np.int16)
    for first in range(0, len(trees), _RUN):
        run = range(first, min(first + _RUN, len(trees)))
        part = trees.part(run)
        leaf = np.concatenate(list(part.leaves(bags.X, bags.threads)))
        vote = part.forest.slots.value.argmax(1)[leaf + part.forest.bounds[:-1, None]]
        votes[first : run.stop] = np.where(bags.left_out(run), vote, -1)
    return votes


def _tally(votes: Votes, classes: int) -> Int[np.ndarray, "rows classes"]:
    """Each row's votes for each class. The in-bag mark, -1, falls in a spare last column."""
    tally, rows = np.zeros((votes.shape[1], classes + 1), np.int32), np.arange(votes.shape[1])
    for vote in votes:
        tally[rows, vote] += 1
    return tally[:, :-1]


def _margins_and_correlation(
    votes: Votes, tally: Int[np.ndarray, "rows classes"], y: Int[np.ndarray, " rows"]
) -> tuple[Float[np.ndarray, " rows"], float]:
    """Each row's margin, and Breiman's uncorrected ρ̄ = var(margin) / (mean sd of a tree)²."""
    rows, seen = np.arange(len(y)), np.count_nonzero(votes >= 0, axis=1)
    is_true = np.arange(tally.shape[1]) == y[:, None]
    rival = np.where(is_true, -1, tally).argmax(1)
    with np.errstate(invalid="ignore"):
        margins = (tally[rows, y] - tally[rows, rival]) / tally.sum(1)
    if not seen.any():
        return margins, np.nan
    p_true, p_rival = (
        np.count_nonzero(votes == label.astype(votes.dtype), axis=1)[seen > 0] / seen[seen > 0]
        for label in (y, rival)
    )
    # A tree's raw margin is 1 if it votes for the true class, -1 for the rival, and otherwise 0.
    # So its mean is p_true - p_rival, and its mean square is p_true + p_rival.
    spread = np.sqrt(np.maximum(p_true + p_rival - (p_true - p_rival) ** 2, 0)).mean()
    return margins, float(np.nanvar(margins) / spread**2) if spread else np.nan
