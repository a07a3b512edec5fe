"""How a study or an experiment declares a figure. `report/` draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd


class Measure(NamedTuple):
    """One quantity in a figure."""

    name: str
    #: A column, or a pandas expression of columns.
    value: str
    #: Measures with the same axis label share a panel. None takes `Plot.y_label`, or the name.
    axis: str | None = None
    #: A matplotlib format, such as "o" for points and "-" for a line. Only points get error bars.
    style: str | None = None
    #: An expression for the standard error, whose 95% interval is drawn. None takes `<value>_se`.
    error: str | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Plot:
    """What a figure shows. Columns are those of `results.csv`, or of `table` if there is one."""

    #: The file's name, which no other study uses, and a sentence on what the figure shows.
    name: str
    caption: str
    #: "bars" and "intervals" list the values of `x` downwards. A "heatmap" sets `x` against
    #: `series`, and a "histogram" counts the measure's values.
    kind: Literal["lines", "bars", "intervals", "heatmap", "histogram"] = "lines"
    #: None takes the swept key that has the most values.
    x: str | None = None
    #: The measures. A dict gives each one's name and value.
    y: dict[str, str] | list[Measure]
    x_label: str | None = None
    #: If given, all measures share an axis of this name. Otherwise each has a panel.
    y_label: str | None = None
    #: The columns whose values get a colour each, and a panel each.
    series: str | None = None
    panels: str | None = None
    #: Where the keys of a sweep go. With "colours", one gets the colours and the others panels.
    #: With "along", one more is left to trace each curve. Both average over seeds. With "panels",
    #: each job has its own. With "none", the plot names all its columns itself.
    sweep: Literal["colours", "along", "panels", "none"] = "colours"
    #: Rows to draw in place of the results, indexed by job, and a pandas query that picks rows.
    table: pd.DataFrame | None = None
    rows: str | None = None
    #: A series by which all are divided, seed by seed and split by split.
    relative_to: str | None = None
    #: The axes that are logarithmic, of "x" and "y".
    log: Sequence[str] = ()

    @property
    def measures(self) -> list[Measure]:
        """Each with its axis."""
        given = (
            map(Measure, self.y, self.y.values(), strict=True)
            if isinstance(self.y, dict)
            else self.y
        )
        return [m._replace(axis=m.axis or self.y_label or m.name) for m in given]

    @property
    def keys(self) -> dict[str, str]:
        """The columns that tell points apart, by their roles."""
        keys = {"panel": self.panels, "series": self.series, "x": self.x}
        return {role: key for role, key in keys.items() if key}
