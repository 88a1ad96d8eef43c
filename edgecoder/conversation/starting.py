"""Starts the jobs that messages ask for."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path

from edgecoder.conversation.history import ORIGIN, RecentTalk, ToldReply
from edgecoder.conversation.speaker import Speaker
from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.errors import InputError
from edgecoder.core.events import ignore
from edgecoder.core.task import Options, language_for
from edgecoder.jobs import views
from edgecoder.jobs.continuing import sequel_to
from edgecoder.jobs.continuing_task import finished_task
from edgecoder.jobs.job import Job
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Submission
from edgecoder.jobs.views import folder_of
from edgecoder.repo.goal import intent_of
from edgecoder.repo.request import Command
from edgecoder.repo.workspace.git import open_repository
from edgecoder.solver import task_in_chat
from edgecoder.solver.message_parts import parts_of


def last_job(tx: LedgerTransaction, speaker: Speaker) -> Job | None:
    """Return the conversation's latest job that wrote code, unless the speaker has since left its project."""
    here = (None, speaker.project and speaker.project.folder)
    written = (job for job in reversed(RecentTalk(tx).jobs) if job.kind in ("fix", "solve"))
    return next((job for job in written if job.status != "cancelled" and folder_of(tx, job) in here), None)


@dataclass(frozen=True)
class JobStarter:
    """It serves one message. The key is that message's, so a restart cannot make it start a second job."""

    jobs: Jobs
    speaker: Speaker
    key: str

    async def start(self, text: str) -> ToldReply:
        """A task that brings its own checks and needs no other code is solved by itself, even in a project."""
        chat = ChatRequest((Message("user", text),))
        may_be_task = task_in_chat.may_be_a_task(chat)
        is_task = may_be_task and await asyncio.to_thread(lambda: task_in_chat.clear_task_of(chat) is not None)
        if is_task or (may_be_task and self.speaker.project is None):
            task = await asyncio.to_thread(lambda: parts_of(text).task())
            task = task if is_task else replace(task, language=language_for(text, None))
            return await self._submit(Submission("solve", ORIGIN, task), "to write that")
        if intent_of(text) == "review":
            return await self._on_project("review", "", "to review the uncommitted changes in")
        return await self._on_project("fix", text, "to work on")

    async def ask(self, text: str) -> ToldReply:
        return await self._on_project("ask", text, "to look that up in")

    async def follow(self, job: Job, text: str) -> ToldReply:
        """`job` has ended."""
        await self._require_same_settings(job)
        if job.kind == "solve":
            return await self._continue_task(job, text, [])
        sequel = await self.jobs.runs.ledger.read(lambda tx: sequel_to(tx, job.id, text))
        self.speaker.require_right_to(sequel.request.folder)
        asked = Submission("fix", ORIGIN, options=sequel.options, request=sequel.request)
        return replace(await self._submit(asked, f"to go on from job {job.id[:8]}"), follows=job.id)

    async def _require_same_settings(self, job: Job) -> None:
        """The other file may keep the work from peers that this one would send it to."""
        if (
            await self.jobs.runs.ledger.read(lambda tx: tx.entry(job.first).data.get("settings", ""))
            != self.jobs.settings
        ):
            raise InputError(
                f"Job {job.id[:8]} was begun under another configuration file. Use `{job.kind} --continue`."
            )

    async def pick(self, number: int, id: str) -> ToldReply:
        """Settle a job's first dispute. With no id, it is the last job."""
        job = await self.jobs.runs.ledger.read(lambda tx: tx.find(id) if id else last_job(tx, self.speaker))
        result = job and (await self.jobs.runs.ledger.read(lambda tx: views.full(tx, job)))["result"]
        disputes = ((result or {}).get("agreement") or {}).get("disputes")
        if not (job and disputes):
            raise InputError("There is nothing to pick from: the job has no dispute.")
        if number > len(checks := disputes[0]["checks"]):
            raise InputError(f"Pick a number from 1 to {len(checks)}.")
        await self._require_same_settings(job)
        return await self._continue_task(job, "", [checks[number - 1]])

    async def _continue_task(self, job: Job, wish: str, tests: list[str]) -> ToldReply:
        earlier = await self.jobs.runs.ledger.read(lambda tx: finished_task(tx, job.id))
        task, options = await asyncio.to_thread(earlier.sequel, wish, tests)
        asked = Submission("solve", ORIGIN, task, options=options)
        return replace(await self._submit(asked, f"to go on from job {job.id[:8]}"), follows=job.id)

    async def _on_project(self, command: Command, text: str, purpose: str) -> ToldReply:
        project = self.speaker.require_project()
        await open_repository(Path(project.folder), has_flag=False)  # one that has gone is refused now, not queued
        asked = Submission(
            command, ORIGIN, options=Options(python=project.python), request=project.request(command, text)
        )
        return await self._submit(asked, f"{purpose} {project.name}")

    async def _submit(self, asked: Submission, purpose: str) -> ToldReply:
        def count_ahead(tx: LedgerTransaction) -> int:
            earlier = tx.latest(100, ("queued", "running"), before=job)
            return sum(each.kind == job.kind != "solve" and not each.is_paused for each in earlier)

        job = await self.jobs.submit(replace(asked, key=self.key))
        self.jobs.run_in_foreground(job.id, ignore)
        ahead = await self.jobs.runs.ledger.read(count_ahead)
        text = (
            f"Queued job {job.id[:8]} {purpose}, behind {ahead} more."
            if ahead
            else f"Started job {job.id[:8]} {purpose}."
        )
        return ToldReply(text, (job.id,))
