"""What the report draws from a study's declarations, for made-up results."""

import io
from itertools import product

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats

from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import Results
from jaxtrees.report.figures import draw_plot
from jaxtrees.report.overview import print_table
from jaxtrees.report.points import points_of
from jaxtrees.report.style import STYLE

CURVE = Plot(name="curve", caption="Error as trees are added.", x="n_trees", y={"error": "error"})
END = Plot(name="end", caption="The last error.", y={"error": "error"}, rows="n_trees == 4")


def swept(**keys):
    """Job number j has the error j + 1 / trees."""
    keys = {key.replace("_", ".", 1): values for key, values in keys.items()}
    records = [
        {
            "job": job,
            "config": {"data": "wine", "model": "forest", "seed": 0}
            | dict(zip(keys, values, strict=True)),
            "rows": [
                {"n_trees": n, "error": job + 1 / n, "error_se": 0.1, "n_rounds": 20}
                for n in (1, 2, 4)
            ],
        }
        for job, values in enumerate(product(*keys.values()))
    ]
    return Results.of(records)


def drawn(plot, results):
    with mpl.rc_context(STYLE):
        return list(draw_plot(plot, results))


def curves(axes):
    return [container.lines[0].get_xydata().astype(float).tolist() for container in axes.containers]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def test_three_keys_get_colours_and_panels():
    results = swept(model_a=[1, 2], model_b=["x", "y", "z"], model_c=[True, False])
    ((name, _, figure),) = drawn(CURVE, results)
    assert name == "curve"
    assert figure.get_suptitle().startswith("Error as trees are added.\nwine")
    assert legend(figure) == ["b = x", "b = y", "b = z"]
    titles = [f"a = {a}, c = {c}" for a, c in product([1, 2], [True, False])]
    assert [axes.get_title() for axes in figure.axes] == titles
    assert curves(figure.axes[3]) == [[[n, job + 1 / n] for n in (1, 2, 4)] for job in (7, 9, 11)]


def test_a_number_takes_the_axis_and_seeds_are_averaged():
    ((*_, figure),) = drawn(END, swept(model_a=[1, 5], model_b=["x", "y", "z"], seed=[0, 1]))
    (axes,) = figure.axes
    assert axes.get_xlabel() == "a"
    assert curves(axes) == [[[1, b + 0.75], [5, b + 6.75]] for b in (0, 2, 4)]


def test_seeds_narrow_the_bars_unless_they_share_a_tables_folds():
    table, half = swept(seed=range(4)).table, stats.t.ppf(0.975, 19) * 0.1
    np.testing.assert_allclose(points_of(table, CURVE)["margin"], half / 2)
    np.testing.assert_allclose(
        points_of(table.assign(**{"study.folds": 20}), CURVE)["margin"], half
    )


def test_a_key_that_follows_another_gets_no_panel_and_data_gets_no_colour():
    results = swept(data=["wine", "iris"], model=["forest", "extra_trees"])
    table = results.table.assign(**{"model.bootstrap": results.table["model"] == "forest"})
    ((*_, figure),) = drawn(CURVE, Results(table, [*results.swept, "model.bootstrap"]))
    assert legend(figure) == ["model = forest", "model = extra_trees"]
    assert [axes.get_title() for axes in figure.axes] == ["data = wine", "data = iris"]
    assert figure.axes[0].get_ylim() != figure.axes[1].get_ylim()


def test_no_job_of_a_large_sweep_is_left_out():
    drawings = drawn(CURVE, swept(model_a=range(5), model_b=range(4), model_c=range(4)))
    assert [drawing.name for drawing in drawings] == ["curve", "curve_2"]
    ends = [c[-1][1] for d in drawings for axes in d.figure.axes for c in curves(axes)]
    assert sorted(ends) == [job + 0.25 for job in range(80)]


@pytest.mark.parametrize("width", [40, 80, 200])
def test_the_terminal_wraps_no_number(width):
    numbers = {f"measure {i}": [f"0.0{i}23 ±0.00{i}", f"-1.{i}e-05 ±2e-06"] for i in range(1, 9)}
    table = pd.DataFrame(numbers, pd.Index(["first", "second"], name="job"))
    print_table(Console(file=(file := io.StringIO()), width=width), "title", table)
    lines = file.getvalue().splitlines()
    assert max(map(len, lines)) <= width
    for heading, cells in table.items():
        assert heading in file.getvalue()
        for job, cell in cells.items():
            assert any(job in line and cell in line for line in lines)
