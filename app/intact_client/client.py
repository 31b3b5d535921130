import io
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from json import loads
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

from intact_client.connection import Connection
from intact_client.data import Data, Frame, Record, as_file, as_record, as_records, file_name
from intact_client.errors import IntactError, JobFailed, ServiceError, Unreachable
from intact_client.measures import as_columns, from_columns
from intact_client.output import Format, Output, format_of, opened
from intact_client.payloads import Alias, Dataset, Job, Key, Prediction, Scope, Version
from intact_client.progress import progress_bar

Basis = Literal["prior"] | None
Reading = Mapping[str, Any] | None
"""The options of an upload, such as `{"sheet": "Baseline"}`."""
Weights = Mapping[str, float] | None
"""A patient's own weight for each of a model's several outcomes, by its name."""
Warned = TypeVar("Warned", Job, dict[str, Any])
POLL_SECONDS = 0.5
MAX_CURVES = 1000
"""The records for which the service gives curves at a time."""
OUTAGE_SECONDS = 60
"""How long a wait goes on while the service is away. Its jobs outlive a restart."""


class Client:
    """Calls one Intact service.

    `url` defaults to INTACT_URL, or else this machine's port 8000. `key` defaults to INTACT_KEY,
    or else, for a service on this machine, to the admin key in `data_dir`.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        data_dir: str | Path | None = None,
        timeout: float = 600,
    ) -> None:
        self._connection = Connection(url, key, data_dir, timeout)
        self._call, self._items = self._connection.call, self._connection.items

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def upload(self, data: Data, reading: Reading = None, name: str | None = None) -> Dataset:
        """Store a file, records or a data frame as a data set. A file's name is its default one."""
        params = {**(reading or {}), "name": name or file_name(data)}
        with as_file(data) as file:
            return cast(Dataset, self._call("POST", "datasets", content=file, params=params))

    def datasets(self) -> list[Dataset]:
        return self._items("datasets")

    def delete_dataset(self, dataset_id: str) -> dict[str, Any]:
        return dict(self._call("DELETE", "datasets", dataset_id))

    def train(
        self,
        data: Data | None = None,
        *,
        reading: Reading = None,
        progress: bool = True,
        **study: Any,
    ) -> Job:
        """Train on `data` or `dataset_id`, and wait. The job's `model` is the new version.

        Covariates must have been known before treatment, which no check on the data can tell. A
        time to an event needs `status_column`, `event_value` and `horizon`; `status_column=None`
        says that no time is censored. Over two arms need `control_value`, and several outcomes
        go in `outcomes`.
        """
        queued = self.submit(data, reading=reading, **study)
        return _with_notes(self.wait(queued["id"], progress=progress), queued["warnings"])

    def submit(self, data: Data | None = None, *, reading: Reading = None, **study: Any) -> Job:
        """Queue a job, and do not wait for it."""
        with self._staged(data, reading, study, keep=True) as (body, notes):
            return _with_notes(cast(Job, self._call("POST", "jobs", body=body)), notes)

    def check(
        self, data: Data | None = None, *, reading: Reading = None, **study: Any
    ) -> dict[str, Any]:
        """What a job would be trained on, with its warnings. Nothing is kept."""
        with self._staged(data, reading, study, keep=False) as (body, notes):
            preview: dict[str, Any] = self._call("POST", "jobs", body=body | {"dry_run": True})
        return _with_notes(preview, notes)

    def wait(self, job_id: str, *, progress: bool = True, timeout: float | None = None) -> Job:
        """Raises JobFailed unless it succeeds, or TimeoutError, which leaves it running."""
        job, start = self.job(job_id), time.monotonic()
        with progress_bar(progress) as show:
            answered = start
            while job["status"] in ("queued", "running"):
                show(job)
                if timeout is not None and time.monotonic() - start >= timeout:
                    raise TimeoutError(f"Job {job_id} is still {job['status']}.")
                try:
                    job = self._call("GET", "jobs", job_id, params={"wait": POLL_SECONDS})
                    answered = time.monotonic()
                except (Unreachable, ServiceError) as error:
                    refused = isinstance(error, ServiceError) and error.status != 503
                    if refused or time.monotonic() - answered > OUTAGE_SECONDS:
                        raise
                    time.sleep(POLL_SECONDS)
        if job["status"] != "succeeded":
            raise JobFailed(job)
        return job

    def job(self, job_id: str) -> Job:
        return cast(Job, self._call("GET", "jobs", job_id))

    def jobs(self, limit: int = 100) -> list[Job]:
        """The newest jobs."""
        return list(self._call("GET", "jobs", params={"limit": limit})["items"])

    def cancel(self, job_id: str) -> Job:
        return cast(Job, self._call("POST", "jobs", job_id, "cancel"))

    def models(self, name: str | None = None) -> list[Version]:
        return self._items("models", name=name)

    def model(self, ref: str) -> Version:
        """`ref` is `name:3`, `name@alias`, or `name` for `name@current`."""
        return cast(Version, self._call("GET", "models", ref))

    def report(self, ref: str) -> dict[str, Any]:
        return dict(self._call("GET", "models", ref, "report"))

    def promote(self, ref: str, alias: str = "current") -> Alias:
        """Point an alias to a version."""
        if alias == "current" and not {":", "@"} & set(ref):  # a bare name is current already
            raise IntactError(f"Say which version to promote, as in {ref}:2.")
        version = self.model(ref)
        path, body = ("models", version["name"], "aliases", alias), {"version": version["version"]}
        return cast(Alias, self._call("PUT", *path, body=body))

    def roll_back(self, name: str, alias: str = "current") -> Alias:
        return cast(Alias, self._call("POST", "models", name, "aliases", alias, "rollback"))

    def effect(
        self,
        ref: str,
        record: Record | Frame,
        *,
        basis: Basis = None,
        contributions: bool = False,
        curves: bool = False,
        weights: Weights = None,
    ) -> Prediction:
        """One record's answer. It travels in the body, so no proxy's log sees it."""
        [answer] = self._answers(ref, [as_record(record)], 1, basis, contributions, curves, weights)
        if fault := answer.get("error"):
            problem = {"status": 422, "detail": fault["message"], "errors": [fault]}
            raise ServiceError(problem | {"code": fault["code"], "field": fault["field"]})
        return answer

    def patient(
        self, ref: str, patient_id: str | int, *, curves: bool = False, weights: Weights = None
    ) -> Prediction:
        """A training patient's answer, by their value in the job's `id_column`."""
        path = "models", ref, "patients", str(patient_id), "effect"
        params = {"curves": curves or None, **_in_query(weights)}
        return cast(Prediction, self._call("GET", *path, params=params))

    def predict(
        self,
        ref: str,
        data: Data,
        *,
        basis: Basis = None,
        contributions: bool = False,
        curves: bool = False,
        weights: Weights = None,
        batch_size: int = 10_000,
    ) -> list[Prediction]:
        """An answer or an `error` for each row, in order, all from one version.

        Further measures and arms are also given as a scored file's columns, to suit a data frame.
        """
        answers: list[Any]
        if batch_size < 1:
            raise ValueError("batch_size must be at least 1.")
        if isinstance(data, str | os.PathLike):
            if contributions or curves:
                asked = "Contributions" if contributions else "Curves"
                raise ValueError(f"{asked} need records or a data frame, not a path.")
            answers = self._scored(ref, data, basis, weights)
        else:
            size = min(batch_size, MAX_CURVES) if curves else batch_size
            answers = self._answers(
                ref, as_records(data), size, basis, contributions, curves, weights
            )
        for answer in answers:
            if "estimates" in answer:
                answer |= cast(Prediction, as_columns(answer))
        return answers

    def _scored(self, ref: str, path: Data, basis: Basis, weights: Weights) -> list[Prediction]:
        self.score(ref, path, scored := io.BytesIO(), format="json", basis=basis, weights=weights)
        rows = loads(scored.getvalue())
        study: dict[str, Any] = {}
        if rows and any(name.startswith(("restricted_mean_", "level:")) for name in rows[0]):
            study = self.model(rows[0]["model"])["study"]
        return [_prediction(row, study) for row in rows]

    def _answers(
        self,
        ref: str,
        records: list[Record],
        size: int,
        basis: Basis,
        contributions: bool,
        curves: bool,
        weights: Weights,
    ) -> list[Prediction]:
        options: dict[str, Any] = {"basis": basis, "contributions": contributions}
        if curves:
            options["curves"] = True
        if weights is not None:
            options["weights"] = weights
        answers: list[Any] = []
        while part := records[len(answers) : len(answers) + size]:
            try:
                batch = self._call(
                    "POST", "models", ref, "predict", body={"records": part, **options}
                )
            except ServiceError as error:
                if error.code != "too_many_records" or contributions or len(part) == 1:
                    raise
                size = len(part) // 2  # a model of several arms or outcomes takes fewer
                continue
            ref = batch["model"]  # a promotion in between must not change the version
            answers += ({"model": ref} | answer for answer in batch["predictions"])
        return answers

    def score(
        self,
        ref: str,
        data: Data,
        output: Output,
        *,
        format: Format | None = None,
        basis: Basis = None,
        reading: Reading = None,
        weights: Weights = None,
    ) -> int:
        """Write the rows with their effects to `output`. Gives the number that have no answer.

        The format is by default that of a path's ending, or CSV for an open file.
        """
        path = "models", ref, "score"
        params = {**(reading or {}), "format": format or format_of(output), "basis": basis}
        params |= _in_query(weights)
        with (
            opened(output, data) as target,
            as_file(data) as file,
            self._connection.stream("POST", *path, content=file, params=params) as response,
        ):
            target.writelines(response.iter_bytes())
            return int(response.headers["Intact-Refused-Rows"])

    def keys(self) -> list[Key]:
        return self._items("keys")

    def create_key(self, name: str, scopes: Sequence[Scope] = ("predict",)) -> Key:
        """Its secret, `key`, is given this once."""
        return cast(Key, self._call("POST", "keys", body={"name": name, "scopes": scopes}))

    def revoke_key(self, key_id: str) -> None:
        self._call("DELETE", "keys", key_id)

    def mappings(self) -> list[dict[str, Any]]:
        return self._items("cds-mappings")

    def set_mapping(self, mapping_id: str, mapping: Mapping[str, Any]) -> dict[str, Any]:
        """Offer a model over CDS Hooks."""
        return dict(self._call("PUT", "cds-mappings", mapping_id, body=mapping))

    def delete_mapping(self, mapping_id: str) -> None:
        self._call("DELETE", "cds-mappings", mapping_id)

    @contextmanager
    def _staged(
        self, data: Data | None, reading: Reading, study: dict[str, Any], keep: bool
    ) -> Iterator[tuple[dict[str, Any], list[str]]]:
        """A job's body, and the reader's notes. An upload that no job uses does not stay behind."""
        if (data is None) == ("dataset_id" not in study):
            raise TypeError("Give either data or dataset_id.")
        if data is None:
            yield dict(study), []
            return
        dataset, used = self.upload(data, reading), False
        try:
            yield {**study, "dataset_id": dataset["id"]}, dataset["notes"]
            used = keep
        except Unreachable:
            used = True  # the job may have been queued
            raise
        finally:
            if not used:
                with suppress(IntactError):
                    self.delete_dataset(dataset["id"])


