"""Decision trees and tree ensembles as jitted JAX kernels."""

# `information` and `engine` import each other's modules, which resolves only in this order.
from jaxtrees import information

# isort: split
from jaxtrees import analysis, functional
from jaxtrees.engine.criteria import Criterion
from jaxtrees.estimators.forest import RandomForestClassifier, RandomForestRegressor
from jaxtrees.estimators.selector import MutualInfoSelector

__all__ = [
    "Criterion",
    "MutualInfoSelector",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "analysis",
    "functional",
    "information",
]
