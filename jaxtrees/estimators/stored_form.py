"""What a file or a pickle holds of a fitted model. docs/format.md describes each entry.

Users keep what is written here for years. The names of classes and fields may change freely, but
any change to an entry needs a new `FORMAT` and a step in `migration.py`.
"""

from typing import Any, TypedDict

from sklearn.base import BaseEstimator

from jaxtrees.batching.predictor import Predictor
from jaxtrees.columns import Column, Schema
from jaxtrees.engine.tree import Forest, Tree
from jaxtrees.estimators.migration import from_format_1

FORMAT = 2
#: The entries of `trees` that hold one value per slot, in the order of `Tree`'s fields.
_PER_SLOT = (
    *("children", "feature", "threshold", "missing_left"),
    *("value", "weight", "rows", "listed", "spread"),
)
#: The entries of each of `columns`.
_PER_COLUMN = ("name", "kind", "levels", "zoned", "order")
#: The key under which a pickle holds the `Form`, beside the estimator's plain attributes.
FORM_KEY = "_stored_form"
#: The attribute in which an ensemble keeps its `estimators_`. They are views, and are not stored.
MEMBERS = "_members_"


class Form(TypedDict):
    """A model's table and trees as plain values and arrays. What it lacks is None."""

    format: int
    columns: list[dict[str, Any]] | None
    from_frame: bool
    trees: dict[str, Any] | None


class NewerFormatError(ValueError):
    """The model was stored by a later release."""


def check_format(number: int, source: object = "The pickle") -> None:
    """Refuse a format that this release cannot read."""
    if number > FORMAT:
        raise NewerFormatError(
            f"{source} has format {number}, and this jaxtrees reads up to {FORMAT}. Upgrade it."
        )


class StoredEstimator(BaseEstimator):
    """An estimator whose state, for `pickle` and `save` alike, holds no jaxtrees object."""

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop(MEMBERS, None)
        form = _pack(state.pop("schema_", None), state.pop("predictor_", None))
        return state | {FORM_KEY: form}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        form = state.pop(FORM_KEY) if FORM_KEY in state else from_format_1(state)
        check_format(form["format"])
        super().__setstate__(state | _unpack(form))


def _pack(schema: Schema | None, predictor: Predictor | None) -> Form:
    form = Form(format=FORMAT, columns=None, from_frame=False, trees=None)
    if schema is not None:
        form["columns"] = [{key: getattr(c, key) for key in _PER_COLUMN} for c in schema.columns]
        form["from_frame"] = schema.from_frame
    if predictor is not None:
        slots, bounds, levels = predictor.forest
        whole = {"bounds": bounds, "levels": levels, "most_leaves": predictor.most_leaves}
        form["trees"] = dict(zip(_PER_SLOT, slots, strict=True)) | whole
    return form


def _unpack(form: Form) -> dict[str, Schema | Predictor]:
    attributes: dict[str, Schema | Predictor] = {}
    if (columns := form["columns"]) is not None:
        attributes["schema_"] = Schema(tuple(Column(**c) for c in columns), form["from_frame"])
    if (trees := form["trees"]) is not None:
        forest = Forest(
            Tree._make(trees[key] for key in _PER_SLOT), trees["bounds"], trees["levels"]
        )
        attributes["predictor_"] = Predictor(forest, trees["most_leaves"])
    return attributes
