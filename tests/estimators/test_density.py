import numpy as np
import pytest
from scipy import stats

from jaxtrees import DensityTree


def test_the_density_integrates_to_one(rng):
    tree = DensityTree().fit(rng.normal(size=(500, 2)) ** 3)
    nodes = tree.tree_
    edges = [
        np.unique([*tree.bounds_[:, j], *nodes.threshold[nodes.feature == j]]) for j in range(2)
    ]
    centres = np.stack(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij"), -1)
    area = np.outer(*map(np.diff, edges)).ravel()
    assert tree.get_n_leaves() > 10
    assert np.exp(tree.score_samples(centres.reshape(-1, 2))) @ area == pytest.approx(1)
    assert tree.score_samples([tree.bounds_[1] + 1]) == -np.inf


def test_it_approaches_a_normal_density(rng):
    x = np.linspace(-2.5, 2.5, 500)
    estimate = np.exp(
        DensityTree(min_samples_leaf=500)
        .fit(rng.normal(size=(20_000, 1)))
        .score_samples(x[:, None])
    )
    assert np.abs(estimate - stats.norm.pdf(x)).mean() < 0.02


def test_the_root_minimises_integrated_squared_error(rng):
    X = rng.exponential(size=(60, 3))

    def score(j, cut):
        mass, volume = (X[:, j] <= cut).mean(), (cut - X[:, j].min()) / np.ptp(X[:, j])
        return mass**2 / volume + (1 - mass) ** 2 / (1 - volume)

    middles = (np.sort(X, 0)[1:] + np.sort(X, 0)[:-1])[4:-4] / 2
    nodes = DensityTree(max_depth=1, min_samples_leaf=5).fit(X).tree_
    assert score(nodes.feature[0], nodes.threshold[0]) == pytest.approx(
        max(score(j, c) for j in range(3) for c in middles[:, j])
    )


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [1, 3]], "'x0' spans 0"),
        ([[1], [np.nan]], "'x0' has missing"),
        ([["a"], ["b"]], "category"),
    ],
)
def test_a_column_with_no_density_is_named(X, message):
    with pytest.raises(ValueError, match=message):
        DensityTree().fit(X)
