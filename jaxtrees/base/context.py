"""The JAX settings that this package's code is written for, whatever the caller has set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import jax
from jax._src.xla_bridge import backends_are_initialized

#: Whether JAX was running when this process last forked, and whether it is such a fork's child.
_was_running = _forked_while_running = False


def _before_fork() -> None:
    global _was_running
    _was_running = backends_are_initialized()


def _in_child() -> None:
    global _forked_while_running
    _forked_while_running = _was_running


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


@contextmanager
def standard_rules() -> Iterator[None]:
    """Let types promote, and let NaN and infinity stand for missing values and open bounds.

    It is a decorator too. Every way into JAX passes through it, so it also stops a forked child,
    which would wait for ever for threads that only its parent has.
    """
    if _forked_while_running:
        raise RuntimeError(
            "This process was forked after JAX had started, and JAX would hang in it. Start "
            "workers with multiprocessing.get_context('spawn'), or with joblib's default backend."
        )
    with jax.numpy_dtype_promotion("standard"), jax.debug_nans(False), jax.debug_infs(False):
        yield


@contextmanager
def wide_types() -> Iterator[None]:
    """`standard_rules`, with 64-bit types on."""
    with standard_rules(), jax.enable_x64():
        yield
