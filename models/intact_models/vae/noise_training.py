"""Given a search's h and f, trains k, g and the encoder by the β-ELBO."""

from typing import NamedTuple, Self

import numpy as np
import torch

from intact_models.arrays import Floats, Mask
from intact_models.vae.assembly import assemble_panel
from intact_models.vae.ensemble import Panel, chunks
from intact_models.vae.problem import Problem
from intact_models.vae.search.member import Finding
from intact_models.vae.sparse_parts import CurveDecoder, TermPrior
from intact_models.vae.training import Schedule, train

SHORT = Schedule(steps=24, batch=192, learning_rate=0.2, check_every=8, decay=True)
LONG = Schedule(steps=48, batch=256, learning_rate=0.2, check_every=8, decay=True)
LARGE_BETA = 3
"""From here on the ELBO leaves the noise to g, which is quick to learn. Sharing it takes longer."""
UNEVEN_RATIO = 2.0
"""Of the variances at the ninth decile and the first."""


def learn_noise(
    problem: Problem, findings: list[Finding], shares: Floats | None, beta: float, seed: int
) -> tuple[Panel, list[float]]:
    """The trained members and their losses. They start with some of the noise in the indices."""
    panel = assemble_panel(problem, findings, shares, exact=False)
    network, prior, decoder = panel.network, panel.network.prior, panel.network.decoder
    assert isinstance(prior, TermPrior)
    assert isinstance(decoder, CurveDecoder)
    network.beta = torch.tensor(beta)
    for m, finding in enumerate([] if problem.binary else findings):
        deviations = 0.6 * finding.noise / (finding.slopes + finding.noise) / max(beta, 1) ** 2
        prior.level.data[m, : len(deviations), 0] = torch.from_numpy(np.log(deviations))
        decoder.level.data[m] = float(np.log(finding.noise))
    weights = torch.from_numpy(np.array([finding.weights for finding in findings]))
    rows = problem.rows(panel, weights.shape[1])
    return panel, train(network, rows, weights, SHORT if beta >= LARGE_BETA else LONG, seed)


class Noise(NamedTuple):
    """How the noise differs between rows, as each fold's members have learned it."""

    variances: Floats
    """Folds × rows, up to a factor: the inverse of the weight that the ELBO gives each row."""
    errors: Floats
    """Folds × rows: the residuals' sizes, and NaN in the fold that the members did not see."""

    @classmethod
    def even(cls, problem: Problem) -> Self:
        ones = np.ones((problem.fold_count, len(problem.arm)), np.float32)
        return cls(ones, ones)

    @classmethod
    @torch.inference_mode()
    def of(cls, problem: Problem, panel: Panel) -> Self:
        """The median over the structures in `panel`.

        One that had chased a large outcome would find that row noisy and discount it, and so come
        out too low.
        """
        network, folds = panel.network, problem.fold_count
        means, variances = moments = np.empty((2, folds, len(problem.arm)), np.float32)
        for rows, x in chunks(problem.x):
            arm = torch.from_numpy(problem.arm[rows])[None]
            by_member = torch.stack(network.predictive(network.prior.features(x), arm)).numpy()
            moments[..., rows] = np.median(by_member.reshape(2, -1, folds, x.shape[1]), 1)
        centres, scales = problem.standards.T[..., None]
        errors = np.abs((problem.outcome - centres) / scales - means).astype(np.float32)
        np.put_along_axis(errors, problem.folds[None], np.nan, 0)
        return cls((variances / np.median(variances, 1, keepdims=True)).clip(0.1, 20), errors)

    @property
    def uneven(self) -> Mask:
        """By fold."""
        quiet, noisy = np.quantile(self.variances, (0.1, 0.9), 1)
        return np.asarray(noisy > UNEVEN_RATIO * quiet)

    def or_better(self, variances: Floats) -> Self:
        """With these variances for each fold whose noise is uneven, if they suit it better."""
        taken = self.uneven & (self._misfits(variances) < self._misfits(self.variances))
        return self._replace(variances=np.where(taken[:, None], variances, self.variances))

    def _misfits(self, variances: Floats) -> Floats:
        """By Laplace's likelihood, in which a few large outcomes do not decide."""
        deviations = np.where(np.isnan(self.errors), np.nan, np.sqrt(variances))
        typical = np.exp(np.nanmean(np.log(deviations), 1))
        return np.asarray(typical * np.nanmean(self.errors / deviations, 1))
