"""The search for one structure on one fold's rows.

Each round linearises the outcome around the current solution, proposes candidates, samples which
are in, and takes a Gauss-Newton step to their conditional mean.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from intact_models.arrays import Floats, Integers
from intact_models.vae.likelihoods import Likelihood, LogLink
from intact_models.vae.search import sparsity
from intact_models.vae.search.dictionary import Dictionary
from intact_models.vae.search.gibbs import sample_levels
from intact_models.vae.search.keys import CONTRAST, INDEX, SHARED, pack, unpack
from intact_models.vae.search.linear import Evaluated, Posterior, Solution, linearise, whiten
from intact_models.vae.search.proposals import Proposer
from intact_models.vae.search.structures import Structure
from intact_models.vae.search.working import MIN_NOISE, Step, Working
from intact_models.vae.tuning import TUNING

START_ROWS, NOISE_ROWS = 16_000, 20_000


class Observed(NamedTuple):
    """One member's view of the study. A row that it must not see has weight 0 and outcome 0."""

    fold: int
    """The one that it is trained without."""
    arm: Integers
    outcome: Floats
    """Standardised by this member's own rows. For a time, its interval."""
    weights: Floats
    clusters: Integers | None
    likelihood: Likelihood
    has_outliers: bool = True
    """Whether a row far from the rest may be taken for an outlier."""


class Round(NamedTuple):
    rows: int
    """It sees this many, from the first."""
    robust: bool
    draws: int
    """With any, the round also counts towards the mean."""


class FittedMember(NamedTuple):
    """What a search has found."""

    structure: Structure
    dictionary: Dictionary
    fold: int
    solution: Solution
    draws: list[Solution]
    index_ranges: list[tuple[float, float]]
    slopes: Floats
    """The outcome's typical slope in each index."""
    noise: float
    weights: Floats
    """Of the first rows, with outliers discounted."""
    link: LogLink | None


