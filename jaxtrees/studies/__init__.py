"""Studies: settings in, result rows out."""

from jaxtrees.studies.models import Model
from jaxtrees.studies.variance import VarianceStudy

__all__ = ["Model", "VarianceStudy"]
