"""Check labels, regression targets and row weights."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int, Shaped
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets

from jaxtrees.base.deferred import as_pandas, is_pandas, pd
from jaxtrees.base.types import ClassWeight, VectorLike

Weights = Float[np.ndarray, " rows"]


def _one_per_row(y: Any, rows: int) -> Shaped[np.ndarray, " rows"]:
    """Whatever a user passed as y, as a vector with no missing entry."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = as_pandas(y)
    if is_pandas(y, "Series"):
        cells = y.astype(object).infer_objects() if isinstance(y.dtype, pd.CategoricalDtype) else y
        y = cells.to_numpy()
    elif not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"):
        # As objects, the numbers in a list of mixed labels do not turn into text.
        mixed = isinstance(y, list) and len({isinstance(label, str) for label in y}) > 1
        y = column_or_1d(np.array(y, object) if mixed else y, warn=True)
    if len(y) != rows:
        raise ValueError(f"y has {len(y)} entries, and X has {rows} rows.")
    missing = np.isnan(y) if y.dtype.kind in "biuf" else pd.isna(y)
    if missing.any():
        raise ValueError(f"y is missing (NaN or None) at position {missing.argmax()}.")
    return y


def encode_labels(
    labels: VectorLike | None, rows: int
) -> tuple[Shaped[np.ndarray, " classes"], Int[np.ndarray, " rows"]]:
    """The sorted classes, and each row's index into them."""
    y = _one_per_row(labels, rows)
    if y.dtype == object and _all_numbers(y):
        y = pd.Series(y, dtype=object).infer_objects().to_numpy()
    if y.dtype.kind in "fc":
        check_classification_targets(check_array(y, ensure_2d=False, input_name="y"))
    if y.dtype.kind in "biuf":
        classes = np.unique(y)
        return classes, classes.searchsorted(y)
    index, classes = pd.factorize(y, sort=True)
    return classes.astype(y.dtype), index


def _all_numbers(y: np.ndarray) -> bool:
    return pd.api.types.infer_dtype(y) in ("integer", "floating", "mixed-integer-float", "boolean")


def as_numbers(y: VectorLike | None, rows: int) -> Float[np.ndarray, " rows"]:
    """Regression targets, as finite floats."""
    try:
        return check_array(_one_per_row(y, rows), ensure_2d=False, dtype=np.float64, input_name="y")
    except ValueError as error:
        raise ValueError(f"y must hold one finite number per row. {error}") from error


def check_weights(given: VectorLike | None, rows: int, name: str = "sample_weight") -> Weights:
    """One weight per row, not negative and not all zero."""
    if given is None:
        return np.ones(rows)
    if np.isscalar(given):
        given = np.full(rows, given)
    weight = check_array(given, ensure_2d=False, dtype=np.float64, input_name=name)
    if weight.shape != (rows,):
        raise ValueError(f"{name} has the shape {weight.shape}, and there are {rows} rows.")
    if weight.min() < 0:
        raise ValueError(f"{name} is negative at position {(weight < 0).argmax()}.")
    if not weight.any():
        raise ValueError(f"{name} must hold at least one weight that is not zero.")
    return weight


def with_class_weights(
    weight: Weights, class_weight: ClassWeight, classes: np.ndarray, y: Int[np.ndarray, " rows"]
) -> Weights:
    """Multiply each row's weight by its class's. "balanced" gives all classes the same total."""
    if class_weight is None:
        return weight
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = np.bincount(y, weight)[y]
        return np.divide(weight, totals, out=0 * weight, where=totals > 0)
    if not isinstance(class_weight, dict):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    factor = compute_sample_weight(class_weight, classes)[y].astype(float)
    if not (np.isfinite(factor).all() and factor.min() >= 0 and (weight * factor).any()):
        raise ValueError("class_weight must be finite, not negative, and not zero for every row.")
    return weight * factor


def are_whole(weight: Weights) -> bool:
    """Whether all weights are whole numbers, which then act as repeated rows."""
    return not (weight % 1).any()


def normalise(weight: Weights) -> Weights | None:
    """Positive weights in units of the least, so that their scale is lost; None if all are equal.

    Whole numbers stay as they are, and act as repeated rows.
    """
    if weight.min() == weight.max() and (weight[0] % 1 or weight[0] == 1):
        return None
    if weight.max() < 2**24 and are_whole(weight):
        return weight
    # The sum must fit in float32, so weights below 1e-24 of the largest are raised to that.
    unit = max(weight.min(), weight.max() * 1e-24)
    return np.maximum(weight / unit, 1)
