"""Letting a job into the queue: once for each idempotency key, and only while there is room."""

import hashlib
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from intact_service import context
from intact_service.audit import trail as audit
from intact_service.datasets.reading import read_records
from intact_service.datasets.table import Columns
from intact_service.jobs.queue import JobQueue
from intact_service.problems import Problem, invalid, not_found
from intact_service.settings import Settings
from intact_service.storage import blobs
from intact_service.storage.database import Database
from intact_service.storage.tables import DatasetRow, JobRow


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
        self._key = self._request = None
        if idempotency_key:
            self._key = _digest(f"{context.key_id.get()} {idempotency_key}")
            self._request = _digest(request.model_dump_json())

    def check(self) -> JobRow | None:
        """The job that an earlier try made, if any. Call it before the work of a request."""
        with self._db.transaction() as session:
            return self._check(session)

    def admit(self, row: JobRow, owns_dataset: bool = False) -> JobRow:
        """Queue the job, or give the one that a simultaneous try has queued.

        With `owns_dataset`, the data set was stored for this job, and goes if the job does.
        """
        try:
            with self._db.transaction() as session:
                self._db.take_turns(session)
                if (earlier := self._check(session)) is None:
                    if session.get(DatasetRow, row.dataset_id) is None:
                        raise not_found("The data set has just been deleted.")
                    row.idempotency_key, row.request_digest = self._key, self._request
                    session.add(row)
                    self._queue.enqueue(session, row.id)
                    details = {"name": row.name, "dataset_id": row.dataset_id}
                    audit.record(session, "job.submit", row.id, **details)
                    return row
        except Problem:
            if owns_dataset:
                self._drop_dataset(row.dataset_id)
            raise
        if owns_dataset:
            self._drop_dataset(row.dataset_id)
        return earlier

    def _check(self, session: Session) -> JobRow | None:
        if self._key and (
            job := session.scalar(select(JobRow).filter_by(idempotency_key=self._key))
        ):
            if job.request_digest != self._request:
                message = "This Idempotency-Key came with another request before. Use a new one."
                raise invalid("idempotency_key_reused", "Idempotency-Key", message)
            return job
        queued = select(func.count()).where(JobRow.status == "queued")
        if session.execute(queued).scalar_one() >= self._limit:
            message = (
                f"The queue holds its limit of {self._limit:,} jobs. Wait for one to start, "
                "cancel one, or raise INTACT_MAX_QUEUED_JOBS."
            )
            raise Problem(429, "queue_full", message)
        return None

    def _drop_dataset(self, dataset_id: str) -> None:
        with self._db.transaction() as session:
            dropped = delete(DatasetRow).filter_by(id=dataset_id).returning(DatasetRow.blob_id)
            blob_ids = session.scalars(dropped).all()
            audit.record(session, "dataset.delete", dataset_id)
        blobs.discard(self._db, blob_ids)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
