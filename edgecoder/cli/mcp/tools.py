"""What each tool does."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edgecoder.cli.checking import check_code, task_for_code
from edgecoder.cli.continuing import config_for, with_given
from edgecoder.cli.job_follower import POLL_SECONDS, why_unattended
from edgecoder.cli.mcp.arguments import (
    AskArguments,
    FixArguments,
    JobArguments,
    ReviewArguments,
    RunChecksArguments,
    SolveArguments,
)
from edgecoder.cli.mcp.reports import ToolReport, checks_report, job_report, result_report
from edgecoder.cli.mcp.stored_jobs import StoredJob, await_stop, from_ledger, stored_job
from edgecoder.core.config import load_config
from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.events import Emit
from edgecoder.core.pacing import cancel_all
from edgecoder.core.task import Options, Task, language_for
from edgecoder.jobs.continuing import sequel_to
from edgecoder.jobs.continuing_task import finished_task
from edgecoder.languages.names import DEFAULT_LANGUAGE
from edgecoder.node import client
from edgecoder.repo.request import Command, RepoRequest
from edgecoder.sandbox.choose import Sandboxes


@dataclass
class McpHandlers:
    """Its first three fields are the user's choices, which no call can change."""

    config: Path | None
    options: Options
    only_in: Path | None
    _nodes: client.TemporaryNodes = field(default_factory=client.TemporaryNodes)
    _sandboxes: Sandboxes | None = None

    async def run_checks(self, given: RunChecksArguments, emit: Emit) -> ToolReport:
        code = given.code.removeprefix("\ufeff").replace("\r\n", "\n")
        parsed = await asyncio.to_thread(task_for_code, code, given.language or DEFAULT_LANGUAGE, given.tests)
        settings = load_config(self.config).sandbox
        if self._sandboxes is None or self._sandboxes.config != settings:
            self._sandboxes = Sandboxes(settings)  # kept, so that calls take turns on the cores
        return checks_report(*await check_code(code, parsed, self._sandboxes, self.options.python, emit))

    async def solve(self, given: SolveArguments, emit: Emit) -> ToolReport:
        if given.follows:
            id = (await self._job(given.follows)).job.id
            earlier = await from_ledger(lambda tx: finished_task(tx, id))
            task, options = earlier.sequel(given.task, given.tests, given.language)
            config = config_for(self.config, earlier.settings)
        else:
            task = Task(given.task, language_for(given.task, given.language), given.tests)
            options, config = Options(), self.config
        options = with_given(self._options(options, given.max_seconds), effort=given.effort)
        return result_report(await self._call("solve", config, emit, tasks=[task], options=options))

    async def fix(self, given: FixArguments, emit: Emit) -> ToolReport:
        request, options, config = await self._request("fix", given.goal, given.repo, given.follows)
        request = with_given(request, test_command=given.test_command or None, files=tuple(given.files) or None)
        if given.agent:
            request = replace(request, agent=given.agent[0], other_agents=tuple(given.agent[1:]), agent_command=None)
        if given.mode:
            request = replace(request, mode=given.mode, may_widen=False)
        return await self._work(request, self._options(options, given.max_seconds), config, given.detach, emit)

    async def review(self, given: ReviewArguments, emit: Emit) -> ToolReport:
        request = RepoRequest(
            "review", given.revision, self._folder(given.repo), given.test_command or None, goal=given.goal
        )
        return await self._work(request, self.options, self.config, given.detach, emit)

    async def ask(self, given: AskArguments, emit: Emit) -> ToolReport:
        request, options, config = await self._request("ask", given.question, given.repo, given.follows)
        return await self._work(request, self._options(options, None), config, given.detach, emit)

    async def job(self, given: JobArguments, emit: Emit) -> ToolReport:
        action = given.action or ("answer" if given.answer else "show")
        if given.answer and action != "answer":
            raise InputError(f'An `answer` does not go with the action "{action}". Leave one of them out.')
        stored = await self._job(given.id)
        id = stored.job.id
        if action == "wait":
            await await_stop(id, given.seconds, emit)
        elif action == "cancel":
            await self._call("cancel", self.config, emit, text=id)
        elif action == "answer":
            _refuse_if_it_brings(stored)
            await (self._answer_and_leave if given.detach else self._answer)(stored, given.answer, emit)
        stored = await stored_job(id)
        view = stored.view | {"error": stored.view["error"] or why_unattended([stored.job])}
        return job_report(view, stored.request.test_command if stored.request else None)

    async def _answer(self, stored: StoredJob, answer: str, emit: Emit) -> None:
        try:
            await self._call("answer", self.config, emit, text=stored.job.id, answer=answer)
        except asyncio.CancelledError:
            if stored.job.status == "waiting_human":  # otherwise it would go on, with nobody to see it
                with suppress(EdgeCoderError):
                    await self._call("cancel", self.config, emit, text=stored.job.id)
            raise

    async def _answer_and_leave(self, stored: StoredJob, answer: str, emit: Emit) -> None:
        """The daemon replies only when the job ends, so the ledger has to say that the answer has arrived."""
        id = stored.job.id
        call = asyncio.create_task(self._call("answer", self.config, emit, needs_daemon=True, text=id, answer=answer))
        try:
            while not (await asyncio.wait([call], timeout=POLL_SECONDS))[0]:
                if stored.job.status == "waiting_human" and (await stored_job(id)).job.updated > stored.job.updated:
                    return
            call.result()
        finally:
            await cancel_all([call])

    async def _request(
        self, command: Command, text: str, repo: str | None, follows: str | None
    ) -> tuple[RepoRequest, Options, Path | None]:
        if not follows:
            if not text.strip():
                raise InputError(f"Say what you want, in `{'goal' if command == 'fix' else 'question'}`.")
            return RepoRequest(command, text, self._folder(repo), may_widen=command == "fix"), Options(), self.config
        stored = await self._job(follows)
        if command == "fix":
            _refuse_if_it_brings(stored)
        sequel = await from_ledger(lambda tx: sequel_to(tx, stored.job.id, text, command))
        request = replace(sequel.request, folder=self._folder(repo or sequel.request.folder))
        return request, sequel.options, config_for(self.config, Path(sequel.settings))

    async def _work(
        self, request: RepoRequest, options: Options, config: Path | None, detach: bool, emit: Emit
    ) -> ToolReport:
        order: dict[str, Any] = {"request": request.anchored(), "options": options}
        if detach:
            return job_report(await self._call("detach", config, emit, needs_daemon=True, **order))
        return result_report(await self._call("repository", config, emit, **order), request.test_command)

    async def _call(self, name: str, config: Path | None, emit: Emit, needs_daemon: bool = False, **given: Any) -> Any:
        async with client.connected(name, config, emit, needs_daemon=needs_daemon, nodes=self._nodes) as make_call:
            return await make_call(given)

    async def _job(self, typed: str) -> StoredJob:
        stored = await stored_job(typed)
        if stored.request:
            self._refuse_if_outside(Path(stored.request.folder))
        return stored

    def _options(self, earlier: Options, seconds: float | None) -> Options:
        ours, budget = self.options, with_given(earlier.budget, seconds=seconds)
        escalate = earlier.escalate and ours.escalate
        return with_given(earlier, model=ours.model, python=ours.python, escalate=escalate, budget=budget)

    def _folder(self, typed: str | None) -> str:
        typed = typed or "."
        folder = os.path.join(self.only_in or "", os.path.expanduser(typed))
        if not os.path.isdir(folder):
            raise InputError(f"{typed[:200]!r} is not a folder on this machine. Give the project's path in `repo`.")
        self._refuse_if_outside(Path(folder))
        return os.path.abspath(folder)

    def _refuse_if_outside(self, folder: Path) -> None:
        if self.only_in and not folder.resolve().is_relative_to(self.only_in):
            raise InputError(f"The user has limited this server to {self.only_in}, and that project is outside it.")


def _refuse_if_it_brings(stored: StoredJob) -> None:
    """The user lent those files to their own goal, and not to one that a model adds."""
    if stored.request and stored.request.bring:
        raise InputError(
            f"The user gave job {stored.job.id[:12]} ignored files with --bring, so only they can go on with it, in a "
            "terminal. Ask them to, or start a new job."
        )