class Search:
    def __init__(
        self,
        structure: Structure,
        dictionary: Dictionary,
        x: Floats,
        observed: Observed,
        rng: Generator,
    ) -> None:
        self.link = None
        if structure.multiplies:
            self.link = LogLink.of(observed.outcome[observed.weights > 0])
        self.likelihood = self.link or observed.likelihood
        self.structure, self.dictionary, self.x, self.observed = structure, dictionary, x, observed
        self.rng, self.rates = rng, structure.rates()
        self.proposer = Proposer(dictionary, self.rates, rng)
        self.variances = np.broadcast_to(np.float32(1), len(observed.arm))
        """Each row's noise variance, up to a factor, once the network has learned it."""
        self.parameters = 0.0
        self._cautious = TUNING.cautious_rounds
        """Rounds left of short steps: at the start, and after a step that failed."""
        self._start()
        self._posterior = Posterior(self.solution.coefficients, 1e-3 * np.eye(len(self.levels)), 0)

    def _start(self) -> None:
        """Begin with constants, and each index as a ridge regression on a straight curve."""
        observed, first, columns = self.observed, self.dictionary.first, len(self.x)
        fixed = np.array([SHARED, CONTRAST, *range(INDEX, len(self.rates))])
        keys = [pack(fixed, 0)]
        coefficients = [np.zeros(len(fixed))]
        coefficients[0][0], residuals = self.likelihood.start(observed.outcome, observed.weights)
        rows = min(len(observed.arm), START_ROWS)
        x, side = self.x[:, :rows].clip(-4, 4), observed.arm[:rows] - 0.5
        residuals, weights = residuals[:rows], observed.weights[:rows]
        for j in range(self.structure.indices):
            slopes, rest = _ridge(x, side, residuals, weights)
            channel = CONTRAST if j or self.structure.index_is_effect else SHARED
            if channel == CONTRAST:
                slopes, _ = _ridge(x * side, side, rest, weights)
                weights = weights * self.rng.exponential(size=rows)  # the next index differs
            kept = np.argsort(-np.abs(slopes))[: TUNING.start_terms // (2 + self.structure.indices)]
            spread = (slopes[kept] @ x[kept]).std()
            link = pack(channel, first[[columns + j]])
            keys += [pack(INDEX + j, first[kept]), link]
            coefficients += [slopes[kept] / spread, np.array([spread])]
        self.solution = Solution(np.concatenate(keys), np.concatenate(coefficients))
        self.levels = np.where(np.arange(len(self.solution.keys)) < len(fixed), sparsity.LEVELS, 4)

    def run(self, rounds: Sequence[Round]) -> FittedMember:
        """Go on from the current solution. Nothing of a study's size is kept afterwards."""
        fit, means, draws = self._evaluate(self.solution, rounds[0].rows), [], []
        for rows, robust, count in rounds:
            if len(fit.fitted) != rows:
                fit = self._evaluate(self.solution, rows)
            before = fit
            fit, mean = self._step(fit, self._working(fit, robust))
            self._cautious = TUNING.cautious_rounds if fit is before else max(self._cautious - 1, 0)
            means += [mean] if count else []
            keys = self.solution.keys
            draws += [Solution(keys, self._posterior.draw(self.rng)) for _ in range(count)]
        working = self._working(fit, robust=True)
        weights = (self.observed.weights[:rows] * working.trust)[:NOISE_ROWS].copy()
        residuals = working.residuals
        if self.link:
            residuals = self.observed.outcome[:rows] - self.link.curve(fit.fitted)
        noise = np.sqrt(np.average(residuals[: len(weights)] ** 2, weights=weights))
        return FittedMember(
            self.structure,
            self.dictionary,
            self.observed.fold,
            self._average(means, fit, working),
            draws,
            [(index.min(), index.max()) for index in fit.indices],
            np.sqrt(np.mean(fit.gains[INDEX:] ** 2, 1)),
            float(noise) + MIN_NOISE,
            weights,
            self.link,
        )

    def stretch(self, factor: float) -> None:
        """Multiply f, as a change of its link asks for."""
        keys, coefficients = self.solution.keys, self.solution.coefficients
        self.solution = Solution(keys, coefficients * np.where(unpack(keys)[0] < INDEX, factor, 1))

    def _step(self, fit: Evaluated, working: Working) -> tuple[Evaluated, Solution]:
        """The next fit, and the mean of the solutions that the sampler passed on its way."""
        variances = _slab_variances(float(working.precision.sum()))
        keys, levels, current, usage = self._pool(fit, working)
        system = linearise(self.dictionary, self.x, Solution(keys, current), fit, working)
        traits = sparsity.describe(self.dictionary, self.rates, keys)
        mean = system.units * sample_levels(
            system.gram.copy(),
            system.score.copy(),
            levels,
            variances,
            traits,
            usage,
            TUNING.sweeps,
            self.rng,
        )

        passed, active = Solution(keys[mean != 0], mean[mean != 0]), np.flatnonzero(levels)
        keys, levels, system = keys[active], levels[active], system.select(active)
        allowed = self._allowed(fit, working, *TUNING.step_slack)
        for attempt in range(TUNING.attempts):
            posterior = system.posterior(variances[levels])
            moved = self._evaluate(Solution(keys, posterior.mean), len(fit.fitted))
            if self._loss(moved, working) <= allowed:
                self.solution, self.levels, self._posterior = moved.solution, levels, posterior
                self.parameters = posterior.parameters
                return moved, self.solution if attempt else passed
            if attempt < TUNING.attempts - 1:
                # The step went beyond its linearisation: make another.
                there = self._moved(working, moved)
                system = linearise(self.dictionary, self.x, moved.solution, moved, there)
        return fit, self.solution

    def _average(self, means: list[Solution], fit: Evaluated, working: Working) -> Solution:
        """Of all the rounds; or of the later ones only, if the indices drifted meanwhile."""
        allowed = self._allowed(fit, working, *TUNING.average_slack)
        while means:
            average = Solution.average(means)
            if self._loss(self._evaluate(average, len(fit.fitted)), working) <= allowed:
                return average
            means = means[(len(means) + 1) // 2 :]
        return self.solution

    def _working(self, fit: Evaluated, robust: bool, fresh: bool = False) -> Working:
        """With `fresh`, it takes nothing from the search's state."""
        seen, rows = self.observed, len(fit.fitted)
        step = Step(seen.arm[:rows], self.variances[:rows])
        if not fresh:
            robust &= seen.has_outliers
            step = Step(step.arm, step.variances, self.parameters, robust, self._cautious > 0)
        found = self.likelihood.working(seen.outcome[:rows], fit.fitted, seen.weights[:rows], step)
        return found.tempered(step.arm, seen.clusters)

    def _moved(self, working: Working, fit: Evaluated) -> Working:
        """The same noise, around another fit."""
        if not working.exact:
            return self._working(fit, robust=False, fresh=True)
        return working._replace(residuals=self.observed.outcome[: len(fit.fitted)] - fit.fitted)

    def _evaluate(self, solution: Solution, rows: int) -> Evaluated:
        arm = self.observed.arm[:rows]
        return solution.evaluate(self.dictionary, self.x, self.structure.indices, arm)

    def _loss(self, fit: Evaluated, working: Working) -> float:
        """The deviance, and a prior against effects that vary far more than the outcome does."""
        seen, rows = self.observed, len(fit.fitted)
        loss = self.likelihood.deviance(
            seen.outcome[:rows], fit.fitted, seen.weights[:rows], working
        )
        return loss + TUNING.effect_penalty * (fit.effect_variance / self.likelihood.noise**2)

    def _allowed(self, fit: Evaluated, working: Working, slack: float, by_size: float) -> float:
        return float(self._loss(fit, working) + slack + by_size * np.sqrt(self.parameters))

    def _pool(
        self, fit: Evaluated, working: Working
    ) -> tuple[Integers, Integers, Floats, sparsity.Usage]:
        """The keys, levels and coefficients of the terms in use and of new candidates."""
        held = self.solution.keys
        traits = sparsity.describe(self.dictionary, self.rates, held)
        usage = sparsity.count_usage(traits, self.levels, len(self.rates), self.dictionary.familiar)
        keys = self.proposer.propose(held, usage, self.x, *whiten(fit, working))
        keys = np.union1d(held, keys[: max(TUNING.max_terms - len(held), 20)])
        places = keys.searchsorted(held)
        levels, coefficients = np.zeros(len(keys), np.int64), np.zeros(len(keys))
        levels[places], coefficients[places] = self.levels, self.solution.coefficients
        return keys, levels, coefficients, usage


def _ridge(x: Floats, side: Floats, outcome: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The slopes in `x`, beside a mean for each arm, and the residuals."""
    design = np.vstack([x, side, np.ones(len(side))])
    ridge = np.dot(TUNING.start_ridge, (1, len(x)))
    gram = (design * weights) @ design.T + ridge * np.eye(len(design))
    slopes = np.linalg.solve(gram, design @ (weights * outcome))
    return slopes[:-2] + 1e-9, outcome - slopes @ design


def _slab_variances(information: float) -> Floats:
    """By level: out; from what the data can barely see up to twice the outcome's size; fixed."""
    (errors, at_most), (largest, fixed) = TUNING.faintest, TUNING.slab_sizes
    faintest = min(errors / np.sqrt(information), at_most)
    steps = np.arange(sparsity.LEVELS - 1) / (sparsity.LEVELS - 2)
    return np.asarray(np.square([0, *faintest * (largest / faintest) ** steps, fixed]))
