"""What is said in the same words wherever it appears."""

import re
from collections.abc import Iterable

FLAG_WORDS = {
    "no_support": (
        "No comparable patients",
        "One arm of the study had almost nobody like this patient. Do not rely on this estimate.",
    ),
    "limited_overlap": (
        "Few comparable patients",
        "One arm had few patients like this one. The estimate assumes that patients with a "
        "similar prognosis respond alike.",
    ),
    "extrapolated": (
        "Outside the study's range",
        "A value is higher or lower than any in the study, so the estimate is less certain than "
        "its interval shows.",
    ),
    "rare_value": (
        "Hardly seen in the study",
        "Almost no study patient had a value near this one. Check it, and its unit.",
    ),
    "rare_combination": (
        "Unlike any study patient",
        "No study patient had values like these together. Check them.",
    ),
    "missing_values": (
        "Missing values",
        "A value is missing that few study patients lacked, and the estimate rests on those few.",
    ),
}
"""Each flag's title and meaning, the gravest first."""
ARM_FLAG_WORDS = {
    "no_support": "Almost nobody like this patient had {arms}. Do not rely on {figures}.",
    "limited_overlap": "Few patients like this one had {arms}. For {figures}, the model assumes "
    "that patients with a similar prognosis respond alike.",
}
"""Their meaning where there are over two arms, and the others may be sound."""
OWN_EFFECT = (
    "The effect given how this patient fared assumes that their luck would have been the same in "
    "the other arm, which no data can check."
)
FOREST_CURVES = (
    "A forest's curve has its arm's average shape, drawn through this patient's risk at the end."
)
PART_SCOPE = (
    "The ATE and any adjusted curves are over the patients of all arms. Everything else is over "
    "the patients of these two arms."
)
AVERAGES = {
    "ate": "All patients (ATE)",
    "att": "The treated (ATT)",
    "atc": "The controls (ATC)",
    "overlap": "Those who could have had either",
    "crude": "Unadjusted difference",
}
ENDINGS = {"events": "Events", "competing_events": "Competing events", "censored": "Censored"}
METHOD_NAMES = {
    "intact_vae": "β-Intact-VAE",
    "causal_forest": "Causal forest",
    "constant": "One effect for all",
}
VERDICTS = {"pass": "Pass", "warn": "Caution", "fail": "Fail"}


def spoken(name: str) -> str:
    """A column's name with spaces for the underscores between its words."""
    return re.sub(r"(?<=[^\W_])_(?=[^\W_])", " ", name)


def sentence(text: str) -> str:
    """With a capital. Unlike `str.capitalize`, it leaves a user's names as they are."""
    return text[:1].upper() + text[1:]


def listed(names: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *first, last = list(names) or [""]
    return f"{', '.join(first)} and {last}" if first else last


def unadjusted_name(competing_events: Iterable[int | None]) -> str:
    """The estimator of the unadjusted curves, from each arm's count. A suppressed one is not 0."""
    return "Kaplan-Meier" if all(count == 0 for count in competing_events) else "Aalen-Johansen"


def followed(share: float, censored: int | None) -> str:
    """The share is coarse where the count is suppressed. A few censored do not round to none."""
    if censored is None:
        return f"about {share:.0%}"
    return "over 99%" if censored and share > 0.99 else f"{share:.0%}"


def with_unit(quantity: str, unit: str | None) -> str:
    return f"{quantity} ({unit})" if unit else quantity
