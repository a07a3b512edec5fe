"""The named experiments: their files as Hydra configs, their headlines, and their list."""

import textwrap
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from jaxtrees.evaluation.plots import Plot
from jaxtrees.report.headline import Headline

_HERE = Path(__file__).resolve().parent
#: A wheel carries `conf/` and `experiments/` in this package. A checkout has them at its top.
ROOT = _HERE if (_HERE / "conf").is_dir() else _HERE.parents[1]
EXPERIMENTS = ROOT / "experiments"


def register_experiments(arguments: Iterable[str]) -> Headline | None:
    """Make each file a choice of `experiment=`. Return the headline of the one that is chosen."""
    store, headline, arguments = ConfigStore.instance(), None, list(arguments)
    # Only the chosen experiment has cases, so two experiments may use one name.
    store.repo.pop("case", None)
    for file in EXPERIMENTS.glob("*.yaml"):
        # Reading them all would slow every command. For Hydra's lists, a name is enough.
        named = any(file.stem in argument for argument in arguments)
        config: Any = OmegaConf.to_container(OmegaConf.load(file)) if named else {}
        cases, figure, published = (config.pop(k, {}) for k in ("cases", "figure", "published"))
        sweep = config.pop("sweep", {}) | ({"case": ",".join(cases)} if cases else {})
        if sweep:
            config["hydra"] = {"mode": "MULTIRUN", "sweeper": {"params": sweep}}
        store.store(file.stem, config, "experiment", "_global_")
        if f"experiment={file.stem}" in arguments:
            for name, case in cases.items():
                store.store(name, case | {"case": name}, "case", "_global_")
            if figure:
                plot = Plot(name=file.stem, caption=_description(file), sweep="none", **figure)
                headline = Headline(plot, published)
    OmegaConf.register_new_resolver("jaxtrees.experiments", _list_experiments, replace=True)
    return headline


def _description(file: Path) -> str:
    """The first paragraph of the comment that opens a file."""
    lines = takewhile(lambda line: line.startswith("# "), file.read_text("utf-8").splitlines())
    return " ".join(line[2:] for line in lines)


def _list_experiments() -> str:
    """Each name with its description, for `--help`."""
    files = sorted(EXPERIMENTS.glob("*.yaml"))
    width = max(len(file.stem) for file in files) + 2
    entries = (file.stem.ljust(width) + _description(file) for file in files)
    text = "\n".join(textwrap.fill(entry, 100, subsequent_indent=" " * width) for entry in entries)
    # Hydra passes the help through `string.Template`.
    return text.replace("$", "$$")
