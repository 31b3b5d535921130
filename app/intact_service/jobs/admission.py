"""Letting a job into the queue: once for each idempotency key, and only while there is room."""

import hashlib
import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

import pydantic_core
from pydantic import BaseModel
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from intact_service import context
from intact_service.audit import trail as audit
from intact_service.datasets import store
from intact_service.datasets.reading import read_records
from intact_service.datasets.table import Columns
from intact_service.jobs.queue import JobQueue
from intact_service.jobs.schemas import Job
from intact_service.problems import Problem, invalid, not_found
from intact_service.settings import Settings
from intact_service.storage import blobs
from intact_service.storage.database import Database
from intact_service.storage.tables import DatasetRow, JobRow, new_id

RETRY_SECONDS = 10
EARLY_FIELDS = (
    *("name", "description", "covariates", "treatment", "outcome", "id_column", "cluster_column"),
    *("weight_column", "treated_value", "event_value", "higher_is_better", "propensity"),
    *("columns", "method", "options", "seed", "dataset_id", "records", "dry_run"),
)
LATER_FIELDS = "status_column", "control_value", "outcomes"
"""An early digest does not cover these, and its job asked another question."""
EARLY_DECLARATION = "type", "unit", "missing", "bounds", "match_case"


def table_or_id(
    records: Sequence[dict[str, Any]] | None, dataset_id: str | None, settings: Settings
) -> Columns | str:
    """The rows that a request brought, or the id of the data set that it names."""
    if records is not None and dataset_id is None:
        return read_records(records, settings)
    if dataset_id is not None and records is None:
        return dataset_id
    raise invalid("data_required", "dataset_id", "Give either dataset_id or records.")


class Ticket:
    """One request's way in. An idempotency key counts for the API key that sent it."""

    def __init__(
        self,
        db: Database,
        queue: JobQueue,
        settings: Settings,
        request: BaseModel,
        idempotency_key: str | None,
    ) -> None:
        self._db, self._queue, self._limit = db, queue, settings.max_queued_jobs
        self._request = request
        self._key = self._digest = None
        if idempotency_key:
            self._key = _digest(f"{context.key_id.get()} {idempotency_key}")
            self._digest = _request_digest(request)

    def check(self) -> Job | None:
        """The job that an earlier try made, if any. Call it before the work of a request."""
        with self._db.transaction() as session:
            earlier = self._check(session)
        return Job.model_validate(earlier, from_attributes=True) if earlier else None

    def admit(self, data: Columns | str, **fields: Any) -> Job:
        """Queue a job with these fields, or give the one that a simultaneous try has queued.

        `data` is from `table_or_id`. A table is stored for this job, and goes if the job does.
        """
        dataset_id = data if isinstance(data, str) else store.save_dataset(self._db, data).id
        owns_dataset = not isinstance(data, str)
        row = JobRow(id=new_id(), dataset_id=dataset_id, **fields)
        try:
            with self._db.transaction() as session:
                self._db.take_turns(session)
                if (earlier := self._check(session)) is None:
                    if session.get(DatasetRow, dataset_id) is None:
                        raise not_found("The data set has just been deleted.")
                    row.idempotency_key, row.request_digest = self._key, self._digest
                    session.add(row)
                    self._queue.enqueue(session, row.id)
                    details = {"name": row.name, "dataset_id": dataset_id}
                    audit.record(session, "job.submit", row.id, **details)
        except Problem:
            if owns_dataset:
                self._drop_dataset(dataset_id)
            raise
        if earlier and owns_dataset:
            self._drop_dataset(dataset_id)
        return Job.model_validate(earlier or row, from_attributes=True)

    def _check(self, session: Session) -> JobRow | None:
        if self._key and (
            job := session.scalar(select(JobRow).filter_by(idempotency_key=self._key))
        ):
            if not self._is_request_of(job):
                message = "This Idempotency-Key came with another request before. Use a new one."
                raise invalid("idempotency_key_reused", "Idempotency-Key", message)
            return job
        queued = select(func.count()).where(JobRow.status == "queued")
        if session.execute(queued).scalar_one() >= self._limit:
            message = (
                f"The queue holds its limit of {self._limit:,} jobs. Wait for one to start, "
                "cancel one, or raise INTACT_MAX_QUEUED_JOBS."
            )
            raise Problem(429, "queue_full", message, retry_after=RETRY_SECONDS)
        return None

    def _is_request_of(self, job: JobRow) -> bool:
        stored = job.request_digest
        if stored == self._digest:
            return True
        is_later = any(getattr(self._request, name, None) is not None for name in LATER_FIELDS)
        is_later |= bool(getattr(self._request, "worthwhile", 0))
        return not is_later and stored == _early_digest(self._request)

    def _drop_dataset(self, dataset_id: str) -> None:
        with self._db.transaction() as session:
            dropped = delete(DatasetRow).filter_by(id=dataset_id).returning(DatasetRow.blob_id)
            blob_ids = session.scalars(dropped).all()
            audit.record(session, "dataset.delete", dataset_id)
        blobs.discard(self._db, blob_ids)


def _request_digest(request: BaseModel) -> str:
    """The same for any order of keys, and after a release has added a field with a default."""
    fields = request.model_dump(exclude={"records"}, exclude_defaults=True)
    records = getattr(request, "records", None) or []
    # In slices, between which other requests get the interpreter.
    slices = (records[start : start + 1000] for start in range(0, len(records), 1000))
    parts = (json.dumps(part, sort_keys=True) for part in chain([fields], slices))
    return _digest("".join(map(_digest, parts)))


def _early_digest(request: BaseModel) -> str:
    """As release 0.1 stored it: of the fields that it had, with keys in the order sent."""
    fields = request.model_dump(include=set(EARLY_FIELDS))
    if "name" in fields:  # a training job's, which then stood in this order
        fields = {name: fields[name] for name in EARLY_FIELDS}
    for column, declared in fields["columns"].items():
        fields["columns"][column] = {name: declared[name] for name in EARLY_DECLARATION}
    return _digest(pydantic_core.to_json(fields, inf_nan_mode="null").decode())


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
