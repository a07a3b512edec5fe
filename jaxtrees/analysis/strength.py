"""Strength, correlation and the error bound of Breiman 2001."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from sklearn.base import is_classifier

from jaxtrees.analysis.bags import Bags
from jaxtrees.analysis.oob import accumulate
from jaxtrees.batching.scan import scan_trees


class StrengthCorrelation(NamedTuple):
    """All come from out-of-bag votes, one whole vote per tree."""

    #: s, the mean margin.
    strength: float
    #: ρ̄, the mean correlation between two trees' raw margins. NaN if no tree's margin varies.
    correlation: float
    #: ρ̄ (1 - s²) / s², which bounds the error. Infinite unless s > 0.
    bound: float
    #: The out-of-bag error rate of the vote.
    error: float
    #: The true class's share of the votes less its best rival's. NaN for a row with no vote.
    margins: Float[np.ndarray, " rows"]


def strength_correlation(forest: Any, X: Any, y: Any) -> StrengthCorrelation:
    """Measure a fitted forest of classifiers on its training data."""
    bags = Bags.of(forest, X, y)
    if not is_classifier(forest) or len(forest.classes_) < 2:
        raise ValueError("Strength and correlation need a classifier of at least two classes.")
    votes, rows = forest.predictor_.votes, np.arange(len(bags.y))
    oob = accumulate(bags, votes)
    shares = oob.prediction[bags.position]
    others = np.where(np.arange(shares.shape[1]) == bags.y[:, None], -1, shares)
    rival = others.argmax(1)
    margins = shares[rows, bags.y] - shares[rows, rival]
    pairs = np.stack([bags.y, rival], 1)
    runs = scan_trees(votes, bags.X, _tally, pairs, bags.left_out, bags.threads)
    tally = np.concatenate([run.sum(1) for _, run in runs])
    tally = tally[tally[:, 2] > 0]
    p1, p2 = tally[:, :2].T / tally[:, 2]
    # A tree's raw margin is 1, -1 or 0, with the mean p1 - p2 and the mean square p1 + p2.
    spread = np.sqrt(np.maximum(p1 + p2 - (p1 - p2) ** 2, 0)).mean()
    strength, variance = float(np.nanmean(margins)), float(np.nanvar(margins))
    correlation = float(variance / spread**2) if spread else np.nan
    bound = np.inf if strength <= 0 else correlation * (1 - strength**2) / strength**2
    return StrengthCorrelation(
        strength,
        correlation,
        0.0 if strength == 1 else bound,
        float(oob.errors[-1]),
        bags.in_table(margins, np.nan),
    )


def _tally(pairs: Int[Any, "rows 2"], vote: Array, counted: Array) -> tuple[Any, Float[Array, "3"]]:
    """How many out-of-bag rows a tree gives to their class and to its rival, and of how many."""
    hits = jnp.where(counted[:, None], jnp.take_along_axis(vote, pairs, 1), 0)
    return pairs, jnp.append(hits.sum(0), counted.sum(dtype=hits.dtype))
