"""Sums up each project's recent jobs: how many, how they went, and what often went wrong."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.history import grouped, recent_jobs
from edgecoder.insights.wording import shown
from edgecoder.jobs.transaction import LedgerTransaction

_FEWEST, _MOST_ERRORS = 2, 3


@dataclass(frozen=True)
class CommonError:
    text: str
    jobs: int  # that met it, however often each did


@dataclass(frozen=True)
class ProjectNotes:
    project: str  # the repository's root
    jobs: int  # fixes, reviews and questions
    fixes: int
    succeeded: int  # of the fixes. A review that finds a fault has not gone wrong.
    verified: int  # of those
    errors: list[CommonError]
    last_job_at: float  # Unix seconds

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def project_notes(tx: LedgerTransaction) -> list[ProjectNotes]:
    """The project with the latest job comes first."""
    projects = grouped(recent_jobs(tx), lambda job: job.project)
    return [_notes(project, jobs) for project, jobs in projects.items() if project]


def _notes(project: str, jobs: list[EndedJob]) -> ProjectNotes:
    fixes = [job for job in jobs if job.kind == "fix"]
    errors = Counter(error for job in jobs for error in _errors(job))
    return ProjectNotes(
        project,
        len(jobs),
        len(fixes),
        sum(job.status == "succeeded" for job in fixes),
        sum(job.verdict == "verified" for job in fixes),
        [CommonError(text, count) for text, count in errors.most_common(_MOST_ERRORS) if count >= _FEWEST],
        jobs[0].ended / 1000,
    )


def _errors(job: EndedJob) -> list[str]:
    errors = [f'A change failed the "{name}" gate.' for name in dict.fromkeys(gate.name for gate in job.failed_gates)]
    if job.budget_ended:
        errors.append(f"The budget of {job.budget_ended} ran out.")
    if job.verdict == "unchecked":
        errors.append("The project's tests could not judge a change.")
    if job.error:
        errors.append(shown(job.error))
    return errors
