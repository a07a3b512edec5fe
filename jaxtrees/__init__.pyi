# The public names. `__init__.py` reads this file, and imports each on first use.

from . import analysis, functional, information
from .engine.criteria import Criterion
from .estimators.adaboost import AdaBoostClassifier
from .estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from .estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from .estimators.density import DensityTree
from .estimators.forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from .estimators.quinlan import C45Classifier, ID3Classifier
from .estimators.selector import MutualInfoSelector
from .estimators.storage import load, save
from .estimators.warming import warm_up

__all__ = [
    "AdaBoostClassifier",
    "C45Classifier",
    "Criterion",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DensityTree",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "MutualInfoSelector",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "analysis",
    "functional",
    "information",
    "load",
    "save",
    "warm_up",
]
