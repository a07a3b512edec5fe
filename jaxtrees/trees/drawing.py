"""Pictures of a tree, and of a model's decision regions. Users' text is never read as markup."""

import textwrap
from collections.abc import Callable, Iterator
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_hex, to_rgb
from matplotlib.patches import Patch

from jaxtrees.columns import Column, Schema
from jaxtrees.trees.nodes import Nodes
from jaxtrees.trees.rules import Interval, Reader

#: A picture of more nodes cannot be read, and takes minutes to draw.
MAX_DRAWN = 500
#: Decision regions are predicted at this many points along each axis.
_GRID = 250


def _class_colour(index: int) -> tuple[float, float, float, float]:
    return mpl.colormaps["tab10" if index < 10 else "tab20b"](index % 20)


def _down_to(nodes: Nodes, max_depth: int | None) -> list[int]:
    deepest = nodes.max_depth if max_depth is None else max_depth
    return np.flatnonzero(nodes.depth <= deepest).tolist()


def _shown(reader: Reader, max_depth: int | None) -> Iterator[tuple[int, str, str]]:
    """The label and the fill of each node down to a depth."""
    nodes, leaf = reader.nodes, reader.nodes.is_leaf
    low, high = nodes.value.min(), nodes.value.max()
    for node in _down_to(nodes, max_depth):
        rule, value = reader.rule(node), nodes.value[node]
        if rule.confidence is None:
            colour, strength = _class_colour(0), (value - low) / ((high - low) or 1)
            lines = [f"{rule.prediction:.4g}", f"{rule.support} rows"]
        else:
            colour = _class_colour(int(value.argmax()))
            strength = rule.confidence - (np.sort(value)[-2] if len(value) > 1 else 0)
            lines = [f"class {rule.prediction}", f"{rule.confidence:.0%} of {rule.support}"]
        lines += ["..."] * bool(not leaf[node] and nodes.depth[node] == max_depth)
        fill = 1 - 0.6 * strength * (1 - np.array(to_rgb(colour)))
        yield node, "\n".join(lines), to_hex(tuple(fill))


def _condition_text(reader: Reader, node: int) -> str:
    condition = reader.condition(node)
    return str(condition.rounded() if isinstance(condition, Interval) else condition)


def to_dot(reader: Reader, max_depth: int | None) -> str:
    """The tree in Graphviz's language."""

    def quoted(text: str) -> str:
        escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\n", "&": "&amp;", "\0": " "}
        return f'"{text.translate(str.maketrans(escapes))}"'

    lines = ["digraph tree {", '  node [shape=box, style="filled,rounded"];']
    for node, label, fill in _shown(reader, max_depth):
        lines.append(f'  {node} [label={quoted(label)}, fillcolor="{fill}"];')
        if node:
            test = quoted(_condition_text(reader, node))
            lines.append(f"  {reader.nodes.parent[node]} -> {node} [label={test}];")
    return "\n".join([*lines, "}\n"])


def plot_tree(reader: Reader, max_depth: int | None, ax: Axes | None) -> Axes:
    """Each box holds the condition that leads to it, and what it predicts."""
    depth = reader.nodes.depth
    if (count := len(_down_to(reader.nodes, max_depth))) > MAX_DRAWN:
        raise ValueError(f"That is {count:,} nodes, and the limit is {MAX_DRAWN}. Lower max_depth.")
    shown = {node: rest for node, *rest in _shown(reader, max_depth)}
    below = {node: [c for c in reader.nodes.children(node) if c in shown] for node in shown}
    # The lowest boxes are evenly spaced, and each other box is centred over its children.
    x = {node: float(i) for i, node in enumerate(n for n in shown if not below[n])}
    width, height = len(x), int(depth[list(shown)].max()) + 1
    for node in reversed(shown):
        x.setdefault(node, float(np.mean([x[child] for child in below[node] or [node]])))
    if ax is None:
        _, ax = plt.subplots(figsize=(max(1.25 * width, 3), 1.25 * height), layout="constrained")
    for node, (label, fill) in shown.items():
        for child in below[node]:
            ax.plot([x[node], x[child]], [depth[node], depth[child]], color="0.6", lw=0.8)
        test = textwrap.wrap(_condition_text(reader, node), 21, max_lines=4) if node else []
        box = {"boxstyle": "round", "facecolor": fill, "edgecolor": "0.4"}
        text = "\n".join([*test, label])
        ax.text(
            x[node], depth[node], text, ha="center", va="center", size=7, bbox=box, parse_math=False
        )
    ax.set(xlim=(-0.55, width - 0.45), ylim=(height - 0.5, -0.5))
    ax.set_axis_off()
    return ax


def plot_boundary(
    predict: Callable[[np.ndarray], np.ndarray],
    schema: Schema,
    classes: np.ndarray | None,
    X: Float[np.ndarray, "rows features"],
    y: np.ndarray | None,
    features: list[int],
    ax: Axes | None,
) -> Axes:
    """Predictions over two numeric features, with the others at their median or commonest level."""
    ax = ax or plt.subplots(layout="constrained")[1]
    lines = [_span(X[:, j]) for j in features]
    grid = np.tile(
        [_typical(*pair) for pair in zip(schema.columns, X.T, strict=True)], (_GRID**2, 1)
    )
    grid[:, features] = np.stack(np.meshgrid(*lines), -1).reshape(-1, 2)
    value = predict(grid)
    if classes is None:
        colours: dict[str, Any] = {"cmap": "viridis", "vmin": value.min(), "vmax": value.max()}
    else:
        palette = [_class_colour(i) for i in range(len(classes))]
        value = value.argmax(1)
        colours = {"cmap": ListedColormap(palette), "vmin": -0.5, "vmax": len(classes) - 0.5}
        # Beside the axes: the regions leave no free place, and searching them for one is slow.
        handles, labels = [Patch(color=c) for c in palette], [f" {label}" for label in classes]
        legend = ax.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
        for text in legend.get_texts():
            text.set_parse_math(False)
    alpha = 1.0 if classes is None else 0.3
    mesh = ax.pcolormesh(*lines, value.reshape(_GRID, -1), alpha=alpha, rasterized=True, **colours)
    if classes is None:
        ax.figure.colorbar(mesh, ax=ax, label="prediction")
    if y is not None:
        across, up = X[:, features].T
        ax.scatter(across, up, c=y, s=14, edgecolors="white", linewidths=0.4, **colours)
    ax.set_xlabel(schema.columns[features[0]].name, parse_math=False)
    ax.set_ylabel(schema.columns[features[1]].name, parse_math=False)
    return ax


def _span(x: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " grid"]:
    low, high = float(np.nanmin(x)), float(np.nanmax(x))
    margin = 0.05 * (high - low) or 0.5
    return np.linspace(low - margin, high + margin, _GRID)


def _typical(column: Column, x: Float[np.ndarray, " rows"]) -> float:
    if column.kind == "category":
        codes, counts = np.unique(x, return_counts=True)
        return codes[counts.argmax()]
    known = x[~np.isnan(x)]
    return float(np.median(known)) if len(known) else np.nan
