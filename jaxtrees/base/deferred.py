"""Libraries that are slow to import, and that are imported when one of their names is first used.

scipy and scikit-learn do the same for their own subpackages, as in `scipy.special.entr`.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["as_pandas", "is_pandas", "mpl", "mpl_figure", "pd"]


class _Deferred:
    """A stand-in for a module, which imports it when one of its names is read.

    `importlib.util.LazyLoader` would put it in `sys.modules`, where other libraries look for pandas
    and would then load it.
    """

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    import matplotlib as mpl
    import matplotlib.figure as mpl_figure
    import pandas as pd
else:
    mpl, mpl_figure, pd = map(_Deferred, ("matplotlib", "matplotlib.figure", "pandas"))


def is_pandas(value: object, kind: str = "DataFrame") -> bool:
    """Whether a value is of a class of pandas, which it cannot be before pandas is imported."""
    return "pandas" in sys.modules and isinstance(value, getattr(pd, kind))


def as_pandas(value: Any) -> Any:
    """A table or a column of Polars or Arrow as one of pandas. Anything else stays as it is."""
    # On the type, since pandas would look for a column of that name.
    return value.to_pandas() if hasattr(type(value), "to_pandas") else value
