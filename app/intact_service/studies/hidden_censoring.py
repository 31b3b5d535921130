"""Finds an outcome that looks like a follow-up time, beside a column that looks like its status.

Read as a plain number, a censored time gives a wrong effect that passes every check.
"""

import re
from collections.abc import Collection

import polars as pl

from intact_service.datasets.table import Columns, quoted
from intact_service.studies.review import Review
from intact_service.studies.spec import OneOutcome

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
GLUED = re.compile(r"(.+?)(time|days|months|status|stat|event|cens|cnsr)")
"""As in futime and pstat."""
UNITS = r"(hour|day|week|wk|month|mo|year|yr)s?"
TIME = re.compile(
    rf"{UNITS}|times?|duration|surv|survival|follow|followup|fu|aval|los|stay|os|pfs|dfs|rfs|efs"
    r"|tte|ttp|ttf"
)
BARE_TIMES = "t", "y"
BARE_STATUS = re.compile(r"(?i)status|event|delta|cens(or(ed)?)?|cnsr")
"""A name as bare as y may be anything, so it counts only beside one of these."""
NO_TIME = {"age", "change", "per", "pack"}
ENDING = re.compile(r"cens|censor(ed|ing)?|cnsr|deaths?|died|dead|dth|deceased|alive|mortality")
"""Marks a status whatever else the name holds."""
STATUS = re.compile(
    r"status|stat|events?|evt|delta|fail(ed|ure)?|relapsed?|recur(red|rence)?|progress(ed|ion)"
    r"|discharged?|observed"
)
"""Marks one only by itself or with the time's own words, since smoking_status is none."""
FILLERS = {"is", "to", "of", "up", "in", "any", "flag", "fl", "ind", "indicator", "vital", "type"}
ENDING_VALUES = r"(?i)\b(alive|living|dead|died|deceased|death|censored)\b"
MAX_STATUSES, MAX_CANDIDATES = 20, 50
NEGATIVE_SHARE = 0.02
"""A few negative times are errors or codes. More make the outcome a change."""
BY_STEM, BY_ITSELF, BY_ENDING, BY_VALUES = range(4)
"""What makes a column the status, from the surest down."""


def status_candidates(spec: OneOutcome, available: Collection[str]) -> list[str]:
    """By name alone, the columns that may say how the outcome ended, the likeliest first."""
    if "status_column" in spec.model_fields_set:
        return []
    if not _is_named_as_time(spec):
        if spec.outcome.lower() not in BARE_TIMES:
            return []
        available = list(filter(BARE_STATUS.fullmatch, available))
    taken = {name for role, name in spec.roles() if role != "covariates"}
    ranks = {name: _rank(name, spec) for name in available if name not in taken}
    ranked = sorted((rank, name) for name, rank in ranks.items() if rank is not None)
    return [name for _, name in ranked[:MAX_CANDIDATES]]


def check_censoring(outcome: pl.Series, table: Columns, spec: OneOutcome, found: Review) -> None:
    """`outcome` is one that was read as a number."""
    candidates = status_candidates(spec, table)
    if not candidates or (outcome < 0).sum() > NEGATIVE_SHARE * outcome.count():
        return
    for name in candidates:
        if _holds_statuses(table[name], in_words=_rank(name, spec) == BY_VALUES):
            message = (
                f"{quoted(spec.outcome)} looks like a follow-up time, and {quoted(name)} like the "
                "status that says how it ended. A censored time that is read as a plain number "
                f"gives a wrong effect. Set status_column to {quoted(name)}, with event_value and "
                "horizon. If no time is censored, set status_column to null (in the command, "
                "--no-status-column)."
            )
            return found.refuse("status_column_required", "status_column", message)


def _rank(name: str, spec: OneOutcome) -> int | None:
    words, of_time = set(_words(name)) - FILLERS, set(_words(spec.outcome)) - FILLERS
    marks = {word for word in words if ENDING.fullmatch(word) or STATUS.fullmatch(word)}
    if words & of_time and words - marks <= of_time:  # death or death_status beside death_days
        subject = {word for word in words & of_time if not re.fullmatch(f"{UNITS}|times?", word)}
        if subject and (marks or name not in spec.covariates):
            return BY_STEM
    if not marks:
        return None
    if all(TIME.fullmatch(word) for word in words - marks):
        return BY_ITSELF
    ends = any(map(ENDING.fullmatch, marks)) and name not in spec.covariates
    return BY_ENDING if ends else BY_VALUES


def _is_named_as_time(spec: OneOutcome) -> bool:
    words, unit = _words(spec.outcome), spec.declared(spec.outcome).unit or ""
    if NO_TIME & set(words):
        return False
    return any(map(TIME.fullmatch, words)) or bool(re.fullmatch(UNITS, unit.lower()))


def _words(name: str) -> list[str]:
    words = [word.lower() for word in WORD.findall(name[:200])]
    glued = ((word, GLUED.fullmatch(word)) for word in words)
    return [part for word, match in glued for part in (match.groups() if match else [word])]


def _holds_statuses(column: pl.Series, in_words: bool) -> bool:
    """A few codes or words. One mark among blanks counts, too."""
    if column.dtype.is_float() and (column % 1 != 0).any():
        return False
    if in_words and not column.cast(pl.String).str.contains(ENDING_VALUES).any():
        return False
    return 2 <= column.n_unique() <= MAX_STATUSES
