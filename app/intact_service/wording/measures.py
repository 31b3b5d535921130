"""An answer's `estimates` in words: every measure in every arm."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from intact_service.wording.figures import includes_no_effect
from intact_service.wording.frequencies import hundreds, so_many
from intact_service.wording.verdicts import Answer, VerdictWording


class Row(NamedTuple):
    """An arm's level, or its effect."""

    label: str
    value: float
    interval: tuple[float, float]
    is_effect: bool


class Measured(NamedTuple):
    words: VerdictWording
    decimals: int
    rows: list[Row]


def measured(words: VerdictWording, answer: Answer) -> list[Measured]:
    """The measures after the first, which is `mu0`, `mu1` and `cate`."""
    return [_measured(words.about(e["measure"]), e) for e in answer.get("estimates", ())[1:]]


def _measured(words: VerdictWording, estimate: Mapping[str, Any]) -> Measured:
    effects = estimate["effects"]
    rows = [
        Row(f"With {words.arms[arm]}", level["estimate"], level["interval"], False)
        for arm, level in estimate["arms"].items()
    ]
    for arm, effect in effects.items():
        label = f"Difference with {words.arms[arm]}" if len(effects) > 1 else "Difference"
        rows.append(Row(label, effect["estimate"], effect["interval"], True))
    return Measured(words, words.decimals(*(e["interval"] for e in effects.values())), rows)


def of_100_patients(words: VerdictWording, answer: Answer) -> str:
    """For a time to event. Empty where the figures should guide nobody."""
    if not (timing := words.timing) or answer["verdict"] == "withheld":
        return ""
    arms = hundreds(answer)
    events = " against ".join(f"{so_many(h.event)} with {words.arms[a]}" for a, h in arms.items())
    text = f"Of 100 patients like this one, expect {timing.event} {timing.within} in {events}."
    if not _competing(answer):
        return text
    competing = " against ".join(so_many(h.competing) for h in arms.values())
    neither = " against ".join(so_many(h.neither) for h in arms.values())
    return f"{text} Expect a competing event in {competing}, and neither in {neither}."


def competing_notices(
    words: VerdictWording, answer: Answer, checks: Iterable[Mapping[str, Any]], alone: bool = True
) -> list[tuple[str, str]]:
    """A verdict weighs only the event, so it must not stand alone if competing ones change too.

    The outcome is `alone` in a model that has no other.
    """
    effects = (effect for e in _competing(answer) for effect in e["effects"].values())
    own = any(not includes_no_effect(effect["interval"]) for effect in effects)
    in_study = any(c["name"] == "competing_events" and c["status"] != "pass" for c in checks)
    if not words.timing or not (own or in_study):
        return []
    where = "for this patient" if own else "in the study as a whole"
    risk = f"the risk of {words.timing.event}"
    weighs = f"weighs only {risk}" if alone else f"weighs {risk} and not theirs"
    message = (
        f"Their risk differs between the arms {where}. The conclusion {weighs}, so read the two "
        "risks together."
    )
    return [("Treatment also changes competing events", message)]


def _competing(answer: Answer) -> list[Mapping[str, Any]]:
    return [e for e in answer.get("estimates", ()) if e["measure"] == "competing_risk"]
