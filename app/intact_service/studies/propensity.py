"""A known propensity that is given by arm."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from intact_models import Floats
from intact_service.datasets.table import quoted
from intact_service.studies.arms import ReadArms
from intact_service.studies.coding import meaning
from intact_service.studies.review import Review
from intact_service.studies.spec import JobSpec

ROUNDING = 0.02
"""How far from 1 the arms' chances may add up, as thirds written 0.33 do."""


def read_propensity(
    spec: JobSpec, arms: ReadArms | None, numbers: Callable[[str], pl.Series | None], found: Review
) -> float | Floats | None:
    """As `Study.build` takes it. `numbers` gives a column in the study's rows."""
    given = spec.propensity
    if given is None or (arms is None and isinstance(given, dict)):
        return None
    if arms and (isinstance(given, dict) or len(arms.labels) > 2):
        return _by_arm(given if isinstance(given, dict) else {}, arms, numbers, found)
    if isinstance(given, str):
        return None if (column := numbers(given)) is None else column.to_numpy()
    return given if isinstance(given, float) else None


def _by_arm(
    given: Mapping[str, float | str],
    arms: ReadArms,
    numbers: Callable[[str], pl.Series | None],
    found: Review,
) -> float | Floats | None:
    if (keys := _keys(given, arms)) is None:
        message = (
            "The known propensity needs a number or a column under the label of each arm, and "
            f"nothing else: {', '.join(map(quoted, arms.labels))}."
        )
        found.refuse("invalid_propensity", "propensity", message)
        return None
    read = [numbers(own) if isinstance(own, str) else own for own in given.values()]
    if any(own is None for own in read):
        return None
    columns = np.broadcast_arrays(*(np.asarray(own, float) for own in read))
    chances, total = dict(zip(given, columns, strict=True)), sum(columns)
    # The arms that were left out need not be listed, so the rest may fall short of 1.
    least = 0 if arms.others else 1 - ROUNDING
    if not all(np.all((own > 0) & (own < 1)) for own in columns):
        message = "Each arm's chance must lie strictly between 0 and 1, in every row."
    elif np.any((total < least) | (total > 1 + ROUNDING)):
        message = "The arms' chances must add up to 1."
    else:
        table: Floats = np.stack([sum(chances[key] for key in own) for own in keys], -1)
        table /= table.sum(-1, keepdims=True)
        return table if len(keys) > 2 else table[:, 1] if table.ndim > 1 else float(table[1])
    found.refuse("invalid_propensity", "propensity", message)
    return None


def _keys(given: Mapping[str, object], arms: ReadArms) -> list[list[str]] | None:
    """For each arm, the key that is its label, or else those of all its pooled values."""

    def find(labels: list[str]) -> list[str]:
        spelt = {meaning(key): key for key in given}
        keys = [label if label in given else spelt.get(meaning(label)) for label in labels]
        return [key for key in keys if key is not None]

    keys = []
    for label, values in zip(arms.labels, arms.values, strict=True):
        whole, parts = find([label]), find(values)
        keys.append(whole or (parts if len(parts) == len(values) else []))
    used = [key for own in keys for key in own] + find([other.label for other in arms.others])
    return keys if all(keys) and sorted(used) == sorted(given) else None
