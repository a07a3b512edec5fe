"""A sparse matrix that stays sparse gives the model that the dense one gives with exact search."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from jaxtrees import (
    DecisionTreeClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    analysis,
)
from jaxtrees.base import sparse_rows


@pytest.fixture
def always_sparse(monkeypatch):
    monkeypatch.setattr("jaxtrees.estimators.base.stays_sparse", sparse.issparse)
    monkeypatch.setattr(sparse_rows, "LIGHT_CELLS", 0)


def _table(rng, rows=120, features=60):
    """Signed values with ties, a full column, an empty one, and rows that are alike."""
    X = np.round(rng.normal(size=(rows, features)), 1) * (rng.random((rows, features)) < 0.05)
    X[:, 0], X[:, 1], X[-3:] = 1 + rng.integers(0, 9, rows), 0, 0
    return X + 0.0, X[:, :20].sum(1) + rng.normal(size=rows)


@pytest.mark.parametrize(
    ("model", "blanks"),
    [
        (RandomForestClassifier(12, max_features=3, max_bins=None), False),
        (RandomForestRegressor(4, max_features=20, min_samples_leaf=2, max_bins=None), False),
        (ExtraTreesRegressor(2, max_features=5), True),
    ],
    ids=["classes", "numbers", "random thresholds and blanks"],
)
def test_the_trees_are_those_of_the_dense_matrix(rng, always_sparse, model, blanks):
    X, y = _table(rng)
    y = np.digitize(y, [4, 6]) if isinstance(model, RandomForestClassifier) else y
    if blanks:
        X[::7, 2] = np.nan
    expected = model.set_params(random_state=0).fit(X, y).predictor_.forest.slots
    answers = model.predict(X)
    found = model.fit(sparse.csc_matrix(X), y).predictor_.forest.slots
    for array, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(array, wanted)
    np.testing.assert_array_equal(model.predict(sparse.coo_array(X)), answers)


def test_out_of_bag_measures_take_either_form(rng, always_sparse):
    X, y = _table(rng)
    y, forms = np.digitize(y, [4, 6]), (X, sparse.csr_array(X))
    forest = RandomForestClassifier(40, max_bins=None, oob_score=True, random_state=0)
    scores = set()
    for fitted in forms:
        scores.add(forest.fit(fitted, y).oob_score_)
        first, second = (
            analysis.oob_permutation_importance(forest, given, y, random_state=0) for given in forms
        )
        np.testing.assert_equal(tuple(first), tuple(second))
        with pytest.raises(ValueError, match="X is not what this forest was fitted to"):
            analysis.oob_permutation_importance(forest, forms[1] * 2, y)
    assert len(scores) == 1


def test_every_way_to_predict_reads_sparse_rows(rng, always_sparse, use_programs):
    X, y = _table(rng)
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)

    def answers(rows):
        paths = forest.decision_path(rows)[0].toarray()
        stages = list(forest.staged_predict(rows))
        return forest.predict(rows), forest.apply(rows), forest.predict_trees(rows), stages, paths

    expected = answers(X)
    use_programs("specialised")
    np.testing.assert_equal(answers(sparse.csr_array(X)), expected)


def test_rows_without_weight_are_left_out(rng, always_sparse):
    (X, y), weight = _table(rng), rng.integers(0, 3, 120)
    tree = DecisionTreeClassifier(random_state=0)
    expected = tree.fit(X, y > 5, weight).predict_proba(X)
    np.testing.assert_array_equal(
        tree.fit(sparse.csr_array(X), y > 5, weight).predict_proba(X), expected
    )


def test_memory_follows_the_stored_values(rng):
    X = sparse.random_array((30_000, 100_000), density=1e-5, rng=rng, format="csr")
    y = X[:, [int(X.sum(0).argmax())]].toarray()[:, 0] > 0
    tracemalloc.start()
    tree = DecisionTreeClassifier().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e8
    assert tree.get_n_leaves() == 2
    assert tree.predict(X[y]).all()
    with pytest.raises(ValueError, match="needs it dense"):
        tree.encode(X)


def test_infinity_is_refused_with_its_place(always_sparse):
    X = sparse.coo_array(([1.0, np.inf], ([0, 2], [1, 3])), shape=(4, 5))
    with pytest.raises(ValueError, match="'x3' holds infinity, at position 2"):
        DecisionTreeClassifier().fit(X, [0, 1, 0, 1])


def test_repeated_and_zero_cells_are_merged_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 0.0], [1, 1, 0], [0, 2, 3]), shape=(2, 2))
    assert sparse_rows.SparseRows.of(X).matrix.data.tolist() == [3]
    assert X.data.tolist() == [1, 2, 0]


def test_extra_trees_grow_on_a_dense_copy_of_a_light_matrix(rng, monkeypatch):
    X = sparse.random_array((400, 3000), density=0.002, rng=rng, format="csr")
    assert sparse_rows.stays_sparse(X)
    monkeypatch.delattr("jaxtrees.batching.training.TrainingSets.rank_sparse")
    y, forest = rng.normal(size=400), ExtraTreesRegressor(2, max_depth=2, random_state=0)
    np.testing.assert_array_equal(
        forest.fit(X, y).predict(X), forest.fit(X.toarray(), y).predict(X)
    )
