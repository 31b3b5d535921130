"""Numbers in a report's sentences."""

from intact_models.question.measures import Measure


def difference(measure: Measure, *ends: float) -> str:
    """One difference in the measure, or a range of them."""
    sizes = " to ".join(f"{float(f'{measure.factor * end:.3g}'):,g}" for end in ends)
    return f"{sizes} {measure.difference_unit}".strip()


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "Under 1%"
