"""A job's arms, read from its treatment column. The control is never guessed among several."""

import re
from dataclasses import dataclass, field

import polars as pl

from intact_models import MAX_ARMS
from intact_service.datasets.table import quoted
from intact_service.studies.coding import Coding, code_pair, counted_levels, meaning, one_spelling
from intact_service.studies.pooling import MAX_VALUES, Value, chosen, labels, listed, values_of
from intact_service.studies.review import Review
from intact_service.studies.spec import JobSpec, as_list

NO_ARM = "uncertain"
"""What `favoured_arm` says where it has no label to give."""
NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")


@dataclass(frozen=True)
class ReadArms:
    places: pl.Series
    """Each row's arm, with 0 for the control. Null where it is missing, or is another arm."""
    values: list[list[str]]
    """Those of each arm."""
    others: list[Value] = field(default_factory=list)
    """The arms that the job leaves out."""
    coding: Coding | None = None
    """Of a pair whose control the job did not name."""

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(" or ".join(own) for own in self.values)

    @property
    def other_labels(self) -> list[str]:
        return labels(self.others)

    def count(self, rows: pl.Series) -> tuple[int, ...]:
        """Of these rows, those in each arm, and then those in none."""
        places = self.places.filter(rows)
        return *(int((places == arm).sum()) for arm in range(len(self.values))), places.null_count()


def read_arms(column: pl.Series, spec: JobSpec, lenient: bool, found: Review) -> ReadArms | None:
    """If `lenient`, not every value of a pooled arm need occur."""
    name, count = quoted(spec.treatment), one_spelling(column).drop_nulls().n_unique()
    if count > (MAX_ARMS if spec.control_value is None else MAX_VALUES):
        _refuse_many(name, count, found)
    elif spec.control_value is None and count > 2:
        message = (
            f"The treatment {name} has {count} values: {', '.join(counted_levels(column))}. Set "
            "control_value to the arm that the others are compared with. To compare only two of "
            "them, set treated_value too."
        )
        found.refuse("control_value_required", "control_value", message)
    elif count > 1 and (spec.control_value is not None or isinstance(spec.treated_value, list)):
        return _named(column, spec, lenient, found)
    elif coding := code_pair(column, "treatment", spec, found):
        return ReadArms(coding.values, [[coding.zero], [coding.one]], coding=coding)
    return None


def _named(column: pl.Series, spec: JobSpec, lenient: bool, found: Review) -> ReadArms | None:
    name, faults = quoted(spec.treatment), len(found.faults)
    values = sorted(values_of(column, "treatment", spec, found), key=_natural)
    control, treated = (
        chosen(values, option, spec.treatment, spec, lenient, found)
        for option in ("control_value", "treated_value")
    )
    if both := [value for value in control if value in treated]:
        message = f"{listed(both)} cannot be in both treated_value and control_value."
        found.refuse("conflicting_values", "control_value", message)
    if len(found.faults) > faults:
        return None
    rest, others = [value for value in values if value not in control + treated], []
    if control and treated:
        pools, others = [control, treated], rest
    else:
        pools = [control, *([value] for value in rest)] if control else [rest, treated]
    if not _can_be_compared(pools, column, spec, found):
        return None
    if others:
        found.warnings.append(f"In {name}, these other arms were left out: {listed(others)}.")
    places = pl.repeat(None, len(column), dtype=pl.Int8, eager=True)
    for place, pool in enumerate(pools):
        cells = [cell for value in pool for cell in value.spellings]
        places = places.set(column.is_in(cells).fill_null(False), place)
    return ReadArms(places, [[value.label for value in pool] for pool in pools], others)


def _can_be_compared(
    pools: list[list[Value]], column: pl.Series, spec: JobSpec, found: Review
) -> bool:
    name, faults = quoted(spec.treatment), len(found.faults)
    unnamed = [] if as_list(spec.treated_value) else [pool[0] for pool in pools[1:]]
    if len(pools) < 2 or not all(pools):
        message = f"Every value of {name} is in one arm, which leaves none to compare it with."
        found.refuse("invalid_treatment", "treatment", message)
    elif len(pools) > MAX_ARMS:
        _refuse_many(name, len(pools), found)
    elif any(value.rows == 1 and isinstance(meaning(value.label), str) for value in unnamed):
        # It is more likely a note about that patient than the name of an arm.
        message = (
            f"A value of {name} that one row holds cannot be an arm. Mend it, or declare it as "
            f"missing. The values are {', '.join(counted_levels(column))}."
        )
        found.refuse("arm_too_small", "treatment", message)
    elif len(pools) > 2 and any([value.label for value in pool] == [NO_ARM] for pool in pools):
        message = (
            f"No arm can be called '{NO_ARM}', which is what an answer says when it favours none. "
            f"Rename it in {name}, or declare it as missing."
        )
        found.refuse("invalid_treatment", "treatment", message)
    return len(found.faults) == faults


def _refuse_many(name: str, count: int, found: Review) -> None:
    message = (
        f"A study may have up to {MAX_ARMS} arms, and the treatment {name} would make {count:,}. "
        f"Group them in the file, or choose from up to {MAX_VALUES} with treated_value and "
        "control_value."
    )
    found.refuse("invalid_treatment", "treatment", message)


def _natural(value: Value) -> tuple[list[str | float], str]:
    """Numbers by size and before words, and 5 mg before 10 mg, however each is spelt."""
    if not isinstance(means := meaning(value.label), str):
        return ["", float(means)], value.label
    parts = enumerate(NUMBER.split(means))
    return [float(part) if place % 2 else part for place, part in parts], value.label
