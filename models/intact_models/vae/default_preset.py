"""The default recipe: search each structure on each fold, train by the ELBO, and blend."""

import numpy as np

from intact_models.arrays import Floats, Progress, stage
from intact_models.threads import in_threads
from intact_models.vae.ensemble.ensemble import Ensemble
from intact_models.vae.ensemble.means import match_means
from intact_models.vae.ensemble.members import Members
from intact_models.vae.ensemble.selection import blend, choose_beta, out_of_fold
from intact_models.vae.options import VAEOptions
from intact_models.vae.search.member import FittedMember
from intact_models.vae.search.noise_training import learn_noise
from intact_models.vae.search.rounds import search
from intact_models.vae.training_data import Fitted, TrainingData
from intact_models.vae.tuning import TUNING

SEARCH_SHARE = 0.85
"""Of a fit's time, for its progress."""


def fit_default(data: TrainingData, options: VAEOptions, seed: int, progress: Progress) -> Fitted:
    fitted, variances = search(data, options, seed, stage(progress, 0, SEARCH_SHARE))
    kinds, folds = list(dict.fromkeys(f.structure for f in fitted)), data.fold_count
    groups = [[member for member in fitted if member.structure is kind] for kind in kinds]
    by_structure = np.array(
        list(in_threads(lambda group: out_of_fold(data, data.assemble(group)), groups))
    )
    weights, blended = blend(data, by_structure, variances)
    kept = [member for group, w in zip(groups, weights, strict=True) if w for member in group]
    shares = np.repeat(weights[weights > 0], folds)
    betas = options.betas if data.likelihood.free_noise else options.betas[:1]
    trained = list(in_threads(lambda beta: learn_noise(data, kept, shares, beta, seed), betas))
    best = choose_beta(data, [members for members, _ in trained], np.array([f.fold for f in kept]))
    members, curve = trained[best]
    ensemble = Ensemble(
        members,
        _draws(data, groups, weights),
        data.thin_data(data.typical_noise(blended)),
        member_share=TUNING.jackknife_share * (folds - 1),
        draw_share=TUNING.draw_share,
    )
    if data.likelihood.free_noise:
        ensemble, fold_shifts = match_means(data, ensemble)
        blended += fold_shifts[data.folds].T
    named = {kind.name: float(weight) for kind, weight in zip(kinds, weights, strict=True)}
    losses = {"negative_elbo": curve}
    return Fitted(ensemble, betas[best], named, by_structure, blended[None], losses)


def _draws(data: TrainingData, groups: list[list[FittedMember]], weights: Floats) -> Members:
    """Posterior draws from each structure in proportion to its weight, spread over the folds."""
    draws, shares = [], []
    for group, weight in zip(groups, weights, strict=True):
        count = int(np.ceil(TUNING.draws * weight))
        for d, place in enumerate(np.linspace(0, len(group[0].draws), count, endpoint=False)):
            member = group[d % len(group)]
            draws.append(member._replace(solution=member.draws[int(place)]))
            shares.append(weight / count)
    return data.assemble(draws, np.array(shares))
