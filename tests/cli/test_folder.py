"""What a run does to its folder, and to everything else in it."""

import errno
import os
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from jaxtrees import load
from jaxtrees.base import store
from jaxtrees.cli import main, run
from jaxtrees.report.records import read_json, read_record
from jaxtrees.studies import FitStudy

FIT = "study=fit model=tree data=iris"
#: What `-m study=fit,compare model=tree data=iris` wrote in release 0.1.0.
RELEASED = Path(__file__).with_name("released_run.zip")


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def create(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)


@pytest.fixture
def ran(jaxtrees, monkeypatch):
    """The seeds of the jobs that ran."""
    seeds, fit = [], FitStudy.run

    def counted(study, data, model, seed, progress):
        seeds.append(seed)
        return fit(study, data, model, seed, progress)

    monkeypatch.setattr(FitStudy, "run", counted)
    return seeds


def test_a_users_own_files_stay_where_they_are(jaxtrees):
    names = ["figures/mine.png", "figures/fit_importance.png", "tables/a/b.csv", "files/model.npz"]
    names += ["records/x.draft", "records/notes.json", f"records/{'a' * 20}.json", "earlier/1/a"]
    own = {name: name.encode() for name in [*names, "multirun.yaml", ".lock"]}
    create(own)
    for command in (f"-m {FIT} seed=0,1", f"{FIT} seed=2", f"{FIT} seed=2", FIT):
        table = jaxtrees(command, ".")
        assert own.items() <= contents(".").items()
    assert set(table["file"]) == {"files/model.2.npz"}
    assert load("files/model.2.npz").n_features_in_ == 4
    assert "figures/fit_importance.2.png" in Path("report.html").read_text("utf-8")


def test_a_file_that_was_edited_is_the_users(jaxtrees):
    jaxtrees(FIT)
    Path("out/figures/fit_importance.pdf").write_text("annotated")
    jaxtrees(f"{FIT} seed=1")
    assert Path("out/figures/fit_importance.pdf").read_text() == "annotated"
    with Path("out/results.csv").open("a") as file:
        file.write("my own line\n")
    before = contents("out")
    with pytest.raises(SystemExit, match=r"results\.csv is in the way"):
        jaxtrees(FIT)
    assert contents("out") == before


@pytest.mark.parametrize("name", ["results.csv", "report.html", "run.json", "figures"])
def test_a_users_file_under_a_main_name_is_refused(jaxtrees, name):
    create({f"out/{name}": b'{"format": 1}'})
    with pytest.raises(SystemExit, match=f"{name} is in the way"):
        jaxtrees(FIT)
    assert Path("out", name).read_bytes() == b'{"format": 1}'


def test_an_input_may_lie_in_a_users_folder_of_tables(jaxtrees):
    create({"tables/t.csv": b"x,y\n" + b"1,a\n2,b\n" * 10})
    table = jaxtrees("study=fit model=tree data=file data.path=tables/t.csv data.target=y", ".")
    assert table["impurity"].tolist() == [1]


def test_a_damaged_model_is_fitted_again(jaxtrees, ran):
    jaxtrees(FIT)
    (kept,) = Path("out/records").glob("*.npz")
    kept.write_bytes(kept.read_bytes()[:100])
    jaxtrees(FIT)
    assert ran == [0, 0]
    assert load("out/files/model.npz").n_features_in_ == load(kept).n_features_in_ == 4


def test_a_value_that_comes_back_is_taken_from_its_record(jaxtrees, ran):
    first = jaxtrees(f"-m {FIT} seed=0,1")
    assert set(jaxtrees(FIT)["seed"]) == {0}
    pd.testing.assert_frame_equal(jaxtrees(f"-m {FIT} seed=0,1"), first)
    assert ran == [0, 1]


def test_a_released_folder_is_kept_whole(jaxtrees):
    with zipfile.ZipFile(RELEASED) as archive:
        archive.extractall("out")
    released, own = contents("out"), {"out/figures/mine.png": b"1", "out/tables/mine.csv": b"2"}
    create(own)
    jaxtrees(FIT)
    (earlier,) = Path("out/earlier").iterdir()
    assert contents(earlier) == released
    assert own.items() <= contents(".").items()
    records = [read_record(earlier, job) for job in read_json(earlier / "run.json")["jobs"]]
    assert [record["config"]["study"] for record in records] == ["fit", "compare"]
    assert load(earlier / "files/model_0.npz").n_features_in_ == 4


@pytest.mark.parametrize("writes", range(8))
def test_a_full_disk_gets_a_message_and_the_sweep_resumes(jaxtrees, ran, monkeypatch, writes):
    room = iter(range(writes))
    monkeypatch.setattr(store, "_write", lambda *_: None)  # It would take some of the room.
    monkeypatch.setattr("jaxtrees.report.build.draw_plot", lambda *_: [("blank", "", Figure())])

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        with pytest.raises(SystemExit, match="No space left"):
            jaxtrees(f"-m {FIT} seed=0,1")
    finished = len(list(Path("out").glob("records/*.json")))
    ran.clear()
    assert set(jaxtrees(f"-m {FIT} seed=0,1")["seed"]) == {0, 1}
    assert ran == [0, 1][finished:]
    assert not [name for name in contents("out") if "draft" in name or "earlier" in name]


@pytest.mark.parametrize("name", ["2024.10", "Bob's, (1)", "007", "1e3", "null", "[a]", "~/res"])
def test_paths_and_names_are_taken_as_typed(jaxtrees, monkeypatch, tmp_path, name):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    path, target = Path("Bob's 1.10.csv"), "2024.10"
    path.write_text(f"x,{target}\n" + "1,a\n2,b\n" * 10)
    words = ["study=fit", "model=tree", "data=file", f"data.path={path}", f"data.target={target}"]
    monkeypatch.setattr(sys, "argv", ["jaxtrees", *words, f"out={name}"])
    main()
    assert (Path(name).expanduser() / "results.csv").is_file()
    assert len(list(tmp_path.iterdir())) == 2


def test_a_notebook_expands_the_home_folder(jaxtrees, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert run(FIT, out="~/a${seed}").attrs["out"] == str(tmp_path / "home" / "a${seed}")
