from typing import Any

from intact_client.payloads import Fault, Job


class IntactError(Exception):
    """Anything that the client or the service refuses, or that goes wrong between them."""


class Unreachable(IntactError):
    """No answer came, or what answered is not an Intact service."""


class ServiceError(IntactError):
    """The service's problem, with one line for each thing that is wrong."""

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status: int = problem["status"]
        self.errors: list[Fault] = problem["errors"]
        self.code, self.field = self.errors[0]["code"], self.errors[0]["field"]

    def __str__(self) -> str:
        return "\n".join(fault["message"] for fault in self.errors)


class JobFailed(IntactError):
    """A job failed, or was cancelled."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        ended = "was cancelled" if self.job["status"] == "cancelled" else "failed"
        return f"Job {self.job['id']} {ended}. {self.job['error'] or ''}".strip()
