"""Decision trees and tree ensembles as jitted JAX kernels."""

lazy from jaxtrees import analysis, functional, information
lazy from jaxtrees.engine.criteria import Criterion
lazy from jaxtrees.estimators.adaboost import AdaBoostClassifier
lazy from jaxtrees.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
lazy from jaxtrees.estimators.cart import DecisionTreeClassifier, DecisionTreeRegressor
lazy from jaxtrees.estimators.density import DensityTree
lazy from jaxtrees.estimators.forest import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
lazy from jaxtrees.estimators.quinlan import C45Classifier, ID3Classifier
lazy from jaxtrees.estimators.selector import MutualInfoSelector
lazy from jaxtrees.estimators.storage import load, save
lazy from jaxtrees.estimators.warming import warm_up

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
