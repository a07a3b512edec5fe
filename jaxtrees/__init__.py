"""Decision trees and tree ensembles as jitted JAX kernels."""

from jaxtrees import analysis, functional, information
from jaxtrees.engine.criteria import Criterion
from jaxtrees.estimators.forest import RandomForestClassifier, RandomForestRegressor

__all__ = [
    "Criterion",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "analysis",
    "functional",
    "information",
]
