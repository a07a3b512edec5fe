"""Kernels, the programs that stay loaded, and the store of programs on disk."""

import errno
import gc
import os
import subprocess
import sys
import threading
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxtrees.base import identity, kernels, store
from jaxtrees.base.kernels import kernel
from jaxtrees.information.counting import count

counted = kernel("cells")(count)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(store.VARIABLE, str(tmp_path))
    monkeypatch.setattr(kernels, "_loaded", OrderedDict())
    return tmp_path / "programs"


@pytest.fixture
def compilations(monkeypatch):
    seen, compile_ = [], kernels._compile
    monkeypatch.setattr(kernels, "_compile", lambda *args: seen.append(1) or compile_(*args))
    return seen


def run_anew():
    """Run one of the package's kernels as a new process would, and check its result."""
    kernels._loaded.clear()
    assert counted(np.array([0, 2, 2]), np.array([1, 2, 3]), 3).tolist() == [1, 0, 5]


def test_a_stored_program_is_neither_traced_nor_compiled(folder, compiled, compilations):
    run_anew()
    compiled.clear()
    run_anew()
    assert (compiled, len(compilations)) == (["load"], 1)
    assert folder.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "damage",
    [lambda b: b[: len(b) // 2], lambda b: b"", lambda b: b[:900] + bytes([b[900] ^ 1]) + b[901:]],
    ids=["cut short", "empty", "one bit"],
)
def test_a_damaged_entry_is_replaced(folder, compilations, damage):
    run_anew()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    run_anew()
    run_anew()
    assert len(compilations) == 2


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_refuses_only_costs_time(folder, monkeypatch, compilations, code):
    def refuse(_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", refuse)
    run_anew()
    run_anew()
    assert (len(compilations), list(folder.iterdir())) == (2, [])


@pytest.mark.parametrize("place", ["off", "file/below"])
def test_without_a_folder_nothing_is_stored(tmp_path, monkeypatch, compilations, place):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    monkeypatch.setenv(store.VARIABLE, place)
    run_anew()
    run_anew()
    assert (len(compilations), [path.name for path in tmp_path.iterdir()]) == (2, ["file"])


def test_a_folder_that_others_can_write_to_is_not_read(folder, compilations, caplog):
    run_anew()
    folder.chmod(0o777)
    run_anew()
    assert len(compilations) == 2
    assert "other users have access" in caplog.text


def test_another_cpu_or_compiler_gets_its_own_entry(monkeypatch, compilations):
    run_anew()
    with monkeypatch.context() as other:
        other.setattr(identity, "_target", lambda _: "another")
        run_anew()
    run_anew()
    assert len(compilations) == 2


def test_after_an_upgrade_a_program_is_traced_again(monkeypatch, compiled):
    run_anew()
    compiled.clear()
    monkeypatch.setattr(identity, "_SOURCE", "another")
    run_anew()
    assert "jit(count)" in compiled


def test_programs_that_read_different_arguments_share_no_entry():
    pick = kernel("which")(lambda a, b, which: (a, b)[which] * 2)
    assert [pick(np.ones(1), np.zeros(1), which).item() for which in (0, 1)] == [2, 0]


def test_nothing_else_keeps_a_program_that_was_unloaded(monkeypatch):
    monkeypatch.setattr(kernels, "LOADED", 1)
    client, counts = jax.devices()[0].client, []
    for by in range(4):
        kernel()(lambda x, by=by: x + by)(np.ones(1))
        gc.collect()
        counts.append(len(client.live_executables()))
    assert counts[-1] <= counts[0]


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    run_anew()
    old, notes = set(folder.iterdir()), folder / "notes.txt"
    for path in (*old, notes):
        path.touch()
        os.utime(path, (0, 0))
    monkeypatch.setattr(store, "LIMIT", 1.3 * sum(path.stat().st_size for path in old))
    counted(np.array([0, 2, 2]), np.array([1, 2, 3]), 4)
    left = set(folder.iterdir())
    assert len(left) == len(old) + 1
    assert notes in left
    assert not old & left


def test_only_the_programs_that_were_used_last_stay_loaded(monkeypatch, compilations):
    monkeypatch.setenv(store.VARIABLE, "off")
    monkeypatch.setattr(kernels, "LOADED", 3.5 * kernels._LEAST_SIZE)
    shift = kernel("by")(lambda x, by, scale: (x + by) * scale)
    for size in (1, 2, 3, 1, 4, 1, 3):
        assert shift(np.ones(size), 1, size).tolist() == [2 * size] * size
    assert len(compilations) == 4
    shift(np.ones(2), 1, 3)
    assert (len(compilations), len(kernels._loaded)) == (5, 3)


def test_threads_compile_a_new_shape_once(compilations):
    together = threading.Barrier(4)

    def call(_):
        together.wait()
        return counted(np.array([1]), np.array([7]), 2).tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(4))) == [[0, 7]] * 4
    assert len(compilations) == 1


def test_two_processes_fill_one_store_at_once(compilations):
    script = (
        "import numpy as np; from jaxtrees.base.kernels import kernel;"
        "from jaxtrees.information.counting import count;"
        "kernel('cells')(count)(np.array([0, 2, 2]), np.array([1, 2, 3]), 3)"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    run_anew()
    assert compilations == []


def test_the_callers_jax_settings_stay_as_they_were():
    before = jax.config.values
    run_anew()
    assert jax.config.values == before
