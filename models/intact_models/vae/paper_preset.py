"""The paper's recipe: perceptrons, Adam at 1e-4, batches of 100, and early stopping."""

import numpy as np
import torch

from intact_models.arrays import Floats, Integers, Progress
from intact_models.vae.dense_parts import dense_network
from intact_models.vae.ensemble import Ensemble, Panel
from intact_models.vae.options import VAEOptions
from intact_models.vae.problem import Fitted, Problem
from intact_models.vae.propensity import fit_scarcity
from intact_models.vae.search.dictionary import build_dictionary
from intact_models.vae.selection import choose_beta, out_of_fold
from intact_models.vae.training import Schedule, train

MAX_STEPS, CHECK_EVERY, PATIENCE = 6000, 25, 20
VALIDATION_SHARE = 0.3


def fit_paper(problem: Problem, options: VAEOptions, seed: int, progress: Progress) -> Fitted:
    folds = np.arange(problem.fold_count)
    weights = problem.weights * (problem.folds != folds[:, None])
    panels, curves = [], []
    for b, beta in enumerate(options.betas):

        def report(fraction: float, done: int = b) -> None:
            progress((done + fraction) / len(options.betas))

        panel, curve = train_members(problem, folds, weights, options, beta, seed, report)
        panels.append(panel)
        curves.append(curve)
    best = choose_beta(problem, panels, folds)
    outcomes = out_of_fold(problem, panels[best])
    scarcity = fit_scarcity(problem, build_dictionary(problem.x, 1), outcomes, seed)
    ensemble = Ensemble(panels[best], None, scarcity, len(folds) - 1, 0)  # the jackknife
    beta, losses = options.betas[best], {"negative_elbo": curves[best]}
    return Fitted(ensemble, beta, {"paper": 1.0}, outcomes[None], outcomes, losses)


def train_members(
    problem: Problem,
    folds: Integers,
    weights: Floats,
    options: VAEOptions,
    beta: float,
    seed: int,
    progress: Progress | None = None,
) -> tuple[Panel, list[float]]:
    """One member for each row of `weights`. It stops by a share of its own rows."""
    network = dense_network(
        len(folds), len(problem.x), options.latents, problem.binary, options.treatment_prior, seed
    )
    network.beta = torch.tensor(beta)
    panel = problem.panel(network, folds)
    if options.balance:
        weights = weights / (2 * np.bincount(problem.arm)[problem.arm] / len(problem.arm))
    validating = np.cumsum(weights > 0, 1) <= VALIDATION_SHARE * (weights > 0).sum(1, keepdims=True)
    training, validation = (torch.from_numpy(weights * part) for part in (~validating, validating))
    schedule = Schedule(
        MAX_STEPS, 100, 1e-4, CHECK_EVERY, sample=True, patience=PATIENCE, balance=options.balance
    )
    rows = problem.rows(panel, len(problem.arm))
    return panel, train(network, rows, training, schedule, seed, validation, progress)
