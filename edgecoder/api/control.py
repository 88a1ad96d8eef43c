"""The calls that the command line makes to a node. They serve both a daemon's route and an in-process node."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from edgecoder.api.models import ModelResolver
from edgecoder.api.sign_ins import SignIns
from edgecoder.conversation.history import Said
from edgecoder.conversation.service import ConversationService
from edgecoder.core import codec
from edgecoder.core.errors import InputError, MissingError
from edgecoder.core.events import Emit, Notice, Writing, ignore
from edgecoder.core.task import Options, Task
from edgecoder.evaluate.runner import EvalRunner
from edgecoder.evaluate.trial import Trial
from edgecoder.jobs import views
from edgecoder.jobs.following import answers, follow
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Submission, new_id
from edgecoder.mesh.membership.state import addresses_advice
from edgecoder.mesh.overview import describe_node
from edgecoder.mesh.scheduling.dispatcher import Dispatcher
from edgecoder.mesh.service import Mesh
from edgecoder.models.local import LocalModels
from edgecoder.repo.request import RepoRequest

# A running call sends {"event": ...}. A batch also sends {"item": ...}: first its job, then each task as it ends.
Send = Callable[[dict[str, Any]], None]
_CANCEL_SECONDS = 20
_NEED_THE_MESH = ("invite", "join", "find", "revoke", "leave")
_MAY_ESCALATE = ("solve", "batch", "repository")


@dataclass(frozen=True)
class Arguments:
    tasks: list[Task] = field(default_factory=list)
    options: Options = field(default_factory=Options)
    text: str = ""  # an invitation, a member's name, a job's id, or a speaker
    task_ids: list[str | int] = field(default_factory=list)
    detach: bool = False
    with_invitees: bool = False
    request: RepoRequest | None = None
    answer: str = ""
    trial: Trial | None = None
    said: Said | None = None
    since: int = 0  # the last entry that the caller has seen
    history: int = 0  # how many earlier turns it wants, if it has seen none


@dataclass
class Controls:
    local_models: LocalModels
    mesh: Mesh
    dispatcher: Dispatcher
    jobs: Jobs
    evaluator: EvalRunner
    conversation: ConversationService
    sign_ins: SignIns = field(default_factory=SignIns)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    mesh_problem: str | None = None  # why the roster or the identity cannot be used

    async def start_mesh(self) -> None:
        """If the mesh's files are damaged, the node works alone."""
        self.mesh_problem = None
        try:
            await self.mesh.start()
        except InputError as error:
            self.mesh_problem = f"This node is working without its mesh. {error}"

    async def call(self, name: str, plain: object, send: Send) -> Any:
        try:
            read = partial(codec.load, Arguments, plain)
            given = await asyncio.to_thread(read) if name == "batch" else read()
        except ValueError as error:
            raise InputError(f"The request cannot be read: {error}") from None

        def emit(event: object) -> None:
            send({"event": codec.dump(event)})

        if self.mesh_problem:
            await self.start_mesh()  # the file may have been restored
        if self.mesh_problem and name in _NEED_THE_MESH:
            raise InputError(self.mesh_problem)
        if self.mesh_problem and name in _MAY_ESCALATE and given.options.escalate:
            emit(Notice(self.mesh_problem))
        try:
            return await self._dispatch(name, given, emit, send)
        except OSError as error:
            if error.filename is None:
                raise
            raise MissingError(f"Cannot use {error.filename}: {error.strerror}. Mend that, and try again.") from None

    async def _dispatch(self, name: str, given: Arguments, emit: Emit, send: Send) -> Any:
        match name:
            case "solve":
                if len(given.tasks) != 1:
                    raise InputError("Give exactly one task.")
                return (await self.jobs.solve(given.tasks[0], given.options, emit, "command")).to_dict()
            case "batch":
                return await self._batch(given, emit, send)
            case "repository" | "detach":
                if given.request is None:
                    raise InputError("Say what to do with the repository.")
                if name == "detach":
                    return await self._job_view((await self.jobs.queue(given.request, given.options)).id)
                return await self.jobs.work_on(given.request, given.options, emit)
            case "answer":
                return await self._answer(given, emit, send)
            case "chat":
                return await self._chat(given, emit, send)
            case "cancel":
                return await self._cancel(given.text)
            case "retry":
                return await self._retry(given.text, emit)
            case "eval":  # with no trial, it reports what can be evaluated here
                work = self.evaluator.answer(given.trial, emit) if given.trial else self.evaluator.survey(emit)
                return codec.dump(await work)
            case "sign-in":
                return self.sign_ins.issue()
            case "status":
                await self.dispatcher.scheduler.look_again()
                return self.describe()
            case "models":
                await self.dispatcher.scheduler.look_again()
                return codec.dump(ModelResolver(self.dispatcher).served_models())
            case "stop":
                asyncio.get_running_loop().call_later(0.05, self.stopping.set)  # after the reply has left
                return None
            case "invite":
                return await self.mesh.invite()
            case "join":
                await self.mesh.join(given.text)
                return self.describe()
            case "find":
                member, invited = self.mesh.find(given.text)
                return {"id": member.id, "name": member.name, "invited": [invitee.name for invitee in invited]}
            case "revoke":
                return await self.mesh.revoke(given.text, given.with_invitees)
            case "leave":
                return await self.mesh.leave()
            case "new-identity":
                id, self.mesh_problem = await self.mesh.renew_identity(), None
                return id
        raise InputError(f"The daemon does not know {name!r}. Restart it, so that it runs this release.")

    def describe(self) -> dict[str, Any]:
        node = describe_node(self.local_models, self.mesh.gossip)
        if self.mesh_problem:
            node["advice"] = [self.mesh_problem]
        elif self.mesh.gossip:
            node["advice"] += addresses_advice(self.mesh.gossip.membership.home)
        return node

    async def _batch(self, given: Arguments, emit: Emit, send: Send) -> None:
        """The batch goes on if its caller goes away."""
        if not given.tasks or len(given.tasks) != len(given.task_ids):
            raise InputError("Give at least one task, and an id for each.")
        if self.mesh.gossip:
            await self.mesh.gossip.refresh([peer for peer in self.mesh.gossip.peers.values() if not peer.last_contact])
        await self.jobs.prepare_for_batch(given.options, emit)
        lines = list(zip(given.task_ids, given.tasks, strict=True))
        # The caller chooses the id, so that it can cancel the batch before any reply reaches it.
        is_used = await self.jobs.runs.ledger.read(lambda tx: tx.get(given.text) or tx.counts(given.text))
        id = given.text if re.fullmatch("[0-9a-f]{32}", given.text) and not is_used else new_id()
        job = await self.jobs.submit(Submission("batch", "command", lines=lines, options=given.options, id=id))
        send({"item": {"job": await self._job_view(job.id), "is_new": job.id == id}})
        if not given.detach:
            self.jobs.run_in_foreground(job.id, emit)
            async with aclosing(answers(self.jobs.runs, job)) as ended:
                async for answer in ended:
                    send({"item": answer})

    async def _chat(self, given: Arguments, emit: Emit, send: Send) -> int | None:
        """Take a message or, with none, send the conversation for as long as the caller listens."""
        if given.said:
            return await self.conversation.say(given.said)
        if not self.jobs.is_daemon:
            self.conversation.emit = emit
        async with aclosing(self.conversation.follow(given.text, given.since, given.history)) as items:
            async for item in items:
                send({"item": item})
        return None

    async def _answer(self, given: Arguments, emit: Emit, send: Send) -> dict[str, Any]:
        """The job goes on if its caller goes away from a daemon."""
        job = await self.jobs.answer(given.text, given.answer)
        since = await self.jobs.runs.ledger.read(LedgerTransaction.head)
        self.jobs.run_in_foreground(job.id, ignore)
        async with aclosing(follow(self.jobs.runs, job.id, since)) as followed:
            async for event in followed:
                if isinstance(event, Writing):
                    emit(event)
                elif event.kind in ("notice", "attempted", "escalated"):
                    send({"event": event.data | {"kind": event.kind}})
        return await self._job_view(job.id)

    async def _cancel(self, id_prefix: str) -> dict[str, Any]:
        job = await self.jobs.cancel(id_prefix)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                await self._await_end(job.id)
        await self.jobs.runs.ledger.await_steps(job.id)
        return await self._job_view(job.id)

    async def _retry(self, id_prefix: str, emit: Emit) -> dict[str, Any]:
        job = await self.jobs.retry(id_prefix)
        if not self.jobs.is_daemon:
            self.jobs.run_in_foreground(job.parent or job.id, emit)
            await self._await_end(job.parent or job.id)
        return await self._job_view(job.id)

    async def _await_end(self, id: str) -> None:
        async with aclosing(follow(self.jobs.runs, id)) as followed:
            async for event in followed:
                has_asked = not isinstance(event, Writing) and event.kind == "asked"
                if has_asked and (await self._job_view(id))["status"] == "waiting_human":
                    return
                if self.jobs.runs.ledger.problem:
                    raise self.jobs.runs.ledger.problem

    async def _job_view(self, id: str) -> dict[str, Any]:
        return await self.jobs.runs.ledger.read(lambda tx: views.full(tx, tx.find(id)))
