"""How alike the arms are: in propensity, covariate by covariate, and in the prognostic score."""

import numpy as np

from intact_models.answers.overlap import ScoreGrid, cells_of, neighbourhoods, scarce_arms
from intact_models.arrays import Floats, Integers, Mask
from intact_models.evidence.cohort import moments
from intact_models.evidence.disclosure import BINS, histogram
from intact_models.evidence.inference import effective_size
from intact_models.evidence.inputs import ReportInputs
from intact_models.evidence.parts import Balance, BaselineRow, Comparability, Overlap
from intact_models.evidence.scores import Scores
from intact_models.evidence.terms import Term


def describe_overlap(inputs: ReportInputs, scores: Scores, balance: list[Balance]) -> Overlap:
    study, e, share = scores.study, scores.propensity, scores.share
    preference = e * (1 - share) / (e * (1 - share) + (1 - e) * share)
    control, treated = (effective_size(study.weights * arm) for arm in scores.inverse_weights)
    if inputs.scarce is None:
        scarce = scarce_arms(scores.wary_propensity, share)
    else:
        scarce = np.where(inputs.scarce.any(1), inputs.scarce.argmax(1), -1)
    covariates = Comparability(
        coefficient=_coefficient(scores, e), share_comparable=_share(scores, scarce < 0)
    )
    return Overlap(
        propensity_known=study.propensity is not None,
        propensity=histogram(e, study.treatment, np.arange(BINS + 1) / BINS),
        equipoise=_share(scores, np.abs(preference - 0.5) <= 0.2),
        effective_control=control,
        effective_treated=treated,
        balance=balance,
        covariates=covariates,
        prognostic_score=inputs.score and _by_score(scores, inputs.score.outcomes, scarce),
        conditional_imbalance=inputs.score_metrics.get("conditional_imbalance"),
    )


def balance_rows(scores: Scores, terms: list[Term], table: list[BaselineRow]) -> list[Balance]:
    """Standardised differences for one covariate, less those that would undo a suppression."""
    rows = []
    skipped = sum(term.kind == "level" for term in terms) == 2  # the second level tells of both
    for term, row in zip(terms[skipped:], table[skipped:], strict=True):
        if row.control.mean is None or row.treated.mean is None:
            continue
        weightings = scores.in_arm, scores.inverse_weights, scores.overlap_weights
        means, variances = np.array(
            [[moments(term.clipped, scores.study.weights * w) for w in arms] for arms in weightings]
        ).transpose(2, 0, 1)
        # A term that separates the arms has no spread within either.
        spread = np.sqrt(variances[0].mean()) or np.nanstd(term.clipped) or 1
        before, after, overlap = (means[:, 1] - means[:, 0]) / spread
        rows.append(
            Balance(term=term.name, before=before, after=after, after_overlap_weights=overlap)
        )
    return rows


def _by_score(scores: Scores, score: Floats, scarce: Integers) -> Comparability:
    """A patient is comparable unless an answer for them would be flagged `no_support`."""
    grid, cells, _, masses = neighbourhoods(scores.study, score)
    near = masses[cells.searchsorted(cells_of(score, grid))]
    comparable = (scarce < 0) | ScoreGrid.build(scores.study, score).holds(score, scarce)
    return Comparability(
        coefficient=_coefficient(scores, (near[:, 1] + 1e-300) / (near.sum(1) + 1e-290)),
        share_comparable=_share(scores, comparable),
    )


def _coefficient(scores: Scores, e: Floats) -> float:
    """∫ min(p₀, p₁), since each arm's density is the study's times that arm's relative chance."""
    return min(
        scores.sampling.average(np.minimum(e / scores.share, (1 - e) / (1 - scores.share))), 1
    )


def _share(scores: Scores, rows: Mask) -> float:
    return round(scores.sampling.average(rows), 2)
