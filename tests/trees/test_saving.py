import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import plugins
import pytest
import sklearn.tree
import stored
from sklearn.base import clone
from tables import mixed

import jaxtrees
from jaxtrees import load, save
from jaxtrees.estimators import stored_form
from jaxtrees.estimators.stored_form import FORMAT

SAVED = Path(__file__).parents[1] / "saved"
X, y = mixed(0)
FRESH, _ = mixed(1, 50, "abxy")


@pytest.mark.parametrize(
    "model",
    [
        jaxtrees.DecisionTreeClassifier(class_weight={True: 2}),
        jaxtrees.RandomForestClassifier(4),
        jaxtrees.C45Classifier(),
        jaxtrees.ID3Classifier(),
    ],
    ids=lambda m: type(m).__name__,
)
def test_a_model_comes_back_whole(model, tmp_path):
    save(model.fit(X, y > 2), tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        np.testing.assert_array_equal(copy.predict_proba(FRESH), model.predict_proba(FRESH))
        np.testing.assert_array_equal(copy.apply(FRESH), model.apply(FRESH))
        np.testing.assert_array_equal(copy.feature_importances_, model.feature_importances_)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("form", ["jaxtrees", "pickle"])
@pytest.mark.parametrize("name", stored.CASES)
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_what_any_release_stored_opens_whole(number, name, form, tmp_path):
    with zipfile.ZipFile(SAVED / f"format-{number}.zip") as archive:
        expected = json.loads(archive.read(f"{name}.json"))
        path = Path(archive.extract(f"{name}.{form}", tmp_path))
    model = load(path) if form == "jaxtrees" else pickle.loads(path.read_bytes())
    if name == "own_criterion":
        model.set_params(criterion=plugins.tsallis)
    # Stored again, it goes through today's format too.
    for copy in (model, pickle.loads(pickle.dumps(model))):
        found = stored.answers(name, copy)
        assert found.keys() == expected.keys()
        for key, value in expected.items():
            if np.asarray(value).dtype.kind == "f":
                np.testing.assert_allclose(found[key], value, 1e-12, 1e-14, err_msg=key)
            else:
                assert found[key] == value, key
    assert model.get_params() == stored.unfitted(name).get_params()


@pytest.mark.parametrize("name", stored.CASES)
def test_a_file_holds_what_the_manual_says_and_what_its_format_held(name, tmp_path):
    def entries(file):
        with zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read("jaxtrees.json"))
        return {*header, *header["fitted"], *(header["trees"] or ())}

    model = stored.fit(name)
    stored.answers(name, model)
    save(model, tmp_path / "model")
    with zipfile.ZipFile(SAVED / f"format-{FORMAT}.zip") as archive:
        assert entries(tmp_path / "model") == entries(archive.open(f"{name}.jaxtrees"))
    manual = (SAVED.parents[1] / "docs" / "format.md").read_text("utf-8")
    assert {entry for entry in entries(tmp_path / "model") if f"`{entry}`" not in manual} == set()
    named = set(re.findall(rb"jaxtrees\.[a-z_.]+", pickle.dumps(model, 0)))
    assert named == {type(model).__module__.encode()}


@pytest.mark.parametrize("unit", [1.0, 1e-25, 1e25])
@pytest.mark.parametrize("params", [{"max_depth": 3}, {"ccp_alpha": 0.05}])
def test_regression_impurities_are_scikit_learns(rng, tmp_path, unit, params):
    X, weight = rng.normal(size=(200, 3)).astype(np.float32), rng.integers(1, 4, 200)
    y = 100 + X[:, 0] + rng.normal(size=200)
    expected = sklearn.tree.DecisionTreeRegressor(**params).fit(X, y, weight).tree_.impurity
    tree = jaxtrees.DecisionTreeRegressor(**params)
    tree.set_params(ccp_alpha=tree.ccp_alpha * unit**2)
    save(tree.fit(X, y * unit, weight), tmp_path / "model")
    found = load(tmp_path / "model").to_sklearn().tree_.impurity
    np.testing.assert_allclose(found / unit**2, expected, 1e-6, 1e-9)


def test_a_pruned_leaf_has_the_impurity_of_its_rows():
    X, y = stored.NUMBERS, stored.TARGET
    tree = stored.fit("pruned_tree")
    expected = pd.Series(y).groupby(tree.apply(X)).var(ddof=0)
    np.testing.assert_allclose(tree.to_sklearn().tree_.impurity[expected.index], expected, 1e-6)


@pytest.mark.parametrize(
    "model",
    [
        jaxtrees.DecisionTreeClassifier(criterion=plugins.tsallis),
        jaxtrees.RandomForestClassifier(3, criterion=plugins.tsallis),
        jaxtrees.AdaBoostClassifier(jaxtrees.DecisionTreeClassifier(max_depth=2), n_estimators=3),
    ],
    ids=lambda m: type(m).__name__,
)
def test_importances_are_the_fits_without_its_criterion(model, tmp_path):
    model.set_params(random_state=0)
    expected = clone(model).fit(stored.NUMBERS, stored.LABELS).feature_importances_
    model.fit(stored.NUMBERS, stored.LABELS).set_params(criterion="misclassification")
    save(model, tmp_path / "model")
    for copy in (load(tmp_path / "model"), model):
        copy.feature_importances_[:] = 0
        np.testing.assert_array_equal(copy.feature_importances_, expected)


def test_a_pickle_of_a_newer_format_is_reported(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(stored_form, "FORMAT", 99)
        content = pickle.dumps(jaxtrees.DensityTree())
    with pytest.raises(ValueError, match=r"has format 99.*Upgrade"):
        pickle.loads(content)


def test_code_is_left_out_and_asked_for_again(tmp_path):
    model = jaxtrees.RandomForestClassifier(2, criterion=plugins.tsallis).fit(
        np.c_[:9], [0, 1, 1] * 3
    )
    save(model, tmp_path / "model")
    copy = load(tmp_path / "model")
    np.testing.assert_array_equal(copy.predict_proba(np.c_[:9]), model.predict_proba(np.c_[:9]))
    with pytest.raises(ValueError, match="The criterion tsallis was not saved"):
        copy.fit(np.c_[:9], [0, 1, 1] * 3)


@pytest.fixture
def file(tmp_path):
    save(jaxtrees.ID3Classifier().fit(X, y > 2), tmp_path / "model")
    return tmp_path / "model"


def test_damage_is_reported(file):
    whole = file.read_bytes()
    flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
    for content in (b"", whole[: len(whole) // 2], whole[:-5], flipped, pickle.dumps([1])):
        file.write_bytes(content)
        with pytest.raises(ValueError, match="not a jaxtrees model, or it is truncated or damaged"):
            load(file)


def test_a_newer_format_is_reported(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("jaxtrees.json", '{"format": 99}')
    with pytest.raises(ValueError, match=r"has format 99.*Upgrade"):
        load(file)


def test_a_failed_save_leaves_the_old_file(file, monkeypatch):
    before, model = file.read_bytes(), load(file)

    def full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full)
    with pytest.raises(OSError, match="No space"):
        save(model, file)
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]
