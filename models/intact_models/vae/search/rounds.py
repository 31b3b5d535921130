"""Takes every structure, on every fold, through the rounds of the search."""

import numpy as np

from intact_models.arrays import Floats, Progress
from intact_models.threads import in_threads
from intact_models.vae.options import VAEOptions
from intact_models.vae.search.dictionary import build_dictionary
from intact_models.vae.search.member import FittedMember, Observed, Round, Search
from intact_models.vae.search.noise_training import Noise, learn_noise
from intact_models.vae.search.structures import MULTIPLICATIVE, Structure, structures
from intact_models.vae.training_data import TrainingData
from intact_models.vae.tuning import TUNING


def search(
    data: TrainingData, options: VAEOptions, seed: int, progress: Progress
) -> tuple[list[FittedMember], Floats]:
    """The results, by structure and then by fold, and the `Noise.variances` of their rows."""
    kinds, plan = structures(options.latents), plan_rounds(len(data.arm))
    dictionary = build_dictionary(data.x, max(kind.indices for kind in kinds), data.added)
    views = [_observed(data, fold) for fold in range(data.fold_count)]

    def start(number: int, kind: Structure) -> list[Search]:
        rngs = (np.random.default_rng([seed, 2, number, view.fold]) for view in views)
        return [Search(kind, dictionary, data.x, *own) for own in zip(views, rngs, strict=True)]

    def noise_of(results: list[FittedMember]) -> Noise:
        return Noise.of(data, learn_noise(data, results, None, options.betas[0], seed)[0])

    searches = [one for number, kind in enumerate(kinds) for one in start(number, kind)]
    results = _run(searches, plan, slice(TUNING.noise_round), progress)
    noise = noise_of(results) if data.likelihood.free_noise else Noise.even(data)
    if noise.uneven.any() and options.latents >= MULTIPLICATIVE.latent_size:
        added = start(len(kinds), MULTIPLICATIVE)
        results = _run(added, plan, slice(TUNING.noise_round), lambda done: None)
        noise = noise.or_better(noise_of(results).variances)
        searches += added
    for one in searches:
        one.variances = noise.variances[one.observed.fold]
    return _run(searches, plan, slice(TUNING.noise_round, None), progress), noise.variances


def _observed(data: TrainingData, fold: int) -> Observed:
    used, (centre, scale) = data.folds != fold, data.standards[fold]
    outcome = np.where(used, (data.outcome - centre) / scale, 0).astype(np.float32)
    weights = (data.search_weights * used).astype(np.float32)
    # Where one value holds most rows, the rest are the signal, however far out they look.
    has_outliers = bool(np.mean(outcome[used] == np.median(outcome[used])) < TUNING.heap_share)
    return Observed(fold, data.arm, outcome, weights, data.clusters, data.likelihood, has_outliers)


def plan_rounds(
    rows: int, rounds: int = TUNING.rounds, first_kept: int = TUNING.first_kept_round
) -> list[Round]:
    """On a large study the rows double every third round, and only the last rounds see all."""
    first_full = rounds - int(np.clip(TUNING.full_round_rows / rows, 4, rounds - first_kept))
    return [
        Round(
            rows=max(rows >> max(first_full + 2 - r, 0) // 3, min(rows, TUNING.first_rows)),
            robust=r >= TUNING.robust_round,
            draws=0 if r < first_full else 1 + TUNING.draws // 2 // (rounds - first_full),
        )
        for r in range(rounds)
    ]


def _run(
    searches: list[Search], plan: list[Round], part: slice, progress: Progress
) -> list[FittedMember]:
    sizes, results = [step.rows for step in plan], []
    for result in in_threads(lambda one: one.run(plan[part]), searches):
        results.append(result)
        work = sum(sizes[: part.start or 0]) + sum(sizes[part]) * len(results) / len(searches)
        progress(work / sum(sizes))
    return results
