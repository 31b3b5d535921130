"""What a version says of its study: the design, and warnings of what the data lacked."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from intact_models import Study, discreet, endings, is_small
from intact_service.registry.schemas import StudyDesign
from intact_service.studies.outcomes import ReadOutcome
from intact_service.studies.spec import JobSpec

ARMS = "control", "treated"


class ByArm(NamedTuple):
    control: int
    treated: int
    unknown: int

    @classmethod
    def of(cls, arms: pl.Series) -> Self:
        return cls(int((arms == 0).sum()), int((arms == 1).sum()), arms.null_count())


def describe(study: Study, spec: JobSpec, outcome: ReadOutcome, lost: ByArm) -> StudyDesign:
    kind, columns = study.question.outcome, spec.columns.items()
    control, treated = study.question.arms.labels
    # An outcome of 0 and 1 that was declared numeric is binary all the same.
    event, non_event = ("1", "0") if kind.type == "binary" else (None, None)
    return StudyDesign(
        **spec.model_dump(include=set(StudyDesign.model_fields) - {"treated_value", "event_value"}),
        **{"event_value": event, "non_event_value": non_event} | outcome.described,
        treated_value=treated,
        control_value=control,
        outcome_type=kind.type,
        rows=study.rows,
        treated_rows=int(study.treatment.sum()),
        rows_left_out=lost._asdict(),
        # Hidden wherever the report hides them, or the two would give a small count by subtraction.
        missing_outcomes={name: endings(study, arm).missing for arm, name in enumerate(ARMS)},
        units={name: declared.unit for name, declared in columns if declared.unit},
        missing_codes={name: list(d.missing_codes) for name, d in columns if d.missing},
        real_codes={name: declared.real for name, declared in columns if declared.real},
        at_limit=[name for name, declared in columns if declared.at_limit],
        outcome_bounds=spec.declared(spec.outcome).bounds,
        assumed_pre_treatment=study.schema.names,
    )


def missing_warnings(study: Study, design: StudyDesign, lost: ByArm) -> list[str]:
    warnings = []
    missing = np.bincount(study.treatment[np.isnan(study.outcome)], minlength=len(ARMS)).tolist()
    if any(missing):
        control, treated = (
            discreet(count) if is_small(count) or design.missing_outcomes[arm] == count else "some"
            for arm, count in zip(ARMS, missing, strict=True)
        )
        names = " or ".join(f"'{name}'" for name in (design.outcome, design.status_column) if name)
        warnings.append(
            f"{names} is missing in {treated} treated and {control} control rows. They stay in "
            "the study, and are taken to have fared like similar patients in their arm."
        )
    if lost.unknown:
        count = discreet(lost.unknown)
        warnings.append(f"Rows left out because '{design.treatment}' is missing: {count}.")
    return warnings
