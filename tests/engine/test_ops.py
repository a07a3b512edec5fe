import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxtrees.base import ops
from jaxtrees.base.ranking import rank_by_counting, rank_on_device, rank_on_host
from jaxtrees.engine.inputs import Bags
from jaxtrees.engine.sampling import bootstrap
from jaxtrees.engine.shuffles import shuffles
from jaxtrees.engine.split import feature_draws


@pytest.fixture(autouse=True)
def _x64():
    with jax.enable_x64():
        yield


@pytest.mark.parametrize("n", [1, 31, 64, 1000])
def test_running_sums_equal_cumsum(rng, n):
    x = rng.integers(0, 2, (3, n))
    np.testing.assert_array_equal(jax.jit(ops.prefix_sum, static_argnums=1)(x, 1), x.cumsum(1))
    np.testing.assert_array_equal(jax.jit(ops.running_count)(x > 0), x.cumsum(1))


def test_any_of_finds_a_lone_flag():
    flags = np.eye(2049, 2048, dtype=bool)
    np.testing.assert_array_equal(jax.jit(jax.vmap(ops.any_of))(flags), flags.any(1))


def test_ordinals_keep_order_and_invert():
    x = jnp.array([-np.inf, -1e308, -1.0, -5e-324, 0.0, 5e-324, 1.0, np.inf])
    assert (np.diff(np.array(ops.to_ordinal(x), object)) > 0).all()
    np.testing.assert_array_equal(ops.from_ordinal(ops.to_ordinal(x)), x)
    assert ops.to_ordinal(jnp.array(-0.0)) == 0


def test_both_rankings_equal_unique(rng):
    X = rng.integers(-5, 5, (40, 3)) * 0.5
    ranks, values = rank_on_device(jnp.asarray(X))
    for j in range(3):
        levels, expected = np.unique(X[:, j], return_inverse=True)
        for rank, value in ((ranks[:, j], values[j]), rank_on_host(X[:, j])):
            np.testing.assert_array_equal(rank, expected)
            np.testing.assert_array_equal(value[: len(levels)], levels)


def test_counting_ranks_whole_numbers_and_declines_the_rest(rng):
    X = (rng.integers(-9, 9, (2, 3, 100)) * 3 + 2**20).astype(np.float32)
    ranks, values = rank_by_counting(X)
    np.testing.assert_array_equal(ranks, rank_on_host(X)[0])
    np.testing.assert_array_equal(np.take_along_axis(values, ranks, -1), X)
    for stray in (0.5, np.nan, 3e38, -3e38):
        X[1, 2, -1] = stray
        assert rank_by_counting(X) is None


def test_bags_hold_only_the_trees_that_fit():
    bags = Bags.pack(jnp.array([0.0, 2, 1, 3, 0, 0, 1, 1, 0]), jnp.array([3.0, 3, 2]), 3, 4)
    assert bags.bounds.tolist() == [0, 2, 3, 3]
    assert bags.row[:3].tolist() == [1, 2, 0]
    assert bags.weight[bags.offset[np.array([0, 0, 1])] + bags.row[:3]].tolist() == [2, 1, 3]


@pytest.mark.parametrize("d", [1, 3, 8, 50])
def test_feature_orders_are_fair_permutations(d):
    n = 40_000
    node = ops.iota(n)
    order = np.asarray(
        feature_draws.even_order(node, jax.tree.map(jnp.asarray, shuffles(d)))(
            node[:, None], ops.iota(d)[None]
        )
    )
    assert (np.sort(order) == np.arange(d)).all()
    np.testing.assert_allclose(np.bincount(order[:, 0]) / n, 1 / d, atol=4 / (n * d) ** 0.5)
    if d > 1:
        pairs = np.bincount(order[:, 0] * d + order[:, 1], minlength=d * d).reshape(d, d)
        expected = n / (d * (d - 1))
        assert np.abs(pairs - expected)[~np.eye(d, dtype=bool)].max() < 6 * expected**0.5


def test_weighted_order_draws_in_proportion():
    node, weights = ops.iota(20_000), jnp.array([1.0, 3, 0, 6])
    order = feature_draws.weighted_order(node, jnp.tile(weights, (len(node), 1)))
    np.testing.assert_allclose(
        np.bincount(order(node, 0 * node)) / len(node), weights / 10, atol=0.012
    )


def test_bootstrap_leaves_out_the_expected_share():
    keys = jax.random.split(jax.random.key(0), 4000)
    counts = np.asarray(jax.vmap(bootstrap, (0, None))(keys, jnp.zeros(50)))
    assert (counts.sum(1) == 50).all()
    assert (counts == 0).mean() == pytest.approx((1 - 1 / 50) ** 50, abs=0.003)
    np.testing.assert_allclose(counts.mean(0), 1, atol=0.07)
