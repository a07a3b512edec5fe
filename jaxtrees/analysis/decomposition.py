"""An ensemble's expected loss as noise + bias + variance - diversity (Wood and others 2023)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtrees.base.arguments import non_negative

LOSSES = ("squared", "cross_entropy", "zero_one")
#: One prediction per training set and test point. Outputs are classes, or one number to regress.
PerSet = Float[np.ndarray, "sets points outputs"]
Target = Float[np.ndarray, "points outputs"]


class Decomposition(NamedTuple):
    """The result of `decompose`: `loss = noise + bias + variance - diversity`.

    Every term is a mean over the test points.

    Attributes
    ----------
    loss : float
        The ensemble's loss, averaged over the training sets.
    noise : float
        The loss that the true function or class probabilities would have.
    bias : float
        The further loss of a member's average prediction. For squared loss it is the squared bias.
    variance : float
        The variance of one member, or for 0-1 loss of the whole ensemble.
    diversity : float
        The members' spread about their ensemble's prediction. It is 0 for 0-1 loss.

    Examples
    --------
    >>> from jaxtrees import analysis
    >>> P = [[[0.0], [2.0]], [[2.0], [4.0]]]  # 2 training sets, 2 members, 1 point
    >>> parts = analysis.decompose(P, [0.0])
    >>> parts.loss, parts.noise + parts.bias + parts.variance - parts.diversity
    (5.0, 5.0)
    """

    loss: float
    noise: float
    bias: float
    variance: float
    diversity: float


def decompose(
    P: Float[ArrayLike, "sets members points *classes"],
    target: Float[ArrayLike, "points *classes"],
    loss: str = "squared",
    *,
    noise: float = 0.0,
    smoothing: float = 0.01,
) -> Decomposition:
    """Decompose the loss of ensembles that were fitted to independent training sets.

        loss = noise + bias + variance - diversity

    Squared loss and cross-entropy follow Wood and others 2023, with the bias and variance of one
    member. 0-1 loss follows Kohavi and Wolpert, with those of the whole ensemble. Members are taken
    to be exchangeable, as a forest's trees are.

    Parameters
    ----------
    P : array-like of shape (n_sets, n_members, n_points[, n_classes])
        `P[r, b, x]` is the prediction at point x of member b on training set r: a number, or class
        probabilities. There must be at least two sets.
    target : array-like of shape (n_points[, n_classes])
        The true function or class probabilities. Observed targets or class indices will do, and
        their noise then counts as bias.
    loss : {"squared", "cross_entropy", "zero_one"}, default="squared"
        "squared" scores the members' mean, "cross_entropy" their normalised geometric mean in nats,
        and "zero_one" their soft vote.
    noise : float, default=0.0
        The variance of the targets about `target`, for squared loss.
    smoothing : float, default=0.01
        The share of the uniform distribution that is mixed into each member's probabilities, for
        cross-entropy.

    Returns
    -------
    Decomposition
        The loss and its four terms.

    Examples
    --------
    >>> from jaxtrees import analysis
    >>> P = [[[0.0], [2.0]], [[2.0], [4.0]]]  # 2 training sets, 2 members, 1 point
    >>> analysis.decompose(P, [0.0], noise=1)
    Decomposition(loss=6.0, noise=1.0, bias=3.0, variance=3.0, diversity=1.0)
    """
    if loss not in LOSSES:
        raise ValueError(f"loss must be one of {LOSSES}, not {loss!r}.")
    if non_negative("noise", noise) and loss != "squared":
        raise ValueError(f"noise is for squared loss. For {loss}, give probabilities as target.")
    P, target = _checked(np.asarray(P, float), np.asarray(target, float), loss != "squared")
    if loss == "squared":
        return squared(P.mean(1), P.var(1).sum(-1).mean(), target, noise)
    if loss == "zero_one":
        return zero_one(P.mean(1), target)
    return cross_entropy(smoothed_log(P, check_smoothing("smoothing", smoothing)).mean(1), target)


def squared(means: PerSet, spread: float, target: Target, noise: float) -> Decomposition:
    """Decompose squared loss, given each ensemble's mean prediction.

    `spread` is the mean squared distance of a member from its ensemble's mean.
    """

    def distance(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.square(a - b).sum(-1).mean())

    bias, excess = _bias(means, lambda centre: distance(centre, target))
    variance = float(spread) + distance(means, means.mean(0)) + excess
    return Decomposition(
        noise + distance(means, target), float(noise), bias, variance, float(spread)
    )


def cross_entropy(logs: PerSet, target: Target) -> Decomposition:
    """Decompose cross-entropy, given each ensemble's mean of its members' log probabilities."""

    def divergence(log_p: np.ndarray, log_q: np.ndarray) -> float:
        return float((np.exp(log_p) * (log_p - log_q)).sum(-1).mean())

    def loss(logs: np.ndarray) -> float:
        return float(-(target * scipy.special.log_softmax(logs, -1)).sum(-1).mean())

    noise = float(scipy.special.entr(target).sum(-1).mean())
    bias, excess = _bias(logs, lambda centre: loss(centre) - noise)
    variance = divergence(scipy.special.log_softmax(logs.mean(0), -1), logs) + excess
    return Decomposition(
        loss(logs), noise, bias, variance, divergence(scipy.special.log_softmax(logs, -1), logs)
    )


def zero_one(means: PerSet, target: Target) -> Decomposition:
    """Kohavi and Wolpert's bias and variance of the whole ensemble, with no diversity.

    The variance is half the chance that two ensembles disagree.
    """
    votes = 1.0 * (means.argmax(-1)[..., None] == np.arange(means.shape[-1]))
    parts = squared(votes, 0, target, 0)
    noise = float(1 - np.square(target).sum(-1).mean()) / 2
    loss = float(1 - (votes * target).sum(-1).mean())
    return Decomposition(loss, noise, parts.bias / 2, parts.variance / 2, 0.0)


def smoothed_log(p: Float[np.ndarray, "*rows classes"], smoothing: float) -> np.ndarray:
    """The log of probabilities mixed with the uniform distribution, so that none is infinite."""
    return p.__array_namespace__().log((1 - smoothing) * p + smoothing / p.shape[-1])


def check_smoothing(name: str, smoothing: float) -> float:
    """Refuse a smoothing outside (0, 1]."""
    if not non_negative(name, smoothing, 1):
        raise ValueError(f"{name} must be above 0, since a pure leaf has an infinite loss.")
    return smoothing


def _bias(means: PerSet, loss: Callable[[np.ndarray], float]) -> tuple[float, float]:
    """The bias, and the excess that must be moved from the plain estimate of it to the variance.

    The bias is the loss of the centroid, the mean prediction over all possible training sets. The
    mean over a few sets is noisy, so its loss is higher. A jackknife over the sets estimates that
    excess, exactly so for squared loss.
    """
    sets, centre = len(means), means.mean(0)
    plain = loss(centre)
    excess = (sets - 1) * (loss(centre + (centre - means) / (sets - 1)) - plain)
    return plain - excess, excess


def _checked(P: np.ndarray, target: np.ndarray, classify: bool) -> tuple[np.ndarray, Target]:
    """Check P and the target, and give both a last axis of outputs."""
    if P.ndim not in ((4,) if classify else (3, 4)) or len(P) < 2 or not P.size:
        raise ValueError(
            "P must be [sets, members, points, classes], or for squared loss [sets, members, "
            f"points], with at least 2 training sets, not {P.shape}."
        )
    if not (np.isfinite(P).all() and np.isfinite(target).all()):
        raise ValueError("P or target holds a value that is not finite.")
    if P.ndim == 4 and target.shape == P.shape[2:3]:
        target = 1.0 * (target[:, None] == np.arange(P.shape[3]))
        if not target.any(1).all():
            raise ValueError(f"target must hold class indices from 0 to {P.shape[3] - 1}.")
    if target.shape != P.shape[2:]:
        raise ValueError(f"target has the shape {target.shape}, and P calls for {P.shape[2:]}.")
    for name, p in {"P": P, "target": target}.items():
        if classify and (p.min() < 0 or not np.allclose(p.sum(-1), 1)):
            raise ValueError(f"{name} must hold probabilities that sum to 1 over the classes.")
    return P.reshape(*P.shape[:3], -1), target.reshape(len(target), -1)
