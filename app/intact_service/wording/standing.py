"""What lies behind a verdict on several arms or outcomes, as the library's rule gives it."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from intact_models import Intervals, VerdictRule
from intact_service.registry.schemas import StudyDesign
from intact_service.wording.verdicts import Answer, Average


@dataclass(frozen=True)
class Standing:
    """Arms are given by their labels."""

    unsupported: list[str]
    """The arms that had almost nobody like the patient."""
    untrusted: list[str] = field(default_factory=list)
    """The other arms that the report lets nothing be said of, for at least one outcome."""
    ahead: list[str] = field(default_factory=list)
    """Those that would be favoured if the control were the only other arm."""
    averages: dict[tuple[str, str], Average] = field(default_factory=dict)
    """By outcome and arm, where the verdict reads the study's average and not the patient's."""
    net_averages: dict[str, Average] = field(default_factory=dict)
    """Net benefit with those averages in place of the patient's effects, for arms that have any."""

    @classmethod
    def of(cls, study: StudyDesign, rule: VerdictRule, answer: Answer) -> Self:
        labels, unsupported = study.arms, answer.get("flagged_arms", {}).get("no_support", [])
        if len(labels) == 2 and "no_support" in answer["flags"]:
            unsupported = labels
        if (choice := rule.choice) is None:
            return cls(unsupported)
        treated = labels[1:]
        firsts = {own["outcome"]: own["effects"] for own in reversed(answer["estimates"])}
        effects = [
            [(firsts[name][arm]["estimate"], *firsts[name][arm]["interval"]) for arm in treated]
            for name in choice.outcomes
        ]
        # Each row is a race between one arm and the control.
        entered = np.eye(len(labels), dtype=bool)[1:] | (np.arange(len(labels)) == 0)
        races = choice.choose(Intervals(np.array([effects] * len(treated), float)), entered)
        places = [(place, arm) for place, arm in enumerate(treated) if arm not in unsupported]
        untrusted = [arm for place, arm in places if races.verdicts[place] == "withheld"]
        ahead = [arm for place, arm in places if races.arms[place] == place + 1]
        averages = {
            (name, arm): average
            for row, name in enumerate(choice.outcomes)
            for place, arm in enumerate(treated)
            if not choice.by_patient[row, place]
            if (average := _average(choice.averages, row, place))
        }
        read = np.where(choice.by_patient[..., None], effects, choice.averages.table)
        net = choice.net_benefit(Intervals(read))
        net_averages = {
            arm: average
            for place, arm in enumerate(treated)
            if net and not choice.by_patient[:, place].all() and (average := _average(net, place))
        }
        ahead = [] if labels[0] in unsupported else ahead
        return cls(unsupported, untrusted, ahead, averages, net_averages)

    @property
    def left_out(self) -> list[str]:
        return self.unsupported + self.untrusted


def _average(averages: Intervals, *place: int) -> Average | None:
    value, low, high = averages.table[place].tolist()
    return None if np.isnan(value) else (value, (low, high))
