"""Tell pandas' objects from arrays, without the wait for pandas where it is not in use."""

import sys
from typing import Any

lazy import pandas as pd


def is_pandas(value: Any, kind: str = "DataFrame") -> bool:
    """Whether a value is of a class of pandas, which it cannot be before pandas is imported."""
    return "pandas" in sys.modules and isinstance(value, getattr(pd, kind))
