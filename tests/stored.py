"""Models as a release stored them, with what they answered then. The archives are in `saved/`.

To add a format, run this file with the release that introduces it:

    python tests/stored.py tests/saved/format-2.zip
"""

import json
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import plugins
from sklearn.base import is_classifier
from tables import mixed

import jaxtrees

MIXED, TARGET = mixed(0, 120)
NUMBERS = MIXED[["size", "count"]].astype(float).fillna(0)
LABELS = np.array(["high", "low", "middle"])[np.digitize(TARGET, [1.5, 3])]
#: Each estimator's class, parameters, table and target.
CASES = {
    "tree": ("DecisionTreeClassifier", {"class_weight": {"low": 2}}, MIXED, LABELS),
    "pruned_tree": ("DecisionTreeRegressor", {"max_depth": 5}, NUMBERS, TARGET),
    "regression_tree": ("DecisionTreeRegressor", {"min_samples_leaf": 9}, NUMBERS, TARGET),
    "own_criterion": ("DecisionTreeClassifier", {"criterion": plugins.tsallis}, NUMBERS, LABELS),
    "id3": ("ID3Classifier", {}, MIXED.iloc[:, 1:4], LABELS),
    "c45": ("C45Classifier", {"confidence": None}, MIXED, LABELS),
    "density": ("DensityTree", {}, NUMBERS, None),
    "forest": ("RandomForestClassifier", {"n_estimators": 25, "oob_score": True}, MIXED, LABELS),
    "extra_trees": ("ExtraTreesRegressor", {"n_estimators": 3, "max_depth": 3}, NUMBERS, TARGET),
    "adaboost": ("AdaBoostClassifier", {"n_estimators": 4}, NUMBERS, LABELS),
    "boosting": ("GradientBoostingClassifier", {"n_estimators": 3}, MIXED, LABELS),
    "early_stopping": ("GradientBoostingRegressor", {"n_iter_no_change": 1}, NUMBERS, TARGET),
    "selector": ("MutualInfoSelector", {"k": 2}, MIXED, LABELS),
}
_ATTRIBUTES = """
    classes_ n_classes_ n_features_in_ feature_names_in_ n_outputs_ max_features_ oob_score_
    feature_importances_ oob_decision_function_ estimator_errors_ estimator_weights_ baseline_
    n_estimators_ n_trees_per_iteration_ train_score_ validation_score_ bounds_ scores_ pvalues_
    mutual_info_ order_
"""
_NODES = "parent feature threshold default levels value weight rows"


def unfitted(name):
    kind, params, _, _ = CASES[name]
    model = getattr(jaxtrees, kind)(**params)
    return model.set_params(random_state=0) if "random_state" in model.get_params() else model


def fit(name):
    _, _, X, y = CASES[name]
    model = unfitted(name).fit(X, y)
    return model.prune(X[:30], y[30:60]) if name == "pruned_tree" else model


def answers(name, model):
    """All that a user can ask of a model, as lists."""
    _, _, X, y = CASES[name]
    found = {key: getattr(model, key) for key in _ATTRIBUTES.split() if hasattr(model, key)}
    fresh = X + 0.1 if X is NUMBERS else mixed(1, 20, "abxy")[0][X.columns]
    for method in ("predict", "predict_proba", "score_samples", "apply"):
        if hasattr(model, method):
            found[method] = getattr(model, method)(fresh[:20])
    if hasattr(model, "rules") or hasattr(model, "estimators_"):
        tree = np.ravel(getattr(model, "estimators_", [model]))[-1]
        found["rules"] = str(tree.rules())
        found |= {f"tree_.{key}": getattr(tree.tree_, key) for key in _NODES.split()}
    if hasattr(model, "to_sklearn") and X is NUMBERS:
        twin = model.to_sklearn()
        found["impurity"] = getattr(twin, "estimators_", [twin])[-1].tree_.impurity
    if hasattr(model, "oob_score_") and is_classifier(model):
        found["in_bag_counts"] = jaxtrees.analysis.in_bag_counts(model, X, y)[-1]
    return {key: np.asarray(value).tolist() for key, value in found.items()}


def write(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        tempfile.TemporaryDirectory() as folder,
    ):
        for name in CASES:
            model = fit(name)
            archive.writestr(f"{name}.json", json.dumps(answers(name, model)))
            archive.writestr(f"{name}.pickle", pickle.dumps(model))
            jaxtrees.save(model, Path(folder, name))
            archive.write(Path(folder, name), f"{name}.jaxtrees")


if __name__ == "__main__":
    write(sys.argv[1])
