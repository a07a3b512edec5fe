"""What all figures share: size, type, colours, labels, and how they are saved."""

import io
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jaxtrees.base.deferred import mpl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STYLE: Any = {
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "errorbar.capsize": 2,
    "figure.constrained_layout.use": True,
    "figure.titlesize": "medium",
    "font.size": 9,
    "grid.alpha": 0.25,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    # A dollar sign in a user's file name stays a dollar sign.
    "text.parse_math": False,
}


def colours(count: int) -> list[Any]:
    """An ordered palette that survives grey printing and colour blindness."""
    return list(mpl.colormaps["viridis"](np.linspace(0.05, 0.85, count)))


def is_numeric(values: Iterable[Any]) -> bool:
    """Whether all of a key's values can lie on a number line."""
    return all(isinstance(v, Real) and not isinstance(v, bool) and v == v for v in values)


def short(key: str) -> str:
    """A config key without its group, unless it is the group."""
    return key.split(".", 1)[-1]


def clipped(name: str, width: int = 32) -> str:
    """A user's name for something, cut to fit beside an axis."""
    return name if len(name) <= width else f"{name[: width - 1]}…"


def label(row: pd.Series, keys: Iterable[str]) -> str:
    """Name a job by the values that set it apart."""
    return ", ".join(f"{short(key)} = {row[key]}" for key in keys if row[key] == row[key])


def data_caption(table: pd.DataFrame, sizes: bool = True) -> str:
    """The data sets and training sizes behind a figure."""
    paths = table.get("data.path", table["data"]).fillna(table["data"])
    names = ", ".join(dict.fromkeys(Path(str(path)).name for path in paths))
    counts = [f"{size:,.0f}" for size in sorted(set(table.get("n_train", ())))]
    rows = ", ".join(counts) if len(counts) <= 4 else f"{counts[0]} to {counts[-1]}"
    return f"{names}; training sets of {rows} rows" if sizes and counts else names


def render(figure: Figure, form: str) -> bytes:
    """A figure as the bytes of a "png" or "pdf" file."""
    file = io.BytesIO()
    figure.savefig(file, format=form)
    figure.set_layout_engine("none")  # It is laid out now, and another form need not repeat that.
    return file.getvalue()
