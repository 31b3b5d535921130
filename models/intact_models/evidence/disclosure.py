"""Turns rows into aggregates that single nobody out."""

from collections.abc import Sequence

import numpy as np

from intact_models.arrays import Array, Floats, Integers
from intact_models.data.small_counts import MIN_COUNT, is_small
from intact_models.evidence.parts import Histogram

BINS = 20


def shown(count: int) -> int | None:
    return None if is_small(count) else int(count)


def suppress(counts: Sequence[int] | Array) -> list[int | None]:
    """Hide the small parts of a known total, and more until subtraction gives no small count."""
    counts = np.asarray(counts)
    hidden = (counts > 0) & (counts < MIN_COUNT)
    for place in np.argsort(counts, kind="stable"):
        if is_small(counts[hidden].sum()) and counts[place]:
            hidden[place] = True
    return [None if hide else int(count) for count, hide in zip(counts, hidden, strict=True)]


def histogram(values: Floats, treatment: Integers, edges: Floats) -> Histogram:
    bins = edges[1:-1].searchsorted(values, "right")
    control, treated = (np.bincount(bins[treatment == arm], None, len(edges) - 1) for arm in (0, 1))
    return Histogram(edges=edges.tolist(), control=suppress(control), treated=suppress(treated))


def round_edges(values: Floats, least_span: float) -> Floats:
    """Round numbers that span all but the extremes, so that no edge is a patient's value."""
    tail = max(0.01, MIN_COUNT / len(values))
    low, high = np.quantile(values, [tail, 1 - tail])
    rough = max(high - low, least_span) / np.clip(len(values) // 20, 4, BINS)
    digits = -int(np.floor(np.log10(rough)))
    step = next(size for size in (1, 2, 5, 10) if size >= rough * 10.0**digits) * 10.0**-digits
    steps = np.arange(np.floor(low / step), np.floor(high / step) + 2)
    return np.round(steps * step, digits)


def quantile_groups(values: Floats, most: int, least_rows: int) -> list[Integers]:
    """The rows of each quantile, lowest first. Equal values stay together."""
    order = np.argsort(values, kind="stable")
    count = int(np.clip(len(values) // least_rows, 1, most))
    ranked, cuts = values[order], [0]
    for cut in ranked.searchsorted(ranked[np.arange(1, count) * len(values) // count]).tolist():
        if min(cut - cuts[-1], len(values) - cut) >= max(least_rows // 2, MIN_COUNT):
            cuts.append(cut)
    return np.split(order, cuts[1:])
