import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxtrees.information import tables


def near(value):
    return pytest.approx(value, abs=5.1e-5)


def test_reference_entropies():
    counts = [(1, 1), (9, 1), (1, 5), (7, 3), (0, 6), (6, 4), (9, 5)]
    expected = [1, 0.4690, 0.6500, 0.8813, 0, 0.9710, 0.9403]
    assert np.asarray(tables.entropy(counts)) == near(expected)
    assert float(tables.entropy([1 / 6] * 6)) == near(2.5850)


def test_reference_splits():
    assert float(tables.mutual_information([(5, 0), (1, 4)])) == near(0.6100)
    assert float(tables.mutual_information([(3, 1), (2, 2)])) == near(0.0488)
    assert np.asarray(tables.gini([(9, 5), (12, 8)])) == near([0.4592, 0.48])
    assert float(tables.conditional_gini([(2, 3), (7, 2)])) == near(0.3937)
    assert float(tables.conditional_gini([(8, 2), (4, 6)])) == near(0.40)


def test_all_measures_match_scipy_under_jit_and_vmap(rng):
    joint = rng.integers(0, 6, (20, 3, 4)) + np.eye(3, 4, dtype=int)

    def measures(table, row):
        return [
            tables.joint_entropy(table, base=math.e),
            tables.conditional_entropy(table, base=math.e),
            tables.conditional_entropy(table, value=row, base=math.e),
            tables.mutual_information(table, base=math.e),
            tables.gain_ratio(table),
            tables.kl_divergence(table[0], table[1] + 1, base=math.e),
        ]

    x, y, both = (
        stats.entropy(t, axis=1) for t in (*map(joint.sum, (2, 1)), joint.reshape(20, -1))
    )
    kl = stats.entropy(joint[:, 0], joint[:, 1] + 1, axis=1)
    expected = [
        both,
        both - x,
        stats.entropy(joint[:, 2], axis=1),
        x + y - both,
        1 + (y - both) / x,
    ]
    found = jax.jit(jax.vmap(measures, (0, None)))(joint, 2)
    np.testing.assert_allclose(found, [*expected, kl], atol=2e-6)


def test_extremes():
    assert tables.kl_divergence([1, 1], [1, 0]) == math.inf
    assert tables.kl_divergence([1, 0], [1, 1]) == 1
    assert tables.entropy(np.array([2**40, 2**40])) == tables.entropy([1e-300, 1e-300]) == 1
    assert tables.gain_ratio([(3, 4), (0, 0)]) == 0
    assert jnp.isnan(jax.jit(tables.entropy)(jnp.array([1.5, -0.5])))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tables.entropy([]), "empty"),
        (lambda: tables.entropy([1.5, -0.5]), r"negative value, -0.5, at position \[1\]"),
        (lambda: tables.entropy([1, np.nan]), "missing or infinite"),
        (lambda: tables.entropy([0, 0]), "sums to zero"),
        (lambda: tables.entropy([1, 1], base=1), "base must be"),
        (lambda: tables.mutual_information([1, 2]), "at least 2 axes"),
        (lambda: tables.kl_divergence([1, 1], [1, 1, 1]), "same length"),
        (lambda: tables.conditional_entropy([(1, 1), (0, 0)], value=1), "Row 1 .* sums to zero"),
        (lambda: tables.conditional_entropy([(1, 1), (0, 0)], value=2), "from 0 to 1"),
    ],
)
def test_a_bad_table_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
