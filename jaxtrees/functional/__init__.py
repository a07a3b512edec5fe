"""Trees, forests and boosting as pure functions, which compose with `jax.jit` and `jax.vmap`."""

from jaxtrees.engine.tree import Tree
from jaxtrees.functional.boosting import AdaBoosted, Boosted, fit_adaboost, fit_boosting
from jaxtrees.functional.fit import fit_forest, fit_tree
from jaxtrees.functional.predict import predict, predict_trees

__all__ = [
    "AdaBoosted",
    "Boosted",
    "Tree",
    "fit_adaboost",
    "fit_boosting",
    "fit_forest",
    "fit_tree",
    "predict",
    "predict_trees",
]
