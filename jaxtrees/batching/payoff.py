"""Choose between a general program, which is usually at hand, and one compiled for a job's shapes.

Both give the same bits. The specialised one is about twice as fast, once it has been compiled.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from time import perf_counter

import jax

from jaxtrees.base import identity, store
from jaxtrees.base.kernels import waited
from jaxtrees.base.runtime import default_device

#: A job that takes this many seconds in the general program is specialised when it repeats.
_LONG = 1.0
#: About how many times as long the general program takes.
_SLOWER = 2
#: Loading a stored program takes about this share of the time to compile it.
_LOADING = 0.04


@dataclass
class _Account:
    """What this process has seen of one shape of job."""

    #: Seconds in the general program: in all, and in the longest job.
    spent: float = 0.0
    longest: float = 0.0
    #: Whether the program of this shape has been chosen.
    chosen: bool = False


@lru_cache(1024)
def _account(shape: Hashable, device: jax.Device) -> _Account:
    return _Account()


def _key(shape: Hashable) -> str | None:
    return identity.key_of_call((shape,), default_device())


def _is_compiled(shape: Hashable) -> bool:
    """Whether this process or an earlier one has chosen the program, and so has compiled it."""
    if _account(shape, default_device()).chosen:
        return True
    return (key := _key(shape)) is not None and store.holds(key)


def _choose(shape: Hashable) -> None:
    """Note that a program is used, for this process and, in the store, for later ones."""
    account = _account(shape, default_device())
    if not account.chosen and (key := _key(shape)):
        store.mark(key)
    account.chosen = True


def pays(specialised: Hashable, general: Hashable, seconds: float, compile_seconds: float) -> bool:
    """Whether a job that is about to start should have a specialised program. See `Payoff`."""
    account = _account(specialised, default_device())
    total = account.spent + seconds
    if account.chosen or total > compile_seconds or account.longest > _LONG:
        return True
    if total < _LOADING * compile_seconds:
        return False
    # If either must be compiled, a long job may as well have the faster one.
    return _is_compiled(specialised) or (_SLOWER * seconds > _LONG and not _is_compiled(general))


class Payoff:
    """The choice for one job, which may change from general to specialised as the job runs."""

    def __init__(
        self, specialised: Hashable, general: Hashable, seconds: float, compile_seconds: float
    ) -> None:
        """`specialised` and `general` identify the two programs: equal values, equal programs.

        `seconds` estimates the job in the specialised program, and `compile_seconds` the time to
        compile that.
        """
        self._shape, self._compile_seconds, self._spent = specialised, compile_seconds, 0.0
        self._account = _account(specialised, default_device())
        self._specialised = pays(specialised, general, seconds, compile_seconds)
        _choose(specialised if self._specialised else general)

    @property
    def specialised(self) -> bool:
        """Whether the next part of the job should use the specialised program."""
        if not self._specialised and self._account.spent > self._compile_seconds:
            self._specialised = True
            _choose(self._shape)
        return self._specialised

    @contextmanager
    def charging(self, threads: int = 1) -> Iterator[None]:
        """Count this thread's time in the general program, as one of so many that share the job."""
        start = perf_counter() - waited()
        yield
        if not self._specialised:
            seconds = (perf_counter() - waited() - start) / threads
            self._spent += seconds
            self._account.spent += seconds
            self._account.longest = max(self._account.longest, self._spent)
