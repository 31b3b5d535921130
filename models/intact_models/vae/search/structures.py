"""The prior structures: which kinds of term each may use, and how many it expects."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from intact_models.arrays import Floats
from intact_models.vae.search.keys import ARM_EFFECTS, CONTRAST, CONTROL, INDEX, SHARED, TREATED
from intact_models.vae.search.sparsity import FAMILIES, LINEAR, LINK
from intact_models.vae.tuning import TUNING, Rates

NONE: Rates = (0, 0, 0, 0)


@dataclass(frozen=True)
class Structure:
    """f_t(z) is a curve of each index for each arm, plus the baseline, ± half the effect."""

    name: str
    indices: int
    index: Rates = NONE
    baseline: Rates = NONE
    effect: Rates = NONE
    index_is_effect: bool = False
    """Whether the index starts from what modifies the effect, or from what predicts the outcome."""
    multiplies: bool = False
    """Whether baseline and effect add up to the outcome's logarithm. Each arm has one latent."""
    paced: bool = False
    """For a time: whether covariates may act differently early and late."""
    looks_on: bool = False
    """For a time: whether it learns from events after the horizon too."""

    @property
    def latent_size(self) -> int:
        return self.indices + any(self.baseline) + any(self.effect)

    def arm_slopes(self) -> Floats:
        """What a unit of the baseline and of the effect, if it has them, adds to each arm."""
        return ARM_EFFECTS[[SHARED, CONTRAST]][[any(self.baseline), any(self.effect)]]

    def loadings(self) -> Floats:
        """Channels by latents: what a unit in each channel adds to each latent."""
        if self.multiplies:
            return ARM_EFFECTS
        loadings = np.zeros((INDEX + self.indices, self.latent_size))
        loadings[:INDEX, self.indices :] = ARM_EFFECTS @ np.linalg.pinv(self.arm_slopes())
        loadings[INDEX:, : self.indices] = np.eye(self.indices)
        return loadings.round(6)

    def rates(self) -> Floats:
        """Channels by families."""
        rates = np.zeros((INDEX + self.indices, FAMILIES))
        rates[INDEX:, LINEAR:LINK] = self.index
        rates[SHARED, LINEAR:LINK] = self.baseline
        rates[CONTRAST, LINEAR:LINK] = self.effect
        if any(self.baseline):
            rates[[TREATED, CONTROL], LINEAR:LINK] = np.outer(TUNING.one_arm_rates, self.effect)
        rates[:INDEX, LINK] = TUNING.curve_rates if self.indices else 0
        return rates


ADDITIVE = Structure("additive", 0, baseline=TUNING.rich, effect=TUNING.few)
PROPENSITY = Structure("propensity", 0, baseline=TUNING.rich)
"""For a search whose outcome is the treatment."""
PACE = Structure("pace", 0, baseline=TUNING.pace_rates, effect=TUNING.pace_rates)
MULTIPLICATIVE = Structure(
    "multiplicative", 0, baseline=TUNING.rich, effect=TUNING.few, multiplies=True
)
"""For an outcome whose noise grows with its mean.

The others expect one effect for all, and would take it from the quietest patients.
"""


def structures(latent_size: int) -> list[Structure]:
    """The structures that fit in a latent of this size."""
    beside = TUNING.very_few if latent_size > 2 else NONE
    kinds = [
        Structure("linear_score", 1, TUNING.linear),
        ADDITIVE,
        Structure("curved_score", 1, TUNING.rich, effect=TUNING.few),
        Structure("mixed", 1, TUNING.few, TUNING.rich, TUNING.few),
        Structure("effect_score", 1, TUNING.modifiers, TUNING.rich, beside, index_is_effect=True),
    ]
    if latent_size > 1:
        kinds.append(Structure("linear_scores", latent_size, TUNING.linear))
    return [kind for kind in kinds if kind.latent_size <= latent_size]


def time_structures(latent_size: int) -> list[Structure]:
    """Those for a time to event. The others added time, and no accuracy."""
    changes: dict[str, dict[str, Any]] = {
        "additive": {"looks_on": True},
        "mixed": {"paced": True},
        "effect_score": {"paced": True, "looks_on": True},
    }
    kinds = structures(latent_size)
    return [replace(kind, **changes[kind.name]) for kind in kinds if kind.name in changes] or kinds
