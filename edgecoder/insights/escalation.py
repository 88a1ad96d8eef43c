"""Finds the kinds of task at which the small model nearly always fails."""

from collections import Counter
from collections.abc import Iterator

from edgecoder.core.config import Config
from edgecoder.core.text import plural
from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.history import grouped
from edgecoder.insights.insight import Insight, id_for
from edgecoder.insights.wording import ids, kind_of_work, quoted, short_id, shown

_LATEST, _FEWEST, _SHARE = 30, 5, 0.9
_REASONS = {
    "attempts_exhausted": "none of the small model's attempts passed",
    "outside_subset": "the sandbox's gate refused all that the small model wrote",
    "timeout": "the small model's code ran out of time",
    "too_large": "the prompt did not fit the small model's window",
}


def always_escalating(jobs: list[EndedJob], config: Config) -> Iterator[Insight]:
    tried = (job for job in jobs if job.tried_small_model and job.may_escalate and not job.is_follow_up)
    for subject, alike in grouped(tried, lambda job: (job.project, job.topic)).items():
        latest = alike[:_LATEST]
        escalated = [job for job in latest if job.escalated_for]
        if len(escalated) < max(_FEWEST, _SHARE * len(latest)):
            continue
        work, how_often = kind_of_work(latest[0]), "always" if len(escalated) == len(latest) else "nearly always"
        rescuers = Counter(model for job in escalated if (model := _rescuer(job)))
        evidence = [f"{len(escalated)} of the last {len(latest)} escalated.", *reasons_for(escalated)]
        evidence += [f"{shown(model)} then solved {count}." for model, count in rescuers.most_common(1)]
        yield Insight(
            id_for("always_escalates", *subject),
            "always_escalates",
            f"{work[0].upper()}{work[1:]} {how_often} escalate.",
            evidence,
            _advice(escalated, rescuers, config),
            ids(escalated),
            latest[0].project,
        )


def reasons_for(escalated: list[EndedJob]) -> list[str]:
    counts = Counter(job.escalated_for for job in escalated if job.escalated_for)
    return [f"In {plural(count, 'job')}, {_REASONS[reason]}." for reason, count in counts.most_common()]


def _rescuer(job: EndedJob) -> str | None:
    source = job.solved_by
    return source.model if source and source.tier == "coordinator" and job.status == "succeeded" else None


def _advice(escalated: list[EndedJob], rescuers: Counter[str], config: Config) -> str:
    [(reason, _)] = Counter(job.escalated_for for job in escalated).most_common(1)
    if reason == "too_large":
        return "Raise the small model's `context` under `[[models]]`, or give it shorter tasks."
    if reason == "outside_subset" and config.sandbox.gate == "strict":
        return 'If such code is acceptable here, set `[sandbox] gate = "standard"`.'
    if 2 * rescuers.total() <= len(escalated):
        return (
            "Escalating seldom helps either, so make each task smaller and check its tests. "
            f"To see what went wrong: `edgecoder jobs show {short_id(escalated[0])}`."
        )
    [(model, _)] = rescuers.most_common(1)
    return f"Save the wait by starting on the large model: `edgecoder {escalated[0].kind} --model {quoted(model)} ...`."
