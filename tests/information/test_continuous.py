import math

import numpy as np
import pytest
from scipy import integrate, special, stats

from jaxtrees import information as info

N = 20_000
METHODS = ["histogram", "gaussian", "kde"]


def normal_entropy(sd):
    return stats.norm(0, sd).entropy() / math.log(2)


@pytest.mark.parametrize("a", [0.25, 1, 8])
def test_a_uniform_has_the_entropy_log_a(rng, a):
    assert info.differential_entropy(rng.uniform(0, a, N)) == pytest.approx(math.log2(a), abs=0.01)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("gap", "sd", "prior"), [(0, 1, 0.5), (1, 1, 0.5), (2, 1, 0.5), (1, 3, 0.2), (12, 1, 0.4)]
)
def test_two_gaussians_match_the_analytic_values(rng, method, gap, sd, prior):
    y = np.arange(N) < prior * N
    x = np.where(y, rng.normal(gap, sd, N), rng.normal(size=N))
    grid = np.linspace(-30, 30, 20_001)
    mixture = prior * stats.norm.pdf(grid, gap, sd) + (1 - prior) * stats.norm.pdf(grid)
    marginal = integrate.trapezoid(special.entr(mixture), grid) / math.log(2)
    within = prior * normal_entropy(sd) + (1 - prior) * normal_entropy(1)
    found = info.continuous_mutual_information(x, y, method=method)
    assert found == pytest.approx(marginal - within, abs=0.02)
    found = info.conditional_differential_entropy(x, given=y, method=method)
    assert found == pytest.approx(within, abs=0.02)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rho", [0, 0.5, 0.7])
def test_a_continuous_target(rng, method, rho):
    x, y = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], N).T
    shared = -math.log2(1 - rho**2) / 2
    assert info.continuous_mutual_information(x, y, method=method) == pytest.approx(
        shared, abs=0.02
    )
    found = info.conditional_differential_entropy(x, given=y, method=method)
    assert found == pytest.approx(normal_entropy(1) - shared, abs=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_scale_shifts_the_entropy_by_its_logarithm(rng, method):
    x = rng.normal(size=N)
    plain = info.differential_entropy(x, method=method)
    assert plain == pytest.approx(normal_entropy(1), abs=0.02)
    for scale in (1e-200, 1e200):
        found = info.differential_entropy((x + 1e6) * scale, method=method)
        assert found == pytest.approx(plain + math.log2(scale), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_point_masses(method):
    y = np.arange(200) % 2
    assert info.differential_entropy(np.ones(200), method=method) == -math.inf
    assert info.continuous_mutual_information(np.ones(200), y, method=method) == 0
    assert info.continuous_mutual_information(y / 3, y, method=method) == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: info.differential_entropy([]), "x is empty"),
        (lambda: info.differential_entropy([1, np.nan]), "missing or infinite"),
        (lambda: info.differential_entropy(["a"]), "must hold numbers"),
        (lambda: info.differential_entropy([1, 2], method="knn"), "method must be one of"),
        (lambda: info.differential_entropy([1, 2], method="kde", bins=4), "bins applies to"),
        (lambda: info.continuous_mutual_information([1, 2], [0]), "same length"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
