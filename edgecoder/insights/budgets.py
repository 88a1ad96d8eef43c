"""Finds the budgets that recent jobs have come close to, so that the next one is likely to run out."""

from collections.abc import Iterator
from dataclasses import dataclass

from edgecoder.core.config import Config, JobsConfig
from edgecoder.core.task import MAX_BUDGET, BudgetName
from edgecoder.insights.ended_job import EndedJob
from edgecoder.insights.history import grouped
from edgecoder.insights.insight import Insight, id_for
from edgecoder.insights.wording import ids, project_name, short_id
from edgecoder.repo.request import ALLOWANCES

_LATEST, _FEWEST, _NEAR = 10, 3, 0.8
_UNITS: dict[BudgetName, str] = {"steps": "steps", "tokens": "tokens", "time": "seconds"}


@dataclass(frozen=True)
class BudgetUse:
    job: EndedJob
    used: float
    limit: float
    is_by_mode: bool = False  # a fix's mode set the limit, so no setting would raise it


def budgets_running_out(jobs: list[EndedJob], config: Config) -> Iterator[Insight]:
    """Jobs are held to today's settings, so raising one ends the insight."""
    for alike in grouped((job for job in jobs if job.steps), lambda job: (job.kind, job.project)).values():
        for name in _UNITS:
            latest = [use for job in alike if (use := _use(job, name, config.jobs))][:_LATEST]
            near = [use for use in latest if use.used >= _NEAR * use.limit]
            if len(near) >= _FEWEST:
                yield _insight(name, near, len(latest))


def _use(job: EndedJob, name: BudgetName, settings: JobsConfig) -> BudgetUse | None:
    """None if a flag set this budget, since that says nothing about the next job's."""
    if name == "tokens":
        return None if job.budget.tokens else BudgetUse(job, job.tokens, settings.max_tokens)
    if name == "time":
        return None if job.budget.seconds else BudgetUse(job, job.seconds, settings.max_seconds)
    limit = min(settings.max_steps, job.mode_steps or MAX_BUDGET)
    return None if job.budget.steps else BudgetUse(job, job.steps, limit, limit < settings.max_steps)


def _insight(name: BudgetName, near: list[BudgetUse], total: int) -> Insight:
    latest, unit = near[0], _UNITS[name]
    project = latest.job.project
    evidence = [
        f"{len(near)} of the last {total} used at least {_NEAR:.0%} of it.",
        f"The latest of those used {latest.used:,.0f} {unit}, and the limit is {latest.limit:,.0f}.",
    ]
    if ended := sum(use.job.budget_ended == name for use in near):
        evidence.append(f"{ended} ran out before the work was done.")
    work = f"Fixes in {project_name(project)}" if latest.job.kind == "fix" else "Tasks"
    return Insight(
        id_for("budget_running_out", latest.job.kind, project, name),
        "budget_running_out",
        f"{work} are likely to run out of their budget of {name}.",
        evidence,
        _advice(latest, unit),
        ids(use.job for use in near),
        project,
    )


def _advice(use: BudgetUse, unit: str) -> str:
    if not use.is_by_mode:
        more = min(round(2 * max(use.limit, use.used, 1)), MAX_BUDGET)
        return f"Set `[jobs] max_{unit} = {more}` and restart the daemon, or give one job `--max-{unit} {more}`."
    if use.limit < ALLOWANCES["genius"].steps:
        return "That is mechanic mode's limit. For more steps and the large model: `edgecoder fix --mode genius ...`."
    return (
        f"That is genius mode's limit. Give such a goal `--max-steps {2 * ALLOWANCES['genius'].steps}`, or divide it "
        "and go on from each part: "
        f"`edgecoder fix --continue {short_id(use.job)} ...`."
    )
