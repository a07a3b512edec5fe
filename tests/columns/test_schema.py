import datetime
import decimal

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from jaxtrees.columns import Schema

nan = np.nan


def one(cells, **kwargs):
    return pd.DataFrame({"c": pd.Series(cells, **kwargs)})


@pytest.mark.parametrize(
    ("frame", "kind", "expected"),
    [
        (one([2, None, 1], dtype="Int64"), "number", [2, nan, 1]),
        (one([2.5, pd.NA, 1], dtype=object), "number", [2.5, nan, 1]),
        (one([decimal.Decimal("2.5"), None]), "number", [2.5, nan]),
        (one([2.5, None], dtype="float64[pyarrow]"), "number", [2.5, nan]),
        (one([None, None]), "number", [nan, nan]),
        (one(["b", None, "a"]), "category", [2, 0, 1]),
        (one(pd.Categorical(["b", None, "a"], ["z", "b", "a"])), "category", [2, 0, 1]),
        (one([True, None, False], dtype="boolean"), "category", [2, 0, 1]),
        (one([3, "a", 1]), "category", [2, 3, 1]),
        (one(["2", "4", "5+"]), "category", [1, 2, 3]),
        (one(pd.to_datetime(["1970-01-01 00:00:01", None])), "date", [1e6, nan]),
        (one(pd.to_datetime(["1970-01-01 01:00:01+01:00", None])), "date", [1e6, nan]),
        (one([datetime.date(1970, 1, 2), None]), "date", [86400e6, nan]),
        (one(pd.to_timedelta(["1s", None])), "duration", [1e6, nan]),
    ],
)
def test_column_types(frame, kind, expected):
    schema, matrix = Schema.learn(frame)
    assert schema.columns[0].kind == kind
    np.testing.assert_array_equal(matrix[:, 0], expected)
    np.testing.assert_array_equal(schema.encode(frame[1:2])[:, 0], expected[1:2])


@pytest.mark.parametrize("convert", [np.array, jnp.array, sparse.csr_array, list, pd.DataFrame])
def test_containers(convert):
    assert Schema.learn(convert([[1, 0], [2, 5]]))[1].tolist() == [[1, 0], [2, 5]]


@pytest.mark.parametrize("convert", [list, np.array, lambda rows: np.array(rows, object)])
def test_rows_of_mixed_types_keep_their_numbers(convert):
    assert Schema.learn(convert([["b", 10.5], ["a", 9]]))[1].tolist() == [[2, 10.5], [1, 9]]


@pytest.mark.parametrize("picked", [["b"], "b", [1], [False, True]])
def test_picking_categories(picked):
    schema, _ = Schema.learn(pd.DataFrame({"a": [1, 2], "b": [7, 9]}), picked)
    assert schema.levels.tolist() == [0, 3]
    assert schema.encode([[5, 9], [5, 8], [5, nan]])[:, 1].tolist() == [2, -1, 0]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (one([1, np.inf]), "'c' holds infinity, at position 1"),
        (one([]), "X is empty"),
        (one([2**60, 2**60 + 1]), "'c' holds numbers that float64 cannot tell apart"),
        (one([*map(str, range(20)), "?"]), r"'c' looks numeric, but row 20 holds '\?'"),
        (one([f"{i},5" for i in range(20)]), "row 0 holds '0,5'"),
        (one([f"id{i}" for i in range(70_000)]), "70,000 levels, and the limit is 65,534"),
    ],
)
def test_refused_in_training(frame, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(frame)


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ([1.5], ["a"], "held numbers in training"),
        (["1"], [1], "another type"),
        (pd.to_datetime(["2020"]), [1], "held dates in training"),
        (pd.to_datetime(["2020"]), pd.to_datetime(["2020"], utc=True), "no time zone"),
    ],
)
def test_refused_later(trained, given, message):
    with pytest.raises(ValueError, match=message):
        Schema.learn(one(trained))[0].encode(one(given))
