"""How large a study may be, given its arms, its outcomes and the levels of its categories."""

from intact_models import Study
from intact_service.datasets.table import quoted
from intact_service.studies.review import Review

MAX_TERMS = 4000
MAX_TERM_CELLS = 200_000_000
"""Both admit any table of numbers within the default limits on files, missing values and all."""
MAX_COMPARED_ROWS = 10_000_000
"""Rows, times the arms other than the control, times the outcomes."""


def check_size(study: Study, found: Review) -> None:
    outcomes = len(study.question.outcomes)
    comparisons = (study.arms - 1) * outcomes
    if comparisons > 1 and study.rows > (most := MAX_COMPARED_ROWS // comparisons):
        message = (
            f"With {study.arms} arms and {outcomes} {'outcomes' if outcomes > 1 else 'outcome'}, a "
            f"study may have {most:,} rows, and this has {study.rows:,}. Use fewer of any of them."
        )
        found.refuse("study_too_large", "outcomes" if outcomes > 1 else "treatment", message)
    terms = {
        c.name: (len(c.levels) if len(c.levels) > 2 else 1) + c.allows_missing
        for c in study.schema.covariates
    }
    most = min(MAX_TERMS, MAX_TERM_CELLS // study.rows)
    if (total := sum(terms.values())) > most:
        widest = max(terms, key=terms.__getitem__)
        found.refuse(
            "study_too_wide",
            "covariates",
            f"With one for each level of a category, the covariates make {total:,} terms, and a "
            f"study of {study.rows:,} rows may have {most:,}. Leave some out, or group their "
            f"levels: {quoted(widest)} has the most, {terms[widest]}.",
        )
