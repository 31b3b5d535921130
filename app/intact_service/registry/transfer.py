"""A version as one file: its checkpoint's zip file, with `version.json` beside the parts."""

import hashlib
import io
import zipfile
from dataclasses import replace
from typing import IO, Annotated, Any, Literal

import pydantic_core
from pydantic import BaseModel, Field

from intact_models import Checkpoint, CheckpointError, Estimator, open_archive, require
from intact_service.audit import trail as audit
from intact_service.problems import invalid, over_limit
from intact_service.registry import loading, versions
from intact_service.registry.agreement import check_agreement
from intact_service.registry.evidence import StoredReport, report_of
from intact_service.registry.refs import NAME_PATTERN
from intact_service.registry.schemas import Origin, StudyDesign, Version
from intact_service.settings import Settings
from intact_service.storage.database import Database
from intact_service.storage.tables import VersionRow

FILE_FORMAT = 1
MANIFEST = "version.json"
LEFT_OUT = (
    "The per-patient parts are left out: every record is answered as unseen, and no patient can "
    "be looked up."
)
MERGED = "Leaves of under 5 rows are merged, so answers differ a little from the fitted forest's."
INCLUDED = "This file holds patient data: the answer for each training patient."
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]


class Carried(BaseModel):
    """The columns of a version that travel as they are. The checkpoint gives the others."""

    name: str = Field(pattern=NAME_PATTERN)
    description: Text
    study: StudyDesign
    warnings: list[str]
    report: StoredReport | None
    dataset_id: Text
    data_hash: Text
    code_version: Text


class Manifest(BaseModel):
    file_format: int
    patient_data: Literal["included", "left out"]
    note: str
    origin: Origin
    version: Carried
    sha256: dict[str, str]
    """Of each part, so that those of two models are not mixed up."""


def without_patients(checkpoint: Checkpoint) -> tuple[Checkpoint, str]:
    """A checkpoint with nothing that comes from single patients, and a note that says so."""
    estimator: Estimator[Any] = Estimator.restore(replace(checkpoint, patients=None))
    if estimator.forget_patients():
        return replace(estimator.dump(), others=checkpoint.others), f"{LEFT_OUT} {MERGED}"
    return replace(checkpoint, patients=None), LEFT_OUT


def export_version(db: Database, ref: str, patients: bool) -> tuple[Manifest, bytes]:
    with db.transaction() as session:
        row = versions.find_version(session, ref)
        carried = Carried.model_validate(row, from_attributes=True)
        carried.report = report_of(session, row)
    included = patients and row.has_patients
    with versions.naming_damage(row.model):
        checkpoint = versions.read_checkpoint(db, versions.StoredVersion.of(row))
        if included:
            Estimator.restore(checkpoint)
            note = INCLUDED
        else:
            checkpoint, note = without_patients(checkpoint)
            if not any(warning.startswith(note) for warning in carried.warnings):
                carried.warnings.append(note)
    manifest = Manifest(
        file_format=FILE_FORMAT,
        patient_data="included" if included else "left out",
        note=note,
        origin=Origin.model_validate(row, from_attributes=True),
        version=carried,
        sha256=_digests(checkpoint),
    )
    with zipfile.ZipFile(
        file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
        checkpoint.add_to(archive)
    with db.transaction() as session:
        audit.record(session, "version.export", row.model, patients=included)
    return manifest, file.getvalue()


def import_version(db: Database, settings: Settings, file: IO[bytes], name: str | None) -> Version:
    try:
        manifest, checkpoint = read_file(file, settings)
        fields = loading.describe_untrusted(checkpoint, settings)
        check_agreement(fields.pop("question"), manifest.version.study, manifest.version.report)
        require(isinstance(fields["metrics"], dict) and fields["seed"] in range(2**32))
    except CheckpointError as error:
        raise invalid("unusable_checkpoint", "file", str(error)) from None
    fields |= manifest.version.model_dump(mode="json") | ({"name": name} if name else {})
    row = VersionRow(**fields, imported_from=manifest.origin.model_dump(mode="json"))
    with versions.registering(db, row, checkpoint) as session:
        details = {"origin": manifest.origin.model, "patients": row.has_patients}
        audit.record(session, "version.import", row.model, **details)
    return versions.get_version(db, row.model)


def read_file(file: IO[bytes], settings: Settings) -> tuple[Manifest, Checkpoint]:
    """Take an export apart. Its checkpoint is not loaded, and is not yet to be trusted."""
    with open_archive(file, "The file") as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        if MANIFEST not in sizes:
            raise CheckpointError(f"The file has no {MANIFEST}, so no server exported it.")
        if sum(sizes.values()) > (limit := settings.max_unpacked_bytes):
            raise over_limit("bytes once the file is unpacked", limit, "max_unpacked_bytes")
        if sizes[MANIFEST] > (limit := settings.max_json_bytes):
            raise over_limit(f"bytes in {MANIFEST}", limit, "max_json_bytes")
        text = archive.read(MANIFEST)
        content = pydantic_core.from_json(text, allow_inf_nan=False)
        found = content.get("file_format") if isinstance(content, dict) else None
        if isinstance(found, int) and found > FILE_FORMAT:
            raise CheckpointError(
                f"The file has format {found}, and this version of Intact reads format "
                f"{FILE_FORMAT}. Upgrade Intact."
            )
        manifest, checkpoint = Manifest.model_validate(content), Checkpoint.from_archive(archive)
    if manifest.sha256 != _digests(checkpoint):
        raise CheckpointError("The file is damaged: its parts are not those that were exported.")
    return manifest, checkpoint


def _digests(checkpoint: Checkpoint) -> dict[str, str]:
    return {name: hashlib.sha256(part).hexdigest() for name, part in checkpoint.parts.items()}
