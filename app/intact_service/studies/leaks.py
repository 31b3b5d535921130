"""Covariates that are the treatment or the outcome in another form.

Only a relation that is all but exact counts. Poor overlap, or an outcome that is merely well
predicted, is a sound study.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from intact_models import Floats, Mask
from intact_service.datasets.table import quoted
from intact_service.studies.review import Review

ROWS_PER_ARM = 10_000
"""So many rows of each arm settle it, however large the study."""
MISMATCHES = 0.01
"""The share of each arm that a give-away may get wrong."""
UNEXPLAINED_BY_ONE, UNEXPLAINED_BY_SEVERAL = 2e-3, 1e-4
"""The share of the outcome's variance that rounding may leave."""
MIN_GROUP = 10
MIN_COPIED = 3
"""So few rows on one side of a status are enough where a covariate has not one mismatch."""
FEW_VALUES = 12
MAX_REGRESSORS = 300
REFUSALS = {
    "reveals_treatment": "The treatment can be told from {} in (nearly) every row, which leaves no "
    "patients to compare. Leave it out; if treatment was assigned by site, make the site the "
    "cluster column.",
    "restates_outcome": "The outcome is restated by {}, which would hide any effect. Leave out "
    "what was not known before treatment.",
    "restates_status": "How the time ended can be told from {}, which would hide any effect. Leave "
    "out what was not known before treatment.",
}


class Watched(NamedTuple):
    """An outcome's columns, as the library takes them. It is judged in the rows that have it."""

    name: str
    columns: Mapping[str, pl.Series]
    horizon: float | None


class _Target:
    """One outcome in the rows that are looked at."""

    def __init__(self, outcome: Watched, rows: np.ndarray, arms: Floats) -> None:
        parts = {name: _coded(column.gather(rows)) for name, column in outcome.columns.items()}
        self.name, self.known = outcome.name, np.isfinite(parts["outcome"])
        self.y, self.arms = parts["outcome"][self.known], arms[self.known]
        self.two_valued = bool(np.isin(self.y, (0, 1)).all())
        self.statuses = list(_statuses(parts, outcome.horizon))

    def leak(self, x: Floats, ordered: bool, sites: int | None) -> str | None:
        if (
            _determines(x[self.known], ordered, self.y == 1, sites)
            if self.two_valued
            else _restates(x[self.known], ordered, self.y, self.arms)
        ):
            return "restates_outcome"
        for told, ended in self.statuses:
            if _determines(x[told], ordered, ended, sites) or _copies(x[told], ended):
                return "restates_status"
        return None


def find_leaks(
    covariates: Mapping[str, pl.Series],
    unordered: Collection[str],
    treatment: pl.Series | None,
    outcomes: Sequence[Watched],
    clusters: pl.Series | None,
    found: Review,
) -> None:
    """Text is `unordered` too. The treatment is each row's arm, with 0 for the control."""
    read = [outcome for outcome in outcomes if outcome.columns]
    if treatment is not None:
        arms = treatment.to_numpy().astype(float)
    else:
        arms = np.zeros(len(read[0].columns["outcome"]) if read else 0)
    if len(arms) < 2 * MIN_GROUP:
        return
    places = np.unique(arms)
    rows = np.concatenate([_spread(np.flatnonzero(arms == arm)) for arm in places])
    arms = arms[rows]
    pairs = [(arms == 0) | (arms == arm) for arm in places[places > 0]]
    targets = [_Target(outcome, rows, arms) for outcome in read]
    sites = None if clusters is None else clusters.gather(rows).n_unique()

    def refuse(code: str, names: list[str], target: _Target | None = None) -> None:
        about = f"{quoted(target.name)}: " if target and len(outcomes) > 1 else ""
        found.refuse(
            code, names[0], about + REFUSALS[code].format(" with ".join(map(quoted, names)))
        )

    numeric = {}
    for name, column in covariates.items():
        x = _coded(column.gather(rows))
        ordered = column.dtype != pl.String and name not in unordered
        leaks = ((code, own) for own in targets if (code := own.leak(x, ordered, sites)))
        if any(_determines(x[pair], ordered, arms[pair] > 0, sites) for pair in pairs):
            refuse("reveals_treatment", [name])
        elif leak := next(leaks, None):
            refuse(leak[0], [name], leak[1])
        elif ordered and np.isfinite(x).mean() >= 0.8:
            numeric[name] = x

    def among(own: Mask) -> dict[str, Floats]:
        return {name: x[own] for name, x in numeric.items()}

    for pair in pairs:
        if names := _combination(among(pair), arms[pair].clip(0, 1), np.zeros(pair.sum())):
            refuse("reveals_treatment", names)
            break
    for own in targets:
        if len(own.y) and (names := _combination(among(own.known), own.y, own.arms)):
            refuse("restates_outcome", names, own)


def _statuses(parts: Mapping[str, Floats], horizon: float | None) -> Iterator[tuple[Mask, Mask]]:
    """Each way to split how the times ended: the rows that it covers, and the side of each."""
    if "event" not in parts:
        return
    time, told = parts["outcome"], np.isfinite(parts["event"])
    event, competing = parts["event"] == 1, parts["competing"] == 1
    for ended in (event, competing, event | competing) if competing.any() else (event,):
        yield told, ended[told]
    if horizon is not None:
        told = told & np.isfinite(time) & (event | competing | (time >= horizon))
        yield told, (event & (time <= horizon))[told]


