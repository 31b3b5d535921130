"""For `intact report`: how the times ended, who was at risk, and the curves."""

from collections.abc import Mapping
from typing import Any

from intact_service.cli import display
from intact_service.cli.display import say
from intact_service.wording.phrases import ENDINGS, followed, unadjusted_name
from intact_service.wording.times import moment
from intact_service.wording.verdicts import VerdictWording


def show_follow_up(follow_up: Mapping[str, Any], words: VerdictWording) -> None:
    assert words.timing
    timing, arms = words.timing, follow_up["arms"]
    names = [words.arms[arm["arm"]] for arm in arms]
    fields = [field for field in ENDINGS if timing.competing or field != "competing_events"]
    endings = [[ENDINGS[field], *(display.count(arm[field]) for arm in arms)] for field in fields]
    chances = (followed(arm["share_followed"], arm["censored"]) for arm in arms)
    display.table(
        [f"Follow-up to {timing.exact_span}", *names],
        [*endings, ["Chance of being followed", *chances]],
    )
    say()
    display.table(
        ["At risk, at time", *map(moment, follow_up["at_risk_times"])],
        ([words.arms[arm["arm"]], *map(display.count, arm["at_risk"])] for arm in arms),
    )
    kinds = {"adjusted": "adjusted", "crude": unadjusted_name(a["competing_events"] for a in arms)}
    for curves in zip(*(arm["curves"] for arm in arms), strict=True):
        columns = [
            [f"{name}, {kind}", *(_risk(point, words) for point in curve[field])]
            for field, kind in kinds.items()
            for name, curve in zip(names, curves, strict=True)
            if curve[field] is not None
        ]
        times = [timing.axis_title, *map(moment, follow_up["times"])]
        header, *rows = zip(times, *columns, strict=True)
        say()
        say(f"The {timing.risk(curves[0]['measure'])} over time, in %:")
        display.table(header, (row for row in rows if set(row[1:]) != {"suppressed"}))


def _risk(point: Mapping[str, Any] | None, words: VerdictWording) -> str:
    return "suppressed" if point is None else words.figure(point["estimate"], 1)
