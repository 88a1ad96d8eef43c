"""Finds work that was delivered several times over, on the same files."""

from collections.abc import Iterator

from edgecoder.core.text import list_some, plural
from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.history import grouped
from edgecoder.insights.insight import Insight, id_for
from edgecoder.insights.wording import ids, project_name, short_id, shown

_FEWEST = 3


def repeated_work(jobs: list[EndedJob]) -> Iterator[Insight]:
    """A run after a failure is a retry, and a follow-up is meant to touch the same files. Neither counts."""
    delivered = (job for job in jobs if job.status == "succeeded" and job.files and not job.is_follow_up)
    for subject, on_same_files in grouped(delivered, lambda job: (job.project, job.files)).items():
        by_change = grouped(on_same_files, lambda job: job.change)
        by_goal = grouped((job for job in on_same_files if job.goal), lambda job: job.goal)
        same = max([*by_change.values(), *by_goal.values()], key=len)
        if len(same) >= _FEWEST:
            yield _insight(id_for("repeated_work", *subject), same)


def _insight(id: str, same: list[EndedJob]) -> Insight:
    latest, changes = same[0], len({job.change for job in same})
    files = list_some([shown(path) for path in latest.files], 3)
    if changes == 1:
        evidence = f"{len(same)} jobs made exactly the same change, each on a branch of its own."
    else:
        evidence = f"{len(same)} jobs met the same goal, with {plural(changes, 'different change')}."
    advice = (
        f"A fix stays on its branch until you take it: `edgecoder jobs take {short_id(latest)}`. "
        f"If it fell short, go on from it: `edgecoder fix --continue {short_id(latest)} ...`."
    )
    title = f"The same work on {files} in {project_name(latest.project)} has been done {len(same)} times."
    goal = f'The latest goal was "{shown(latest.summary)}".'
    return Insight(id, "repeated_work", title, [evidence, goal], advice, ids(same), latest.project)
