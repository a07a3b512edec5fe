"""The two extensions that mkdocs.yml names: one for the home page, and one for the reference."""

import importlib
import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from types import ModuleType

import griffe
from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor

#: What estimators offer to the rest of jaxtrees rather than to users. The reference leaves it out.
INTERNAL = {
    "encode",
    "encode_targets",
    "importances_",
    "outputs_from",
    "tree_groups",
    "tree_settings",
    "voters",
    "votes_hard",
}


class ReadmeLinks(Extension, Preprocessor):
    """Take `docs/` off the README's links, since the home page that includes it lies in docs/."""

    def extendMarkdown(self, md: Markdown) -> None:
        # Below 32, where snippets are included, and above 20, where raw HTML is set aside.
        md.preprocessors.register(self, "readme_links", 22)

    def run(self, lines: list[str]) -> list[str]:
        return [re.sub(r'(\]\(|src=")docs/', r"\1", line) for line in lines]


class LiveDocstrings(griffe.Extension):
    """Show the docstrings that `help()` shows, since some are assembled at import time.

    All else is read from the source, where names and types stand as they were written.
    """

    def on_package(self, *, pkg: griffe.Module, loader: griffe.GriffeLoader, **_: object) -> None:
        self.loader = loader
        self._copy_module(pkg, importlib.import_module(pkg.path))

    def _copy_module(self, parsed: griffe.Module, module: ModuleType) -> None:
        exported = {}
        for name in module.__all__:
            member, live = parsed[name], getattr(module, name)
            if inspect.ismodule(live):
                self._copy_module(self.loader.modules_collection[live.__name__], live)
                continue
            if member.is_module:  # Griffe finds functional/predict.py, not the function `predict`.
                member = exported[name] = griffe.Alias(name, member[name], parent=parsed)
            self._copy(member, live)
            self._copy_defaults(member, live)
            for key, method in member.all_members.items():
                if key.startswith("_") or key in INTERNAL:
                    (method.final_target if method.is_alias else method).public = False
                elif method.is_function:
                    self._copy(method, getattr(live, key))
        # Only now, since other names were looked up through the modules that these replace.
        parsed.members.update(exported)

    def _copy(self, parsed: griffe.Object | griffe.Alias, live: object) -> None:
        if text := inspect.getdoc(live):
            parsed.docstring = griffe.Docstring(
                text,
                parent=parsed,
                parser=self.loader.docstring_parser,
                parser_options=self.loader.docstring_options,
            )

    def _copy_defaults(self, parsed: griffe.Object | griffe.Alias, live: Callable) -> None:
        """Show a default such as "sqrt", rather than the name of the constant that holds it."""
        actual = inspect.signature(live, annotation_format=Format.STRING).parameters
        for parameter in parsed.parameters:
            if parameter.name in actual:
                default = actual[parameter.name].default
                if isinstance(default, str | int | float | None):
                    parameter.default = repr(default)
