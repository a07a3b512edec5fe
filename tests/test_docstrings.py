"""The public docstrings are whole, and agree with the code that they describe."""

import doctest
import inspect
import re
import subprocess
import sys
from annotationlib import Format
from dataclasses import fields, is_dataclass

import pytest
import stored
from sklearn.base import BaseEstimator

import jaxtrees
from jaxtrees import analysis, cli, functional, information
from jaxtrees.boosting.settings import BoostingSettings
from jaxtrees.engine.settings import TreeSettings
from jaxtrees.estimators.docstrings import documented

PUBLIC = {"jaxtrees.cli.run": cli.run} | {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (jaxtrees, functional, analysis, information, information.tables)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
CLASSES = {name: value for name, value in PUBLIC.items() if inspect.isclass(value)}
ESTIMATORS = {name: kind for name, kind in CLASSES.items() if issubclass(kind, BaseEstimator)}
#: Classes that functions return. Users read their fields, and never call them.
RESULTS = CLASSES.keys() - ESTIMATORS.keys() - {"jaxtrees.Criterion"}
METHODS = {
    f"{name}.{method.__name__}": method
    for name, kind in ESTIMATORS.items()
    for key, method in inspect.getmembers(kind, inspect.isfunction)
    if not key.startswith("_") and method.__module__.startswith("jaxtrees.")
}
CALLED = {name: value for name, value in PUBLIC.items() if name not in RESULTS}
#: The estimators that `stored.CASES` lacks, and the case whose data each is fitted to.
OTHER_FITS = {
    "RandomForestRegressor": ({"n_estimators": 25, "oob_score": True}, "regression_tree"),
    "ExtraTreesClassifier": ({"n_estimators": 3}, "adaboost"),
}


def docstring(name):
    """What `help` shows. A method that has no docstring shows that of the one it overrides."""
    if name in PUBLIC:
        return inspect.cleandoc(PUBLIC[name].__doc__)
    owner, _, method = name.rpartition(".")
    inherited = (vars(base).get(method) for base in PUBLIC[owner].__mro__)
    return next(inspect.cleandoc(found.__doc__) for found in inherited if found and found.__doc__)


def section(text, title):
    """The text under a heading, or "" if there is none."""
    found = re.search(rf"^{title}\n-+\n(.*?)(?=\n\n[\w ]+\n-+\n|\Z)", text, re.M | re.S)
    return found[1] if found else ""


def entries(text, title):
    """The type and the description of each name under a heading."""
    found = {}
    for names, kind, description in re.findall(
        r"^(\S.*?)(?: : (.*))?$((?:\n .*)*)", section(text, title), re.M
    ):
        assert description, f"{names} has no description."
        found |= {name.lstrip("*"): (kind, description) for name in names.split(", ")}
    return found


def check_parameters(described, defaults):
    """`defaults` has the default of each parameter, or `Parameter.empty`."""
    assert described.keys() == defaults.keys()
    for name, default in defaults.items():
        stated = described[name][0].partition(", default=")[2]
        if default is inspect.Parameter.empty:
            assert not stated, name
        elif type(default).__name__.startswith("_"):  # A private marker for "not given".
            assert described[name][0].endswith(", optional"), name
        else:
            shown = default.__name__ if callable(default) else repr(default)
            assert stated.replace('"', "'") == shown, name


@pytest.mark.parametrize("name", [*CALLED, *METHODS])
def test_parameters_and_defaults_are_those_of_the_signature(name):
    signature = inspect.signature((CALLED | METHODS)[name], annotation_format=Format.STRING)
    defaults = {key: p.default for key, p in signature.parameters.items() if key != "self"}
    text = docstring(name)
    check_parameters(entries(text, "Parameters"), defaults)
    if name not in CLASSES and signature.return_annotation != "None":
        assert section(text, "Returns") or section(text, "Yields")


@pytest.mark.parametrize(
    ("name", "settings", "elsewhere"),
    [
        ("fit_tree", TreeSettings, {"max_leaf_nodes", "ccp_alpha"}),
        ("fit_boosting", BoostingSettings, {"n_estimators", "learning_rate"}),
    ],
)
def test_other_parameters_are_the_fields_of_the_settings(name, settings, elsewhere):
    defaults = {f.name: f.default for f in fields(settings) if f.name not in elsewhere}
    text = docstring(f"jaxtrees.functional.{name}")
    check_parameters(entries(text, "Other Parameters"), defaults)


@pytest.mark.parametrize("name", sorted(RESULTS))
def test_a_result_describes_its_fields(name):
    kind = PUBLIC[name]
    names = {f.name for f in fields(kind)} if is_dataclass(kind) else set(kind._fields)
    described = entries(docstring(name), "Attributes").keys()
    assert names <= described
    assert all(hasattr(kind, extra) for extra in described - names)


@pytest.mark.parametrize("name", PUBLIC)
def test_there_is_an_example_that_pytest_runs(name):
    examples = doctest.DocTestParser().get_examples(section(docstring(name), "Examples"))
    assert examples
    # This is the search that `--doctest-modules` makes.
    module = PUBLIC[name].__module__
    found = {test.name: test for test in doctest.DocTestFinder().find(sys.modules[module])}
    test = found[f"{module}.{PUBLIC[name].__name__}"]
    assert [example.source for example in test.examples] == [e.source for e in examples]
    if name != "jaxtrees.warm_up":  # It takes minutes, and returns nothing.
        assert any(example.want for example in examples)
        assert not any(example.options.get(doctest.SKIP) for example in examples)


def fits(kind):
    for case, (fitted_kind, *_) in stored.CASES.items():
        if fitted_kind == kind:
            yield stored.fit(case)
    if kind in OTHER_FITS:
        params, case = OTHER_FITS[kind]
        yield getattr(jaxtrees, kind)(**params, random_state=0).fit(*stored.CASES[case][2:])


@pytest.mark.parametrize("name", ESTIMATORS)
def test_attributes_are_those_of_a_fitted_estimator(name):
    described, models = entries(docstring(name), "Attributes"), list(fits(PUBLIC[name].__name__))
    always = {
        key for key, (_, text) in described.items() if "Only set" not in " ".join(text.split())
    }
    assert models
    for model in models:
        public = {key for key in dir(model) if key.endswith("_") and not key.startswith("_")}
        assert always <= public <= described.keys()


def test_an_undescribed_parameter_fails_at_import():
    def method(self, X, depth_of_field=1):
        """Do something."""

    method.__module__ = "jaxtrees.estimators"
    with pytest.raises(KeyError, match="depth_of_field"):
        documented(method)


def test_estimators_import_without_docstrings():
    code = "from jaxtrees import *; print(RandomForestClassifier.fit.__doc__)"
    done = subprocess.run([sys.executable, "-OO", "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "None", done.stderr