def _with_notes(answer: Warned, notes: list[str]) -> Warned:
    """What the reader left out of a file belongs with the study's warnings."""
    answer["warnings"] = list(dict.fromkeys(notes + answer["warnings"]))
    return answer


def _in_query(weights: Weights) -> dict[str, float]:
    return {f"weight.{outcome}": float(weight) for outcome, weight in (weights or {}).items()}


def _prediction(row: dict[str, Any], study: dict[str, Any]) -> Prediction:
    """From a row of a scored file. Only a model that has `estimates` needs its `study`."""
    if row["error"] is not None:
        fault = {"code": row["error_code"], "field": None, "message": row["error"]}
        return cast(Prediction, {"model": row["model"], "error": fault})
    answer = {name: row[name] for name in ("model", "basis", "verdict", "favoured_by")}
    answer |= {name: (row[name] or "").split() for name in ("flags", "model_warnings")}
    if row["flagged_values"]:
        answer["flagged_values"] = json.loads(row["flagged_values"])
    if study:
        answer |= from_columns(row, study)
    if row.get("favoured_arm") is not None:
        answer["favoured_arm"] = row["favoured_arm"]
    if len(study.get("arms", ())) > 2:
        if row["flagged_arms"]:
            answer["flagged_arms"] = json.loads(row["flagged_arms"])
        return cast(Prediction, answer)
    for name in "mu0", "mu1", "cate":
        answer |= {name: row[name], f"{name}_interval": [row[f"{name}_low"], row[f"{name}_high"]]}
    optional = "cate_se", "own_effect"
    answer |= {name: row[name] for name in optional if row.get(name) is not None}
    return cast(Prediction, answer)
