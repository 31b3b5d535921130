"""Rank-weighted average treatment effects (Yadlowsky, Fleming, Shah, Brunskill and Wager)."""

import numpy as np
from scipy.special import digamma

from intact_models.arrays import Array, Floats
from intact_models.data.small_counts import MIN_COUNT
from intact_models.evidence.inference import Sampling
from intact_models.evidence.parts import CurvePoint, Rate

POINTS = 20
HALF_SAMPLES = 200
MAX_BLOCKS = 2000
"""A large study's ranking is cut into this many blocks, within which rows count as tied."""
MAX_DRAWN = 20_000_000
"""Half-samples times rows. At least a quarter of `HALF_SAMPLES` are drawn all the same."""


def rate(
    priority: Floats, effects: Floats, sampling: Sampling, lowest_first: bool, seed: int
) -> Rate:
    """How well `priority` ranks the doubly robust `effects`. Errors come from half-samples."""
    sign, rows = -1 if lowest_first else 1, len(priority)
    ranks = np.sort(-sign * priority).searchsorted(-sign * priority)
    blocks = ranks * min(MAX_BLOCKS, rows) // rows
    points = int(np.clip(rows // (2 * MIN_COUNT), 1, POINTS))
    shares = np.arange(1, points + 1) / points
    excess = sign * (effects - sampling.average(effects))

    def measure(weights: Floats) -> Floats:
        sums = (np.bincount(blocks, part) for part in (weights > 0, weights, weights * excess))
        return _measure(shares, *sums)

    rng, draws = np.random.default_rng([seed, HALF_SAMPLES]), []
    for _ in range(int(np.clip(MAX_DRAWN // rows, HALF_SAMPLES // 4, HALF_SAMPLES))):
        half = rng.permutation(sampling.units) < (sampling.units + 1) // 2
        drawn = half if sampling.clusters is None else half[sampling.clusters]
        draws.append(measure(sampling.weights * drawn))
    values, errors = measure(sampling.weights), np.std(draws, 0, ddof=1)
    autoc, qini = map(sampling.with_error, values[:2], errors[:2])
    curve = [
        CurvePoint(
            share=share,
            toc=sampling.with_error(value, error),
            qini=sampling.with_error(share * value, share * error),
        )
        for share, value, error in zip(shares, values[2:], errors[2:], strict=True)
    ]
    ranking = "lowest_first" if lowest_first else "highest_first"
    return Rate(ranking=ranking, autoc=autoc, qini=qini, curve=curve)


def _measure(shares: Floats, counts: Array, masses: Array, totals: Array) -> Floats:
    """AUTOC, Qini and the TOC at each share, from the blocks' rows, weights and summed effects.

    Tied rows share their mean effect, so the Qini curve is straight across a block. Both areas
    are means over rows, which `digamma` sums in closed form.
    """
    used = masses > 0
    counts, widths, totals = counts[used], masses[used] / masses.sum(), totals[used] / masses.sum()
    rises = totals - widths * totals.sum()
    edges, heights = np.append(0, widths.cumsum()), np.append(0, rises.cumsum())
    curve = np.interp(shares, edges, heights) / shares
    curve[-1] = 0  # all patients are the average, but for rounding
    before = counts * edges[:-1] / widths
    reciprocals = digamma(before + counts + 1) - digamma(before + 1)
    autoc = rises + (heights[:-1] - rises * edges[:-1] / widths) * reciprocals
    qini = widths * (heights[:-1] + rises * (counts + 1) / (2 * counts))
    return np.concatenate([[autoc.sum(), qini.sum()], curve])
