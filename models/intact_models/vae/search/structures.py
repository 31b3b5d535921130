"""The prior structures: which kinds of term each may use, and how many it expects."""

from dataclasses import dataclass

import numpy as np

from intact_models.arrays import Floats
from intact_models.vae.search.keys import ARM_EFFECTS, CONTRAST, CONTROL, INDEX, SHARED, TREATED
from intact_models.vae.search.sparsity import FAMILIES, LINEAR, LINK

Rates = tuple[float, float, float, float]
"""The prior counts of linear terms, curved terms, pairs and triples."""
NONE: Rates = (0, 0, 0, 0)
LINEAR_ONLY: Rates = (3, 0, 0, 0)
RICH: Rates = (3, 2, 1, 0.3)
FEW: Rates = (1, 0.5, 0.3, 0.1)
VERY_FEW: Rates = (0.1, 0.1, 0.03, 0.01)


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
            rates[TREATED, LINEAR:LINK] = np.multiply(self.effect, 0.7)
            rates[CONTROL, LINEAR:LINK] = np.multiply(self.effect, 0.2)
        rates[:INDEX, LINK] = (1, 0.5, 0.5, 0.5) if self.indices else 0
        return rates


PROPENSITY = Structure("propensity", 0, baseline=RICH)
"""For a search whose outcome is the treatment."""
MULTIPLICATIVE = Structure("multiplicative", 0, baseline=RICH, effect=FEW, multiplies=True)
"""For an outcome whose noise grows with its mean.

The others expect one effect for all, and would take it from the quietest patients.
"""


def structures(latent_size: int) -> list[Structure]:
    """The structures that fit in a latent of this size."""
    kinds = [
        Structure("linear_score", 1, LINEAR_ONLY),
        Structure("additive", 0, baseline=RICH, effect=FEW),
        Structure("curved_score", 1, RICH, effect=FEW),
        Structure("mixed", 1, FEW, RICH, FEW),
        Structure(
            "effect_score", 1, (2, 1, 0.3, 0.1), RICH, VERY_FEW if latent_size > 2 else NONE, True
        ),
    ]
    if latent_size > 1:
        kinds.append(Structure("linear_scores", latent_size, LINEAR_ONLY))
    return [kind for kind in kinds if kind.latent_size <= latent_size]
