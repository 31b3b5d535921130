"""A simulated study, and how its arms and outcomes are drawn."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import softmax


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    arm: np.ndarray
    """Codes from 0, which is the control."""
    outcomes: np.ndarray
    """Rows × outcomes."""
    levels: np.ndarray
    """Rows × outcomes × arms: the true means given the covariates."""


def assign(rng: Generator, log_odds: np.ndarray) -> np.ndarray:
    """Draw each row's arm, from rows × arms of log probabilities that need not be normalised."""
    return rng.multinomial(1, softmax(log_odds, axis=1)).argmax(1)


def observe(rng: Generator, x: np.ndarray, arm: np.ndarray, levels: np.ndarray, noise) -> Sample:
    """One outcome, from rows × arms of levels. Without `noise` they are a binary one's risks."""
    mean = levels[np.arange(len(x)), arm]
    y = (rng.random(len(x)) < mean).astype(float) if noise is None else mean + noise
    return Sample(x, arm, y[:, None], levels[:, None])
