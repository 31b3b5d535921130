"""Answers as the columns of a table."""

import re
from collections.abc import Iterator, Mapping, Sequence

import orjson
import polars as pl

from intact_client.measures import column_name
from intact_models import Floats, Judgement, Prediction, VerdictRule

ENDS = "", "_low", "_high"
OF_SOME_MODELS = re.compile(
    r"(restricted_mean_|competing_risk_)?(mu0|mu1|cate)(_low|_high)?|cate_se|own_effect"
    r"|favoured_arm|flagged_arms|(level|effect|net_benefit|verdict)(_low|_high)?:.*",
    re.DOTALL,
)


def answer_columns(prediction: Prediction, rule: VerdictRule) -> Iterator[pl.Series]:
    rows, found, question = len(prediction), prediction.judge(rule), prediction.question
    two_arms = len(question.arms) == 2
    if two_arms:
        yield from _of_pair(prediction, 0, "")
    if two_arms and prediction.cate_se is not None:
        yield pl.Series("cate_se", prediction.cate_se)
    yield pl.Series("basis", prediction.basis.tolist(), pl.String)
    yield pl.Series("flags", [" ".join(flags) or None for flags in prediction.flags], pl.String)
    if rule.higher_is_better is not None:
        yield pl.Series("favoured_arm", found.favoured_arms, pl.String)
    yield pl.Series("verdict", found.verdicts, pl.String)
    yield pl.Series("favoured_by", [rule.favoured_by] * rows, pl.String)
    yield pl.Series("model_warnings", [" ".join(rule.warnings) or None] * rows, pl.String)
    yield _as_json("flagged_values", prediction.flagged_values, rows)
    if not two_arms:
        yield _as_json("flagged_arms", prediction.flagged_arms, rows)
    elif prediction.own_effect is not None:
        yield pl.Series("own_effect", prediction.own_effect, nan_to_null=True)
    if two_arms and len(question.outcomes) == 1:
        for place, measure in enumerate(question.measures[1:], 1):
            yield from _of_pair(prediction, place, f"{measure.name}_")
    else:
        yield from _of_several(prediction, found)


def is_answer_column(name: str) -> bool:
    """Whether another model's column of this name would pass for part of the answer."""
    return bool(OF_SOME_MODELS.fullmatch(name))


def sparse(name: str, cells: Mapping[int, str], rows: int) -> pl.Series:
    """Text in some rows, and null in the others."""
    return pl.Series(name, list(map(cells.get, range(rows))), pl.String)


def _as_json(name: str, cells: Mapping[int, object], rows: int) -> pl.Series:
    return sparse(name, {row: orjson.dumps(own).decode() for row, own in cells.items()}, rows)


def _of_pair(prediction: Prediction, measure: int, prefix: str) -> Iterator[pl.Series]:
    levels, effects = prediction.levels.table[:, measure], prediction.effects.table[:, measure]
    for name, table in ("mu0", levels[:, 0]), ("mu1", levels[:, 1]), ("cate", effects[:, 0]):
        yield from map(pl.Series, (prefix + name + end for end in ENDS), table.T)


def _of_several(prediction: Prediction, found: Judgement) -> Iterator[pl.Series]:
    outcomes, labels = prediction.question.outcomes, prediction.question.arms.labels
    if found.net_benefit is not None:
        yield from _by_arm("net_benefit", (), labels[1:], found.net_benefit.table)
    if found.directions is not None:
        for outcome, by_arm in zip(outcomes, found.directions.transpose(1, 2, 0), strict=True):
            for arm, column in zip(labels[1:], by_arm.tolist(), strict=True):
                yield pl.Series(column_name("verdict", outcome.name, arm), column, pl.String)
    measures = [(own.name, measure.name) for own in outcomes for measure in own.measures]
    for place, about in enumerate(measures):
        yield from _by_arm("level", about, labels, prediction.levels.table[:, place])
        yield from _by_arm("effect", about, labels[1:], prediction.effects.table[:, place])


def _by_arm(
    kind: str, about: Sequence[str], labels: Sequence[str], table: Floats
) -> Iterator[pl.Series]:
    for place, label in enumerate(labels):
        names = (column_name(kind + end, *about, label) for end in ENDS)
        yield from map(pl.Series, names, table[:, place].T)
