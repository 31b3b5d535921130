"""The prior over sets of terms. It learns from the terms in use what kinds to expect more of.

A candidate has a family, and its prior odds grow with the terms in use that share its channel
and family, its columns and its shapes. Its coefficient is normal, with one of a few variances:
its level. Level 0 means that it is out.
"""

from typing import NamedTuple

import numpy as np

from intact_models.arrays import Floats, Integers, kernel
from intact_models.vae.model import terms
from intact_models.vae.search.dictionary import Dictionary
from intact_models.vae.search.keys import CONTRAST, CONTROL, TREATED, unpack
from intact_models.vae.tuning import TUNING, Sparsity

FIXED, LINEAR, CURVED, PAIR, TRIPLE, LINK = range(6)
FAMILIES = 6
LEVELS = 7


class Traits(NamedTuple):
    """What the prior needs to know of each candidate."""

    channel: Integers
    family: Integers
    columns: Integers
    shapes: Integers
    mass: Floats
    """The prior count of its class of terms."""
    share: Floats
    """The product of its factors' shares of their shapes."""


class Usage(NamedTuple):
    """Counts of the terms in use."""

    classes: Floats
    """Channels by families."""
    columns: Floats
    shapes: Floats
    totals: Floats
    """The sums of `columns` and of `shapes`."""
    levels: Floats
    """Channels by families by levels."""
    prior: Sparsity


@kernel
def describe(dictionary: Dictionary, rates: Floats, keys: Integers) -> Traits:
    """`rates` is channels by families: how many such terms are expected before seeing data."""
    channels, factors = unpack(keys)
    columns, shapes = np.empty_like(factors), np.empty_like(factors)
    family, mass, share = np.empty_like(keys), np.empty(len(keys)), np.ones(len(keys))
    for i in range(len(keys)):
        order = 0
        for k in range(3):
            f = factors[i, k]
            columns[i, k], shapes[i, k] = dictionary.factors[f, 0], dictionary.factors[f, 1]
            share[i] *= dictionary.mass[f]
            order += f > 0
        if columns[i, 0] >= len(dictionary.common):
            family[i] = LINK
        elif order == 1 and shapes[i, 0] == terms.LINE:
            family[i] = LINEAR
        else:
            family[i] = (FIXED, CURVED, PAIR, TRIPLE)[order]
        mass[i] = rates[channels[i], family[i]]
    return Traits(channels, family, columns, shapes, mass, share)


def count_usage(traits: Traits, levels: Integers, channels: int, familiar: Floats) -> Usage:
    return _count(
        traits, levels, channels, familiar, np.array(TUNING.shape_counts), TUNING.sparsity
    )


@kernel
def _count(
    traits: Traits,
    levels: Integers,
    channels: int,
    familiar: Floats,
    shapes: Floats,
    prior: Sparsity,
) -> Usage:
    classes, by_level = np.zeros((channels, FAMILIES)), np.zeros((channels, FAMILIES, LEVELS))
    by_column = familiar + prior.columns / len(familiar)
    totals = [prior.columns + familiar.sum(), shapes.sum()]
    usage = Usage(classes, by_column, shapes, np.array(totals), by_level, prior)
    for i in range(len(levels)):
        tally(usage, traits, i, levels[i], 1)
    return usage


@kernel
def tally(usage: Usage, traits: Traits, i: int, level: int, change: int) -> None:
    """Count candidate `i` in or out."""
    channel, family = traits.channel[i], traits.family[i]
    if level == 0 or family == FIXED:
        return
    usage.classes[channel, family] += change
    usage.levels[channel, family, level] += change
    for k in range(3):
        if traits.shapes[i, k] and family != LINK:
            weight = change * (1.0 if level > 2 else usage.prior.faint)
            usage.columns[traits.columns[i, k]] += weight
            usage.totals[0] += weight
            if family != LINEAR:
                usage.shapes[traits.shapes[i, k]] += weight
                usage.totals[1] += weight


@kernel
def prior_odds(usage: Usage, traits: Traits) -> Floats:
    """The odds that each candidate is in, given the terms counted."""
    odds, prior = np.empty(len(traits.family)), usage.prior
    width, even = len(usage.columns), prior.linear_even
    for i in range(len(odds)):
        channel, family = traits.channel[i], traits.family[i]
        used = usage.classes[channel, family]
        if CONTRAST <= channel <= CONTROL and family != LINK:  # an effect's terms back each other
            effect = usage.classes[CONTRAST, family] + usage.classes[TREATED, family]
            used += prior.backing * (effect + usage.classes[CONTROL, family] - used)
        value = (traits.mass[i] + used) * (traits.mass[i] > 0)
        if family == LINK:
            value *= traits.share[i] * prior.link
        elif family == LINEAR:
            share = usage.columns[traits.columns[i, 0]] / usage.totals[0]
            value *= (even + (1 - even) * share * width) / max(width + 1 - used, 1.0)
        else:
            value *= prior.product * traits.share[i]
            for k in range(3):
                if traits.shapes[i, k]:
                    value *= (k + 1) * usage.columns[traits.columns[i, k]] / usage.totals[0]
                    value *= usage.shapes[traits.shapes[i, k]] / usage.totals[1]
        odds[i] = value + 1e-300
    return odds
