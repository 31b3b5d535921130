"""The recipe for times: search each structure on each fold for each cause, and blend.

The likelihood is a product over causes, so each has its own hazard and its own blend. They meet
only in the decoder, which turns them into cumulative incidence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from intact_models.arrays import Floats, Integers, Mask, Progress
from intact_models.errors import FitError
from intact_models.question.outcomes import CAUSES
from intact_models.stacking import stacking_weights
from intact_models.survival.timeline import Timeline
from intact_models.threads import in_threads
from intact_models.vae.ensemble.assembly import assemble
from intact_models.vae.ensemble.members import Members, chunks
from intact_models.vae.model.arms import in_every_arm, sides
from intact_models.vae.model.network import Rows
from intact_models.vae.options import VAEOptions
from intact_models.vae.search.dictionary import build_dictionary
from intact_models.vae.search.member import FittedMember
from intact_models.vae.search.noise_training import train_briefly
from intact_models.vae.search.rounds import plan_rounds
from intact_models.vae.search.structures import time_structures
from intact_models.vae.times.baseline import Clock
from intact_models.vae.times.decoding import TimeDecoder
from intact_models.vae.times.ensemble import TimeEnsemble, pooled_levels
from intact_models.vae.times.hazard_search import Cohort, FittedHazard, search_hazard
from intact_models.vae.times.links import interval_terms
from intact_models.vae.training_data import Fitted, TrainingData
from intact_models.vae.tuning import TUNING

SEARCH_SHARE = 0.85
"""Of a fit's time, for its progress."""


class _Tried(NamedTuple):
    """A member, and what it makes of the fold that it did not see."""

    hazard: FittedHazard
    latents: Floats
    """(f, log pace) × arms × that fold's rows."""
    log_chances: Floats


_Cause = list[list[_Tried]]
"""Structures × folds."""


def fit_times(data: TrainingData, options: VAEOptions, seed: int, progress: Progress) -> Fitted:
    timeline, kinds = Timeline.of(data.study), time_structures(options.latents)
    causes = _search(data, options, seed, progress)
    log_chances = [_log_chances(data, cause) for cause in causes]
    weights = np.array([_weigh(data, own, data.folds >= 0) for own in log_chances])
    by_structure, blended = _held_out(data, causes, log_chances, timeline)

    pairs, shares = _couple(weights)
    kept = [[t.hazard for s in own for t in c[s]] for c, own in zip(causes, pairs, strict=True)]
    drawn, folds = _draw(causes, weights, seed), data.fold_count
    hazards, draws = ([hazard for cause in part for hazard in cause] for part in (kept, drawn))
    fitted = [hazard.member for hazard in hazards]
    members = _members(data, fitted, shares.repeat(folds) / folds, exact=False)
    row_weights = np.array([member.weights for member in fitted])
    rows = _rows(data, members, hazards, slice(0, row_weights.shape[1]))
    curve = train_briefly(members.network, rows, row_weights, options.betas[0], seed)
    ensemble = TimeEnsemble(
        members,
        _members(data, [draw.member for draw in draws], np.array(1 / TUNING.draws), exact=True),
        data.thin_data(TUNING.time_noise),
        member_share=TUNING.time_shares[0] * (folds - 1),
        draw_share=TUNING.time_shares[1],
        timeline=timeline,
        member_decoder=_decoder(kept, timeline),
        draw_decoder=_decoder(drawn, timeline),
        paces=_members(data, [hazard.pace for hazard in hazards + draws], np.ones(1), exact=True),
    )
    posteriors = np.concatenate(
        [
            ensemble.pooled(x, members.posterior_outcomes(x, _rows(data, members, hazards, part)))
            for part, x in chunks(data.x)
        ]
    )
    named = {kind.name: float(weight) for kind, weight in zip(kinds, weights[0], strict=True)}
    losses = {"negative_elbo": curve}
    return Fitted(ensemble, options.betas[0], named, by_structure, blended, losses, posteriors)


def _search(data: TrainingData, options: VAEOptions, seed: int, progress: Progress) -> list[_Cause]:
    study, kinds = data.study, time_structures(options.latents)
    assert study.status is not None
    horizon = study.question.outcome.horizon
    assert horizon is not None
    times = data.outcome, study.status[data.order], data.weights
    reaches = horizon, TUNING.late_reach * horizon
    clocks = [[Clock.of(*times, cause, end) for end in reaches] for cause in CAUSES[: study.causes]]
    dictionary = build_dictionary(data.x, max(1, *(kind.indices for kind in kinds)), data.added)
    plan = plan_rounds(len(data.arm))

    def try_one(place: tuple[int, ...]) -> _Tried:
        cause, structure, fold = place
        held_out, kind = data.folds == fold, kinds[structure]
        weights = (data.search_weights * ~held_out).astype(np.float32)
        cohort = Cohort(dictionary, data.x, data.arm, weights, data.clusters, fold)
        rng = np.random.default_rng([seed, 2, *place])
        hazard = search_hazard(kind, cohort, clocks[cause][kind.looks_on], plan, rng)
        x, arm = data.x.compress(held_out, 1), data.arm[held_out]
        everywhere = in_every_arm(x, study.arms), sides(study.arms).repeat(len(arm))
        latents = hazard.latents(*everywhere).reshape(2, study.arms, -1)
        f, log_pace = latents[:, data.treatment[held_out], np.arange(len(arm))]
        # All are judged by what happens up to the horizon.
        intervals = hazard.refit.baseline.at(clocks[cause][0].ends[:, held_out], arm, log_pace)
        return _Tried(hazard, latents, interval_terms(intervals, f)[0])

    places = list(np.ndindex(len(clocks), len(kinds), data.fold_count))
    causes: list[_Cause] = [[[] for _ in kinds] for _ in clocks]
    for done, (place, tried) in enumerate(zip(places, in_threads(try_one, places), strict=True)):
        causes[place[0]][place[1]].append(tried)
        progress(SEARCH_SHARE * (done + 1) / len(places))
    return causes


