"""Who is in the study: rows in and left out, and the baseline table."""

from typing import NamedTuple

import numpy as np
import scipy

from intact_models.arrays import Floats
from intact_models.data.small_counts import MIN_COUNT, is_small
from intact_models.data.study import Study
from intact_models.evidence.disclosure import shown, suppress
from intact_models.evidence.inputs import LeftOutRows
from intact_models.evidence.parts import ArmCounts, ArmSummary, BaselineRow, LeftOut, Rows
from intact_models.evidence.terms import Term


class Endings(NamedTuple):
    """What became of one arm's patients, by the horizon if there is one. They add up to the arm."""

    events: int | None
    competing: int | None
    censored: int | None
    reached: int | None
    missing: int | None


def endings(study: Study, arm: int) -> Endings:
    rows = study.treatment == arm
    known, missing = study.measured[rows], int(np.isnan(study.outcome[rows]).sum())
    events = study.question.outcome.events(known[:, 0]) or 0
    competing, unknown = int(np.nansum(known[:, 2:])), int(np.isnan(known[:, 0]).sum())
    reached = len(known) - events - competing - unknown
    return Endings(*suppress([events, competing, unknown - missing, reached, missing]))


def count_rows(study: Study, left_out: LeftOutRows) -> Rows:
    used = np.bincount(study.treatment)
    lost = used - np.bincount(study.treatment[study.observed_rows])
    p_value = float(scipy.stats.fisher_exact([used - lost, lost]).pvalue) if any(lost) else None
    if p_value is not None and any(map(is_small, lost)):
        p_value = float(f"{p_value:.1g}")  # more digits would give the counts away
    control, treated = endings(study, 0), endings(study, 1)
    has_events = study.question.outcome.events(study.measured[:, 0])
    missing = ArmCounts(control=control.missing, treated=treated.missing)
    return Rows(
        used=study.rows,
        control=used[0],
        treated=used[1],
        clusters=None if study.clusters is None else int(study.clusters.max()) + 1,
        events=ArmCounts(control=control.events, treated=treated.events) if has_events else None,
        missing_outcome=missing if any(lost) else None,
        left_out=[
            LeftOut(reason=reason, control=shown(c), treated=shown(t), unknown=shown(unknown))
            for reason, (c, t, unknown) in left_out.items()
            if c or t or unknown
        ],
        missing_outcome_p_value=p_value,
    )


def baseline_rows(study: Study, terms: list[Term]) -> list[BaselineRow]:
    """The table's rows for the terms of one covariate."""
    control, treated = (_summaries(study, terms, arm) for arm in (0, 1))
    return [
        BaselineRow(
            covariate=term.covariate, kind=term.kind, level=term.level, control=c, treated=t
        )
        for term, c, t in zip(terms, control, treated, strict=True)
    ]


def moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean and variance of the values that are present."""
    present = ~np.isnan(values)
    values, weights = values[present], weights[present]
    total = weights.sum() or 1
    mean = (weights * values).sum() / total
    return float(mean), float((weights * (values - mean) ** 2).sum() / total)


def _summaries(study: Study, terms: list[Term], arm: int) -> list[ArmSummary]:
    rows = study.treatment == arm
    columns = [term.values[rows] for term in terms]
    counts = [
        int((~np.isnan(column) if term.kind == "number" else column).sum())
        for term, column in zip(terms, columns, strict=True)
    ]
    summaries = []
    for term, column, count, safe in zip(terms, columns, counts, suppress(counts), strict=True):
        mean, variance = moments(column, study.weights[rows])
        if term.kind != "number":
            summaries.append(ArmSummary(count=safe, mean=None if safe is None else mean, sd=None))
        elif count < MIN_COUNT:
            summaries.append(ArmSummary(count=safe, mean=None, sd=None))
        else:
            deviation = (variance * count / (count - 1)) ** 0.5
            summaries.append(ArmSummary(count=safe, mean=mean, sd=deviation))
    return summaries
