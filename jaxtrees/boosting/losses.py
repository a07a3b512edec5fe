"""Losses, and what autodiff says about them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Shaped

from jaxtrees.base.kernels import kernel
from jaxtrees.base.ops import barrier
from jaxtrees.base.types import AnyArray
from jaxtrees.base.user_code import UserFunction, behaviour
from jaxtrees.information.impurity import over_classes

#: Predictions before the link function, such as logits.
Raw = Float[Array, "rows outputs"]
#: `(prediction, target) -> loss per row`.
RowLoss = Callable[[Array, Array], Array]


class Leaves(Enum):
    """How a leaf gets its value."""

    #: Minus the summed gradient over the summed curvature.
    NEWTON = auto()
    #: The Newton step, unless the loss's minimum is nearer: curvature that varies can mislead.
    GUARDED = auto()
    #: The loss's minimum. The tree itself is then fitted to the gradients alone.
    SEARCH = auto()


def _optax() -> ModuleType:
    """Optax's losses, imported on first use so that a forest does not wait for them."""
    import optax

    return optax.losses


def pinball(prediction: Array, target: Array, share: Array) -> Array:
    """The quantile loss, whose minimum has that share of the targets below it."""
    return jnp.where(target > prediction, share, share - 1) * (target - prediction)


def _shifted(raw: Raw) -> tuple[Raw, Float[Array, " rows"]]:
    """Logits shifted so that the largest is 0, and the sum of their exponentials.

    Classes that only pad the outputs change no bit of either.
    """
    logits = raw - jax.lax.stop_gradient(raw.max(1, keepdims=True))
    return logits, over_classes(jnp.add, barrier(jnp.exp(logits)), 1)


def _log_loss(prediction: Array, target: Array, _: Array) -> Array:
    if prediction.ndim == 2:
        logits, total = _shifted(prediction)
        of_target = jnp.where(jax.nn.one_hot(target, prediction.shape[1], dtype=bool), logits, 0)
        return jnp.log(total) - of_target.sum(1)
    return _optax().sigmoid_binary_cross_entropy(prediction, target)


#: Each takes a third argument: the quantile's share, or Huber's δ.
_REGRESSION: dict[str, Callable[..., Array]] = {
    "squared_error": lambda p, y, _: _optax().l2_loss(p, y),
    "absolute_error": lambda p, y, _: 2 * pinball(p, y, jnp.asarray(0.5)),
    "huber": lambda p, y, delta: _optax().huber_loss(p, y, delta=delta),
    "quantile": pinball,
    "poisson": lambda p, y, _: jnp.exp(p) - y * p,
}
_CLASSIFICATION: dict[str, Callable[..., Array]] = dict.fromkeys(
    ["log_loss", "logistic", "softmax"], _log_loss
)


@dataclass(frozen=True)
class Loss:
    """A named loss or a user's function. With two classes, a row has one logit and a 0 or 1."""

    given: str | RowLoss
    n_classes: int | None

    @classmethod
    def of(cls, given: str | RowLoss | None, n_classes: int | None) -> Loss:
        """Check a `loss` parameter. None takes log loss, or squared error in regression."""
        named = _REGRESSION if n_classes is None else _CLASSIFICATION
        if not callable(given) and not (
            given is None or (isinstance(given, str) and given in named)
        ):
            raise ValueError(f"loss must be one of {list(named)} or a function, not {given!r}.")
        if n_classes is not None and n_classes < 2:
            raise ValueError("Boosting needs at least two classes, and y has one class.")
        loss = cls(given or next(iter(named)), n_classes)
        if not callable(given):
            return loss
        now = behaviour(lambda *at: (loss(*at), loss.derivatives(*at)), *_grid(loss))
        return cls(UserFunction(given, now), n_classes)

    @property
    def outputs(self) -> int:
        """The raw scores per row, and so the trees per round."""
        return self.n_classes if self.n_classes and self.n_classes > 2 else 1

    @property
    def link(self) -> str:
        """What turns raw scores into predictions."""
        return "softmax" if self.n_classes else "exp" if self.given == "poisson" else "identity"

    @property
    def leaves(self) -> Leaves:
        """How leaves get their values, judged by the curvature at some sample points."""
        curvature = _curvatures(self)
        if not (curvature > 0).all():
            return Leaves.SEARCH
        return Leaves.NEWTON if self.n_classes or np.ptp(curvature) == 0 else Leaves.GUARDED

    @property
    def is_kinked(self) -> bool:
        """Whether the loss is made of straight pieces, as absolute error and the hinge are."""
        return not _curvatures(self).any()

    def __call__(
        self, raw: Raw, y: Shaped[AnyArray, " rows"], setting: Array
    ) -> Float[Array, " rows"]:
        """Each row's loss. `setting` is the quantile's share, or Huber's δ."""
        if self.outputs == 1:
            raw, y = raw[:, 0], y.astype(raw.dtype)
        if isinstance(self.given, str):
            return (_REGRESSION | _CLASSIFICATION)[self.given](raw, y, setting)
        value = self.given(raw, jnp.asarray(y))
        if jnp.shape(value) != y.shape:
            raise ValueError(
                f"loss must give one value per row, {y.shape}, not {jnp.shape(value)}."
            )
        return value

    def gradient(self, raw: Raw, y: Shaped[AnyArray, " rows"], setting: Array) -> Raw:
        return jax.grad(lambda raw: self(raw, y, setting).sum())(raw)

    def derivatives(
        self, raw: Raw, y: Shaped[AnyArray, " rows"], setting: Array
    ) -> tuple[Raw, Raw]:
        """The gradient, and the Hessian's diagonal.

        With several outputs that is doubled, as in XGBoost, which bounds softmax's whole Hessian.
        """
        gradient, along = jax.linearize(lambda raw: self.gradient(raw, y, setting), raw)
        if self.outputs == 1:
            return gradient, along(jnp.ones_like(raw))
        if isinstance(self.given, str):
            logits, total = _shifted(raw)
            p = jnp.exp(logits) / total[:, None]
            return gradient, 2 * p * (1 - p)

        def diagonal(k: Array) -> Array:
            return along(jnp.zeros_like(raw).at[:, k].set(1))[:, k]

        return gradient, 2 * jax.lax.map(diagonal, jnp.arange(self.outputs)).T


def respond[A: (np.ndarray, Array)](raw: A, link: str) -> A:
    """Predictions from raw scores `[..., outputs]`, with NumPy or JAX as they are."""
    xp: ModuleType = np if isinstance(raw, np.ndarray) else jnp
    if link != "softmax":
        return xp.exp(raw[..., 0]) if link == "exp" else raw[..., 0]
    raw = xp.concatenate([0 * raw, raw], -1) if raw.shape[-1] == 1 else raw
    odds = xp.exp(raw - raw.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def _grid(loss: Loss) -> tuple[Any, ...]:
    """Some predictions and targets, and a value for the loss's third argument."""
    raw = np.linspace(-6.1, 6.2, 16)[:, None] * np.where(np.arange(loss.outputs) % 2, -0.5, 1.0)
    y = np.arange(16) % loss.n_classes if loss.n_classes else np.resize([0.3, 1.0, 2.7], 16)
    return raw, y, np.float64(0.5)


_derivatives = kernel("self")(Loss.derivatives)


@lru_cache(maxsize=64)
def _curvatures(loss: Loss) -> Float[np.ndarray, "points outputs"]:
    """The loss's second derivatives at the points of `_grid`, even under a caller's `jit`."""
    with jax.core.eval_context():
        return np.asarray(_derivatives(loss, *_grid(loss))[1])