def _copies(x: Floats, target: Mask) -> bool:
    """Whether it has one value on each side of the target, however few rows one side has."""
    if min(target.sum(), (~target).sum()) < MIN_COPIED or len(x) < 2 * MIN_GROUP:
        return False
    return len(np.unique(x[target])) == len(np.unique(x[~target])) == len(np.unique(x)) - 1 == 1


def _spread(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= ROWS_PER_ARM:
        return rows
    return np.random.default_rng(0).choice(rows, ROWS_PER_ARM, replace=False)


def _coded(column: pl.Series) -> Floats:
    numbers = column.rank("dense") if column.dtype == pl.String else column
    return numbers.cast(pl.Float64).to_numpy()


def _determines(x: Floats, ordered: bool, target: Mask, sites: int | None) -> bool:
    """Whether a threshold, one value or a set of levels tells the target's two groups apart."""
    if min(target.sum(), (~target).sum()) < MIN_GROUP:
        return False
    values, level = np.unique(x, return_inverse=True)  # NaN is one value, and the last
    ones, zeros = (
        np.bincount(level[g], minlength=len(values)) / g.sum() for g in (target, ~target)
    )
    # Each rule is given by the share of either group that it selects.
    rules = [(ones, zeros)]
    if ordered:
        below = ones.cumsum(), zeros.cumsum()
        rules.append(below)
        if np.isnan(values[-1]):
            rules.append((below[0] + ones[-1], below[1] + zeros[-1]))
    # A measure of whole clusters, such as a school's size, names them only by accident.
    names_sites = ordered and sites is not None and 2 * len(values) > sites
    if len(values) <= min(len(x) // 5, FEW_VALUES if ordered else len(x)) and not names_sites:
        chosen = ones > zeros
        rules.append((ones[chosen].sum(keepdims=True), zeros[chosen].sum(keepdims=True)))
    return any(
        ((np.maximum(a, b) >= 1 - MISMATCHES) & (np.minimum(a, b) <= MISMATCHES)).any()
        for a, b in rules
    )


def _restates(x: Floats, ordered: bool, y: Floats, arms: Floats) -> bool:
    """Whether a covariate is the outcome rescaled, transformed, rounded or cut into classes."""
    present = np.isfinite(x)
    x, y, arms = x[present], y[present], arms[present]
    if len(x) < 2 * MIN_GROUP or np.ptp(y) == 0 or np.ptp(x) == 0:
        return False
    values, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(values) <= FEW_VALUES and np.sort(counts)[-2] >= MIN_GROUP:
        spans = sorted((y[level == k].min(), y[level == k].max()) for k in range(len(values)))
        gaps = np.diff(np.ravel(spans))[1::2]
        # Classes cut from the outcome touch; groups that merely differ overlap or lie far apart.
        if gaps.min() > 0 and gaps.max() <= max(y.std() / 4, np.diff(np.unique(y)).min()):
            return True
    if not ordered:
        return False
    # By value, a few huge outcomes would make a merely good predictor look exact.
    x, y = (pl.Series(values).rank().to_numpy() for values in (x, y))
    return _explained(x[:, None], y, arms, UNEXPLAINED_BY_ONE) is not None


def _combination(columns: Mapping[str, Floats], target: Floats, arms: Floats) -> list[str]:
    """The columns of which the target is a weighted sum, such as a change from two readings."""
    if not columns or np.ptp(target) == 0 or len(columns) > MAX_REGRESSORS:
        return []
    names, x = np.array(list(columns)), np.column_stack(list(columns.values()))
    complete = np.isfinite(x)
    enough = 2 * len(names) + 2 * MIN_GROUP
    used = np.ones(len(names), bool) if complete.all(1).sum() >= enough else complete.all(0)
    rows = complete[:, used].all(1)
    if rows.sum() < 2 * used.sum() + 2 * MIN_GROUP or not used.any():
        return []
    weights = _explained(x[rows][:, used], target[rows], arms[rows], UNEXPLAINED_BY_SEVERAL)
    if weights is None:
        return []
    order = np.argsort(-np.abs(weights))[:5]
    return [str(names[used][j]) for j in order if abs(weights[j]) > 0.02]


def _explained(x: Floats, y: Floats, arms: Floats, tolerance: float) -> Floats | None:
    """The standardised weights of a linear fit, if what it leaves is tiny and not an effect."""
    x, y = _standardised(x), _standardised(y)
    weights: Floats = np.linalg.lstsq(x.T @ x, x.T @ y)[0]
    residuals = y - x @ weights
    if not y.any() or residuals.var() > tolerance:
        return None
    members = _standardised((arms[:, None] == np.unique(arms)).astype(float))
    z = abs(residuals @ members).max() / np.sqrt(len(y)) / max(residuals.std(), 1e-6)
    return weights if z < 4 else None


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(0)
    centred /= np.maximum(np.abs(centred).max(0), 1e-300)  # so that no square overflows
    scaled: Floats = centred / np.maximum(centred.std(0), 1e-300)
    return scaled
