"""One class for each family of outcomes: its density for the ELBO, its working response for the
search, and the scale of its intervals. Outcomes are standardised, and `f` is a decoder's value.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from intact_models.arrays import Floats, Integers
from intact_models.vae.search.working import Step, Working, dispersion, outlier_weights
from intact_models.vae.times.links import ODDS, interval_terms, pace_terms
from intact_models.vae.tuning import TUNING

LogNoise = Callable[[], Tensor]
"""Gives log g, which is computed only for a family that has it."""


class Likelihood(ABC):
    free_noise: ClassVar[bool]
    """Whether the noise has a scale of its own. Then it is learned, and rows are weighted by it."""
    noise: ClassVar[float]
    """The deviation on the scale of f beside which effects are judged."""

    @abstractmethod
    def log_density(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> Tensor: ...

    @abstractmethod
    def mean(self, f: Tensor) -> Tensor: ...

    @abstractmethod
    def variance(self, mean: Tensor, average: Callable[[], Tensor]) -> Tensor:
        """The outcome's, from its mean or else from the `average` of g² and of f's spread."""

    @abstractmethod
    def linearised(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> tuple[Tensor, Tensor]:
        """The residual and the noise's variance on the scale of f, for the encoder."""

    @abstractmethod
    def outcomes(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """A few outcomes, and their weights, that stand for this distribution."""

    def standard(self, outcome: Floats, whole_range: float) -> tuple[float, float]:
        """The centre and the scale by which to standardise these outcomes."""
        return 0.0, 1.0

    @abstractmethod
    def start(self, y: Floats, weights: Floats) -> tuple[float, Floats]:
        """A constant to start the search from, and the residuals there on the scale of f."""

    @abstractmethod
    def working(self, y: Floats, f: Floats, weights: Floats, step: Step) -> Working:
        """The likelihood as weighted least squares around f."""

    @abstractmethod
    def deviance(self, y: Floats, f: Floats, weights: Floats, working: Working) -> float:
        """Twice the negative log-likelihood, with the weights held at those of `working`."""

    def link(self, levels: Floats) -> Floats:
        """To the scale on which a level's interval is symmetric."""
        return levels

    def unlink(self, values: Floats) -> Floats:
        return values

    def slopes(self, levels: Floats) -> Floats | float:
        """Those of `unlink`."""
        return 1.0

    @abstractmethod
    def typical_noise(self, errors: Floats) -> float:
        """The noise's deviation on that scale, from the sizes of held-out errors."""

    @abstractmethod
    def noise_variances(self, levels: Floats, residuals: Floats, arm: Integers) -> Floats:
        """Of one row in each arm, at these levels, in the outcome's units."""


class Normal(Likelihood):
    free_noise, noise = True, 1.0

    def log_density(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> Tensor:
        log_g = log_noise()
        return -0.5 * (((y - f) * (-log_g).exp()).square() + math.log(2 * math.pi)) - log_g

    def mean(self, f: Tensor) -> Tensor:
        return f

    def variance(self, mean: Tensor, average: Callable[[], Tensor]) -> Tensor:
        return average()

    def linearised(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> tuple[Tensor, Tensor]:
        return y - f, (2 * log_noise()).exp()

    def outcomes(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        points, weights = torch.tensor([[1, -1, 0], [1 / 6, 1 / 6, 2 / 3]])[..., None, None]
        return mean + (3 * variance).sqrt() * points, weights  # Gauss-Hermite's rule

    def standard(self, outcome: Floats, whole_range: float) -> tuple[float, float]:
        width, (low, high) = np.ptp(outcome) or whole_range, np.quantile(outcome, (0.02, 0.98))
        if low < high:  # one mistyped outcome should not set the scale
            outcome, width = outcome.clip(2 * low - high, 2 * high - low), high - low
        return float(outcome.mean()), float(width * ((outcome / width).std() or 1))

    def start(self, y: Floats, weights: Floats) -> tuple[float, Floats]:
        return 0.0, y.clip(-3, 3)

    def working(self, y: Floats, f: Floats, weights: Floats, step: Step) -> Working:
        used, trust = weights > 0, np.ones(len(y), np.float32)
        residuals, relative = (y - f) * used, step.variances
        if step.robust:
            trust[used] = outlier_weights((residuals / np.sqrt(relative))[used], step.arm[used])
        precision = weights * trust / relative
        scale = dispersion(precision * residuals, precision, used, step.parameters)
        return Working(residuals, precision, scale, trust, exact=True)

    def deviance(self, y: Floats, f: Floats, weights: Floats, working: Working) -> float:
        return float(working.precision @ (y - f) ** 2)

    def typical_noise(self, errors: Floats) -> float:
        return 1.25 * float(np.minimum(errors, np.quantile(errors, 0.98)).mean())  # √(π/2)

    def noise_variances(self, levels: Floats, residuals: Floats, arm: Integers) -> Floats:
        variances: Floats = np.bincount(arm, residuals**2) / np.bincount(arm)
        return variances + 1e-18 * float(levels.var() + variances.sum())


@dataclass(frozen=True)
class LogLink(Normal):
    """For costs and counts, which causes change by a factor. Only the search differs.

    A standardised outcome is `size * (ratio - 1)`, and the ratio's mean is exp(f).
    """

    size: float
    """How far the mean lies above the outcome's floor. Negative where it lies below a ceiling."""
    reach: float
    """An f just past the most extreme outcomes. Beyond it the mean goes on straight."""

    @classmethod
    def of(cls, outcome: Floats) -> Self:
        """The outcome's bound is at its short tail, so neither its offset nor its sign matters."""
        tails = TUNING.link_tail, 1 - TUNING.link_tail
        near, far = sorted(np.quantile(outcome, tails).tolist(), key=abs)
        size = float(np.copysign(max(abs(near), 0.05), far))
        return cls(size, float(np.log1p(far / size)) + TUNING.curve_margin)

    def curve(self, f: Floats) -> Floats:
        bent = np.minimum(f, self.reach)
        return np.asarray(self.size * (np.exp(bent) * (1 + f - bent) - 1))

    def working(self, y: Floats, f: Floats, weights: Floats, step: Step) -> Working:
        """A large outcome gets a greater curvature, or it would win a term of its own."""
        (seen, expected), used = self._parts(y, f), weights > 0
        slopes = seen - expected
        curvature = expected + (TUNING.variance_power - 1) * slopes.clip(0)
        scale = dispersion(weights * slopes, weights * expected, used, step.parameters)
        return Working(slopes / curvature * used, weights * curvature, scale)

    def deviance(self, y: Floats, f: Floats, weights: Floats, working: Working) -> float:
        (seen, expected), power = self._parts(y, f.astype(float)), TUNING.variance_power
        return float(
            weights @ (2 * (seen / (power - 1) + expected / (2 - power))) / working.dispersion
        )

    def _parts(self, y: Floats, f: Floats) -> tuple[Floats, Floats]:
        ratio, f, power = np.maximum(1 + y / self.size, 0), f.clip(-12, 12), TUNING.variance_power
        return ratio * np.exp((1 - power) * f), np.exp((2 - power) * f)


class Bernoulli(Likelihood):
    free_noise, noise = False, TUNING.logistic_noise

    def log_density(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> Tensor:
        return torch.nn.functional.logsigmoid((2 * y - 1) * f)

    def mean(self, f: Tensor) -> Tensor:
        return f.sigmoid()

    def variance(self, mean: Tensor, average: Callable[[], Tensor]) -> Tensor:
        return mean * (1 - mean)

    def linearised(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> tuple[Tensor, Tensor]:
        noise = 1 / (f.sigmoid() * (-f).sigmoid() + 1e-4)
        return (y - f.sigmoid()) * noise, noise

    def outcomes(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        return torch.stack([0 * mean, 0 * mean + 1]), torch.stack([1 - mean, mean])

    def start(self, y: Floats, weights: Floats) -> tuple[float, Floats]:
        share = np.average(y, weights=weights).clip(1e-3, 1 - 1e-3)
        return np.log(share / (1 - share)), (y - share) / (share * (1 - share))

    def working(self, y: Floats, f: Floats, weights: Floats, step: Step) -> Working:
        """A cautious step moves no logit by over 2: Newton's overshoots on rare events."""
        risk = expit(f)
        information = np.maximum(risk * (1 - risk), 1e-4 + step.cautious * abs(y - risk) / 2)
        scale = weights @ weights / weights.sum()
        return Working((y - risk) / information, weights * information, scale)

    def deviance(self, y: Floats, f: Floats, weights: Floats, working: Working) -> float:
        return 2 * float(weights @ (np.logaddexp(0, f) - y * f))

    def link(self, levels: Floats) -> Floats:
        return np.asarray(logit(levels.clip(1e-6, 1 - 1e-6)))

    def unlink(self, values: Floats) -> Floats:
        return np.asarray(expit(values))

    def slopes(self, levels: Floats) -> Floats:
        return levels * (1 - levels)

    def typical_noise(self, errors: Floats) -> float:
        return self.noise

    def noise_variances(self, levels: Floats, residuals: Floats, arm: Integers) -> Floats:
        return self.slopes(levels).clip(0.01)


class Ordinal(Bernoulli):
    """For a time: a row is an interval between thresholds, as (low, width, link).

    The network gives f itself, which the thresholds turn into risks. Those have a Bernoulli's
    intervals.
    """

    terms: Callable[[Floats, Floats], Floats] = staticmethod(interval_terms)

    def log_density(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> Tensor:
        log_chance, score, _ = self._terms(y, f)
        return torch.addcmul(log_chance, score, f - f.detach())  # the product carries the slope

    def mean(self, f: Tensor) -> Tensor:
        return f

    def variance(self, mean: Tensor, average: Callable[[], Tensor]) -> Tensor:
        return torch.full_like(mean, self.noise**2)

    def linearised(self, y: Tensor, f: Tensor, log_noise: LogNoise) -> tuple[Tensor, Tensor]:
        _, score, information = self._terms(y, f)
        noise = 1 / information.clamp(min=1e-4)
        return score * noise, noise

    def outcomes(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """Times that were seen exactly."""
        places, weights = Normal().outcomes(-mean, variance)
        return torch.stack([places, 0 * places + 0.01, 0 * places + ODDS], -1), weights

    def start(self, y: Floats, weights: Floats) -> tuple[float, Floats]:
        _, score, information = self.terms(y, np.zeros(len(y), np.float32))
        return 0.0, score / max(np.average(information, weights=weights), 1e-4)

    def working(self, y: Floats, f: Floats, weights: Floats, step: Step) -> Working:
        """Rows in the tails have little curvature, and would otherwise throw a step far."""
        _, score, information = self.terms(y, f)
        least = 1e-4 + abs(score) / (2 if step.cautious else TUNING.longest_step)
        information, scale = np.maximum(information, least), weights @ weights / weights.sum()
        return Working(score / information, weights * information, scale)

    def deviance(self, y: Floats, f: Floats, weights: Floats, working: Working) -> float:
        return -2 * float(weights @ self.terms(y, f)[0].astype(float))

    @staticmethod
    def _terms(y: Tensor, f: Tensor) -> Tensor:
        intervals, values = y.expand(*f.shape, 3).reshape(-1, 3), f.detach().reshape(-1)
        terms = interval_terms(intervals.contiguous().numpy(), values.contiguous().numpy())
        return torch.from_numpy(terms).view(3, *f.shape)


class Pace(Ordinal):
    """For the search of how fast a patient passes the thresholds, which tells early from late."""

    terms = staticmethod(pace_terms)


LIKELIHOODS: dict[str, Likelihood] = {
    "continuous": Normal(),
    "binary": Bernoulli(),
    "time_to_event": Ordinal(),
}
"""By the type of the outcome."""
