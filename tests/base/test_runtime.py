import joblib
import pytest

from jaxtrees.base import runtime


@pytest.mark.parametrize(
    ("variables", "default", "every"),
    [
        ({}, 16, 16),
        ({"SLURM_CPUS_PER_TASK": "4"}, 4, 4),
        ({"OMP_NUM_THREADS": "2"}, 2, 16),
        ({"OMP_NUM_THREADS": "64", "SLURM_CPUS_PER_TASK": ""}, 16, 16),
    ],
)
def test_threads_keep_within_the_environments_limits(monkeypatch, variables, default, every):
    monkeypatch.setattr(runtime, "_cores", lambda: 16)
    monkeypatch.setattr(runtime.os, "environ", variables)
    assert [runtime.thread_count(n_jobs) for n_jobs in (None, -1, 9)] == [default, every, 9]
    with joblib.parallel_config(n_jobs=3):
        assert runtime.thread_count(None) == 3
