"""Answers the messages that are about jobs: status, pause, resume, cancel, an answer, and taking a change."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgecoder.conversation.history import RecentTalk, ToldReply
from edgecoder.conversation.speaker import Speaker
from edgecoder.conversation.starting import last_job
from edgecoder.conversation.views import active_jobs, doing
from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.core.text import list_some
from edgecoder.jobs.job import UNENDED, Job
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.taking import change_of, take_change
from edgecoder.jobs.transaction import LedgerTransaction, now
from edgecoder.jobs.views import folder_of
from edgecoder.repo.remote.clones import is_clone

_NAMES_TOLD = 5


def _named(jobs: list[Job]) -> str:
    return ("job " if len(jobs) == 1 else "jobs ") + list_some([job.id[:8] for job in jobs], _NAMES_TOLD)


def _state(job: Job) -> str:
    if job.is_paused:
        return "is paused"
    if job.status == "waiting_human":
        return "waits for your answer"
    if job.status == "running":
        minutes, seconds = divmod(max(0, now() - job.updated) // 1000, 60)
        return f"has run for {minutes} min" if minutes else f"has run for {seconds} s"
    if job.verdict:
        return f"ended {job.verdict}"
    return "has failed" if job.status == "failed" else f"is {job.status}"


def status(tx: LedgerTransaction, subject: str) -> ToldReply:
    jobs = [tx.find(subject)] if subject not in ("", "all", "last") else active_jobs(tx)
    ended = [job for job in RecentTalk(tx).jobs if job.last and job not in jobs]
    lines = [] if jobs else ["Nothing is running or queued."]
    for job in [*jobs, *sorted(ended, key=lambda job: job.updated)[-1:]]:
        lines.append(f"Job {job.id[:8]} {_state(job)}: {job.summary}")
        lines += [f"  {said}" for said in (doing(tx, job), job.error) if said]
    return ToldReply("\n".join(lines))


@dataclass(frozen=True)
class JobSteering:
    jobs: Jobs
    speaker: Speaker

    async def pause(self, subject: str) -> ToldReply:
        """With no job named, all are paused, or the next in the queue would take the machine at once."""
        if not (chosen := await self._chosen(subject or "all", "queued", "running")):
            return ToldReply("None of this conversation's jobs is running or queued.")
        for job in reversed(chosen):
            await self.jobs.pause(job.id)
        return ToldReply(f'Paused {_named(chosen)}. Say "resume" to go on.')

    async def resume(self, subject: str) -> ToldReply:
        # With no daemon, the jobs that an earlier chat left in the queue wait for this too.
        waiting = await self._chosen(subject or "all", "queued", "running")
        if not (chosen := [job for job in waiting if job.is_paused or not (self.jobs.is_daemon or job.owner)]):
            return ToldReply("No job is paused.")
        for job in chosen:
            await self.jobs.resume(job.id)
            self.jobs.run_in_foreground(job.id, ignore)
        return ToldReply(f"Resumed {_named(chosen)}.", tuple(job.id for job in chosen))

    async def cancel(self, subject: str) -> ToldReply:
        if not (chosen := await self._chosen(subject, *UNENDED)):
            return ToldReply("None of this conversation's jobs is left to cancel. For another, give its id.")
        if len(chosen) > 1 and not subject:
            listed = "".join(f"\nJob {job.id[:8]} {_state(job)}: {job.summary}" for job in chosen)
            return ToldReply(f'Which one? Say "cancel" and its id, or "cancel all".{listed}')
        for job in reversed(chosen):
            await self.jobs.cancel(job.id)
        return ToldReply(f"Cancelling {_named(chosen)}.", tuple(job.id for job in chosen))

    async def answer(self, job: Job, text: str) -> ToldReply:
        self.speaker.require_right_to(await self.jobs.runs.ledger.read(lambda tx: folder_of(tx, job) or ""))
        await self.jobs.answer(job.id, text)
        self.jobs.run_in_foreground(job.id, ignore)
        return ToldReply(f"Job {job.id[:8]} has your answer, and goes on.", (job.id,))

    async def take(self, subject: str) -> ToldReply:
        def find(tx: LedgerTransaction) -> tuple[dict[str, Any], Path]:
            if not (job := tx.find(subject) if subject not in ("", "all", "last") else last_job(tx, self.speaker)):
                raise InputError("There is no change to take yet.")
            return change_of(tx, job.id, "take")

        result, folder = await self.jobs.runs.ledger.read(find)
        self.speaker.require_right_to(str(folder))
        if is_clone(folder):
            raise InputError(
                f"That job ran on a clone. In your own checkout, run: edgecoder jobs take {result['id'][:12]}"
            )
        return ToldReply("\n".join((await take_change(result, folder, None)).sentences))

    async def _chosen(self, subject: str, *statuses: str) -> list[Job]:
        def choose(tx: LedgerTransaction) -> list[Job]:
            if subject not in ("", "all", "last"):
                return [tx.find(subject)]
            jobs = [job for job in RecentTalk(tx).jobs if job.status in statuses]
            return jobs[-1:] if subject == "last" else jobs

        return await self.jobs.runs.ledger.read(choose)
