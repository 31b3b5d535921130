"""A job's changes of state. Each is one conditional UPDATE, so only one of two rivals wins."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from intact_service.audit import trail as audit
from intact_service.storage.database import Database
from intact_service.storage.tables import JobRow, now

ACTIVE = ("queued", "running")
MAX_ATTEMPTS = 3
_IS_ACTIVE = JobRow.status.in_(ACTIVE)


class JobEnded(Exception):
    """The job was cancelled, or went to another worker."""


def start(db: Database, job_id: str, worker_id: str) -> bool:
    """Begin an attempt. False if the job has ended, or fails now for having had too many."""
    with db.transaction() as session:
        started = _change(
            session,
            (JobRow.id == job_id) & (JobRow.attempts < MAX_ATTEMPTS),
            status="running",
            progress=0.0,
            attempts=JobRow.attempts + 1,
            worker_id=worker_id,
            started_at=now(),
        )
    if not started:
        reason = (
            f"The job was cut short {MAX_ATTEMPTS} times. The worker may lack the memory for "
            "this study; see its log."
        )
        fail(db, job_id, reason)
    return started


def is_held_by(db: Database, job_id: str, worker_id: str) -> bool:
    held = select(JobRow.id).filter_by(id=job_id, worker_id=worker_id, status="running")
    with db.transaction() as session:
        return session.scalar(held) is not None


def report_progress(db: Database, job_id: str, worker_id: str, fraction: float) -> None:
    """Raises JobEnded when the job is no longer this worker's, which stops its fit."""
    with db.transaction() as session:
        if not _change(session, _job(job_id, worker_id), progress=fraction):
            raise JobEnded


def succeed(session: Session, job_id: str, model: str, **results: Any) -> None:
    """Call in the transaction that registers the model, which JobEnded then undoes."""
    if not _end(session, _job(job_id), "succeeded", progress=1.0, model=model, **results):
        raise JobEnded


def fail(db: Database, job_id: str, reason: str, worker_id: str | None = None) -> None:
    """A worker that names itself fails only a job that is still its own."""
    with db.transaction() as session:
        _end(session, _job(job_id, worker_id), "failed", error=reason)


def cancel(db: Database, job_id: str) -> None:
    with db.transaction() as session:
        if _end(session, _job(job_id), "cancelled"):
            audit.record(session, "job.cancel", job_id)


def hand_back(session: Session, worker_id: str) -> None:
    """Requeue the job of a worker that was asked to stop. That attempt does not count."""
    held = JobRow.worker_id == worker_id
    _change(
        session, held, status="queued", progress=0.0, attempts=JobRow.attempts - 1, worker_id=None
    )


def release(session: Session, dead_workers: Collection[str]) -> None:
    """Show the jobs of dead workers as queued again. Those attempts count."""
    held = JobRow.worker_id.in_(dead_workers)
    _change(session, held, status="queued", progress=0.0, worker_id=None)


def _job(job_id: str, worker_id: str | None = None) -> ColumnElement[bool]:
    same = JobRow.id == job_id
    return same if worker_id is None else same & (JobRow.worker_id == worker_id)


def _end(session: Session, which: ColumnElement[bool], status: str, **values: Any) -> bool:
    return _change(session, which, status=status, finished_at=now(), **values)


def _change(session: Session, which: ColumnElement[bool], **values: Any) -> bool:
    change = update(JobRow).where(which, _IS_ACTIVE).values(**values).returning(JobRow.id)
    return bool(session.execute(change).all())
