"""Other libraries' estimators: build them, and give them a table in the form that suits them."""

from dataclasses import replace
from importlib.util import find_spec

import pandas as pd
import sklearn
from sklearn.utils import get_tags

from jaxtrees.base.types import TableLike
from jaxtrees.estimators.base import TableModel
from jaxtrees.evaluation.checks import check_keys
from jaxtrees.evaluation.models import DEFAULT, Estimator, Model

#: With "Classifier" or "Regressor" appended, each is a class.
PEERS = {"xgboost": "xgboost.XGB", "lightgbm": "lightgbm.LGBM"}
#: Rarer levels share one indicator column.
_MOST_INDICATORS = 100


def resolve(model: Model, classify: bool) -> Model:
    """Choose a peer's class for the task."""
    if model.name not in PEERS or model.params.get("_target_") != DEFAULT:
        return model
    if find_spec(model.name) is None:
        raise ValueError(f"model={model.name} needs its package: pip install 'jaxtrees[peers]'.")
    target = PEERS[model.name] + ("Classifier" if classify else "Regressor")
    # Both libraries accept any keyword, and ignore those that they do not know.
    known = Model(model.name, {"_target_": target}).build(classify).get_params()
    check_keys("model.", model.params, [*known, "_target_", "verbosity"])
    return replace(model, params=model.params | {"_target_": target})


def prepare(
    estimator: Estimator, train: pd.DataFrame, test: pd.DataFrame
) -> tuple[TableLike, TableLike]:
    """Both tables as the estimator takes them best. Only `train` decides how."""
    if isinstance(estimator, TableModel):
        return train, test
    # Boosting libraries refuse brackets and commas in a column's name.
    train, test = (
        frame.rename(columns=train.columns.get_loc).add_prefix("x") for frame in (train, test)
    )
    categories = list(train.select_dtypes("category"))
    most = _most_levels(estimator)
    if most:
        for name in categories:
            levels = sorted(train[name].value_counts().index[:most])
            train[name], test[name] = (f[name].cat.set_categories(levels) for f in (train, test))
        return train, test
    takes_blanks = (
        hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.allow_nan
    )
    numbers = sklearn.impute.SimpleImputer(
        strategy="median", add_indicator=True, keep_empty_features=True
    )
    indicators = sklearn.preprocessing.OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=_MOST_INDICATORS, sparse_output=False
    )
    encoder = sklearn.compose.ColumnTransformer(
        [("levels", indicators, categories)], remainder="passthrough" if takes_blanks else numbers
    )
    return encoder.fit_transform(train.astype(float)), encoder.transform(test.astype(float))


def _most_levels(estimator: Estimator) -> int:
    """How many levels of a pandas category the estimator can split on; 0 if it takes none."""
    params = estimator.get_params()
    if params.get("enable_categorical") or type(estimator).__module__.startswith("lightgbm"):
        return 2**31
    return params.get("max_bins", 255) if params.get("categorical_features") == "from_dtype" else 0
