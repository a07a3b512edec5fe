import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import plugins
import pytest
from tables import mixed

import jaxtrees
from jaxtrees import load, save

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


@pytest.mark.parametrize("file", sorted(SAVED.glob("*.jaxtrees")), ids=lambda f: f.stem)
def test_files_of_every_format_version_still_load(file):
    expected = json.loads(file.with_suffix(".json").read_text())
    model = load(file)
    method = next(m for m in ("predict_proba", "predict", "score_samples") if hasattr(model, m))
    np.testing.assert_allclose(
        getattr(model, method)(np.array(expected["X"], object)), expected["output"]
    )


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
