import jax
import numpy as np
import pytest

from jaxtrees.analysis import VarianceComponents, variance_components


def test_bootstrap_means_have_the_exact_rho(rng):
    n, replicates, trees, points = 5, 400, 4, 200
    data = rng.normal(size=(replicates, 1, points, n))
    P = np.take_along_axis(data, rng.integers(0, n, (replicates, trees, points, n)), -1).mean(-1)
    assert variance_components(P).rho == pytest.approx(n / (2 * n - 1), abs=0.006)


def test_independent_trees_have_no_correlation_even_in_pairs(rng):
    result = variance_components(rng.normal(size=(200, 2, 500)))
    assert abs(result.rho) < 3 * result.rho_se < 0.015


def test_errors_are_the_jackknife_over_training_sets(rng):
    P = rng.normal(size=(8, 1, 5, 2)) + rng.normal(size=(8, 3, 5, 2))
    without = np.array([variance_components(np.delete(P, r, 0))[:3] for r in range(8)])
    np.testing.assert_allclose(variance_components(P)[3:], without.std(0) * 7**0.5)


def test_classes_are_summed_and_jit_agrees(rng):
    P = rng.normal(size=(8, 1, 5, 2)) + rng.normal(size=(8, 3, 5, 2))
    floors = [variance_components(P[..., k]).floor for k in range(2)]
    assert variance_components(P).floor == pytest.approx(sum(floors))
    np.testing.assert_allclose(jax.jit(variance_components)(P), variance_components(P), rtol=1e-3)


@pytest.mark.parametrize(("rho", "expected"), [(0.8, 0.802), (0.1, 0.109)])
def test_the_law(rho, expected):
    assert VarianceComponents(rho, 1, rho, 0, 0, 0).ensemble_variance(100) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("shape", [(5, 5), (1, 5, 5), (5, 1, 5), (5, 5, 0)])
def test_too_little_is_refused(shape):
    with pytest.raises(ValueError, match="at least 2 replicates and 2 trees"):
        variance_components(np.zeros(shape))
