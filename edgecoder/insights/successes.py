"""Finds which model, or agent, has a good record at which kind of work."""

from collections.abc import Iterator
from statistics import median

from edgecoder.core.agents import NAMED_AGENTS
from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.history import grouped
from edgecoder.insights.insight import Insight, id_for
from edgecoder.insights.wording import ids, kind_of_work, quoted, shown

_LATEST, _FEWEST, _SHARE, _MOST_TOLD = 30, 5, 0.8, 3
_OUR_AGENTS = ("workflow", "builtin")


def worked_well(jobs: list[EndedJob]) -> Iterator[Insight]:
    judged = (job for job in jobs if job.first_model and not job.is_follow_up and _was_judged(job))
    groups = grouped(judged, lambda job: (job.project, job.topic, job.first_model, _outside_agent(job)))
    records = [(subject, alike[:_LATEST]) for subject, alike in groups.items()]
    found = 0
    for subject, latest in sorted(records, key=lambda record: -len(record[1])):
        good = [job for job in latest if _went_well(job)]
        if len(good) >= max(_FEWEST, _SHARE * len(latest)) and (found := found + 1) <= _MOST_TOLD:
            yield _insight(id_for("worked_well", *subject), good, len(latest))


def _was_judged(job: EndedJob) -> bool:
    """A task with no checks proves nothing about its model. A fix always has the gates."""
    return job.verdict != "unchecked" and (job.has_checks or job.kind == "fix")


def _outside_agent(job: EndedJob) -> str | None:
    return None if job.agent in _OUR_AGENTS else job.agent


def _went_well(job: EndedJob) -> bool:
    return job.status == "succeeded" and job.first_model_passed and not (job.escalated_for or job.is_disputed)


def _insight(id: str, good: list[EndedJob], total: int) -> Insight:
    latest = good[0]
    model, agent = latest.first_model or "", _outside_agent(latest)
    who, flags = shown(model), f"--model {quoted(model)}"
    if agent in NAMED_AGENTS:
        who, flags = f"{agent} with {who}", f"--agent {agent} {flags}"
    elif agent:
        who, flags = f"Your own agent with {who}", f"--agent-cmd CMD {flags}"
    judge = "the gates" if latest.kind == "fix" else "their checks"
    tokens = round(median(job.tokens for job in good))
    evidence = [
        f"{len(good)} of the last {total} passed {judge}, with no other model taking over.",
        f"The median one took {tokens:,} generated tokens.",
    ]
    advice = f"Keep giving it such work: `edgecoder {latest.kind} {flags} ...`."
    title = f"{who} does well at {kind_of_work(latest)}."
    return Insight(id, "worked_well", title, evidence, advice, ids(good), latest.project)
