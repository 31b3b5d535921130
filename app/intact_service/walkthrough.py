"""`intact serve --demo`: a link that signs in, two models trained once, and calls that ask them."""

import asyncio
import os
import shlex
import sys
import time
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from sqlalchemy import select

from intact_service.cds.mapping import Mapping
from intact_service.cds.store import all_mappings
from intact_service.demo import survival
from intact_service.demo.cohort import COLUMNS, NEW_PATIENT, STUDY, simulate_cohort
from intact_service.jobs.lifecycle import ACTIVE
from intact_service.jobs.schemas import JobRequest
from intact_service.problems import Problem
from intact_service.service import Service
from intact_service.storage.tables import JobRow

MAPPING_FILE = Path(__file__).parent / "demo" / "mapping.json"
LINK_FILE = "sign-in.link"


def announce_link(service: Service, url: str, key_file: Path | None) -> None:
    """The link is as good as the admin key, so it goes to a terminal or to a private file."""
    given = service.settings.admin_key
    key = key_file.read_text() if key_file else given.get_secret_value() if given else ""
    try:
        admin = asyncio.run(service.keys.authenticate(key.strip()))
    except Problem:  # it was revoked
        return
    link = f"{url}/sign-in/{service.tokens.issue('link', admin, timedelta(hours=1))[0]}"
    if sys.stdout.isatty():
        print(f"Open the dashboard (this link works once, within an hour):\n  {link}", flush=True)
        return
    path = service.settings.private_file(LINK_FILE)
    path.unlink(missing_ok=True)
    with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        print(link, file=file)
    print(f"A link that signs in to the dashboard once, within an hour, is in {path}", flush=True)


def run_demo(service: Service, url: str, key_file: Path | None) -> None:
    key = f"$(cat {shlex.quote(str(key_file))})" if key_file else "$INTACT_ADMIN_KEY"

    def call(model: str, query: dict[str, Any]) -> str:
        effect = f"{url}/v1/models/{model}/effect?{urlencode(query)}"
        return f"  curl -H \"Authorization: Bearer {key}\" '{effect}'\n"

    cohort = simulate_cohort()
    if model := _trained(service, STUDY | {"columns": COLUMNS}, cohort):
        _provide_mapping(service, model)
        seen = {name: cohort[0][name] for name in STUDY["covariates"]}
        print(
            f"\n{model} is ready. {STUDY['description']}\n\n"
            f"A new patient, answered from the prior:\n{call(model, NEW_PATIENT)}\n"
            f"A patient from the training data, answered from the posterior:\n{call(model, seen)}",
            flush=True,
        )
    if not service.settings.demo_survival:
        return
    if model := _trained(service, survival.STUDY, survival.simulate_trial()):
        query = survival.NEW_PATIENT | {"curves": "true"}
        print(
            f"\n{model} is ready. {survival.STUDY['description']}\n\n"
            f"A new patient, with each arm's risk over time:\n{call(model, query)}",
            flush=True,
        )


def _trained(service: Service, study: dict[str, Any], rows: list[dict[str, Any]]) -> str | None:
    """The study's version, from an earlier start or from a job that is waited for."""
    name, job_id = study["name"], _earlier_job(service, study)
    if job_id is None:
        print(f"Training the {name} model on {len(rows):,} simulated patients...", flush=True)
        job_id = service.jobs.submit(JobRequest(**study, records=rows)).id
    while (job := service.jobs.get(job_id)).status in ACTIVE:
        time.sleep(0.1)
    if job.model is None:
        print(f"The {name} job ended as {job.status}. {job.error or ''}", flush=True)
    return job.model


def _provide_mapping(service: Service, model: str) -> None:
    """Offer the model over CDS Hooks, unless a mapping has its name already."""
    if STUDY["name"] in all_mappings(service.db):
        return
    mapping = Mapping.model_validate_json(MAPPING_FILE.read_bytes())
    try:
        service.cds.save_mapping(STUDY["name"], mapping.model_copy(update={"model": model}))
    except Problem as problem:
        print(f"The demo has no CDS Hooks service. {problem}", flush=True)


def _earlier_job(service: Service, study: dict[str, Any]) -> str | None:
    """The demo job of an earlier start, unless it came to nothing."""
    query = select(JobRow.id).where(
        JobRow.name == study["name"],
        JobRow.spec["description"].as_string() == study["description"],
        JobRow.status.in_([*ACTIVE, "succeeded"]),
    )
    with service.db.transaction() as session:
        return session.scalar(query.order_by(JobRow.created_at).limit(1))
