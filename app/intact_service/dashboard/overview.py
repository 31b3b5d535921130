"""The first page of a report on several arms or outcomes: every average effect, as forest plots."""

from typing import NamedTuple

from intact_models import Report
from intact_service.dashboard.charts import Axis
from intact_service.wording.averages import Averages, averages_by_measure
from intact_service.wording.studies import StudyWording


class Forest(NamedTuple):
    averages: Averages
    axis: Axis


def forests(report: Report, study: StudyWording) -> list[Forest]:
    found = []
    for own in averages_by_measure(report, study):
        ends = [end for row in own.rows if row.average for end in row.average[1]]
        axis = Axis.over([0, *ends], own.figures.difference_unit, own.figures.factor)
        found.append(Forest(own, axis))
    return found
