"""Choices made by out-of-fold loss of the prior: the structures' weights, and β."""

import numpy as np
import scipy
import torch

from intact_models.arrays import Floats, Integers, Mask
from intact_models.errors import FitError
from intact_models.stacking import stacking_weights
from intact_models.vae.ensemble.members import Members, chunks
from intact_models.vae.model.network import Nodes
from intact_models.vae.training_data import TrainingData
from intact_models.vae.tuning import TUNING

EVIDENCE_ROWS, EVIDENCE_NODES = 4000, 64


def out_of_fold(data: TrainingData, members: Members) -> Floats:
    """Arms × rows from one member for each fold, in order."""
    outcomes = np.empty((data.study.arms, len(data.arm)))
    for rows, x in chunks(data.x):
        by_member = members.prior_outcomes(x)
        outcomes[:, rows] = np.take_along_axis(by_member, data.folds[None, None, rows], 0)[0]
    return outcomes


def blend(data: TrainingData, by_structure: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The structures' weights, and their out-of-fold blend with each fold left out of its own.

    `variances` is folds × rows: the noise, as learned without each fold.
    """
    errors = data.own(by_structure) - data.outcome
    errors /= np.sqrt(np.take_along_axis(variances, data.folds[None], 0))
    if not np.isfinite(errors).all():
        raise FitError("The out-of-fold predictions are not finite numbers.")

    def weigh(rows: Mask) -> Floats:
        precision, misses = data.search_weights[rows], errors[:, rows]
        if data.likelihood.free_noise:  # no single row decides
            least = np.abs(misses).min(0)
            limit = TUNING.error_limit * np.quantile(least, 0.75) + 1e-300
            # A tighter limit would discount a long tail, and favour structures that miss it.
            precision = precision * (2 * limit / np.maximum(least, 2 * limit)) ** 2
            bounds = np.maximum(least + limit, np.quantile(np.abs(misses), 0.98, 1)[:, None])
            misses = misses.clip(-bounds, bounds)
        weights = stacking_weights(misses, precision, TUNING.even_pull)
        weights[weights < TUNING.min_weight] = 0
        return weights / float(weights.sum())

    blended = np.empty(by_structure.shape[1:])
    for fold in range(data.fold_count):
        rows = data.folds == fold
        blended[:, rows] = np.tensordot(weigh(~rows), by_structure[..., rows], 1)
    return weigh(data.folds >= 0), blended


@torch.inference_mode()
def choose_beta(data: TrainingData, candidates: list[Members], folds: Integers) -> int:
    """The first candidate, unless another's prior gives held-out outcomes a clearly higher density.

    `folds` is the fold that each member was trained without.
    """
    if len(candidates) == 1:
        return 0
    rows = data.rows(candidates[0], EVIDENCE_ROWS)
    held_out = data.folds[:EVIDENCE_ROWS] == folds[:, None]
    picks = np.argsort(~held_out, 1, kind="stable")[:, : held_out.sum(1).max()]
    batch = rows.select(torch.from_numpy(picks))
    shares = np.take_along_axis(held_out, picks, 1) * candidates[0].weights[:, None]
    densities = []
    for members in candidates:
        nodes = _even_nodes(len(members.network.nodes.points))
        evidence = members.network.log_evidence(batch, nodes).numpy()
        evidence = evidence.clip(np.median(evidence) - 8)  # no single outlier decides
        densities.append(np.bincount(picks.ravel(), (evidence * shares).ravel()))
    gains = np.array(densities, float) - densities[0]
    gains[1:] -= TUNING.beta_gain
    return int((gains.mean(1) - 2 * gains.std(1) / np.sqrt(gains.shape[1])).argmax())


def _even_nodes(latent_size: int) -> Nodes:
    """Many nodes, for an integrand that may be much narrower than the prior."""
    cells = scipy.stats.qmc.Sobol(latent_size, scramble=False).random(EVIDENCE_NODES)
    cells += 0.5 / EVIDENCE_NODES
    points = torch.from_numpy(scipy.stats.norm.ppf(cells).T).float()
    points[0] *= 1.4  # reach the first latent's tails, and weight the points back
    weights = (-0.5 * points[0] ** 2 * (1 - 1 / 1.4**2)).softmax(0)
    return Nodes(points[..., None], weights[:, None])
