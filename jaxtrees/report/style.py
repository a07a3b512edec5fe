"""What all figures share: size, type, colours, and how they are saved."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxtrees.base.deferred import mpl

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STYLE: Any = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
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


def colours(count: int) -> list[str]:
    """An ordered palette that survives grey printing and colour blindness."""
    return [mpl.colors.to_hex(c) for c in mpl.colormaps["viridis"](np.linspace(0.05, 0.85, count))]


def clipped(name: str, width: int = 32) -> str:
    """A user's name for something, cut to fit beside an axis."""
    return name if len(name) <= width else f"{name[: width - 1]}…"


def render(figure: Figure, form: str) -> bytes:
    """A figure as the bytes of a "png" or "pdf" file."""
    file = io.BytesIO()
    figure.savefig(file, format=form)
    figure.set_layout_engine("none")  # It is laid out now, and another form need not repeat that.
    return file.getvalue()
