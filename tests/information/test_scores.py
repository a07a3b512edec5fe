import math

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import mutual_info_score

from jaxtrees.information import mutual_info_matrix, mutual_info_scores

N = 20_000


def plain(x, y):
    return mutual_info_score(pd.factorize(x)[0], pd.factorize(y)[0]) / math.log(2)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32])
def test_discrete_columns_match_scikit_learn(rng, dtype):
    X = rng.integers(-2, 2, (200, 40))
    X[:, ::2] *= 60
    y = (X[:, 0] + rng.integers(2, size=200) > 0) + (X[:, 1] > 0)
    expected = mutual_info_classif(X, y, discrete_features=True)
    assert mutual_info_scores(X.astype(dtype), y, base=math.e) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("classes", [2, 26, None])
def test_noise_scores_under_five_thousandths(rng, classes):
    X = rng.standard_cauchy((N, 32))
    X[:, ::2][rng.random((N, 16)) < 0.2] = np.nan
    y = rng.integers(classes, size=N) if classes else rng.normal(size=N)
    scores = mutual_info_scores(X, y)
    assert 0 <= scores.min() <= scores.max() < 0.005


@pytest.mark.parametrize("discrete", ["auto", True, False])
def test_information_bounds_with_ten_positives(discrete):
    y = np.arange(10_000) < 10
    scores = mutual_info_scores(np.c_[np.full(10_000, 0.1), y], y, discrete_features=discrete)
    assert scores[0] == 0
    assert scores[1] == pytest.approx(0.011408, abs=5e-7)


def test_rare_signal_survives_binning(rng):
    X = rng.normal(size=(N, 6))
    y = X[:, 0] > np.sort(X[:, 0])[-13]
    X[:, 1] = np.where(y, rng.normal(size=N), 0)
    scores = mutual_info_scores(X, y, discrete_features=False)
    assert scores[1] == pytest.approx(plain(y, y))
    assert scores[0] > 0.9 * scores[1] > 3 * scores[2:].max()


def test_a_mixed_table_with_missing_values(rng):
    y = rng.choice(["no", "yes"], 200)
    signal = (y == "yes") * 9 + rng.random(200)
    table = pd.DataFrame(
        {
            "text": rng.choice(np.array(["a", "b", None]), 200),
            "count": pd.array(rng.choice(np.array([1, 2, None]), 200), "Int64"),
            "blank as signal": np.where(y == "yes", np.nan, 7),
            "all blank": np.nan,
            "real": signal,
            "beyond float32": 20250303 + signal / 100,
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(signal, "D"),
        }
    )
    scores = mutual_info_scores(table, y)
    assert scores[:4] == pytest.approx([plain(table[name], y) for name in table.columns[:4]])
    assert scores[4] == scores[5] == scores[6] > 0.85
    declared = mutual_info_scores(table[["text", "real"]], y, discrete_features=["real"])
    assert declared == pytest.approx([scores[0], plain(y, y)])


def test_the_matrix_holds_every_pair(rng):
    X = rng.integers(rng.integers(2, 16, 11), size=(200, 11))
    matrix = mutual_info_matrix(X)
    np.testing.assert_allclose(matrix, [[plain(a, b) for b in X.T] for a in X.T], atol=1e-12)
    np.testing.assert_array_equal(matrix, matrix.T)


def test_threads_and_row_order_change_nothing(rng):
    X, y, order = rng.normal(size=(200, 40)), rng.integers(2, size=200), rng.permutation(200)
    expected = mutual_info_scores(X, y, n_jobs=1)
    np.testing.assert_array_equal(mutual_info_scores(X[order], y[order], n_jobs=3), expected)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (np.zeros((0, 2)), [], {}, "X is empty"),
        ([[1], [2]], [0], {}, "X has 2, y has 1"),
        ([[1], [np.inf]], [0, 1], {}, "holds infinity"),
        ([[1], [2]], ["a", None], {}, "y is missing at position 1"),
        ([[1], [2]], [0, 1], {"discrete_features": [3]}, "discrete_features names 3"),
        ([[1], [2]], [0, 1], {"bins": 1}, "bins must be"),
    ],
)
def test_bad_input_is_named(X, y, options, message):
    with pytest.raises(ValueError, match=message):
        mutual_info_scores(X, y, **options)
