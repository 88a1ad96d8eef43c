"""Words that several insights share. Names from users, models and peers pass through here, and stay text."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from edgecoder.core.text import printable
from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.insight import MOST_JOBS_NAMED
from edgecoder.languages.names import NAMES, language_named

_INTENTS = {
    "fix": "bug fixes",
    "feature": "features",
    "refactor": "refactorings",
    "tests": "jobs to write tests",
    "docs": "jobs to write docs",
}
_LONGEST = 160


def shown(text: str) -> str:
    line = " ".join(text[: 4 * _LONGEST].split())
    return printable(line if len(line) <= _LONGEST else f"{line[: _LONGEST - 3]}...")


def quoted(word: str) -> str:
    """For a command that we suggest."""
    return printable(shlex.quote(word))


def project_name(project: str | None) -> str:
    return shown(Path(project).name or project) if project else "a project"


def kind_of_work(job: EndedJob) -> str:
    """Return a plural, such as "Python tasks" or "bug fixes in shop"."""
    if job.kind == "fix":
        return f"{_INTENTS.get(job.topic, 'fixes')} in {project_name(job.project)}"
    return f"{NAMES[language].title} tasks" if (language := language_named(job.topic)) else "tasks"


def short_id(job: EndedJob) -> str:
    return job.id[:12]


def ids(jobs: Iterable[EndedJob]) -> list[str]:
    return [job.id for job in jobs][:MOST_JOBS_NAMED]
