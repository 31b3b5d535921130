"""Joins the reports of several arms and outcomes into one."""

from typing import Any

import numpy as np

from intact_models.answers.choice import weighted_sum
from intact_models.answers.estimates import Intervals
from intact_models.arrays import Floats
from intact_models.evidence.averages import overlap_effect
from intact_models.evidence.parts import Estimate
from intact_models.evidence.report import Report
from intact_models.evidence.scores import Scores


def correlations_of(by_outcome: list[Scores]) -> Floats:
    """Outcomes × outcomes, of the errors of one arm's average effects."""
    if len(by_outcome) == 1:
        return np.ones((1, 1))
    influences = np.array([own.sampling.by_unit(overlap_effect(own)[1]) for own in by_outcome])
    influences /= np.linalg.norm(influences, axis=1, keepdims=True).clip(1e-300)
    correlations: Floats = influences @ influences.T
    np.fill_diagonal(correlations, 1)
    return correlations


def joined(by_arm: list[list[Report]], correlations: Floats) -> Report:
    """From contrasts × outcomes."""
    parts = [own[outcome] for outcome in range(len(correlations)) for own in by_arm]
    first, *further = parts
    if not further:
        return first
    comparisons = [comparison for part in parts for comparison in part.comparisons]
    fields: dict[str, Any] = {"further": further, "comparisons": comparisons}
    if len(correlations) > 1:
        fields["correlations"] = correlations.tolist()
    if first.weight is not None:
        fields["net_benefit"] = {own[0].arm: _net_benefit(own, correlations) for own in by_arm}
    return first.model_copy(update=fields)


def _net_benefit(parts: list[Report], correlations: Floats) -> Estimate | None:
    ates = [ate for part in parts if (ate := part.average_effects.ate)]
    if len(ates) < len(parts):
        return None
    weights = np.array(
        [(part.weight or 0) * (1 if part.higher_is_better else -1) for part in parts]
    )
    effects = Intervals(np.array([[(ate.estimate, *ate.interval)] for ate in ates]))
    net = weighted_sum(effects, weights, correlations)
    value, low, high = net.table[0].tolist()
    return Estimate(estimate=value, se=net.error[0], interval=(low, high))
