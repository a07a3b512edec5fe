"""A named experiment's own figure and table, with other people's values beside ours."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxtrees.evaluation.plots import Plot
from jaxtrees.evaluation.results import data_caption
from jaxtrees.report.figures import Drawing, draw
from jaxtrees.report.points import points_of


@dataclass(frozen=True)
class Headline:
    """What an experiment's file says about its report."""

    plot: Plot
    #: By source, then measure, then the plot's `keys`: a value, or the two ends of a range.
    published: dict[str, Any]

    def build(self, results: pd.DataFrame) -> tuple[pd.DataFrame, Iterator[Drawing]]:
        """Raise a LookupError if a command has changed the results so that they do not fit."""
        try:
            points = points_of(results, self.plot)
        except (KeyError, pd.errors.UndefinedVariableError) as error:
            raise LookupError(f"the results lack a column that it needs ({error})") from error
        if points.empty:
            raise LookupError("the results lack the rows that it needs")
        roles = list(self.plot.keys)
        table = points[[*roles, "measure", "value", "margin"]].copy()
        marks = [points.assign(source="")]
        for source, tree in self.published.items():
            values = dict(_leaves(tree))
            found = [values.get(tuple(key)) for key in points[["measure", *roles]].to_numpy(object)]
            table[source] = [" to ".join(map(str, v)) if isinstance(v, list) else v for v in found]
            marks.append(points.assign(value=found, source=source).explode("value"))
        shown = pd.concat(marks).dropna(subset="value").astype({"value": float})
        drawings = draw(shown, self.plot, data_caption(results))
        names = self.plot.keys | {"value": "jaxtrees", "margin": "±95%"}
        return table.fillna(np.nan).rename(columns=names), drawings


def _leaves(node: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if not isinstance(node, dict):
        yield path, node
        return
    for key, child in node.items():
        yield from _leaves(child, (*path, key))
