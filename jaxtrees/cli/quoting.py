"""Make Hydra take paths and names as they were typed."""

from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_PATHS = ("out", "data.path", "data.folder", "study.saved")
#: The other keys whose values are text, however much they look like numbers.
_NAMES = (
    *("data.target", "data.drop", "data.categorical", "data.sheet", "data.blanks"),
    *("data.id", "data.columns"),
    *("data.decimal", "data.thousands", "data.date_format"),
    *("study.groups", "study.time", "study.positive"),
)


def with_quotes(argument: str) -> str:
    """Quote what Hydra would refuse or change, such as `price (€)`, `Bob's` and `2024.10`."""
    prefix, _, value = argument.partition("=")
    key, parsed = prefix.lstrip("+"), _parse(argument)
    if key not in (*_PATHS, *_NAMES) or not value:
        return argument
    if key in _PATHS and value.lstrip("'\"").partition("/")[0] == "~":
        text = parsed.value() if parsed and isinstance(parsed.value(), str) else value
        if (path := Path(text).expanduser()).exists() or key == "out":
            return f"{prefix}={quoted(str(path))}"
    # Quotes, escapes, interpolations, functions and swept lists that parse are meant for Hydra.
    syntax = "'\"\\{(" + ("[" if parsed and parsed.is_sweep_override() else "")
    if parsed and (set(value) & set(syntax) or (value == "null" and key != "out")):
        return argument
    if key in _PATHS and (key == "out" or Path(value).exists()):
        return argument if _is_plain(value) else f"{prefix}={quoted(value)}"
    is_list = key in _NAMES and value.startswith("[") and value.endswith("]")
    inner = value[1:-1] if is_list else value
    names = [name.strip() for name in inner.split(",")]
    if not inner or (parsed and all(_is_plain(name) or name == "null" for name in names)):
        return argument
    # A comma with nothing beside it is a value, as in `data.decimal=,`.
    listed = ",".join(map(quoted, names if all(names) else [inner]))
    return f"{prefix}=[{listed}]" if is_list else f"{prefix}={listed}"


def quoted(text: str) -> str:
    """Text as one value of an override."""
    return QuotedString(text, Quote.double).with_quotes()


def _is_plain(text: str) -> bool:
    """Whether Hydra reads it as one value that prints as it was typed."""
    parsed = _parse(f"key={text}")
    return bool(parsed) and isinstance(parsed.value(), str | int) and str(parsed.value()) == text


def _parse(override: str) -> Any:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException:
        return None
