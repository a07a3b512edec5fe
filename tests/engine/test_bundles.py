import jax
import numpy as np
import pytest

from jaxtrees.engine.depthwise.bundles import BUNDLE_BINS, bundle


def histogram(bins, digits, size):
    """`[1 node, bins, columns, 1 plane]`."""
    return np.stack([np.bincount(own, digits, size) for own in bins], 1).astype(np.int32)[
        None, ..., None
    ]


@pytest.mark.parametrize(("flags", "plain"), [(8, 0), (11, 3), (17, 1)])
def test_bundles_give_each_features_own_histogram(rng, flags, plain):
    two = np.take_along_axis(rng.integers(6, size=(flags, 2)), rng.integers(2, size=(flags, 99)), 1)
    bins = rng.permutation(np.r_[two, rng.integers(6, size=(plain, 99))]).astype(np.uint8)
    digits = rng.integers(-50, 50, 99)
    columns, bundles = bundle(bins)
    assert len(columns) == plain + -(-flags // 8)

    @jax.jit
    def by_feature(bundles, sums):
        cumulative = jax.tree.map(lambda a: a.cumsum(1), bundles.unpack(sums, 6))
        return bundles.widen(cumulative, np.arange(len(bins))[None])

    sums = by_feature(bundles, histogram(columns, digits, BUNDLE_BINS))
    np.testing.assert_array_equal(sums, histogram(bins, digits, 6).cumsum(1))


def test_fewer_than_eight_flags_stay_apart(rng):
    bins = rng.integers(2, size=(7, 99)).astype(np.uint8)
    columns, bundles = bundle(bins)
    assert bundles is None
    np.testing.assert_array_equal(columns, bins)
