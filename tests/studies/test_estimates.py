import numpy as np
import pytest
from scipy import stats

from jaxtrees.evaluation.estimates import Estimate, ratio
from jaxtrees.report.differences import paired_differences


def spread_over_error(estimates):
    means, errors = np.transpose([(estimate.mean, estimate.error) for estimate in estimates])
    return means.std() / np.sqrt(np.mean(errors**2))


def test_the_error_of_a_ratio(rng):
    top, own = rng.normal(5, 1, (2, 2000, 20))
    found = list(map(ratio, top, top + own, strict=True))
    assert found[0].mean == pytest.approx(top[0].sum() / (top + own)[0].sum())
    assert spread_over_error(found) == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("rounds", [30, 20, 10])
def test_the_error_of_a_difference_when_one_side_has_fewer_rounds(rng, rounds):
    shared, first, second = rng.normal(size=(3, 2000, 30))
    first, second = 3 * shared + first, 3 * shared + second
    second[:, rounds:] = np.nan
    found = [Estimate(a).minus(Estimate(b)) for a, b in zip(first, second, strict=True)]
    assert found[0].mean == pytest.approx(first[0].mean() - np.nanmean(second[0]))
    assert spread_over_error(found) == pytest.approx(1, abs=0.06)


def test_a_sweeps_differences_are_paired_t_tests_over_all_seeds(rng):
    values = rng.normal(size=(2, 2, 6)) + 5 * rng.normal(size=(2, 6)) + [[[0]], [[3]]]
    records = [
        {
            "config": {"study": "oob", "data": data, "seed": seed, "model.max_depth": depth},
            "seed": seed,
            "rows": [{"n_trees": 1}, {"n_trees": 2}],
            "estimates": [{}, {"mse": [values[depth, seed].tolist(), 0]}],
        }
        for data in ("iris", "wine")
        for depth in (0, 1)
        for seed in (0, 1)
    ]
    table = paired_differences(records, ["data", "seed", "model.max_depth"])
    assert table["problem"].tolist() == ["iris", "wine"]
    line, expected = table.iloc[0], stats.ttest_rel(values[0].ravel(), values[1].ravel())
    assert line[["first", "second", "higher"]].tolist() == [
        "max_depth = 0",
        "max_depth = 1",
        "second",
    ]
    assert line["p_value"] == pytest.approx(expected.pvalue)
    assert (line["low"], line["high"]) == pytest.approx(expected.confidence_interval())
    assert paired_differences(records[:2], ["seed"]).empty
