"""One member for one way of ending: the search for f, in turns with the fit of its thresholds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from intact_models.arrays import Floats, Integers
from intact_models.vae.likelihoods import Ordinal
from intact_models.vae.search.dictionary import Dictionary
from intact_models.vae.search.member import FittedMember, Observed, Round, Search
from intact_models.vae.search.structures import Structure
from intact_models.vae.search.working import Step
from intact_models.vae.times.baseline import STRETCH, Baseline, Clock, Refit, Sample
from intact_models.vae.times.links import LINKS, ODDS
from intact_models.vae.tuning import TUNING

REFIT_ROWS = 100_000
"""The most that the thresholds are fitted to before the search has ended."""


class Cohort(NamedTuple):
    """The rows that a member is given. One that it must not see has weight 0."""

    dictionary: Dictionary
    x: Floats
    arm: Integers
    weights: Floats
    clusters: Integers | None
    fold: int = 0


class FittedHazard(NamedTuple):
    member: FittedMember
    refit: Refit


def search_hazard(
    structure: Structure, cohort: Cohort, clock: Clock, plan: Sequence[Round], rng: Generator
) -> FittedHazard:
    """The thresholds stand still in the rounds that are kept, so that their solutions agree."""
    dictionary, x, arm, weights, clusters, fold = cohort
    baseline, likelihood = Baseline.start(clock, ODDS), Ordinal()
    observed = Observed(fold, arm, baseline.intervals(arm), weights, clusters, likelihood)
    search = Search(structure, dictionary, x, observed, rng)

    def sample(member: FittedMember, rows: int) -> Sample:
        own, seen = arm[:rows], search.observed.outcome[:rows]
        f = member.solution.evaluate(dictionary, x, structure.indices, own).fitted
        working = likelihood.working(seen, f, weights[:rows], Step(own, f))
        return Sample(own, weights[:rows] / working.tempered(own, clusters).dispersion, f)

    first_kept = next(number for number, step in enumerate(plan) if step.draws)
    pauses = np.unique((first_kept * np.array(TUNING.refits)).round().astype(int)).tolist()
    for start, stop in pairwise([0, *pauses]):
        rows = sample(search.run(plan[start:stop]), min(plan[stop].rows, REFIT_ROWS))
        if stop == pauses[TUNING.link_refit]:
            baseline = _choose_link(clock, rows, rng)
            search.stretch(float(np.exp(baseline.parameters[0, STRETCH])))
        else:
            baseline = baseline.refit(rows, 2).baseline
        search.observed = observed._replace(outcome=baseline.intervals(arm))
    member = search.run(plan[first_kept:])
    return FittedHazard(member, baseline.refit(sample(member, len(arm)), 2))


def _choose_link(clock: Clock, rows: Sample, rng: Generator) -> Baseline:
    """Drawn by its posterior chance, so that the members together average over the links."""
    refits = [Baseline.start(clock, link).refit(rows, 4, stretch=True) for link in LINKS]
    evidence = np.array([refit.log_evidence for refit in refits]) + np.log(TUNING.link_chances)
    return refits[int(np.nanargmax(evidence + rng.gumbel(size=len(LINKS))))].baseline
