"""Why an ensemble works, measured from its trees' predictions."""

from jaxtrees.analysis.variance import VarianceComponents, variance_components

__all__ = ["VarianceComponents", "variance_components"]
