"""The model: a prior p(z|x), a decoder p(y|z,t), an encoder q(z|x,y,t), and the β-ELBO.

Every tensor starts with an axis of members, which share nothing, so that one step trains them
all. Rows come last: features are members × columns × rows, a latent's distribution is
members × latents × rows, and its values are members × latents × nodes × rows.
"""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from intact_models.arrays import Floats
from intact_models.vae.likelihoods import Likelihood


class Gaussian(NamedTuple):
    mean: Tensor
    log_deviation: Tensor

    def at(self, nodes: Tensor) -> Tensor:
        """The latent at standard normal points."""
        return self.mean[:, :, None] + self.log_deviation.exp()[:, :, None] * nodes

    def divergence(self, other: "Gaussian") -> Tensor:
        """KL(self ‖ other), members × rows."""
        log_ratio = self.log_deviation - other.log_deviation
        gap = (self.mean - other.mean) * (-other.log_deviation).exp()
        return (0.5 * (gap**2 + (2 * log_ratio).exp() - 1) - log_ratio).sum(1)


class Nodes(NamedTuple):
    """Points that stand for a standard normal."""

    points: Tensor
    """Latents × nodes × 1, or any shape that broadcasts likewise."""
    weights: Tensor
    """Nodes × 1."""

    @classmethod
    def fixed(cls, latent_size: int) -> "Nodes":
        """Exact for cubics. Up to three latents, each has the three-point Gauss-Hermite rule."""
        radius = max(3, latent_size)
        axes = math.sqrt(radius) * torch.eye(latent_size)
        points, weights = [axes, -axes], [1 / (2 * radius)] * (2 * latent_size)
        if latent_size < radius:
            points.append(torch.zeros(latent_size, 1))
            weights.append(1 - latent_size / radius)
        return cls(torch.cat(points, 1)[..., None], torch.tensor(weights)[:, None])

    def marginal(self) -> "Nodes":
        """The fewest nodes that give any one latent the same rule."""
        points, places = torch.unique(self.points[0, :, 0], return_inverse=True)
        return Nodes(
            points[None, :, None], torch.zeros(len(points), 1).index_add(0, places, self.weights)
        )

    def mean(self, values: Tensor) -> Tensor:
        return (values * self.weights).sum(-2)


class Rows(NamedTuple):
    features: Tensor
    arm: Tensor
    """Members × rows, or 1 × rows. So is the outcome, with a last axis if it is an interval."""
    outcome: Tensor

    def select(self, picks: Tensor) -> "Rows":
        """Each member's own choice of rows."""
        arm = self.arm.take_along_dim(picks, 1)
        outcome = self.outcome.take_along_dim(
            picks[..., None] if self.outcome.ndim > 2 else picks, 1
        )
        return Rows(self.features.take_along_dim(picks[:, None], 2), arm, outcome)


class Part(nn.Module):
    def penalty(self) -> Tensor | float:
        """The negative log prior of the weights, summed over members."""
        return 0.0


class Prior(Part, ABC):
    @abstractmethod
    def features(self, x: Floats) -> Tensor:
        """What can be computed from design columns before training."""

    @abstractmethod
    def forward(self, features: Tensor, arm: Tensor) -> Gaussian:
        """h(x) and k(x). The arm is ignored unless the prior is the treatment-dependent kind."""

    sees_treatment = False


class Decoder(Part, ABC):
    @abstractmethod
    def forward(self, z: Tensor, arm: Tensor) -> Tensor:
        """f_t(z), members × nodes × rows: the outcome's mean, or its logit."""

    @abstractmethod
    def log_noise(self, z: Tensor, arm: Tensor) -> Tensor:
        """log g_t(z), in the same shape."""

    def follow(self, prior: Prior, nodes: Nodes) -> None:
        """Called between gradient steps, for a decoder that is written relative to the prior."""


class Encoder(Part, ABC):
    @abstractmethod
    def forward(self, rows: Rows, prior: Gaussian, network: "Network") -> Gaussian: ...


class ElboParts(NamedTuple):
    """Each is members × rows."""

    reconstruction: Tensor
    divergence: Tensor
    z: Tensor


class Network(nn.Module):
    beta: Tensor

    def __init__(
        self, prior: Prior, decoder: Decoder, encoder: Encoder, nodes: Nodes, likelihood: Likelihood
    ) -> None:
        super().__init__()
        self.prior, self.decoder, self.encoder = prior, decoder, encoder
        self.nodes, self.likelihood, self.beta = nodes, likelihood, torch.ones(())

    def penalty(self) -> Tensor | float:
        return self.prior.penalty() + self.decoder.penalty() + self.encoder.penalty()

    def posterior(self, rows: Rows) -> Gaussian:
        """q(z|x,y,t), always from the factual treatment and outcome."""
        posterior: Gaussian = self.encoder(rows, self.prior(rows.features, rows.arm), self)
        return posterior

    def log_likelihood(self, z: Tensor, rows: Rows) -> Tensor:
        """log p(y|z,t), members × nodes × rows."""
        log_noise = partial(self.decoder.log_noise, z, rows.arm)
        return self.likelihood.log_density(
            rows.outcome[:, None], self.decoder(z, rows.arm), log_noise
        )

    def elbo_parts(self, rows: Rows, nodes: Nodes | None = None) -> ElboParts:
        nodes = nodes or self.nodes
        prior = self.prior(rows.features, rows.arm)
        posterior = self.encoder(rows, prior, self)
        z = posterior.at(nodes.points)
        return ElboParts(nodes.mean(self.log_likelihood(z, rows)), posterior.divergence(prior), z)

    def elbo(self, parts: ElboParts) -> Tensor:
        """The β-weighted ELBO, members × rows."""
        return parts.reconstruction - self.beta * parts.divergence

    def log_evidence(self, rows: Rows, nodes: Nodes) -> Tensor:
        """log p(y|x,t) under the prior, members × rows. The encoder plays no part."""
        z = self.prior(rows.features, rows.arm).at(nodes.points)
        return (self.log_likelihood(z, rows) + nodes.weights.log()).logsumexp(1)

    def predictive(self, features: Tensor, arm: Tensor) -> tuple[Tensor, Tensor]:
        """The outcome's mean under the prior, and its variance as the β-ELBO weighs it."""
        z = self.prior(features, arm).at(self.nodes.points)
        f = self.decoder(z, arm)
        mean = self.nodes.mean(self.likelihood.mean(f))

        def average() -> Tensor:
            noise = (2 * self.decoder.log_noise(z, arm)).exp()
            return self.nodes.mean(noise + (f - mean[:, None]).square() / self.beta)

        return mean, self.likelihood.variance(mean, average)

    def expected_outcomes(self, latent: Gaussian) -> Tensor:
        """Members × arms × rows. The arm is set in the decoder only."""
        z = latent.at(self.nodes.points)
        return self.nodes.mean(
            self.likelihood.mean(torch.stack([self.decoder(z, t) for t in ARMS], 1))
        )

    def prior_outcomes(self, features: Tensor) -> Tensor:
        """Members × arms × rows, for unseen patients."""
        if not self.prior.sees_treatment:
            return self.expected_outcomes(self.prior(features, ARMS[0]))
        by_arm = [self.expected_outcomes(self.prior(features, arm)) for arm in ARMS]
        return torch.stack([by_arm[0][:, 0], by_arm[1][:, 1]], 1)


ARMS = torch.tensor([[0]]), torch.tensor([[1]])
