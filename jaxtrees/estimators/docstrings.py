"""Complete the estimators' numpydoc docstrings, so that each shared entry is written once.

An entry stands in the docstring of the base class that introduces it, or below if unrelated classes
or many methods share it. Defaults are left out of entries, and are read from the signature.
"""

import re
import sys
from collections.abc import Callable
from inspect import Parameter, signature

_SHARED_PARAMETERS = """\
X : array-like, sparse matrix or DataFrame of shape (n_rows, n_features)
    The rows, which may hold numbers, text, dates and blanks. After `fit`, a table must
    have the columns of the training table.
y : array-like of shape (n_rows,)
    The class label or numeric target of each row.
sample_weight : array-like of shape (n_rows,)
    The weight of each row; None weighs all alike. Whole numbers act as repeated rows, and
    otherwise only their ratios matter.
ax : matplotlib.axes.Axes
    Where to draw. None makes a new figure.
max_depth : int or None
    The most splits on a path from the root. None sets no limit.
max_features : int, float, "sqrt", "log2" or None
    How many features each node draws to choose its split from: a count, a share, or a
    function of their number. None takes all.
min_samples_split : int or float
    The fewest distinct rows in a node that is split, or their share of the training rows.
min_samples_leaf : int or float
    The fewest distinct rows in a leaf, or their share of the training rows.
class_weight : dict, "balanced" or None
    A factor for the row weights of each class. "balanced" gives all classes the same total.
categorical_features : array-like, "all" or None
    Further columns to treat as categories: their names, their positions or a mask. Text,
    boolean and `category` columns are categories anyway.
n_jobs : int or None
    The number of threads. Unlike in scikit-learn, None uses every core.
random_state : int, RandomState or None
    Seeds every random choice. On one kind of device, a seed gives the same result whatever
    the number of threads.
"""
_HEADING = re.compile(r"\n\n(\w+)\n-+\n")
#: A line `name : type`, and the indented lines that describe it.
_ENTRY = re.compile(r"^(\w+) : (.+)((?:\n .+)+)", re.MULTILINE)
_SECTION_ORDER = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Examples")


def documented[T: Callable[..., object]](target: T) -> T:
    """Complete the Parameters of a method or class, and the Attributes of a class.

    An entry in the target's own docstring comes first, then one from its nearest base class, and
    then a shared one.
    """
    if sys.flags.optimize >= 2:  # `python -OO` strips docstrings.
        return target
    ours = [c for c in getattr(target, "__mro__", [target]) if c.__module__.startswith("jaxtrees.")]
    docstrings = [_split(source.__doc__ or "") for source in ours]
    inherited = [sections for _, sections in docstrings]
    summary, sections = docstrings[0]

    described = _SHARED_ENTRIES | _entries(inherited, "Parameters")
    attributes = _entries(inherited, "Attributes")
    sections["Parameters"] = "\n".join(
        _with_default(parameter, *described[name])
        for name, parameter in signature(target).parameters.items()
        if name != "self"
    )
    sections["Attributes"] = "\n".join(
        f"{name} : {kind}{text}" for name, (kind, text) in attributes.items()
    )
    titles = sorted(filter(sections.get, sections), key=_SECTION_ORDER.index)
    parts = [f"{title}\n{'-' * len(title)}\n{sections[title]}" for title in titles]
    target.__doc__ = "\n\n".join([summary, *parts]) + "\n"
    return target


def _split(docstring: str) -> tuple[str, dict[str, str]]:
    """The text before the first heading, and the text under each heading."""
    summary, *rest = _HEADING.split(docstring.rstrip())
    return summary, dict(zip(rest[::2], rest[1::2], strict=True))


def _entries(docstrings: list[dict[str, str]], title: str) -> dict[str, tuple[str, str]]:
    """The type and description of each name under a heading. The first to describe it counts."""
    found: dict[str, tuple[str, str]] = {}
    for sections in docstrings:
        for name, kind, text in _ENTRY.findall(sections.get(title, "")):
            # A base class that is `documented` has defaults of its own filled in.
            found.setdefault(name, (kind.partition(", default=")[0], text))
    return found


def _with_default(parameter: Parameter, kind: str, text: str) -> str:
    default = parameter.default
    if default is not Parameter.empty:
        kind += f', default="{default}"' if isinstance(default, str) else f", default={default!r}"
    return f"{parameter.name} : {kind}{text}"


_SHARED_ENTRIES = _entries([{"Parameters": _SHARED_PARAMETERS}], "Parameters")
