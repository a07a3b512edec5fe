"""The settings that a model may try when it is tuned."""

from typing import Any

import sklearn

from jaxtrees.evaluation.checks import check_keys
from jaxtrees.evaluation.external import PEERS
from jaxtrees.evaluation.models import FAMILIES


def settings_of(
    grid: object, model: str, parameters: list[str], budget: int, seed: int
) -> list[dict[str, Any]]:
    """The whole grid, or a random sample of it if it exceeds the budget. No grid gives `[{}]`.

    A list of values applies to every model, and a mapping to the model whose name it has.
    """
    grid = {} if grid is None else grid
    if not isinstance(grid, dict):
        raise ValueError(f"study.grid must be like {{max_depth:[2,4]}}, not {grid!r}.")
    named = {key: value for key, value in grid.items() if isinstance(value, dict)}
    check_keys("study.grid.", named, [*FAMILIES, *PEERS, "external", model])
    own = {key: value for key, value in grid.items() if key not in named} | named.get(model, {})
    tunable = [name for name in parameters if not name.endswith("random_state")]
    try:
        check_keys("", own, tunable)
    except ValueError as error:
        raise ValueError(f"study.grid does not suit model={model}. {error}") from error
    for key, values in own.items():
        if not (isinstance(values, list) and values):
            raise ValueError(f"study.grid needs a list of values for {key}, not {values!r}.")
    if len(sklearn.model_selection.ParameterGrid(own)) <= budget:
        return list(sklearn.model_selection.ParameterGrid(own))
    return list(sklearn.model_selection.ParameterSampler(own, budget, random_state=seed))
