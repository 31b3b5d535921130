"""The members of one network, as they answer in the outcome's units."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from intact_models.arrays import Floats, Integers, kernel
from intact_models.vae.model.arms import by_arm, in_every_arm
from intact_models.vae.model.network import Gaussian, Network, Rows
from intact_models.vae.tuning import TUNING

CHUNK = 256
POOLING_ITERATIONS = 8


def chunks(x: Floats) -> Iterator[tuple[slice, Floats]]:
    for start in range(0, x.shape[1], CHUNK):
        rows = slice(start, start + CHUNK)
        yield rows, np.ascontiguousarray(x[:, rows])


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Torch's threads gain nothing on arrays this small, and spin when a core is busy."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Members:
    """A network's members, each with its weight and the scale on which it sees outcomes."""

    network: Network
    weights: Floats
    centres: Floats
    scales: Floats
    arms: int

    def rows(self, x: Floats, arm: Integers, outcome: Floats) -> Rows:
        standardised = (outcome - self.centres[:, None]) / self.scales[:, None]
        features = self.network.prior.features(x)
        return Rows(features, torch.from_numpy(arm)[None], torch.from_numpy(standardised).float())

    @one_torch_thread()
    @torch.inference_mode()
    def prior_outcomes(self, x: Floats) -> Floats:
        """Members × arms × rows, in the outcome's units."""
        x = x if self.arms == 2 else in_every_arm(x, self.arms)
        return self._in_units(self.network.prior_outcomes(self.network.prior.features(x)))

    @one_torch_thread()
    @torch.inference_mode()
    def posterior_outcomes(self, x: Floats, rows: Rows) -> Floats:
        """The same, with each row encoded with its own treatment and outcome."""
        latent = self.network.posterior(rows)
        if self.arms > 2:  # what the outcome told of the latent holds in every arm
            told, deviation = (
                part.tile(self.arms) for part in (latent.mean - rows.features, latent[1])
            )
            latent = Gaussian(
                self.network.prior.features(in_every_arm(x, self.arms)) + told, deviation
            )
        return self._in_units(self.network.expected_outcomes(latent))

    def pool(self, outcomes: Floats) -> Floats:
        """The members' weighted mean, in which one that is far from the rest counts for little.

        Factual error cannot see how a member extrapolates to the arm that a patient was not in, so
        a member can be good everywhere but at a few such patients.
        """
        return _pooled_mean(outcomes, self.weights, TUNING.pooling_width)

    def variances(self, values: Floats, centres: Floats) -> Floats:
        flat = values.reshape(len(values), -1)
        variances = _pooled_variance(flat, centres.ravel(), self.weights, TUNING.variance_cap)
        return variances.reshape(centres.shape)

    def _in_units(self, outcomes: torch.Tensor) -> Floats:
        levels = outcomes.numpy() if self.arms == 2 else by_arm(outcomes.numpy(), self.arms)
        values: Floats = np.ascontiguousarray(levels) * self.scales[:, None, None]
        values += self.centres[:, None, None]
        return values


@kernel
def _pooled_mean(outcomes: Floats, weights: Floats, width: float) -> Floats:
    """Student's t estimate of each row's centre, from members × arms × rows.

    The arms share a member's weight, so the effects are pooled in the same way.
    """
    members, arms, rows = outcomes.shape
    pooled, shares = np.empty((arms, rows)), np.empty((members, rows))
    totals, spreads, squares = np.empty(rows), np.empty(rows), np.empty(rows)
    for m in range(members):
        shares[m] = weights[m]
    for _ in range(POOLING_ITERATIONS):
        pooled[:], totals[:], spreads[:] = 0, 0, 1e-300
        for m in range(members):
            for i in range(rows):
                totals[i] += shares[m, i]
            for arm in range(arms):
                for i in range(rows):
                    pooled[arm, i] += shares[m, i] * outcomes[m, arm, i]
        pooled /= totals
        for m in range(members):
            squares[:] = 0
            for arm in range(arms):
                for i in range(rows):
                    squares[i] += (outcomes[m, arm, i] - pooled[arm, i]) ** 2
            for i in range(rows):
                spreads[i] += width * shares[m, i] * squares[i]
                shares[m, i] = squares[i] * totals[i]
        for m in range(members):
            for i in range(rows):
                shares[m, i] = weights[m] * spreads[i] / (spreads[i] + shares[m, i])
    return pooled


@kernel
def _pooled_variance(values: Floats, centres: Floats, weights: Floats, cap: float) -> Floats:
    """Each column's weighted mean square about its centre, with each square capped."""
    variances, caps = np.empty(len(centres)), np.full(len(centres), np.inf)
    for _ in range(POOLING_ITERATIONS // 2):
        variances[:] = 0
        for m in range(len(values)):
            for i in range(len(centres)):
                variances[i] += weights[m] * min((values[m, i] - centres[i]) ** 2, caps[i])
        caps[:] = cap * variances
    return variances
