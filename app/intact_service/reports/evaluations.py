"""Accepting evaluations, and finding reports."""

from pydantic import Field
from sqlalchemy import Select, select

from intact_models import Report
from intact_service.datasets import store
from intact_service.jobs.admission import Ticket, table_or_id
from intact_service.jobs.queue import JobQueue
from intact_service.jobs.schemas import Job
from intact_service.problems import not_found
from intact_service.registry.evidence import StoredReport, report_of
from intact_service.registry.versions import find_version, get_version, resolve
from intact_service.settings import Settings
from intact_service.storage.database import Database
from intact_service.storage.paging import Page, Paging, read_page
from intact_service.storage.tables import JobRow
from intact_service.studies.evaluation import (
    EvaluationRequest,
    read_labelled,
    spec_for,
)
from intact_service.studies.names import load_table
from intact_service.studies.same_coding import check_coding


class ModelReport(Report):
    model: str = Field(examples=["demo:1"])


class Evaluation(Job):
    report: StoredReport | None = Field(description="Null until the job has succeeded.")


class _Addressed(EvaluationRequest):
    """A request with its model, since an idempotency key stands for both."""

    ref: str


class Reports:
    def __init__(self, db: Database, queue: JobQueue, settings: Settings) -> None:
        self._db, self._queue, self._settings = db, queue, settings

    def get(self, ref: str) -> ModelReport:
        with self._db.transaction() as session:
            row = find_version(session, ref)
            if (report := report_of(session, row)) is None:
                raise not_found(f"{row.model} was imported without a report. Evaluate it instead.")
            return ModelReport(**dict(report), model=row.model)

    def find(self, ref: str) -> Report | None:
        """An imported version may have none."""
        with self._db.transaction() as session:
            return report_of(session, find_version(session, ref))

    def evaluate(
        self, ref: str, request: EvaluationRequest, idempotency_key: str | None = None
    ) -> Job:
        """Queue an evaluation of the version that `ref` means now. Bad data is refused here."""
        addressed = _Addressed.model_construct(**dict(request), ref=ref)
        ticket = Ticket(self._db, self._queue, self._settings, addressed, idempotency_key)
        if earlier := ticket.check():
            return earlier
        version = get_version(self._db, ref)
        data = table_or_id(request.records, request.dataset_id, self._settings)
        names = store.column_names(self._db, data) if isinstance(data, str) else data
        spec = spec_for(version, request, names)
        table = load_table(self._db, data, spec) if isinstance(data, str) else data
        prepared, _ = read_labelled(table, spec, version)
        check_coding(prepared.design, version.study, request)
        return ticket.admit(
            data,
            name=version.name,
            spec=spec.stored(),
            warnings=prepared.warnings,
            evaluates=version.model,
        )

    def evaluations(self, ref: str, paging: Paging) -> Page[Job]:
        return read_page(self._db, self._of(ref).order_by(JobRow.created_at.desc()), Job, paging)

    def evaluation(self, ref: str, job_id: str) -> Evaluation:
        job = self._db.find(JobRow, job_id, "evaluation")
        query = self._of(ref).filter_by(id=job.id)
        with self._db.transaction() as session:
            if (row := session.scalar(query)) is None:
                raise not_found("This job is not an evaluation of that version.")
            return Evaluation.model_validate(row, from_attributes=True)

    def _of(self, ref: str) -> Select[JobRow]:
        return select(JobRow).filter_by(evaluates=resolve(self._db, ref).model)
