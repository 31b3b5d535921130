"""The work of one job: fit a study and register the version, or evaluate one."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from intact_models import METHODS, Estimator, IntactError, Progress, evaluate_study, fit_with_report
from intact_service import __version__
from intact_service.audit import trail as audit
from intact_service.jobs import lifecycle
from intact_service.problems import Problem
from intact_service.registry import versions
from intact_service.registry.loading import describe
from intact_service.storage.database import FAULTS, Database, StorageFull, is_outage
from intact_service.storage.tables import JobRow, VersionRow
from intact_service.studies.evaluation import read_labelled
from intact_service.studies.names import load_table
from intact_service.studies.preferences import preferences_of
from intact_service.studies.roles import prepare_study
from intact_service.studies.spec import JobSpec

log = logging.getLogger(__name__)
PROGRESS_SECONDS = 0.2
RETRY_SECONDS = 0.5
T = TypeVar("T")


def run_job(db: Database, job_id: str, worker_id: str) -> None:
    """End the job in its result or in a reason, however long the database is away meanwhile."""
    try:
        job = _patiently(lambda: db.find(JobRow, job_id, "job"))
        progress = _progress_reporter(db, job_id, worker_id)
        if job.evaluates:
            _evaluate(db, job, job.evaluates, progress)
            log.info("Job %s evaluated %s", job_id, job.evaluates)
        else:
            log.info("Job %s registered %s", job_id, _train(db, job, progress))
        return
    except lifecycle.JobEnded:
        log.info("Job %s has ended or moved; its fit was discarded", job_id)
        return
    except (IntactError, Problem) as error:
        log.info("Job %s failed", job_id)
        reason = str(error)
    except Exception as error:
        log.exception("Job %s failed", job_id)
        reason = f"The job failed with {type(error).__name__}. The worker's log shows where."
    while True:
        with suppress(StorageFull):
            return _patiently(lambda: lifecycle.fail(db, job_id, reason, worker_id))
        time.sleep(RETRY_SECONDS)


def warm_up(times: bool = False) -> None:
    """Load each method's compiled code, compiling it if no earlier run has."""
    for method in METHODS.values():
        method.warm_up(times)


def _train(db: Database, job: JobRow, progress: Progress) -> str:
    spec = JobSpec.model_validate(job.spec)
    prepared = prepare_study(_patiently(lambda: load_table(db, job.dataset_id, spec)), spec)
    estimator = METHODS[spec.method](spec.seed, **spec.options)
    start = time.perf_counter()
    report = fit_with_report(
        estimator,
        prepared.study,
        left_out=prepared.left_out,
        progress=progress,
        **preferences_of(spec),
    )
    fields = {"fit_seconds": round(time.perf_counter() - start, 3)}
    log.info("Job %s has its fit and its report", job.id, extra={"fields": fields})
    checkpoint = estimator.dump()
    warnings = [*prepared.warnings, *estimator.metrics_.get("warnings", [])]

    def register() -> str:
        version = VersionRow(
            **describe(estimator),
            name=spec.name,
            description=spec.description,
            study=prepared.design.model_dump(mode="json"),
            warnings=warnings,
            report=report.model_dump(mode="json"),
            job_id=job.id,
            dataset_id=job.dataset_id,
            data_hash=prepared.study.data_hash,
            code_version=__version__,
        )
        with versions.registering(db, version, checkpoint) as session:
            lifecycle.succeed(session, job.id, version.model, warnings=warnings)
            audit.record(session, "version.register", version.model, job_id=job.id)
        return version.model

    return _patiently(register)


def _evaluate(db: Database, job: JobRow, model: str, progress: Progress) -> None:
    spec = JobSpec.model_validate(job.spec)
    version = _patiently(lambda: versions.get_version(db, model))
    prepared, values = _patiently(
        lambda: read_labelled(load_table(db, job.dataset_id, spec), spec, version)
    )
    with versions.naming_damage(model):
        stored = _patiently(lambda: versions.read_checkpoint(db, versions.resolve(db, model)))
        estimator: Estimator[Any] = Estimator.restore(stored)
    report = evaluate_study(
        estimator,
        prepared.study,
        values,
        left_out=prepared.left_out,
        progress=progress,
        **preferences_of(spec),
    )

    def finish() -> None:
        with db.transaction() as session:
            lifecycle.succeed(session, job.id, model, report=report.model_dump(mode="json"))

    _patiently(finish)


def _patiently(step: Callable[[], T]) -> T:
    """Repeat a step until the database is back. The worker kills a fit that is no longer wanted."""
    while True:
        try:
            return step()
        except FAULTS as error:
            if not is_outage(error):
                raise
        time.sleep(RETRY_SECONDS)


def _progress_reporter(db: Database, job_id: str, worker_id: str) -> Progress:
    due = 0.0

    def report(fraction: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            # 1 is kept for the moment when the model can answer.
            shown = min(round(float(fraction), 3), 0.99)
            with suppress(*FAULTS):
                lifecycle.report_progress(db, job_id, worker_id, shown)
            due = time.monotonic() + PROGRESS_SECONDS

    return report
