"""Given a search's h and f, trains k, g and the encoder by the β-ELBO."""

from typing import NamedTuple, Self

import numpy as np
import torch

from intact_models.arrays import Floats, Mask
from intact_models.vae.ensemble.members import Members, chunks
from intact_models.vae.model.network import Network, Rows
from intact_models.vae.model.sparse_parts import CurveDecoder, TermPrior
from intact_models.vae.model.training import Schedule, train
from intact_models.vae.search.member import FittedMember
from intact_models.vae.training_data import TrainingData
from intact_models.vae.tuning import TUNING


def learn_noise(
    data: TrainingData, fitted: list[FittedMember], shares: Floats | None, beta: float, seed: int
) -> tuple[Members, list[float]]:
    """The trained members and their losses. They start with some of the noise in the indices."""
    members = data.assemble(fitted, shares, exact=False)
    network, prior, decoder = members.network, members.network.prior, members.network.decoder
    assert isinstance(prior, TermPrior)
    assert isinstance(decoder, CurveDecoder)
    for m, member in enumerate(fitted if data.likelihood.free_noise else []):
        share = TUNING.latent_noise * member.noise / (member.slopes + member.noise)
        prior.level.data[m, : len(share), 0] = torch.from_numpy(np.log(share / max(beta, 1) ** 2))
        decoder.level.data[m] = float(np.log(member.noise))
    weights = np.array([member.weights for member in fitted])
    return members, train_briefly(
        network, data.rows(members, weights.shape[1]), weights, beta, seed
    )


def train_briefly(
    network: Network, rows: Rows, weights: Floats, beta: float, seed: int
) -> list[float]:
    """`weights` is members × rows."""
    network.beta = torch.tensor(beta)
    steps, batch = TUNING.brief_training if beta >= TUNING.large_beta else TUNING.long_training
    schedule = Schedule(steps, batch, TUNING.learning_rate, check_every=8, decay=True)
    return train(network, rows, torch.from_numpy(weights), schedule, seed)


class Noise(NamedTuple):
    """How the noise differs between rows, as each fold's members have learned it."""

    variances: Floats
    """Folds × rows, up to a factor: the inverse of the weight that the ELBO gives each row."""
    errors: Floats
    """Folds × rows: the residuals' sizes, and NaN in the fold that the members did not see."""

    @classmethod
    def even(cls, data: TrainingData) -> Self:
        ones = np.ones((data.fold_count, len(data.arm)), np.float32)
        return cls(ones, ones)

    @classmethod
    @torch.inference_mode()
    def of(cls, data: TrainingData, members: Members) -> Self:
        """The median over the structures in `members`.

        One that had chased a large outcome would find that row noisy and discount it, and so come
        out too low.
        """
        network, folds = members.network, data.fold_count
        means, variances = moments = np.empty((2, folds, len(data.arm)), np.float32)
        for rows, x in chunks(data.x):
            arm = torch.from_numpy(data.arm[rows])[None]
            by_member = torch.stack(network.predictive(network.prior.features(x), arm)).numpy()
            moments[..., rows] = np.median(by_member.reshape(2, -1, folds, x.shape[1]), 1)
        centres, scales = data.standards.T[..., None]
        errors = np.abs((data.outcome - centres) / scales - means).astype(np.float32)
        np.put_along_axis(errors, data.folds[None], np.nan, 0)
        relative = variances / np.median(variances, 1, keepdims=True)
        return cls(relative.clip(*TUNING.variance_range), errors)

    @property
    def uneven(self) -> Mask:
        """By fold."""
        quiet, noisy = np.quantile(self.variances, (0.1, 0.9), 1)
        return np.asarray(noisy > TUNING.uneven_ratio * quiet)

    def or_better(self, variances: Floats) -> Self:
        """With these variances for each fold whose noise is uneven, if they suit it better."""
        taken = self.uneven & (self._misfits(variances) < self._misfits(self.variances))
        return self._replace(variances=np.where(taken[:, None], variances, self.variances))

    def _misfits(self, variances: Floats) -> Floats:
        """By Laplace's likelihood, in which a few large outcomes do not decide."""
        deviations = np.where(np.isnan(self.errors), np.nan, np.sqrt(variances))
        typical = np.exp(np.nanmean(np.log(deviations), 1))
        return np.asarray(typical * np.nanmean(self.errors / deviations, 1))
