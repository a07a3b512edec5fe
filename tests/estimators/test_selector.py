import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from jaxtrees import MutualInfoSelector

N = 250


def kept(X, y, k, method="top_k"):
    return set(MutualInfoSelector(k, method=method).fit(X, y).order_.tolist())


def noisy(rng, bits, share):
    return bits ^ (rng.random(len(bits)) < share)


@parametrize_with_checks([MutualInfoSelector(k=1, n_permutations=7)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_worked_example_keeps_x():
    x, y, z = [0, 0, 1, 1, 0, 0, 1, 1], [0, 1, 0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, 1, 1, 1]
    assert kept(np.c_[z, x], y, 1) == {1}


@pytest.mark.parametrize("method", ["top_k", "mrmr", "jmi"])
def test_levels_do_not_win(rng, method):
    y = rng.integers(2, size=N)
    table = pd.DataFrame(
        {
            "id": [f"row {i}" for i in range(N)],
            "town": pd.Categorical(rng.integers(60, size=N)),
            "weak": noisy(rng, y, 0.33),
            "weak too": noisy(rng, y, 0.33),
        }
    )
    selector = MutualInfoSelector(2, method=method).fit(table, y)
    assert selector.mutual_info_[:2].min() > selector.mutual_info_[2:].max()
    assert selector.get_feature_names_out().tolist() == ["weak", "weak too"]
    assert selector.pvalues_[[0, 2]].tolist() == [1, 1 / 200]


def test_p_values_of_noise_are_uniform(rng):
    selector = MutualInfoSelector().fit(rng.normal(size=(N, 400)), rng.integers(2, size=N))
    assert np.quantile(selector.pvalues_, [0.05, 0.5]) == pytest.approx([0.05, 0.5], abs=0.06)
    assert np.mean(selector.scores_ > 0) < 0.08


@pytest.mark.parametrize("method", ["mrmr", "jmi"])
def test_a_copy_is_passed_over(rng, method):
    a, b, c = rng.normal(size=(3, N))
    X, y = np.c_[a, a**3, b, c], a + 0.7 * b > 0
    assert kept(X, y, 2) == {0, 1}
    assert kept(X, y, 2, method) == {0, 2}


@pytest.mark.parametrize("continuous", [False, True])
def test_jmi_finds_xor_beside_a_decoy(rng, continuous):
    X = rng.normal(size=(N, 12))
    y = (X[:, 4] > 0) ^ (X[:, 9] > 0)
    X[:, 0] = noisy(rng, y, 0.3)
    X = X if continuous else X > 0
    assert kept(X, y, 1, "jmi") == {0} < kept(X, y, 2)
    assert kept(X, y, 2, "jmi") == {4, 9}


def test_a_continuous_target(rng):
    X = rng.normal(size=(N, 8))
    assert kept(X, X[:, 2] ** 2 + X[:, 5], 2) == {2, 5}


def test_a_frame_keeps_its_names_and_types():
    y = np.arange(N) % 2
    table = pd.DataFrame({"flat": 1.0, "text": np.where(y, "a", None), "n": y})
    selector = MutualInfoSelector(2).fit(table, y)
    pd.testing.assert_frame_equal(selector.transform(table), table[["text", "n"]])
    with pytest.raises(ValueError, match="feature names should match"):
        selector.transform(table[["n", "text", "flat"]])


def test_nothing_leaks_in_cross_validation(rng):
    X, y = rng.normal(size=(N, 100)), rng.integers(2, size=N)
    pipeline = make_pipeline(MutualInfoSelector(n_permutations=15), LogisticRegression())
    assert cross_val_score(pipeline, X, y).mean() == pytest.approx(0.5, abs=0.08)


def test_too_large_a_k_keeps_all():
    with pytest.warns(UserWarning, match="All are kept"):
        assert kept(np.eye(3), [0, 1, 1], 5) == kept(np.eye(3), [0, 1, 1], "all") == {0, 1, 2}


@pytest.mark.parametrize("params", [{"k": 0}, {"method": "best"}, {"n_permutations": 1}])
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"{next(iter(params))} must be"):
        MutualInfoSelector(**params).fit(np.eye(3), [0, 1, 1])
