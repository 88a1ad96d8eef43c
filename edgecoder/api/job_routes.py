"""The routes under /v1/jobs, and the dashboard's own lists of jobs and what they sent."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from aiohttp import web
from pydantic import ConfigDict, Field

from edgecoder.api.body import RequestModel, read_json
from edgecoder.api.delivery import send_events, server_event
from edgecoder.api.dialects.base import Texts
from edgecoder.api.guard import FROM_DASHBOARD
from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.events import Writing
from edgecoder.core.task import Options, Task, language_for
from edgecoder.jobs import receipts, transitions, views
from edgecoder.jobs.batch_tasks import tasks_of
from edgecoder.jobs.continuing_task import finished_task
from edgecoder.jobs.following import follow
from edgecoder.jobs.job import Job, statuses_named
from edgecoder.jobs.receipt_warning import warning_about
from edgecoder.jobs.sends import sends
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Conflict, Submission
from edgecoder.mesh.membership.state import own_identity

_LONGEST_KEY = 255
_MOST_LISTED = 1000


class _Strict(RequestModel):
    # A misspelt `tests` or `budget` would otherwise be dropped unseen.
    model_config = ConfigDict(extra="forbid")


class _Budget(_Strict):
    steps: int | None = None
    tokens: int | None = None
    seconds: float | None = None


class _ChecksAndOptions(_Strict):
    tests: Texts = Field(default=[], max_length=20_000)
    attempts: int | None = None
    escalate: bool = True
    split: bool = False
    budget: _Budget = _Budget()
    effort: str | None = None

    @property
    def checks(self) -> list[str]:
        return [test for test in self.tests if test.strip()]

    def over(self, defaults: Options) -> Options:
        given = self.model_dump(include={"attempts", "escalate", "split", "effort"}, exclude_unset=True)
        return replace(defaults, **given, budget=replace(defaults.budget, **self.budget.model_dump(exclude_unset=True)))


class _NewJob(_ChecksAndOptions):
    kind: Literal["solve"] = "solve"
    task: str
    language: str | None = None

    def as_ours(self) -> tuple[Task, Options]:
        return Task(self.task, language_for(self.task, self.language), self.checks), self.over(Options())


class _ContinuedJob(_ChecksAndOptions):
    wish: str = ""


class _Answer(_Strict):
    answer: str


def _number(text: str | None, name: str, default: int) -> int:
    if text and not (text.isascii() and text.isdecimal() and len(text) < 18):
        raise InputError(f"{name} must be a whole number.")
    return int(text) if text else default


def _searched(request: web.Request, name: str) -> str:
    return request.query.get(name, "").encode(errors="replace").decode()


@dataclass(frozen=True)
class JobRoutes:
    jobs: Jobs
    home: Path

    async def submit(self, request: web.Request) -> web.Response:
        return await self._queue(request, *await read_json(request, _NewJob, _NewJob.as_ours))

    async def continue_job(self, request: web.Request) -> web.Response:
        given = await read_json(request, _ContinuedJob, lambda body: body)
        earlier = await self.jobs.runs.ledger.read(lambda tx: finished_task(tx, request.match_info["id"]))
        # The other file may keep the task from peers, or from an engine, that this one would send it to.
        if earlier.settings != Path(self.jobs.settings) and earlier.settings.is_file():
            command = f"edgecoder solve --continue {earlier.job.id[:12]}"
            raise Conflict(f"That job was begun under another configuration file. Use `{command}`, which keeps to it.")
        task, options = await asyncio.to_thread(earlier.sequel, given.wish, given.checks)
        return await self._queue(request, task, given.over(options))

    async def list_jobs(self, request: web.Request) -> web.Response:
        asked = request.query
        limit = min(_number(asked.get("limit"), "`limit`", 50), _MOST_LISTED)
        statuses = statuses_named(asked.getall("status", []))

        def read_page(tx: LedgerTransaction) -> list[dict[str, Any]]:
            parent, before = (tx.find(asked[name]) if asked.get(name) else None for name in ("parent", "before"))
            return [views.full(tx, job) for job in tx.latest(limit, statuses, parent.id if parent else "", before)]

        return await self._read(read_page)

    async def batch_tasks(self, request: web.Request) -> web.Response:
        show, text = request.query.get("show", ""), _searched(request, "text")
        page = _number(request.query.get("page"), "`page`", 0)
        return await self._read(lambda tx: tasks_of(tx, _requested_job(tx, request), show, text, page))

    async def sent(self, request: web.Request) -> web.Response:
        before = _number(request.query.get("before"), "`before`", 0)
        node, task = _searched(request, "node"), _searched(request, "task")
        return await self._read(lambda tx: sends(tx, before, node, task))

    async def show(self, request: web.Request) -> web.Response:
        return await self._read(lambda tx: views.full(tx, _requested_job(tx, request)))

    async def cancel(self, request: web.Request) -> web.Response:
        return await self._accepted(await self.jobs.cancel(request.match_info["id"]))

    async def retry(self, request: web.Request) -> web.Response:
        return await self._accepted(await self.jobs.retry(request.match_info["id"]))

    async def dismiss(self, request: web.Request) -> web.Response:
        await self.jobs.runs.ledger.write(lambda tx: transitions.dismiss(tx, _requested_job(tx, request)))
        return await self._read(lambda tx: views.full(tx, _requested_job(tx, request)), status=202)

    async def answer(self, request: web.Request) -> web.Response:
        text = await read_json(request, _Answer, lambda given: given.answer)
        return await self._accepted(await self.jobs.answer(request.match_info["id"], text))

    async def receipt(self, request: web.Request) -> web.Response:
        identity = own_identity(self.home)
        signed = await self.jobs.runs.ledger.read(lambda tx: receipts.issue(tx, _requested_job(tx, request), identity))
        warning = await asyncio.to_thread(warning_about, signed)
        return web.json_response(signed, headers={"x-edgecoder-warning": warning} if warning else None)

    async def events(self, request: web.Request) -> web.StreamResponse:
        since = _number(request.headers.get("Last-Event-ID"), "Last-Event-ID", 0)
        job = await self.jobs.runs.ledger.read(lambda tx: _requested_job(tx, request))

        async def stream() -> AsyncGenerator[str]:
            async with aclosing(follow(self.jobs.runs, job.id, since)) as followed:
                async for event in followed:
                    if isinstance(event, Writing):
                        yield server_event("writing", codec.dump(event))
                    else:
                        yield f"id: {event.seq}\n{server_event(event.kind, event.to_dict())}"

        return await send_events(request, stream())

    async def _queue(self, request: web.Request, task: Task, options: Options) -> web.Response:
        key = request.headers.get("Idempotency-Key") or None
        if key and not (len(key) <= _LONGEST_KEY and key.isascii()):
            raise InputError(f"An Idempotency-Key may be up to {_LONGEST_KEY} ASCII characters. Use a UUID.")
        origin = "dashboard" if request.get(FROM_DASHBOARD) else "api"
        job = await self.jobs.submit(Submission("solve", origin, task, options=options, key=key))
        return await self._accepted(job, headers={"Location": f"/v1/jobs/{job.id}"})

    async def _read(self, view: Callable[[LedgerTransaction], object], **response: Any) -> web.Response:
        return web.json_response(await self.jobs.runs.ledger.read(view), **response)

    async def _accepted(self, job: Job, **response: Any) -> web.Response:
        return await self._read(lambda tx: views.full(tx, job), status=202, **response)


def _requested_job(tx: LedgerTransaction, request: web.Request) -> Job:
    return tx.find(request.match_info["id"])
