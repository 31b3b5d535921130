"""Turns the searches' solutions into the members of one network."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from intact_models.arrays import Floats
from intact_models.vae.likelihoods import Likelihood
from intact_models.vae.model.network import Network
from intact_models.vae.model.sparse_parts import TERM_ARRAYS, sparse_network
from intact_models.vae.model.terms import GRID
from intact_models.vae.search.keys import ARM_EFFECTS, INDEX, unpack, without_channel
from intact_models.vae.search.member import FittedMember
from intact_models.vae.tuning import TUNING


def assemble(fitted: Sequence[FittedMember], likelihood: Likelihood, exact: bool) -> Network:
    """A member's latents are its indices, then its baseline and its effect if it has them.

    One with a link has a latent for each arm in their place.
    """
    dictionary = fitted[0].dictionary
    latent_size = max(member.structure.latent_size for member in fitted)
    curves = np.zeros((len(fitted), latent_size, 2, len(GRID)), np.float32)
    keys, targets, coefficients = [], [], []
    for m, member in enumerate(fitted):
        structure, solution = member.structure, member.solution
        indices, loadings = structure.indices, structure.loadings()
        curves[m, :indices] = _straighten(solution.curves(dictionary, indices), member.index_ranges)
        channels, terms = unpack(solution.keys)
        constant = (terms[:, 0] == 0) & (channels < INDEX)
        offsets = (solution.coefficients[constant] @ ARM_EFFECTS[channels[constant]])[:, None]
        if member.link:
            curves[m, (0, 1), (0, 1)] = member.link.curve(GRID + offsets)
        else:
            curves[m, indices : structure.latent_size] = structure.arm_slopes()[..., None] * GRID
            curves[m, 0] += offsets
        used = ~constant & (terms[:, 0] < dictionary.first[len(dictionary.common)])
        entries = loadings[channels] * (solution.coefficients * used)[:, None]
        places, latents = entries.nonzero()
        keys.append(without_channel(solution.keys[places]))
        targets.append(m * latent_size + latents)
        coefficients.append(entries[places, latents])

    distinct, rows = np.unique(np.concatenate(keys), return_inverse=True)
    shape = len(distinct), len(fitted) * latent_size
    matrix = sparse.csr_array(
        (np.concatenate(coefficients), (rows, np.concatenate(targets))), shape
    )
    factors, terms = np.unique(np.append(0, unpack(distinct)[1]), return_inverse=True)
    arrays = (
        dictionary.factors[factors],
        terms[1:].reshape(-1, 3),
        matrix.indptr.astype(np.int64),
        matrix.indices.astype(np.int64),
        matrix.data.astype(np.float32),
    )
    tensors = dict(zip(TERM_ARRAYS, map(torch.from_numpy, arrays), strict=True))
    return sparse_network(tensors, torch.from_numpy(curves), likelihood, exact)


def _straighten(curves: Floats, ranges: list[tuple[float, float]]) -> Floats:
    """Continue each curve as a line where no training row's index comes near."""
    for curve, (least, greatest) in zip(curves, ranges, strict=True):
        limits = least - TUNING.curve_margin, greatest + TUNING.curve_margin
        low, high = GRID.searchsorted(limits).clip(1, len(GRID) - 2)
        before, after = np.arange(-low, 0), np.arange(1, len(GRID) - high)
        curve[:, :low] = curve[:, [low]] + (curve[:, [low + 1]] - curve[:, [low]]) * before
        curve[:, high + 1 :] = curve[:, [high]] + (curve[:, [high]] - curve[:, [high - 1]]) * after
    return curves
