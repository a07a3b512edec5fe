"""Trees and forests as pure functions, which compose with `jax.jit` and `jax.vmap`."""

from jaxtrees.engine.tree import Tree
from jaxtrees.functional.fit import fit_forest, fit_tree
from jaxtrees.functional.predict import predict, predict_trees

__all__ = ["Tree", "fit_forest", "fit_tree", "predict", "predict_trees"]
