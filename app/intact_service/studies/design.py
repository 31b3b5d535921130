"""What a version says of its study: the design, and warnings of what the data lacked."""

from collections.abc import Iterator

import numpy as np

from intact_models import LeftOutRows, Study, discreet, endings, is_small
from intact_service.registry.design import OutcomeDesign, StudyDesign
from intact_service.studies.arms import ReadArms
from intact_service.studies.outcomes import ReadOutcome
from intact_service.studies.spec import JobSpec, OneOutcome

AS_GIVEN = {"treatment", "id_column", "cluster_column", "weight_column", "propensity"}
AS_GIVEN |= {"real_repeats", "worthwhile"}


def describe(
    study: Study, spec: JobSpec, arms: ReadArms, read: list[ReadOutcome], lost: LeftOutRows
) -> StudyDesign:
    columns, labels = spec.columns.items(), arms.labels
    weights = [one.weight for one in spec.outcomes or ()] if len(read) > 1 else [None]
    parts = zip(study.by_outcome, spec.by_outcome(), read, weights, strict=True)
    outcomes = [_describe_outcome(*part) for part in parts]
    counts = np.bincount(study.treatment).tolist()
    left_out = {"control": 0, "treated": 0, "unknown": lost["missing_treatment"][-1]}
    if "other_arm" in lost:
        left_out["other_arms"] = lost["other_arm"][-1]
    return StudyDesign(
        **spec.model_dump(include=AS_GIVEN),
        **outcomes[0].as_primary(labels[0], labels[1]),
        arms=list(labels),
        arm_values=arms.values,
        arm_rows=dict(zip(labels, counts, strict=True)),
        other_arms=arms.other_labels,
        outcomes=outcomes,
        treated_value=labels[1],
        control_value=labels[0],
        rows=study.rows,
        treated_rows=counts[1],
        rows_left_out=left_out,
        units={name: declared.unit for name, declared in columns if declared.unit},
        missing_codes={name: list(d.missing_codes) for name, d in columns if d.missing},
        real_codes={name: declared.real for name, declared in columns if declared.real},
        at_limit=[name for name, declared in columns if declared.at_limit],
        assumed_pre_treatment=study.schema.names,
    )


def _describe_outcome(
    study: Study, spec: OneOutcome, read: ReadOutcome, weight: float | None
) -> OutcomeDesign:
    kind, labels = study.question.outcome, study.question.arms.labels
    # An outcome of 0 and 1 that was declared numeric is binary all the same.
    event, non_event = ("1", "0") if kind.type == "binary" else (None, None)
    return OutcomeDesign(
        **spec.model_dump(include={"outcome", "status_column", "horizon", "higher_is_better"}),
        **{"event_value": event, "non_event_value": non_event} | read.described,
        outcome_type=kind.type,
        outcome_bounds=spec.declared(spec.outcome).bounds,
        weight=weight,
        # Hidden wherever the report hides them, or the two would give a small count by subtraction.
        missing_outcomes={label: endings(study, arm).missing for arm, label in enumerate(labels)},
    )


def missing_warnings(study: Study, design: StudyDesign, lost: LeftOutRows) -> Iterator[str]:
    for one, outcome in zip(study.by_outcome, design.outcomes, strict=True):
        missing = np.bincount(one.treatment[np.isnan(one.outcome)], minlength=one.arms).tolist()
        if not any(missing):
            continue
        counts = [
            discreet(count) if is_small(count) or shown == count else "some"
            for shown, count in zip(outcome.missing_outcomes.values(), missing, strict=True)
        ]
        where = f"{counts[1]} treated and {counts[0]} control rows"
        if one.arms > 2:
            by_arm = zip(counts, design.arms, strict=True)
            where = ", ".join(f"{count} rows of '{arm}'" for count, arm in by_arm)
        names = " or ".join(f"'{n}'" for n in (outcome.outcome, outcome.status_column) if n)
        yield (
            f"{names} is missing in {where}. They stay in the study, and are taken to have fared "
            "like similar patients in their arm."
        )
    if unknown := lost["missing_treatment"][-1]:
        yield f"Rows left out because '{design.treatment}' is missing: {discreet(unknown)}."
