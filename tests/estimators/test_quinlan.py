import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.datasets import load_iris
from tables import mixed, tennis

from jaxtrees import C45Classifier, ID3Classifier
from jaxtrees.trees.pruning import pessimistic_errors

TENNIS = """\
outlook = 'overcast': 'yes' (support 4, confidence 1)
outlook = 'rain'
|   wind = 'strong': 'no' (support 2, confidence 1)
|   wind = 'weak': 'yes' (support 3, confidence 1)
outlook = 'sunny'
|   humidity = 'high': 'no' (support 3, confidence 1)
|   humidity = 'normal': 'yes' (support 2, confidence 1)"""


def test_id3_grows_quinlans_tennis_tree():
    tree = ID3Classifier().fit(*tennis())
    assert tree.to_text() == TENNIS
    assert len(tree.rules()) == tree.get_n_leaves() == 5
    assert tree.feature_importances_[0] == pytest.approx(0.2467 / 0.9403, abs=1e-4)


def test_c45_keeps_the_same_tree():
    tree = C45Classifier().fit(*tennis())
    assert tree.tree_.feature.tolist() == ID3Classifier().fit(*tennis()).tree_.feature.tolist()


@pytest.mark.parametrize("kind", [ID3Classifier, C45Classifier])
def test_a_new_level_gets_its_nodes_own_majority(kind):
    X, y = tennis()
    tree, fresh = kind().fit(X, y), X[:2].assign(outlook=["fog", "sunny"], humidity="dry")
    np.testing.assert_allclose(tree.predict_proba(fresh), [[5 / 14, 9 / 14], [3 / 5, 2 / 5]])
    assert tree.apply(fresh).tolist() == [0, 5]


def test_every_id3_split_has_the_most_gain_and_a_fresh_attribute(rng):
    X, y = rng.integers(0, 3, (200, 5)), rng.integers(0, 3, 200)
    tree = ID3Classifier().fit(X, y)
    nodes, passed = tree.tree_, tree.decision_path(X).toarray() > 0
    for node in np.flatnonzero(~nodes.is_leaf):
        xs, ys = X[passed[:, node]], y[passed[:, node]]
        left = [
            sum(
                (c == v).sum() * reference.entropy(ys[c == v], np.ones((c == v).sum()))
                for v in set(c)
            )
            for c in xs.T
        ]
        assert left[nodes.feature[node]] == pytest.approx(min(left))
        assert len(nodes.children(node)) == len(set(xs[:, nodes.feature[node]])) > 1


def test_gain_ratio_passes_over_a_many_valued_column():
    X, y = tennis()
    X.insert(0, "day", [f"D{i}" for i in (0, 0, 1, 1, 2, 3, 2, 3, 4, 4, 5, 5, 6, 6)])
    X, y = pd.concat([X] * 2), pd.concat([y] * 2)
    X["good"] = np.where(y == "yes", "a", ["a", *"b" * 13] * 2)
    assert ID3Classifier().fit(X, y).tree_.feature[0] == 0
    assert C45Classifier().fit(X, y).tree_.feature[0] == 5


def test_the_guard_rejects_a_high_ratio_with_little_gain():
    y = np.arange(200) < 100
    rare = np.arange(200) < 2
    broad = np.where(np.arange(200) % 5 == 0, ~y, y) * 4 + np.arange(200) % 4
    X = pd.DataFrame({"rare": rare, "broad": broad}).astype(str)
    # Ratios: rare 0.0101 / 0.0808 = 0.125, broad 0.278 / 3 = 0.093.
    assert C45Classifier(confidence=None).fit(X, y).tree_.feature[0] == 1


def test_c45_cuts_numbers_and_prunes():
    X, y = load_iris(return_X_y=True)
    tree, full = C45Classifier().fit(X, y), C45Classifier(confidence=None).fit(X, y)
    assert tree.tree_.threshold[0] == pytest.approx(2.45)
    assert tree.get_n_leaves() == 5 <= full.get_n_leaves()
    assert tree.score(X, y) == pytest.approx(0.98)


def test_pessimistic_errors_of_pure_leaves_solve_the_binomial_limit():
    X, y = pd.DataFrame({"c": list("a" * 6 + "b" * 9 + "c")}), [0] * 15 + [1]
    nodes = C45Classifier(confidence=None).fit(X, y).tree_
    expected = [n * (1 - 0.25 ** (1 / n)) for n in (6, 9, 1)]
    np.testing.assert_allclose(pessimistic_errors(nodes, 16, 0.25)[1:], expected)
    assert C45Classifier().fit(X, y).get_n_leaves() == 1


def test_a_missing_level_follows_the_branch_that_suits_it():
    X, y = pd.DataFrame({"c": ["a"] * 9 + ["b"] * 4 + [None] * 3}), [0] * 9 + [1] * 7
    assert (
        C45Classifier().fit(X, y).to_text().splitlines()[1]
        == "c in {'b', missing}: 1 (support 7, confidence 1)"
    )


def test_reduced_error_pruning_never_hurts_its_own_rows():
    (X, y), (held, z) = mixed(0), mixed(1, levels="abcx")
    tree = C45Classifier(confidence=None).fit(X, y > 2)
    leaves, before = tree.get_n_leaves(), tree.score(held, z > 2)
    assert tree.prune(held, z > 2).score(held, z > 2) >= before
    assert tree.get_n_leaves() < leaves
