"""One member for one way of ending: the search for f, in turns with the fit of its thresholds."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from intact_models.arrays import Floats, Integers
from intact_models.vae.likelihoods import Ordinal, Pace
from intact_models.vae.search.dictionary import Dictionary
from intact_models.vae.search.keys import CONTROL, SHARED, TREATED, pack
from intact_models.vae.search.linear import Solution
from intact_models.vae.search.member import FittedMember, Observed, Round, Search
from intact_models.vae.search.structures import PACE, Structure
from intact_models.vae.search.working import Step
from intact_models.vae.times.baseline import STRETCH, Baseline, Clock, Refit, Sample
from intact_models.vae.times.links import LINKS, ODDS
from intact_models.vae.tuning import TUNING

REFIT_ROWS = 100_000
"""The most that the thresholds are fitted to before the search has ended."""
CENTRING_ROWS = 1024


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
    pace: FittedMember
    """Of the log of the pace at which a patient passes the thresholds. Its mean is 0."""
    refit: Refit

    def latents(self, x: Floats, arm: Integers) -> Floats:
        """(f, log pace) × rows."""
        return np.array([_evaluate(part, x, arm) for part in (self.member, self.pace)])

    def draw(self, rng: Generator) -> "FittedHazard":
        member, pace = (
            part._replace(solution=part.draws[rng.integers(len(part.draws))])
            for part in (self.member, self.pace)
        )
        return FittedHazard(member, pace, self.refit._replace(baseline=self.refit.draw(rng)))


def search_hazard(
    structure: Structure, cohort: Cohort, clock: Clock, plan: Sequence[Round], rng: Generator
) -> FittedHazard:
    """All else stands still in the rounds that are kept, so that their solutions agree."""
    dictionary, x, arm, weights, clusters, fold = cohort
    baseline, likelihood = Baseline.start(clock, ODDS), Ordinal()
    observed = Observed(fold, arm, baseline.intervals(arm), weights, clusters, likelihood)
    search = Search(structure, dictionary, x, observed, rng)
    pace, log_pace = None, np.zeros(len(arm), np.float32)

    def sample(member: FittedMember, rows: int) -> Sample:
        own, seen = arm[:rows], search.observed.outcome[:rows]
        f = _evaluate(member, x, own)
        dispersion = (
            likelihood.working(seen, f, weights[:rows], Step(own, f))
            .tempered(own, clusters)
            .dispersion
        )
        return Sample(own, weights[:rows] / dispersion, f, log_pace[:rows])

    first_kept = next(number for number, step in enumerate(plan) if step.draws)
    pauses = np.unique((first_kept * np.array(TUNING.refits)).round().astype(int)).tolist()
    for start, stop in pairwise([0, *pauses]):
        rows = sample(search.run(plan[start:stop]), min(plan[stop].rows, REFIT_ROWS))
        if stop == pauses[TUNING.link_refit]:
            baseline = _choose_link(clock, rows, rng)
            search.stretch(float(np.exp(baseline.parameters[0, STRETCH])))
        else:
            if structure.paced and stop > pauses[TUNING.link_refit]:
                pace = _search_pace(cohort, baseline, rows, rng)
                log_pace = _evaluate(pace, x, arm)
            baseline = baseline.refit(rows._replace(log_pace=log_pace[: len(rows.f)]), 2).baseline
        search.observed = observed._replace(outcome=baseline.intervals(arm, log_pace))
    member = search.run(plan[first_kept:])
    even = Solution(pack(np.array([SHARED]), 0), np.zeros(1))
    pace = pace or member._replace(structure=PACE, solution=even, draws=[even], index_ranges=[])
    return FittedHazard(member, pace, baseline.refit(sample(member, len(arm)), 2))


def _evaluate(member: FittedMember, x: Floats, arm: Integers) -> Floats:
    return member.solution.evaluate(member.dictionary, x, member.structure.indices, arm).fitted


def _search_pace(cohort: Cohort, baseline: Baseline, rows: Sample, rng: Generator) -> FittedMember:
    """Each arm's mean is taken out, since the thresholds' slopes hold that, under their prior."""
    arm, anchors = rows.arm, baseline.anchors[rows.arm].astype(np.float32)
    intervals = np.column_stack([baseline.intervals(arm), anchors + rows.f])
    intervals[:, 0] -= anchors
    observed = Observed(
        cohort.fold, arm, intervals, cohort.weights[: len(arm)], cohort.clusters, Pace()
    )
    search = Search(PACE, cohort.dictionary, cohort.x, observed, rng)
    count, first_kept = TUNING.pace_rounds
    found = search.run([Round(len(arm), False, 2 * (r >= first_kept)) for r in range(count)])

    def centred(solution: Solution) -> Solution:
        some, constants = arm[:CENTRING_ROWS], pack(np.array([CONTROL, TREATED]), 0)
        values = _evaluate(found._replace(solution=solution), cohort.x, some)
        means = np.bincount(some, values, 2) / np.bincount(some, minlength=2).clip(1)
        return Solution(
            np.append(solution.keys, constants), np.append(solution.coefficients, -means)
        )

    return found._replace(solution=centred(found.solution), draws=list(map(centred, found.draws)))


def _choose_link(clock: Clock, rows: Sample, rng: Generator) -> Baseline:
    """Drawn by its posterior chance, so that the members together average over the links."""
    refits = [Baseline.start(clock, link).refit(rows, 4, stretch=True) for link in LINKS]
    evidence = np.array([refit.log_evidence for refit in refits]) + np.log(TUNING.link_chances)
    return refits[int(np.nanargmax(evidence + rng.gumbel(size=len(LINKS))))].baseline
