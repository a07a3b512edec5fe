"""Users' tables, with text, dates and blanks, as matrices of numbers."""

from jaxtrees.columns.schema import MISSING_LEVEL, NEW_LEVEL, Column, Schema

__all__ = ["MISSING_LEVEL", "NEW_LEVEL", "Column", "Schema"]
