"""How outcomes share the latent: each offers its score and its effect to those fitted after it.

They are two more design columns, which the search takes up only as far as the data bears them out.
"""

from typing import NamedTuple, Self

import numpy as np

from intact_models.answers.model import HeldOut
from intact_models.arrays import Floats
from intact_models.vae.likelihoods import Likelihood
from intact_models.vae.tuning import TUNING

REACH = 4.0


class Loan(NamedTuple):
    """Both are for the score and the effect. One that hardly varies has an infinite scale."""

    centres: Floats
    scales: Floats

    @classmethod
    def of(cls, held_out: HeldOut, likelihood: Likelihood, noise: float) -> tuple[Self, Floats]:
        """With the columns of the training rows, none of which knows its own outcome."""
        values, folds = _score_and_effect(held_out.outcomes, likelihood), held_out.folds
        centres = values.mean(1)
        assert folds is not None
        for row, centre in zip(values, centres, strict=True):  # a fold's offset is its own noise
            row += centre - (np.bincount(folds, row) / np.bincount(folds).clip(1))[folds]
        spreads = values.std(1)
        loan = cls(centres, np.where(spreads > TUNING.least_loan * noise, spreads, np.inf))
        return loan, loan._standardised(values)

    def columns(self, outcomes: Floats, likelihood: Likelihood) -> Floats:
        """From rows × arms."""
        return self._standardised(_score_and_effect(outcomes, likelihood))

    def _standardised(self, values: Floats) -> Floats:
        standardised = (values - self.centres[:, None]) / self.scales[:, None]
        return standardised.clip(-REACH, REACH).astype(np.float32)


def _score_and_effect(outcomes: Floats, likelihood: Likelihood) -> Floats:
    linked = likelihood.link(outcomes)
    return np.array([linked[:, 0], linked[:, 1:].mean(1) - linked[:, 0]])
