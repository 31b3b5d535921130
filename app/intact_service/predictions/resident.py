"""Models in memory, and their answers."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache

from intact_models import (
    DataError,
    Encoded,
    Estimator,
    Prediction,
    Report,
    VerdictRule,
    fingerprint_rows,
)
from intact_service.access.keys import Caller
from intact_service.audit import trail as audit
from intact_service.audit.tally import SeenTally
from intact_service.caching import LoadingCache, briefly_cached
from intact_service.problems import Problem, invalid, not_found
from intact_service.registry import loading
from intact_service.registry.evidence import evaluation_ids, report_of
from intact_service.registry.schemas import Version
from intact_service.registry.versions import (
    StoredVersion,
    find_version,
    naming_damage,
    read_checkpoint,
)
from intact_service.storage.database import FAULTS, Database

Record = Mapping[str, Any]
Answer = dict[str, Any]
Weights = Mapping[str, float]
"""A patient's own, by the name of each outcome."""
MAX_CONTRIBUTIONS = 10_000
"""Records times covariates, in one request."""
MAX_CURVES = 1000
"""Records in one request, for two arms and one time."""
MAX_ESTIMATES = 500_000
"""Levels and effects in one request, for a model of several arms or outcomes."""
NOT_FINITE = DataError("no_answer", "record", "The model has no finite answer for this record.")


class Evidence(NamedTuple):
    """A version, its report with its evaluations so far, and what they let an answer say."""

    version: Version
    report: Report | None
    rule: VerdictRule


class Resolved(NamedTuple):
    """What a reference means now."""

    version: StoredVersion
    evaluations: frozenset[str]


