"""The models behind a correction: of being observed, and of what would have been seen.

Each is one short run of the VAE's search for terms, given the covariates and the arm. Their errors
matter only through their product, so a large study lends them a sample of its rows.
"""

import numpy as np
from scipy.special import expit

from intact_models.arrays import Floats, Integers, Mask
from intact_models.data.study import Study
from intact_models.vae.likelihoods import LIKELIHOODS, Bernoulli, Likelihood
from intact_models.vae.model.design import Design
from intact_models.vae.search.dictionary import build_dictionary
from intact_models.vae.search.member import FittedMember, Observed, Search
from intact_models.vae.search.rounds import plan_rounds
from intact_models.vae.search.structures import ADDITIVE
from intact_models.vae.times.baseline import Baseline, Clock
from intact_models.vae.times.hazard_search import Cohort, search_hazard

MAX_ROWS = 100_000
ROUNDS, FIRST_KEPT = 16, 9


class Nuisance:
    """Every answer is for each of the study's rows, in its own arm."""

    def __init__(self, study: Study, seed: int) -> None:
        self._study, self._seed = study, seed
        self._x = Design.build(study).columns(study.covariates)
        self._order = np.random.default_rng([seed, MAX_ROWS]).permutation(study.rows)
        self._dictionary = build_dictionary(self._x.take(self._order[:MAX_ROWS], 1), 1)

    def chance_of_an_outcome(self) -> Floats:
        observed = ~np.isnan(self._study.outcome)
        return np.asarray(expit(self._regress(1.0 * observed, np.ones_like(observed), Bernoulli())))

    def expected_outcome(self) -> Floats:
        y, observed = self._study.outcome, ~np.isnan(self._study.outcome)
        likelihood = LIKELIHOODS[self._study.question.outcome.type]
        centre, scale = likelihood.standard(y[observed], float(np.ptp(y[observed])))
        f = self._regress(np.where(observed, y - centre, 0) / scale, observed, likelihood)
        return likelihood.unlink(centre + scale * f).clip(np.nanmin(y), np.nanmax(y))

    def hazard(self, ending: int) -> tuple[Baseline, Floats, Floats]:
        """For one way in which times end: the thresholds, and each row's f and lower threshold."""
        study, order, observed = self._study, self._order, ~np.isnan(self._study.outcome)
        assert study.status is not None
        assert study.question.outcome.horizon is not None
        time, weights = np.nan_to_num(study.outcome[order]), (study.weights * observed)[order]
        clock = Clock.of(time, study.status[order], weights, ending, study.question.outcome.horizon)
        cohort, rng = self._cohort(observed), np.random.default_rng([self._seed, 7, ending])
        plan = plan_rounds(len(cohort.arm), ROUNDS, FIRST_KEPT)
        member, _, refit = search_hazard(ADDITIVE, cohort, clock, plan, rng)
        lows = np.empty(study.rows)
        lows[order] = refit.baseline.intervals(study.treatment[order])[:, 0]
        return refit.baseline, self._f(member), lows

    def _regress(self, y: Floats, used: Mask, likelihood: Likelihood) -> Floats:
        dictionary, x, arm, weights, clusters, _ = self._cohort(used)
        outcome = y[self._rows].astype(np.float32)
        observed = Observed(0, arm, outcome, weights, clusters, likelihood)
        search = Search(ADDITIVE, dictionary, x, observed, np.random.default_rng([self._seed, 6]))
        return self._f(search.run(plan_rounds(len(arm), ROUNDS, FIRST_KEPT)))

    @property
    def _rows(self) -> Integers:
        return self._order[:MAX_ROWS]

    def _cohort(self, used: Mask) -> Cohort:
        study, rows = self._study, self._rows
        weights = (study.weights * used)[rows].astype(np.float32)
        clusters = None if study.clusters is None else study.clusters[rows]
        x = self._x.take(rows, 1)
        return Cohort(self._dictionary, x, study.treatment[rows], weights, clusters)

    def _f(self, member: FittedMember) -> Floats:
        found = member.solution.evaluate(self._dictionary, self._x, 0, self._study.treatment)
        return found.fitted.astype(float)
