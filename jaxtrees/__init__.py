"""Decision trees and tree ensembles as jitted JAX kernels."""

from jaxtrees import analysis, functional, information
from jaxtrees.engine.criteria import Criterion
from jaxtrees.estimators.adaboost import AdaBoostClassifier
from jaxtrees.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
from jaxtrees.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
from jaxtrees.estimators.density import DensityTree
from jaxtrees.estimators.forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from jaxtrees.estimators.quinlan import C45Classifier, ID3Classifier
from jaxtrees.estimators.selector import MutualInfoSelector
from jaxtrees.estimators.storage import load, save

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
]