@dataclass(frozen=True)
class ResidentModel:
    """Every interface answers through this class, which decides what a caller may see."""

    model: str
    estimator: Estimator[Any]
    tally: SeenTally
    evidence: Evidence

    def predict(self, encoded: Encoded, caller: Caller, prior: bool) -> Prediction:
        """The answers for the records that the schema accepted."""
        # A seen answer tells something of that patient's outcome.
        seen = not prior and "cohort" in caller.scopes
        prediction = self.estimator.predict_encoded(encoded, seen)
        if seen and (count := np.count_nonzero(prediction.seen)):
            self.tally.add(caller.key_id, self.model, int(count))
        return prediction

    def answer(
        self,
        records: Sequence[Record],
        caller: Caller,
        prior: bool,
        contributions: bool = False,
        curves: bool = False,
        *,
        weights: Weights | None = None,
    ) -> list[Answer]:
        """An answer or an `error` for each record, in order. Contributions take far longer."""
        if contributions and len(records) > (most := self.most_explained):
            message = f"This model gives contributions for {most:,} records at a time. Send fewer."
            raise invalid("too_many_records", "records", message)
        if self.is_several and len(records) > (most := MAX_ESTIMATES // self.estimates_each):
            message = f"This model answers {most:,} records at a time. Send fewer, or a file."
            raise invalid("too_many_records", "records", message)
        if curves:
            self.require_curves(len(records))
        rule = self.rule(weights)
        encoded = self.estimator.schema_.encode_records(records)
        answers: list[Answer] = []
        if len(encoded.values):
            prediction = self.predict(encoded, caller, prior)
            answers = prediction.to_records(rule, curves)
            if contributions:
                explained = self.estimator.explain_encoded(encoded.values, prediction)
                for answer, parts in zip(answers, explained.to_records(), strict=True):
                    answer["contributions"] = parts
            for row in (~prediction.finite).nonzero()[0]:
                answers[row] = _refusal(NOT_FINITE)
        if not encoded.errors:
            return answers
        accepted, errors = iter(answers), encoded.errors
        return [
            _refusal(errors[row]) if row in errors else next(accepted)
            for row in range(len(records))
        ]

    def answer_one(
        self,
        record: Record,
        caller: Caller,
        prior: bool,
        contributions: bool = False,
        curves: bool = False,
        *,
        weights: Weights | None = None,
    ) -> Answer:
        [answer] = self.answer([record], caller, prior, contributions, curves, weights=weights)
        if "error" in answer:
            raise DataError(**answer["error"])
        return {"model": self.model, **answer}

    def rule(self, weights: Weights | None = None) -> VerdictRule:
        return self.evidence.rule if weights is None else self.evidence.rule.with_weights(weights)

    def require_curves(self, records: int) -> None:
        question = self.estimator.question_
        if not (times := sum(outcome.horizon is not None for outcome in question.outcomes)):
            message = f"{self.model} has no curves: its outcome is not a time to an event."
            raise invalid("no_curves", "curves", message)
        if records > (most := 2 * MAX_CURVES // (times * len(question.arms))):
            message = f"Curves are given for {most:,} records at a time. Send fewer."
            raise invalid("too_many_records", "records", message)

    @property
    def is_several(self) -> bool:
        """Whether it has over two arms, or over one outcome."""
        question = self.estimator.question_
        return len(question.arms.labels) + len(question.outcomes) > 3

    @property
    def estimates_each(self) -> int:
        """The levels and effects in one answer."""
        question = self.estimator.question_
        return len(question.measures) * question.quantities

    @property
    def most_explained(self) -> int:
        return max(MAX_CONTRIBUTIONS // len(self.estimator.schema_.covariates), 1)

    def has_covariate(self, name: str) -> bool:
        return name in self.estimator.schema_.names


def _refusal(error: DataError) -> Answer:
    return {"error": {"code": error.code, "field": error.field, "message": error.message}}


class ResidentModels:
    """Keeps the most recently used models, up to a total size of their checkpoints."""

    def __init__(self, db: Database, max_bytes: int, tally: SeenTally) -> None:
        self._db, self._tally = db, tally
        self._refs = briefly_cached(self._resolve)
        self._estimators = LoadingCache[StoredVersion, tuple[Estimator[Any], int]](
            self._load, lambda: LRUCache(max_bytes, lambda loaded: loaded[1])
        )
        self._evidence = LoadingCache[Resolved, Evidence](self._weigh, lambda: LRUCache(256))

    def warm_up(self) -> None:
        """Start numba and the query layer, which would hold up the first request for a model."""
        fingerprint_rows(np.zeros((1, 1)))
        with suppress(Problem, *FAULTS):
            self._resolve("any")

    async def get(self, ref: str) -> ResidentModel:
        found = await self._refs.get(ref)
        estimator, _ = await self._estimators.get(found.version)
        evidence = await self._evidence.get(found)
        return ResidentModel(found.version.model, estimator, self._tally, evidence)

    async def look_up(
        self,
        ref: str,
        patient_id: str,
        caller: Caller,
        curves: bool = False,
        *,
        weights: Weights | None = None,
    ) -> Answer:
        """A training patient's answer. It is given only once the audit trail has the look-up."""
        caller.require("cohort")
        resident = await self.get(ref)
        if curves:
            resident.require_curves(1)
        rule = resident.rule(weights)
        prediction = resident.estimator.predict_patient(patient_id)
        await asyncio.to_thread(self._audit, resident.model, patient_id, prediction is not None)
        if prediction is None:
            raise not_found(f"{resident.model} was not trained on a patient with this id.")
        [answer] = prediction.to_records(rule, curves)
        return {"model": resident.model, **answer}

    def _audit(self, model: str, patient_id: str, found: bool) -> None:
        patient = audit.pseudonym(model, patient_id)
        with self._db.transaction() as session:
            audit.record(session, "patient.look_up", model, patient=patient, found=found)

    def forget_refs(self) -> None:
        """Call when an alias has moved, or a version has been deleted, purged or evaluated."""
        self._refs.clear()

    def _resolve(self, ref: str) -> Resolved:
        with self._db.transaction() as session:
            row = find_version(session, ref)
            return Resolved(StoredVersion.of(row), evaluation_ids(session, row.model))

    def _load(self, version: StoredVersion) -> tuple[Estimator[Any], int]:
        """With the size of its checkpoint."""
        with naming_damage(version.model):
            checkpoint = read_checkpoint(self._db, version)
            return loading.load(checkpoint), sum(map(len, checkpoint.parts.values()))

    def _weigh(self, found: Resolved) -> Evidence:
        with self._db.transaction() as session:
            row = find_version(session, found.version.model)
            version = Version.model_validate(row, from_attributes=True)
            report = report_of(session, row)
        rule = VerdictRule.of(report) if report else VerdictRule(version.study.higher_is_better)
        return Evidence(version, report, rule)
