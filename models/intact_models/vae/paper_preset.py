"""The paper's recipe: perceptrons, Adam at 1e-4, batches of 100, and early stopping."""

from dataclasses import replace

import numpy as np
import torch

from intact_models.arrays import Floats, Integers, Progress, stage
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.members import Members
from intact_models.vae.ensemble.selection import choose_beta, out_of_fold
from intact_models.vae.model.dense_parts import dense_network
from intact_models.vae.model.training import Schedule, train
from intact_models.vae.options import VAEOptions
from intact_models.vae.training_data import Fitted, TrainingData
from intact_models.vae.tuning import TUNING

_STEPS, _EVERY, _PATIENCE = TUNING.paper_steps
SCHEDULE = Schedule(_STEPS, *TUNING.paper_adam, _EVERY, sample=True, patience=_PATIENCE)


def fit_paper(data: TrainingData, options: VAEOptions, seed: int, progress: Progress) -> Fitted:
    folds = np.arange(data.fold_count)
    weights = data.weights * (data.folds != folds[:, None])
    candidates, curves = [], []
    for b, beta in enumerate(options.betas):
        report = stage(progress, b / len(options.betas), (b + 1) / len(options.betas))
        members, curve = train_members(data, folds, weights, options, beta, seed, report)
        candidates.append(members)
        curves.append(curve)
    best = choose_beta(data, candidates, folds)
    outcomes = out_of_fold(data, candidates[best])
    thin_data = data.thin_data(data.typical_noise(outcomes))
    ensemble = Ensemble(candidates[best], None, thin_data, len(folds) - 1, 0)  # the jackknife
    beta, losses = options.betas[best], {"negative_elbo": curves[best]}
    return Fitted(ensemble, beta, {"paper": 1.0}, outcomes[None], outcomes[None], losses)


def train_members(
    data: TrainingData,
    folds: Integers,
    weights: Floats,
    options: VAEOptions,
    beta: float,
    seed: int,
    progress: Progress | None = None,
) -> tuple[Members, list[float]]:
    """One member for each row of `weights`. It stops by a share of its own rows."""
    network = dense_network(
        len(folds), len(data.x), options.latents, data.likelihood, options.treatment_prior, seed
    )
    network.beta = torch.tensor(beta)
    members = data.members(network, folds)
    if options.balance:
        weights = weights / (2 * np.bincount(data.arm)[data.arm] / len(data.arm))
    used = weights > 0
    validating = used.cumsum(1) <= TUNING.validation_share * used.sum(1, keepdims=True)
    training, validation = (torch.from_numpy(weights * part) for part in (~validating, validating))
    schedule = replace(SCHEDULE, balance=options.balance)
    rows = data.rows(members, len(data.arm))
    return members, train(network, rows, training, schedule, seed, validation, progress)
