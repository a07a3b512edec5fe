import jax
import numpy as np
import pytest

from jaxtrees.datasets import Generated
from jaxtrees.datasets.generators import PROBLEMS
from jaxtrees.datasets.streams import Stream

ROWS = 20_000


def sample(name, n_features=10, **settings):
    data = Generated(name=name, n_train=2, n_test=1, n_features=n_features, **settings)
    return data.sample(Stream(0), (ROWS,))


@pytest.mark.parametrize("name", [name for name, problem in PROBLEMS.items() if problem.signal])
def test_the_signal_to_noise_ratio_is_as_asked(name):
    _, y, truth = sample(name, signal_to_noise=0.25)
    assert truth.var() / (y - truth).var() == pytest.approx(0.25, rel=0.05)


def test_a_stream_gives_the_numbers_of_its_key_in_any_shape():
    with jax.enable_x64():
        key = jax.random.split(jax.random.fold_in(jax.random.key(7), 3))[1]
        expected = jax.random.uniform(key, (3, 5))
    np.testing.assert_array_equal(Stream(7).branch(3).branch(1).uniform((3, 5)), expected)


def test_mentch_and_zhous_inputs_form_a_chain():
    X, _, _ = sample("mentch_zhou")
    np.testing.assert_allclose(np.cov(X.T)[3], 0.35 ** np.abs(np.arange(10) - 3), atol=0.04)


def test_nested_spheres_have_the_books_radius_and_flip_labels():
    X, y, truth = sample("nested_spheres", noise=0.1)
    outside = (X**2).sum(1) > 9.3418
    np.testing.assert_allclose(truth, np.where(outside, 0.9, 0.1), rtol=1e-6)
    assert (y != outside).mean() == pytest.approx(0.1, abs=0.01)


def test_strobls_inputs_have_their_levels_and_no_signal():
    X, y, _ = sample("strobl", 5)
    assert [len(np.unique(column)) for column in X.T[1:]] == [2, 4, 10, 20]
    assert np.abs(np.corrcoef(X.T, y)[-1, :-1]).max() < 0.03


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("strobl", {}, "n_features.*from 5 to 5"),
        ("nested_spheres", {"noise": 0.6}, "data.noise.*0 to 0.5"),
        ("friedman1", {"signal_to_noise": 1}, "takes data.noise"),
        ("mentch_zhou", {"signal_to_noise": 0}, "above 0"),
        ("dominant", {"signal_to_noise": 1, "noise": 1}, "noise must be 0"),
    ],
)
def test_a_wrong_setting_is_named(name, settings, message):
    with pytest.raises(ValueError, match=message):
        sample(name, **settings)
