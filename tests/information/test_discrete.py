import math

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

from jaxtrees import information as info
from jaxtrees.base.kernels import kernel
from jaxtrees.information.counting import count

X, Y, Z = [0, 0, 1, 1, 0, 0, 1, 1], [0, 1, 0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 1, 1, 1, 1]


def test_the_worked_example():
    found = [
        info.entropy(X),
        info.entropy(Y),
        info.joint_entropy(X, Y),
        info.conditional_entropy(Y, given=X),
        info.conditional_entropy(X, given=Y),
        info.mutual_information(X, Y),
        info.conditional_entropy(Y, given=X, value=0),
        info.conditional_entropy(Y, given=X, value=1),
        info.mutual_information(Z, Y),
    ]
    assert found == pytest.approx([1, 0.8113, 1.5, 0.5, 0.6887, 0.3113, 1, 0, 0], abs=5e-5)


def test_quinlans_tennis_table():
    columns = ["SSORRROSSRSOOR", "HHHHNNNHNNNHNH", "WSWWWSSWWWSSWS", "HHHMCCCMCMMMHM"]
    table, play = pd.DataFrame(dict(enumerate(map(list, columns)))), list("NNYYYNYNYYYYYN")
    gains = pytest.approx([0.2467, 0.1518, 0.0481, 0.0292], abs=5e-5)
    assert [info.mutual_information(table[j], play) for j in table] == gains
    assert info.mutual_info_scores(table, play) == gains
    assert info.entropy(play) == pytest.approx(0.9403, abs=5e-5)
    assert info.gini(play) == pytest.approx(0.4592, abs=5e-5)
    assert info.gain_ratio(table[0], play) == pytest.approx(0.1564, abs=5e-5)


# 200 levels on both sides take the path that counts by sorting.
@pytest.mark.parametrize("levels", [1, 4, 200])
@pytest.mark.parametrize("seed", range(8))
def test_laws_hold_and_weights_act_as_repeats(levels, seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.integers(levels, size=(2, 250))
    y, repeats = np.where(rng.random(250) < seed / 7, x, noise), rng.integers(4, size=250)
    w = {"weights": repeats * 10.0 ** rng.integers(-200, 200)}
    hx, hy, shared = info.entropy(x, **w), info.entropy(y, **w), info.mutual_information(x, y, **w)
    assert info.joint_entropy(x, y, **w) == pytest.approx(hx + info.conditional_entropy(y, x, **w))
    assert shared == pytest.approx(info.mutual_information(y, x, **w), abs=1e-12)
    assert 0 <= shared <= min(hx, hy) + 1e-12
    expected = mutual_info_score(x.repeat(repeats), y.repeat(repeats))
    assert shared * math.log(2) == pytest.approx(expected, abs=1e-12)
    assert hx == pytest.approx(stats.entropy(np.bincount(x, repeats), base=2), abs=1e-12)


@pytest.mark.parametrize(
    "labels",
    [
        [1, "1", None, np.nan, 1, "1"],
        [(0, 1), (1, 0), (0, 0)] * 2,
        [20250303.0, 20250304.0, 20250305.0] * 2,
        np.array([2**62, 2**62 + 1, 2**62 + 2] * 2),
        pd.Categorical(["a", "b", None] * 2, ["a", "b", "unused"]),
        pd.to_datetime(["2020-01-01", "2020-01-02", None] * 2),
        pd.array([True, False, None] * 2),
        jnp.arange(6) % 3,
        np.array([["a"], ["b"], ["c"]] * 2),
    ],
)
def test_labels_of_any_type(labels):
    assert info.entropy(labels, base=3) == pytest.approx(1)


def test_conditioning_on_a_missing_value():
    assert info.conditional_entropy([0, 0, 0, 1], given=[7, 7, np.nan, None], value=None) == 1


def test_kl_divergence_aligns_the_labels():
    expected = stats.entropy([2, 1, 0], [1, 2, 1], base=2)
    assert info.kl_divergence(list("aab"), list("cbba")) == pytest.approx(expected)
    assert info.kl_divergence(list("cbba"), list("aab")) == math.inf


def test_probabilities_given_as_labels_get_a_warning():
    with pytest.warns(UserWarning, match="information.tables"):
        assert info.entropy([0.9, 0.1]) == 1


def test_counts_past_float32_are_exact():
    rows = 2**24 + 1001
    counts = kernel("cells")(count)(np.zeros(rows, np.int32), np.ones(rows, np.int32), 2)
    assert np.asarray(counts).tolist() == [rows, 0]
    expected = stats.entropy([rows, 1], base=2)
    assert info.entropy([0, 1], weights=[rows, 1]) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.entropy([]), "y is empty"),
        (lambda: info.entropy("abc"), "one value per row"),
        (lambda: info.entropy([[0, 1], [1, 0]]), "one value per row"),
        (lambda: info.mutual_information([0, 1], [0]), "same length, but x has 2, y has 1"),
        (lambda: info.entropy([0, 1], weights=[1, -1]), "weights holds a negative value"),
        (lambda: info.entropy([0, 1], weights=[1]), "weights must have the length 2"),
        (lambda: info.gini([0, 1], weights=[0, 0]), "weights sums to zero"),
        (lambda: info.conditional_entropy(Y, given=X, value=2), "never takes the value 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
