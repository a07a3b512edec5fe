"""Bring a model of an earlier format up to the current one, which `stored_form.py` defines.

Format 1 is an estimator's attributes as release 0.1.0 had them, with its classes' own fields. The
names here are that release's, and must never follow a change elsewhere.
"""

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxtrees.estimators.stored_form import Form

_COLUMN = ("name", "kind", "levels", "zoned")
_TREE = ("children", "feature", "threshold", "missing_left", "value", "weight", "rows", "listed")


def from_format_1(attributes: dict[str, Any]) -> Form:
    """Take the table and the trees out of an estimator's attributes, and return their form."""
    form: Form = {"format": 2, "columns": None, "from_frame": False, "trees": None}
    attributes.pop("tree_", None)  # A second copy of the tree, which its slots give again.
    if (schema := attributes.pop("schema_", None)) is not None:
        columns = ({key: getattr(c, key) for key in _COLUMN} for c in schema.columns)
        form["columns"] = [column | {"order": None} for column in columns]
    elif "order_" in attributes:
        form["columns"] = []  # A selector kept no names of its own, and so checks none.
    if (predictor := attributes.pop("predictor_", None)) is not None:
        forest = predictor.forest
        form["trees"] = {key: getattr(forest.slots, key) for key in _TREE} | {
            "spread": None,
            "bounds": forest.bounds,
            "levels": forest.levels,
            "most_leaves": predictor.most_leaves,
        }
    return form


def file_from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """The same for the whole content of a file, in which a parameter that was code is a record."""
    content = header["content"]
    code = {k: v for k, v in content["params"].items() if isinstance(v, SimpleNamespace)}
    return {
        **from_format_1(content["fitted"]),
        "estimator": content["estimator"],
        "params": {key: value for key, value in content["params"].items() if key not in code},
        "unsaved": {key: record.description for key, record in code.items()},
        "fitted": content["fitted"],
    }
