"""Users' tables, with text, dates and blanks, as matrices of numbers."""

from jaxtrees.columns.column import MISSING_LEVEL, NEW_LEVEL, Column
from jaxtrees.columns.schema import Schema

__all__ = ["MISSING_LEVEL", "NEW_LEVEL", "Column", "Schema"]
