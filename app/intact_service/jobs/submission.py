"""Accepting jobs, and telling how they stand."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select

from intact_models import METHODS
from intact_service.datasets.table import Columns
from intact_service.jobs import lifecycle
from intact_service.jobs.admission import Ticket, table_or_id
from intact_service.jobs.queue import JobQueue
from intact_service.jobs.schemas import Job, JobRequest, StudyPreview
from intact_service.problems import Problem, from_faults, from_validation, invalid, not_found
from intact_service.processes import STOPPING
from intact_service.settings import Settings
from intact_service.storage.database import Database
from intact_service.storage.paging import Page, Paging, read_page
from intact_service.storage.tables import JobRow
from intact_service.studies.names import load_table
from intact_service.studies.roles import PreparedStudy, prepare_study
from intact_service.studies.spec import JobSpec

WAIT_POLL_SECONDS = 0.05


class Jobs:
    def __init__(
        self, db: Database, queue: JobQueue, settings: Settings, on_evaluated: Callable[[], None]
    ) -> None:
        self._on_evaluated = on_evaluated
        self._db, self._queue, self._settings = db, queue, settings

    def check(self, request: JobRequest) -> StudyPreview:
        """A dry run. Raises one Problem whose `faults` are all that is wrong with the job."""
        prepared, _, _ = self._prepare(request)
        return StudyPreview(
            study=prepared.design, input_schema=prepared.study.schema, warnings=prepared.warnings
        )

    def submit(self, request: JobRequest, idempotency_key: str | None = None) -> Job:
        """Queue a job. A study that cannot work is refused here, and nothing of it is stored."""
        if request.dry_run:
            raise ValueError("A dry run goes to `check`.")
        ticket = Ticket(self._db, self._queue, self._settings, request, idempotency_key)
        if earlier := ticket.check():
            return earlier
        prepared, options, data = self._prepare(request)
        spec = request.stored() | {"options": options}
        return ticket.admit(data, name=request.name, spec=spec, warnings=prepared.warnings)

    def _prepare(self, request: JobRequest) -> tuple[PreparedStudy, dict[str, Any], Columns | str]:
        """The study, the method's options, and the table or its id."""
        faults = []
        try:
            options = _checked_options(request)
        except Problem as problem:
            faults = problem.faults
        try:
            data = table_or_id(request.records, request.dataset_id, self._settings)
            table = load_table(self._db, data, request) if isinstance(data, str) else data
            prepared = prepare_study(table, request)
        except Problem as problem:
            problem.faults += faults
            raise
        if faults:
            raise from_faults(faults)
        if prepared.study.arms > 2 and options.get("preset") == "paper":
            message = "The paper's preset is for two arms. Use the default preset."
            raise invalid("invalid_value", "options.preset", message)
        return prepared, options, data

    def get(self, job_id: str) -> Job:
        job = Job.model_validate(self._db.find(JobRow, job_id, "job"), from_attributes=True)
        if job.evaluates and job.status == "succeeded":
            self._on_evaluated()  # whoever learns of it must find its warnings in the next answer
        return job

    async def wait(self, job_id: str, seconds: float) -> Job:
        """The job as soon as it has ended, or as it stands after this long."""
        deadline = time.monotonic() + seconds
        while True:
            job = await asyncio.to_thread(self.get, job_id)
            if (
                job.status not in lifecycle.ACTIVE
                or time.monotonic() >= deadline
                or STOPPING.is_set()
            ):
                return job
            await asyncio.sleep(WAIT_POLL_SECONDS)

    def trained_as(self, job_id: str, dataset_id: str) -> JobSpec:
        job = self._db.find(JobRow, job_id, "job")
        if job.evaluates or job.dataset_id != dataset_id:
            raise not_found("This job did not train on this data set.")
        return JobSpec.model_validate(job.spec)

    def page(self, paging: Paging) -> Page[Job]:
        return read_page(self._db, select(JobRow).order_by(JobRow.created_at.desc()), Job, paging)

    def cancel(self, job_id: str) -> Job:
        """A job that has already ended stays as it is."""
        lifecycle.cancel(self._db, self.get(job_id).id)
        return self.get(job_id)


def _checked_options(spec: JobSpec) -> dict[str, Any]:
    if spec.method not in METHODS:
        message = f"The method must be one of: {', '.join(METHODS)}."
        raise invalid("unknown_method", "method", message)
    try:
        options = METHODS[spec.method].Options.model_validate(spec.options, extra="forbid")
    except ValidationError as error:
        raise from_validation(error, "options") from None
    has_times = any(one.status_column is not None for one in spec.by_outcome())
    if has_times and getattr(options, "preset", None) == "paper":
        message = "The paper's preset has no decoder for times. Use the default preset."
        raise invalid("invalid_value", "options.preset", message)
    return dict(options.model_dump(mode="json", exclude_unset=True))
