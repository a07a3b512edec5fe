import math

import numpy as np
import pytest
from sklearn.metrics.cluster import contingency_matrix, expected_mutual_information

from jaxtrees.information.chance import shuffle_test
from jaxtrees.information.labels import encode


def test_shuffles_average_to_the_exact_expectation(rng):
    x, y = rng.integers(12, size=200), rng.integers(3, size=200)
    null = shuffle_test([encode("x", x)], encode("y", y), 999, 0, 1).null
    expected = expected_mutual_information(contingency_matrix(x, y), 200) / math.log(2)
    assert null.mean() == pytest.approx(expected, abs=4 * null.std() / 999**0.5)


def test_a_conditional_shuffle_keeps_what_the_condition_explains(rng):
    given, other = rng.integers(2, size=(2, 200))
    y = np.where(given, other, 0)
    columns = [encode("x", given), encode("x", other)]
    found = shuffle_test(columns, encode("y", y), 31, 0, 1, beside=columns[0])
    assert found.excess[0] == 0
    assert found.excess[1] == pytest.approx(given.mean(), abs=0.02)
