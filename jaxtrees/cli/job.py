"""Turn one composed config into typed, checked settings."""

import inspect
import json
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache, cached_property, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import jax
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from jaxtrees.base.arguments import as_int
from jaxtrees.base.files import checksum
from jaxtrees.cli.provenance import code_hash, versions
from jaxtrees.datasets import Bundled, Data, File, Generated, Public
from jaxtrees.datasets.generators import PROBLEMS
from jaxtrees.datasets.notation import Notation
from jaxtrees.datasets.public import PUBLIC
from jaxtrees.datasets.summary import Summary
from jaxtrees.datasets.tables import BUNDLED
from jaxtrees.evaluation.checks import check_keys
from jaxtrees.evaluation.models import DEFAULT
from jaxtrees.studies import STUDIES, Model, PredictStudy, Study

#: The type that each `name` in a config group stands for.
SCHEMAS: dict[str, dict[str, type]] = {
    "study": dict(STUDIES),
    "data": {
        **dict.fromkeys(PROBLEMS, Generated),
        **dict.fromkeys(BUNDLED, Bundled),
        **dict.fromkeys(PUBLIC, Public),
        "file": File,
    },
}
#: Model parameters that take a user's own function.
PLUGGABLE = ("criterion", "sampler", "loss", "learning_rate")


@dataclass(frozen=True)
class Job:
    """Everything that one run of a study needs."""

    study: Study
    data: Data
    model: Model
    seed: int
    #: Every config key as it is typed, with its value.
    config: dict[str, Any]
    #: What else the results depend on: the data's fingerprint, the code's hash and the versions.
    provenance: dict[str, Any]

    @property
    def id(self) -> str:
        """Jobs with one id give the same results."""
        text = json.dumps([self.config, self.provenance], sort_keys=True)
        return checksum(text.encode())[:20]

    @cached_property
    def summary(self) -> Summary:
        """How a user's file was read. It is empty for other data."""
        if isinstance(self.study, PredictStudy):
            return self.study.rows_of(self.data).summary()
        return self.data.summary if isinstance(self.data, File) else Summary("", [], [])

    def inputs(self) -> list[Path]:
        """The files that the job reads."""
        parts = (self.data, self.study)
        return [part.location for part in parts if isinstance(part, File | PredictStudy)]

    def devices(self) -> list[jax.Device]:
        """Looked up on demand, since a cluster's login node may lack the GPU that its jobs get."""
        name = self.config["device"]
        try:
            return jax.local_devices(backend=None if name == "auto" else name)
        except RuntimeError as error:
            raise ValueError(
                f"device={name}, but JAX finds no {name.upper()}. With an NVIDIA card, install "
                f"jaxtrees[cuda13], or jaxtrees[cuda12] for an older driver. JAX says: {error}"
            ) from error

    @classmethod
    def of(cls, composed: DictConfig) -> Job:
        """Raise a ValueError that names the first mistake."""
        predicts = OmegaConf.select(composed, "study.name") == "predict"
        if predicts and OmegaConf.is_missing(composed.data, "target"):
            composed.data.target = None
        missing = sorted(key for key in OmegaConf.missing_keys(composed) if "hydra" not in key)
        if missing:
            raise ValueError(f"Give a value for {' and '.join(missing)}.")
        # An experiment's `lookup` acts only through the keys that refer to it.
        keys = [str(key) for key in composed if key not in ("hydra", "out", "lookup")]
        check_keys("", keys, ["study", "data", "model", "seed", "device", "case"])
        shown = OmegaConf.masked_copy(composed, [*keys, "lookup"])
        config: Any = OmegaConf.to_container(shown, resolve=True)
        config.pop("lookup", None)
        if config["device"] not in ("auto", "cpu", "gpu"):
            raise ValueError(f"device must be auto, cpu or gpu, not {config['device']!r}.")
        study = _typed("study", json.dumps(config["study"]))
        config["data"] = _with_notation(config["data"], study)
        data = _typed("data", json.dumps(config["data"]))
        model = _model(config["model"])
        for key, value in study.check(data, model).items():
            if config["model"].get(key) == DEFAULT:
                config["model"][key] = value
        seed = as_int("seed", config["seed"], 0, 2**32 - 1)
        provenance = {
            # A generator's rows follow from its config, the seed and the code.
            "data_fingerprint": getattr(data, "fingerprint", None),
            "code_hash": code_hash(tuple(_targets(config))),
            "versions": versions(),
        }
        if predicts:
            # The model is the saved one, whatever this group says.
            del config["model"]
            provenance["model_fingerprint"] = checksum(study.location)
        return cls(study, data, model, seed, dict(_flatten(config)), provenance)


def forget_inputs() -> None:
    """Files and functions may have changed since this process's last run."""
    for cached in (_typed, _plug_in, code_hash):
        cached.cache_clear()


def _is_import_path(value: object) -> bool:
    """Whether a value is like `mine.loss`, unlike `gini` or `0.1`."""
    parts = value.replace(":", ".").split(".") if isinstance(value, str) else []
    return len(parts) > 1 and all(part.isidentifier() for part in parts)


def _targets(node: object) -> Iterator[str]:
    """Every name that a config imports."""
    items = node.items() if isinstance(node, dict) else ()
    for key, value in enumerate(node) if isinstance(node, list) else items:
        if key in ("_target_", *PLUGGABLE) and _is_import_path(value):
            yield value
        yield from _targets(value)


@cache
def _typed(group: str, text: str) -> Any:
    """Jobs with equal settings share one object, so a file is read once."""
    values = json.loads(text)
    schema = SCHEMAS[group].get(values.get("name"))
    if schema is None:
        raise ValueError(f"{group}.name must be one of {list(SCHEMAS[group])}.")
    check_keys(f"{group}.", values, [field.name for field in fields(schema)])
    return schema(**values)


def _with_notation(data: dict[str, Any], study: Study) -> dict[str, Any]:
    """Fill in the keys that say how a file writes its values, where the user has typed none."""
    usual = {key: value for key, value in Notation().notation.items() if data.get(key) == DEFAULT}
    data = data | usual
    if usual and isinstance(study, PredictStudy):
        return data | study.rows_of(_typed("data", json.dumps(data))).notation(list(usual))
    return data


def _model(values: dict[str, Any]) -> Model:
    params = {key: value for key, value in values.items() if key != "name"}
    if "_target_" in params:
        nested = {k: v for k, v in params.items() if isinstance(v, dict | list)}
        return Model(values["name"], params | instantiate(nested, _convert_="all"))
    check_keys("model.", params, Model(values["name"]).parameters())
    for key in PLUGGABLE:
        value = params.get(key)
        if isinstance(value, dict) or _is_import_path(value):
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


def _flatten(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            # A group's name is typed as `data=wine`.
            column = prefix[:-1] if key == "name" and prefix.count(".") == 1 else prefix + key
            yield column, json.dumps(value) if isinstance(value, list) else value
