"""For `intact predict`: each arm's risk over time."""

from collections.abc import Mapping

from intact_service.cli import display
from intact_service.cli.display import say
from intact_service.wording.phrases import FOREST_CURVES
from intact_service.wording.times import moment
from intact_service.wording.verdicts import Answer, VerdictWording


def show_curves(answer: Answer, by_outcome: Mapping[str, VerdictWording]) -> None:
    for curve in answer.get("curves", ()):
        words = by_outcome[curve["outcome"]]
        assert words.timing
        header, rows = [words.timing.axis_title], [[moment(time)] for time in curve["times"]]
        for label, arm in curve["arms"].items():
            header += [words.arms[label], "95% interval"]
            for row, risk, interval in zip(rows, arm["estimate"], arm["interval"], strict=True):
                row += display.estimate(words, risk, interval, 1)
        say()
        of = f" ({curve['outcome']})" * (len(by_outcome) > 1)
        say(f"The {words.timing.risk(curve['measure'])} over time{of}, in %:")
        display.table(header, rows)
    if "curves" in answer and answer["basis"] in ("forest", "out_of_bag"):
        say(FOREST_CURVES)
