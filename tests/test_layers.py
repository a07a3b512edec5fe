"""Imports point down the layers of docs/engine.md."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import jaxtrees

ROOT = Path(jaxtrees.__file__).parent
#: From the top down. A package may import those after it.
LAYERS = [
    "cli",
    "report",
    "studies",
    "evaluation",
    "datasets",
    "estimators",
    "analysis",
    "functional",
    "batching",
    "boosting",
    "trees",
    "engine",
    "information",
    "columns",
    "base",
]
#: The two growers share `split`, and know nothing of each other.
BARRED_WITHIN_ENGINE = {
    "split": {"pool", "depthwise"},
    "pool": {"depthwise"},
    "depthwise": {"pool"},
}


def imports(node, package):
    """The full name of all that this code imports at run time, inside functions too."""
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, names, level):
            origin = resolve_name("." * level + (module or ""), package)
            return [f"{origin}.{alias.name}" for alias in names]
        case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
            children = node.orelse
        case _:
            children = ast.iter_child_nodes(node)
    return [name for child in children for name in imports(child, package)]


def is_allowed(package, name):
    """Whether a module of this package may import this name."""
    match package.split("."), name.split("."):
        case ["jaxtrees", "engine", importer, *_], ["jaxtrees", "engine", imported, *_]:
            return imported not in BARRED_WITHIN_ENGINE[importer]
        case ["jaxtrees", importer, *_], ["jaxtrees", imported, *_]:
            return imported in LAYERS[LAYERS.index(importer) :]
    return True


def barred_imports(source, package):
    return [name for name in imports(ast.parse(source), package) if not is_allowed(package, name)]


def test_every_package_has_a_layer():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(LAYERS)


def test_imports_point_down():
    barred = []
    # The lazy packages import what their stubs list.
    for path in [*ROOT.rglob("*.py"), *ROOT.rglob("*.pyi")]:
        place = path.relative_to(ROOT.parent)
        names = barred_imports(path.read_text("utf-8"), ".".join(place.parent.parts))
        barred += [f"{place} imports {name}" for name in names]
    assert barred == []


@pytest.mark.parametrize(
    ("package", "source", "allowed"),
    [
        ("trees", "from jaxtrees.engine.tree import Tree", True),
        ("trees", "import jaxtrees", True),
        ("trees", "if TYPE_CHECKING: from jaxtrees.estimators import base", True),
        ("trees", "if TYPE_CHECKING: pass\nelse: import jaxtrees.estimators", False),
        ("trees", "def late(): from jaxtrees import analysis", False),
        ("trees", "from jaxtrees import RandomForestClassifier", False),
        ("trees", "from ..batching import grower", False),
        ("engine.pool", "from jaxtrees.engine.split import pairs", True),
        ("engine.pool", "from jaxtrees.trees import nodes", False),
        ("engine.pool", "from jaxtrees.engine import depthwise", False),
        ("engine.depthwise", "import jaxtrees.engine.pool.grow", False),
        ("engine.split", "from ..pool.stacks import Nodes", False),
    ],
)
def test_the_check_tells_good_imports_from_bad(package, source, allowed):
    assert (barred_imports(source, f"jaxtrees.{package}") == []) == allowed
