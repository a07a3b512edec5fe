"""Turn one composed config into typed, checked settings."""

import difflib
import inspect
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any

import jax
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from jaxtrees.base.arguments import whole
from jaxtrees.datasets import Bundled, Data, File, Generated
from jaxtrees.datasets.generators import PROBLEMS
from jaxtrees.datasets.tables import BUNDLED
from jaxtrees.studies import STUDIES, Model, Study
from jaxtrees.studies.models import DEFAULT

#: The type that each `name` in a config group stands for.
SCHEMAS: dict[str, dict[str, type]] = {
    "study": dict(STUDIES),
    "data": dict.fromkeys(PROBLEMS, Generated) | dict.fromkeys(BUNDLED, Bundled) | {"file": File},
}
#: Model parameters that take a user's own function.
PLUGGABLE = ("criterion", "sampler")


@dataclass(frozen=True)
class Job:
    """Everything that one run of a study needs."""

    study: Study
    data: Data
    model: Model
    seed: int
    device: Any
    #: Every config key as it is typed, with its value.
    config: dict[str, Any]

    @classmethod
    def of(cls, composed: DictConfig) -> "Job":
        """Raise a ValueError that names the first mistake."""
        missing = sorted(key for key in OmegaConf.missing_keys(composed) if "hydra" not in key)
        if missing:
            raise ValueError(f"Give a value for {' and '.join(missing)}.")
        keys = [str(key) for key in composed if key not in ("hydra", "out")]
        _check_keys("", keys, ["study", "data", "model", "seed", "device"])
        config: Any = OmegaConf.to_container(OmegaConf.masked_copy(composed, keys), resolve=True)
        study, data = (_typed(group, json.dumps(config[group])) for group in SCHEMAS)
        model = _model(config["model"])
        for key, value in study.check(data, model).items():
            if config["model"].get(key) == DEFAULT:
                config["model"][key] = value
        seed = whole("seed", config["seed"], 0, 2**32 - 1)
        return cls(study, data, model, seed, _device(config["device"]), dict(_flatten(config)))


def _check_keys(group: str, given: Iterable[str], known: list[str]) -> None:
    """Hydra lets `+model.depht=2` through."""
    for key in given:
        if key not in known:
            nearest = difflib.get_close_matches(key, known, 1, 0)[0]
            raise ValueError(f"There is no key {group}{key}. Did you mean {group}{nearest}?")


@cache
def _typed(group: str, text: str) -> Any:
    """Jobs with equal settings share one object, so a file is read once."""
    values = json.loads(text)
    schema = SCHEMAS[group].get(values.get("name"))
    if schema is None:
        raise ValueError(f"{group}.name must be one of {list(SCHEMAS[group])}.")
    _check_keys(f"{group}.", values, [field.name for field in fields(schema)])
    return schema(**values)


def _model(values: dict[str, Any]) -> Model:
    params = {key: value for key, value in values.items() if key != "name"}
    if "_target_" in params:
        nested = {k: v for k, v in params.items() if isinstance(v, dict) and "_target_" in v}
        return Model(values["name"], params | instantiate(nested, _convert_="all"))
    _check_keys("model.", params, Model(values["name"]).parameters())
    for key in PLUGGABLE:
        value = params.get(key)
        if isinstance(value, dict) or (isinstance(value, str) and "." in value):
            node = value if isinstance(value, dict) else {"_target_": value}
            params[key] = _plug_in(f"model.{key}", json.dumps(node))
    return Model(values["name"], params)


@cache
def _plug_in(key: str, text: str) -> Any:
    """Import a user's function or value. Equal configs give one object, which compiles once."""
    node = json.loads(text)
    try:
        target = resolve_name(node.pop("_target_"))
    except (KeyError, ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"{key} needs a _target_ that can be imported: {error}") from error
    node.pop("_partial_", None)
    arguments = instantiate(node, _convert_="all")
    if not callable(target):
        return target
    try:
        inspect.signature(target).bind_partial(**arguments)
    except TypeError as error:
        raise ValueError(f"{key}: {error}") from error
    try:
        inspect.signature(target).bind(**arguments)
    except TypeError:
        # It still lacks its data, so it is the function itself rather than a factory.
        return partial(target, **arguments) if arguments else target
    return target(**arguments)


def _device(name: Any) -> Any:
    if name not in ("auto", "cpu", "gpu"):
        raise ValueError(f"device must be auto, cpu or gpu, not {name!r}.")
    try:
        return jax.local_devices(backend=None if name == "auto" else name)[0]
    except RuntimeError as error:
        raise ValueError(
            f"device={name}, but JAX finds no {name.upper()}. With an NVIDIA card, install "
            f"jaxtrees[cuda13], or jaxtrees[cuda12] for an older driver. JAX says: {error}"
        ) from error


def _flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            # A group's name is typed as `data=wine`.
            column = prefix[:-1] if key == "name" and prefix.count(".") == 1 else prefix + key
            yield column, json.dumps(value) if isinstance(value, list) else value
