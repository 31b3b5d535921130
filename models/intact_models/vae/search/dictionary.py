"""The factors that a search may use. They depend on the covariates alone, never on outcomes."""

from typing import NamedTuple

import numpy as np

from intact_models.arrays import Floats, Integers, kernel
from intact_models.errors import FitError
from intact_models.vae.model import terms
from intact_models.vae.search.keys import MAX_FACTORS
from intact_models.vae.tuning import TUNING

KNOT_ROWS = 50_000
SMOOTH_FACTORS = 84
"""How many of a column's factors, its last ones, are neither the line nor a step."""
Factor = tuple[int, float, float]
"""Shape, centre and slope."""


class Dictionary(NamedTuple):
    factors: Floats
    """In the form of `terms`. A column's factors are adjacent, and its line comes first."""
    first: Integers
    """Where each column's factors start, the indices' included, and where the last one's end."""
    mass: Floats
    """Each factor's share of the prior on its column and shape."""
    alone: Integers
    """The factor to use for a term that has no other: one of those that differ by a constant."""
    mirror: Integers
    """The factor that faces the other way."""
    first_bin: Integers
    """Where each column's bins start, and where the last one's end."""
    common: Integers
    """Each column's commonest bin."""
    bins: Integers
    """Row after row, the bins that it is in, less the commonest ones."""
    row_starts: Integers
    binned: Floats
    """Bins by a column's factors: the factor's value at the bin's mean."""
    tabled: Floats
    """An index's factors by GRID."""
    familiar: Floats
    """For each column, the terms that the prior counts it in before any is found."""


def build_dictionary(x: Floats, indices: int, added: int = 0) -> Dictionary:
    """The dictionary for design columns `x`, whose rows are in random order.

    The last `added` columns are no covariates, and are likelier to matter.
    """
    columns, rows = x.shape
    bin_count = int(np.clip(min(rows / 16, 12_000 / columns), *TUNING.bins))
    knots = [_knots(column[:KNOT_ROWS], bin_count) for column in x]
    choices = [_covariate_factors(c[:KNOT_ROWS], k) for c, k in zip(x, knots, strict=True)]
    choices += [_index_factors()] * indices
    first = np.cumsum([1, *map(len, choices)])
    first_bin = np.cumsum([0, *(len(column_knots) + 1 for column_knots in knots)])
    if first[-1] > MAX_FACTORS or first_bin[-1] > np.iinfo(np.uint16).max:
        raise FitError(f"{columns} columns of numbers and category levels are too many to search.")
    listed = [(j, *factor) for j, factors in enumerate(choices) for factor in factors]
    listed.insert(0, (0, terms.ONE, 0.0, 0.0))
    factors = np.array(listed, np.float32)

    places = {factor: f for f, factor in enumerate(listed)}
    mirror = np.array([places.get((*f[:3], -f[3]), places[f]) for f in listed])
    flips = np.isin(factors[:, 1], (terms.STEP, terms.SIGMOID)) & (factors[:, 3] < 0)
    alone = np.where(flips, mirror, np.arange(len(factors)))
    groups = (factors[:, 0] * terms.SHAPES + factors[:, 1]).astype(int)
    # Neighbouring knots stand in for each other, so a knot carries more than its own share.
    mass = np.bincount(groups)[groups] ** TUNING.knot_power

    bins, common = np.empty((columns, rows), np.uint16), np.empty(columns, np.uint16)
    binned = np.zeros((first_bin[-1], max(map(len, choices[:columns]))), np.float32)
    for j, column in enumerate(x):
        column_bins = np.searchsorted(knots[j], column)
        sizes = np.bincount(column_bins, minlength=len(knots[j]) + 1).clip(1)
        bins[j], common[j] = first_bin[j] + column_bins, first_bin[j] + sizes.argmax()
        means = np.bincount(column_bins, column, len(sizes)) / sizes
        values = _tabulate(factors[first[j] : first[j + 1]], means.astype(np.float32))
        binned[first_bin[j] : first_bin[j + 1], : len(values)] = values.T
        if len(knots[j]) <= 1:
            alone[first[j] : first[j + 1]] = first[j]
    rare = (bins != common[:, None]).T
    row_starts = np.append(0, rare.sum(1).cumsum())
    tabled = _tabulate(factors[first[columns] : first[columns + 1]], terms.GRID)
    return Dictionary(
        factors,
        first,
        mass,
        alone,
        mirror,
        first_bin,
        common,
        bins.T[rare],
        row_starts,
        binned,
        tabled,
        TUNING.familiar * (np.arange(columns) >= columns - added),
    )


@kernel
def _tabulate(factors: Floats, points: Floats) -> Floats:
    values = np.ones((len(factors), len(points)), np.float32)
    for f in range(len(factors)):
        terms.multiply_factor(factors[f], points, values[f])
    return values


def _knots(column: Floats, bin_count: int) -> Floats:
    """Points between observed values, at even quantiles where there are too many for all."""
    values, counts = np.unique(column, return_counts=True)
    gaps = np.arange(len(values) - 1)
    if len(values) > bin_count:
        quantiles = np.arange(1, bin_count) * len(column) / bin_count
        gaps = np.unique(np.searchsorted(counts.cumsum(), quantiles).clip(max=len(values) - 2))
    return ((values[gaps] + values[gaps + 1]) / 2).astype(np.float32)


def _covariate_factors(column: Floats, knots: Floats) -> list[Factor]:
    factors = [(terms.LINE, 0.0, 1.0), *_both_ways(terms.STEP, knots, 1.0)]
    if len(knots) > 1:
        coarse = np.unique(np.quantile(knots, np.linspace(*TUNING.coarse_knots), method="nearest"))
        least, low, high = np.quantile(column, (0, 0.1, 0.9)).tolist()
        # A long tail inflates the deviation, so widths follow the bulk of the values.
        unit = max(2 / (high - low), 1.0) if low < high else 1.0
        factors.append((terms.SQUARE, 0.0, 0.7))
        factors += [(terms.LOGARITHM, least, k * unit) for k in TUNING.log_slopes]
        factors += _both_ways(terms.HINGE, coarse, unit) + _both_ways(terms.BEND, coarse[::2], unit)
        for places, slope in zip((coarse[::2], coarse), TUNING.sigmoid_slopes, strict=True):
            factors += _both_ways(terms.SIGMOID, places, slope * unit)
    return factors


def _index_factors() -> list[Factor]:
    """An index has mean 0 and deviation 1. An exponential is centred to have a mean square of 1."""
    rates = [sign * rate for sign in (1, -1) for rate in TUNING.index_rates]
    knots = np.linspace(-1.5, 1.5, 5)
    return [
        (terms.LINE, 0.0, 1.0),
        (terms.SQUARE, 0.0, 0.7),
        *[(terms.EXPONENTIAL, rate, rate) for rate in rates],
        *_both_ways(terms.BEND, knots, 1.5),
        *[(terms.SIGMOID, float(knot), slope) for slope in TUNING.index_slopes for knot in knots],
    ]


def _both_ways(shape: int, knots: Floats, slope: float) -> list[Factor]:
    return [(shape, knot, sign * slope) for sign in (1, -1) for knot in knots.tolist()]
