"""Proposes terms: for each parent term and column, the factor that best explains the residuals."""

import numpy as np

from intact_models.arrays import Floats, Integers, kernel
from intact_models.vae.model.terms import evaluate_term
from intact_models.vae.search.dictionary import Dictionary

BLOCK = 4096


@kernel
def scan(
    dictionary: Dictionary,
    channels: Integers,
    parents: Integers,
    x: Floats,
    gains: Floats,
    residuals: Floats,
    preference: Floats,
) -> tuple[Integers, Floats]:
    """Two factors for each parent and column (the line, and the best other), with their z².

    `gains` (channels by rows) and `residuals` are whitened. `preference` is a log weight on
    each factor.
    """
    histograms = _histograms(dictionary, channels, parents, x, gains, residuals)
    chosen = np.empty((len(parents), len(x), 2), np.int64)
    evidence = np.empty(chosen.shape)
    for j in range(len(x)):
        line, end = dictionary.first[j], dictionary.first[j + 1]
        low, high = dictionary.first_bin[j], dictionary.first_bin[j + 1]
        sums, totals = _factor_sums(dictionary.binned[low:high, : end - line], histograms, low)
        for p in range(len(parents)):
            strengths = _strengths(sums[p], totals[p])
            best, own = min(1, end - line - 1), preference[line:end]  # a constant has only its line
            top = strengths[best] + 2 * own[best]
            for f in range(2, len(own)):
                if strengths[f] + 2 * own[f] > top:
                    best, top = f, strengths[f] + 2 * own[f]
            chosen[p, j, 0], chosen[p, j, 1] = line, line + best
            evidence[p, j, 0], evidence[p, j, 1] = strengths[0], strengths[best]
    return chosen, evidence


@kernel
def _histograms(
    dictionary: Dictionary,
    channels: Integers,
    parents: Integers,
    x: Floats,
    gains: Floats,
    residuals: Floats,
) -> Floats:
    """Parents by bins by two sums: of parent × residual, and of parent².

    All the parents of a row are added to a bin together, which vectorises.
    """
    width = 16 * ((2 * len(parents) + 15) // 16)
    first_bin, starts, bins = dictionary.first_bin, dictionary.row_starts, dictionary.bins
    sums, total = np.zeros((first_bin[-1], width)), np.zeros(width)
    partial, products = np.zeros(sums.shape, np.float32), np.zeros(width, np.float32)
    values = np.empty((len(parents), BLOCK + 16), np.float32)
    for start in range(0, len(residuals), BLOCK):
        size = min(BLOCK, len(residuals) - start)
        for p in range(len(parents)):
            evaluate_term(dictionary.factors, parents[p], x, start, values[p, :size])
        for i in range(start, start + size):
            if gains[0, i] == 0:
                continue
            for p in range(len(parents)):
                value = values[p, i - start] * gains[channels[p], i]
                products[2 * p], products[2 * p + 1] = value * residuals[i], value * value
            for k in range(width):
                total[k] += products[k]
            for entry in range(starts[i], starts[i + 1]):
                place = np.uint64(bins[np.uint64(entry)])  # unsigned, or it would not vectorise
                for k in range(width):
                    partial[place, k] += products[k]
        sums += partial
        partial[:] = 0
    for j in range(len(x)):  # each column's commonest bin is not listed, and gets what is left
        sums[dictionary.common[j]] = total - sums[first_bin[j] : first_bin[j + 1]].sum(axis=0)
    by_parent = sums.astype(np.float32).reshape(len(sums), -1, 2).transpose(1, 0, 2)
    return np.ascontiguousarray(by_parent[: len(parents)])


@kernel
def _factor_sums(binned: Floats, histograms: Floats, low: int) -> tuple[Floats, Floats]:
    """Parents × four sums × a column's factors, and parents × the first three for a constant.

    The sums are of a factor times the residual, the weight, the weighted line and the weighted
    factor. For the steps they are running sums, and for the smooth shapes a product of matrices.
    """
    (bins, factors), parents = binned.shape, len(histograms)
    knots, smooth = bins - 1, 2 * bins - 1
    parts, totals = np.empty((3, parents, bins), np.float32), np.empty((parents, 3), np.float32)
    sums = np.empty((parents, 4, factors), np.float32)
    for p in range(parents):
        for b in range(bins):
            parts[0, p, b], parts[1, p, b] = histograms[p, low + b, 0], histograms[p, low + b, 1]
            parts[2, p, b] = parts[1, p, b] * binned[b, 0]
        for k in range(3):
            part, row, total, lined = parts[k, p], sums[p, k], np.float32(0), np.float32(0)
            for b in range(bins):
                total, lined = total + part[b], lined + part[b] * binned[b, 0]
            row[0], totals[p, k], below = lined, total, np.float32(0)
            above, under = row[1:bins], row[bins:smooth]
            for b in range(knots):
                below += part[b]
                above[b], under[b] = total - below, below
        squares, plains = sums[p, 3], sums[p, 1]
        for f in range(smooth):  # a step is its own square
            squares[f] = plains[f]
        squares[0] = sums[p, 2, 0]
    if factors > smooth:
        values = np.ascontiguousarray(binned[:, smooth:])
        plain, squared = parts.reshape(-1, bins) @ values, parts[1] @ (values * values)
        for p, k in np.ndindex(parents, 4):
            found, row = plain[k * parents + p] if k < 3 else squared[p], sums[p, k, smooth:]
            for f in range(len(found)):
                row[f] = found[f]
    return sums, totals


@kernel
def _strengths(sums: Floats, totals: Floats) -> Floats:
    """Each factor's z² given the parent, or given the parent and the line if that is more."""
    scores, means, crosses, sizes = sums[0], sums[1], sums[2], sums[3]
    total_score, total = totals[0], abs(totals[1]) + np.float32(1e-6)
    line_mean, line_score = means[0] / total, scores[0] - means[0] * total_score / total
    line_size = abs(sizes[0] - means[0] * line_mean) + np.float32(1)
    for f in range(len(scores)):
        q, s = scores[f] - means[f] * total_score / total, sizes[f] - means[f] * means[f] / total
        floor = np.float32(1) + np.float32(1e-4) * sizes[f]  # a unit slab, and room for rounding
        overlap = (crosses[f] - means[f] * line_mean) / line_size
        alone = q * q / (abs(s) + floor)
        q, s = q - overlap * line_score, s - overlap * overlap * line_size
        handicap = np.float32(0.5 if f else 0) * line_score * line_score / line_size
        scores[f] = max(alone - handicap, q * q / (abs(s) + floor))
    return scores  # type: ignore[no-any-return]
