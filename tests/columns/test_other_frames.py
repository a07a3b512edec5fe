"""Tables of Polars and Arrow act as their twins of pandas do."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow
import pytest

import jaxtrees
from jaxtrees import analysis

pytestmark = pytest.mark.parametrize("convert", [pl.from_pandas, pyarrow.table])


@pytest.fixture
def frame(rng):
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(80) < 0.1, np.nan, rng.normal(size=80)),
            "zip": rng.choice(["02134", "10001", "94110"], 80),
            "town": pd.Categorical(rng.choice(["Bonn", "Köln", None], 80)),
            "open": pd.array(rng.choice([True, False, None], 80), "boolean"),
            "day": pd.date_range("2024", periods=80),
        }
    )
    return frame.assign(y=pd.Categorical(np.where(frame["zip"] == "02134", "east", "west")))


def test_names_levels_and_predictions_are_the_same(frame, convert):
    X, other = frame.drop(columns="y"), convert(frame.drop(columns="y"))
    expected = jaxtrees.RandomForestClassifier(5, random_state=0).fit(X, frame["y"])
    model = jaxtrees.RandomForestClassifier(5, random_state=0).fit(other, convert(frame)["y"])
    assert model.feature_names_in_.tolist() == list(X)
    assert model.schema_.columns[1].levels == ("02134", "10001", "94110")
    for table in (X, other):
        np.testing.assert_array_equal(model.predict_proba(table), expected.predict_proba(X))
    assert model.score(other, convert(frame)["y"]) == expected.score(X, frame["y"])
    rises = analysis.permutation_importance(model, other, convert(frame)["y"], random_state=0)
    assert rises.importances_mean.argmax() == 1
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(convert(X.iloc[:, ::-1]))


def test_a_selector_returns_the_kind_of_table_that_it_got(frame, convert):
    X = convert(frame.drop(columns="y"))
    kept = jaxtrees.MutualInfoSelector(k=1).fit(X, convert(frame)["y"]).transform(X)
    assert kept.equals(X.select(["zip"]))