def _log_chances(data: TrainingData, cause: _Cause) -> Floats:
    """Structures × rows, held out."""
    found = np.empty((len(cause), len(data.arm)))
    for fold, tried in enumerate(zip(*cause, strict=True)):
        found[:, data.folds == fold] = [one.log_chances for one in tried]
    if not np.isfinite(found).all():
        raise FitError("The out-of-fold predictions are not finite numbers.")
    return found


def _weigh(data: TrainingData, log_chances: Floats, rows: Mask) -> Floats:
    """The mix with the best held-out likelihood. Near the even mix, log r is -(r - 2)²/2."""
    chances = np.exp(log_chances[:, rows] - log_chances[:, rows].max(0))
    misses = chances / chances.mean(0) - 2
    weights = stacking_weights(misses, data.search_weights[rows], TUNING.time_pull)
    weights[weights < TUNING.min_weight] = 0
    return weights / float(weights.sum())


def _couple(weights: Floats) -> tuple[Integers, Floats]:
    """Causes × a few sets of structures, and the sets' shares, which give each cause its blend."""
    ends = weights.cumsum(1)
    edges = np.unique(np.append(0, ends).round(9))
    middles = (edges[:-1] + edges[1:]) / 2
    return np.array([own.searchsorted(middles) for own in ends]), np.diff(edges)


def _held_out(
    data: TrainingData, causes: list[_Cause], log_chances: list[Floats], timeline: Timeline
) -> tuple[Floats, Floats]:
    """`Fitted.by_structure` and `Fitted.out_of_fold`."""
    count, shape = len(causes[0]), (data.study.arms, len(data.arm))
    by_structure, blended = np.empty((count, *shape)), np.empty((1 + len(causes), *shape))

    def levels(fold: int, weights: Floats) -> Floats:
        pairs, shares = _couple(weights)
        tried = [[cause[s][fold] for s in own] for cause, own in zip(causes, pairs, strict=True)]
        decoder = _decoder([[one.hazard for one in cause] for cause in tried], timeline)
        latents = np.stack([one.latents for cause in tried for one in cause], 1)
        return pooled_levels(decoder, latents, timeline, shares).transpose(1, 2, 0)

    for fold in range(data.fold_count):
        own = data.folds == fold
        blended[..., own] = levels(fold, np.array([_weigh(data, c, ~own) for c in log_chances]))
        for structure, alone in enumerate(np.eye(count)):
            by_structure[structure][:, own] = levels(fold, np.tile(alone, (len(causes), 1)))[0]
    return by_structure, blended


def _members(
    data: TrainingData, fitted: Sequence[FittedMember], shares: Floats, exact: bool
) -> Members:
    """`fitted` is cause after cause, and each cause's members have these shares."""
    network, ones = assemble(fitted, data.likelihood, exact), np.ones(len(fitted))
    return Members(network, np.resize(shares, len(fitted)), 0 * ones, ones, data.study.arms)


def _decoder(hazards: list[list[FittedHazard]], timeline: Timeline) -> TimeDecoder:
    baselines = [[hazard.refit.baseline for hazard in cause] for cause in hazards]
    return TimeDecoder.of(baselines, timeline.times, timeline.curves.shape[1])


def _rows(data: TrainingData, members: Members, hazards: list[FittedHazard], part: slice) -> Rows:
    """Each member sees a time as an interval between its own thresholds."""
    arm, x = data.arm[part], np.ascontiguousarray(data.x[:, part])
    intervals = [h.refit.baseline.intervals(arm, h.latents(x, arm)[1], part.start) for h in hazards]
    features = members.network.prior.features(x)
    return Rows(features, torch.from_numpy(arm)[None], torch.from_numpy(np.array(intervals)))


def _draw(causes: list[_Cause], weights: Floats, seed: int) -> list[list[FittedHazard]]:
    """Posterior draws from each structure in proportion to its weight, spread over the folds."""
    rng, places = np.random.default_rng([seed, 5]), (np.arange(TUNING.draws) + 0.5) / TUNING.draws
    return [
        [
            cause[structure][d % len(cause[structure])].hazard.draw(rng)
            for d, structure in enumerate(own.cumsum().searchsorted(places))
        ]
        for cause, own in zip(causes, weights, strict=True)
    ]
