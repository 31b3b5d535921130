"""How unlike the others those with an unknown outcome would have to be, to undo the effect."""

import numpy as np

from intact_models.data.small_counts import is_small
from intact_models.evidence.parts import AverageEffects, TippingPoint
from intact_models.evidence.scores import Scores
from intact_models.evidence.units import difference


def describe_tipping_point(scores: Scores, effects: AverageEffects) -> TippingPoint | None:
    """A shift in an arm's unknown outcomes moves its mean by their share of it."""
    unknown, ate = np.isnan(scores.known), effects.ate
    if ate is None or not unknown.any():
        return None
    shares = [scores.sampling.linearised(unknown, arm)[0] for arm in scores.inverse_weights]
    # More digits would give a small count away.
    digits = 1 if any(map(is_small, (scores.in_arm & unknown).sum(1))) else 2

    def shift(effect: float, share: float) -> float:
        return float(f"{effect / share:.{digits}g}")

    both = shift(abs(ate.estimate), sum(shares))
    for_interval = shift(max(ate.interval[0], -ate.interval[1], 0), sum(shares))
    lower, higher = ("treated", "controls") if ate.estimate > 0 else ("controls", "treated")
    text = (
        f"The average effect would vanish if the unknown outcomes were "
        f"{difference(scores.measure, both)} lower among the {lower}, and as much higher among "
        f"the {higher}, than those of patients like them who were followed. "
    )
    width = scores.effect_limits[1]
    if both > width:
        text = "Too few outcomes are unknown for them to undo the average effect. "
    if not for_interval:
        text += "Its interval already includes no effect."
    elif for_interval <= width:
        size = difference(scores.measure, for_interval)
        text += f"A shift of {size} in each arm would bring its interval to no effect."
    return TippingPoint(
        shift=both,
        shift_for_interval=for_interval,
        control_alone=shift(ate.estimate, shares[0]) if shares[0] else None,
        treated_alone=shift(-ate.estimate, shares[1]) if shares[1] else None,
        explanation=text.strip(),
    )
