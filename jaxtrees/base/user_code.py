"""Users' functions as static arguments, which compare unequal once their behaviour has changed.

JAX knows a function by its identity. It would go on running the old code after a change to a global
variable, a closure or an attribute that the function reads.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import jax

from jaxtrees.base.context import wide_types
from jaxtrees.base.files import checksum


@jax.tree_util.register_static
@dataclass(frozen=True)
class UserFunction[R]:
    """A function, and its `behaviour` when it was wrapped. It is a pytree with no leaves."""

    function: Callable[..., R] = field(hash=False)
    behaviour: str | None

    def __call__(self, *args: object) -> R:
        return self.function(*args)


@wide_types()
def behaviour(function: Callable[..., object], *examples: object) -> str | None:
    """A checksum of what a function is traced to for such arguments, its constants included."""
    try:
        return checksum(jax.jit(lambda *args: function(*args)).lower(*examples).as_text().encode())
    except Exception:
        # It holds values that a caller is tracing, or has a mistake that its real call will show.
        return None
