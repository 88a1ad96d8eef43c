"""What the command line asks of a node. The same calls serve a daemon's route and an in-process node."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any

from edgecoder.api.models import Models
from edgecoder.api.sign_ins import SignIns
from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.core.events import Emit, Writing, ignore
from edgecoder.core.task import Options, Task
from edgecoder.evaluate.runner import EvalRunner
from edgecoder.evaluate.trial import Trial
from edgecoder.jobs import views
from edgecoder.jobs.following import answers, follow
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import Submission, new_id
from edgecoder.mesh.overview import describe_node
from edgecoder.mesh.scheduling.dispatcher import Dispatcher
from edgecoder.mesh.service import Mesh
from edgecoder.models.local import LocalModels
from edgecoder.repo.request import RepoRequest

# Takes {"event": ...} while a call runs, and for a batch {"item": ...}: the job, and then each task as it ends.
Send = Callable[[dict[str, Any]], None]
_CANCEL_SECONDS = 20


@dataclass(frozen=True)
class Arguments:
    tasks: list[Task] = field(default_factory=list)
    options: Options = field(default_factory=Options)
    text: str = ""  # an invitation, a member's name, or a job's id
    task_ids: list[str | int] = field(default_factory=list)
    detach: bool = False
    with_invitees: bool = False
    request: RepoRequest | None = None
    answer: str = ""
    trial: Trial | None = None


@dataclass
class Controls:
    local_models: LocalModels
    mesh: Mesh
    dispatcher: Dispatcher
    jobs: Jobs
    evaluator: EvalRunner
    sign_ins: SignIns = field(default_factory=SignIns)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)

    async def call(self, name: str, plain: object, send: Send) -> Any:
        try:
            given = codec.load(Arguments, plain)
        except ValueError as error:
            raise InputError(f"The request cannot be read: {error}") from None

        def emit(event: object) -> None:
            send({"event": codec.dump(event)})

        calls: dict[str, Callable[[], Awaitable[Any]]] = {
            "solve": lambda: self._solve(given, emit),
            "batch": lambda: self._batch(given, emit, send),
            "repository": lambda: self._repository(given, emit),
            "answer": lambda: self._answer(given, emit, send),
            "cancel": lambda: self._cancel(given.text),
            "retry": lambda: self._retry(given.text, emit),
            "eval": lambda: self._eval(given.trial, emit),
            "sign-in": self._sign_in,
            "status": self._status,
            "models": self._models,
            "stop": self._stop,
            "invite": self.mesh.invite,
            "join": lambda: self._join(given.text),
            "find": lambda: self._find(given.text),
            "revoke": lambda: self.mesh.revoke(given.text, given.with_invitees),
            "leave": self.mesh.leave,
            "new-identity": self.mesh.renew_identity,
        }
        if name not in calls:
            raise InputError(f"The daemon does not know {name!r}. Restart it, so that it runs this release.")
        return await calls[name]()

    async def _solve(self, given: Arguments, emit: Emit) -> dict[str, Any]:
        if len(given.tasks) != 1:
            raise InputError("Give exactly one task.")
        return (await self.jobs.solve(given.tasks[0], given.options, emit, "command")).to_dict()

    async def _batch(self, given: Arguments, emit: Emit, send: Send) -> None:
        """The batch goes on if its caller goes away."""
        if not given.tasks or len(given.tasks) != len(given.task_ids):
            raise InputError("Give at least one task, and an id for each.")
        if self.mesh.gossip:
            await self.mesh.gossip.refresh([peer for peer in self.mesh.gossip.peers.values() if not peer.last_contact])
        await self.jobs.prepare_for_batch(given.options, emit)
        lines = list(zip(given.task_ids, given.tasks, strict=True))
        # The caller chooses the id, so that it can cancel a batch of which it has not heard back.
        id = given.text if re.fullmatch("[0-9a-f]{32}", given.text) else new_id()
        job = await self.jobs.submit(asked := Submission("batch", "command", lines=lines, options=given.options, id=id))
        send({"item": {"job": await self._shown(job.id), "is_new": job.id == asked.id}})
        if not given.detach:
            self.jobs.see_to(job.id, emit)
            async with aclosing(answers(self.jobs.runs, job)) as ended:
                async for answer in ended:
                    send({"item": answer})

    async def _repository(self, given: Arguments, emit: Emit) -> dict[str, Any]:
        if given.request is None:
            raise InputError("Say what to do with the repository.")
        return await self.jobs.work_on(given.request, given.options, emit)

    async def _answer(self, given: Arguments, emit: Emit, send: Send) -> dict[str, Any]:
        """The job goes on if its caller goes away from a daemon."""
        job = await self.jobs.answer(given.text, given.answer)
        since = await self.jobs.runs.ledger.read(LedgerTransaction.head)
        self.jobs.see_to(job.id, ignore)
        async with aclosing(follow(self.jobs.runs, job.id, since)) as followed:
            async for told in followed:
                if isinstance(told, Writing):
                    emit(told)
                elif told.kind in ("notice", "attempted", "escalated"):
                    send({"event": told.data | {"kind": told.kind}})
        return await self._shown(job.id)

    async def _cancel(self, typed: str) -> dict[str, Any]:
        job = await self.jobs.cancel(typed)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CANCEL_SECONDS):
                await self._await_end(job.id)
        return await self._shown(job.id)

    async def _retry(self, typed: str, emit: Emit) -> dict[str, Any]:
        job = await self.jobs.retry(typed)
        if not self.jobs.is_daemon:
            self.jobs.see_to(job.parent or job.id, emit)
            await self._await_end(job.parent or job.id)
        return await self._shown(job.id)

    async def _await_end(self, id: str) -> None:
        async with aclosing(follow(self.jobs.runs, id)) as followed:
            async for told in followed:
                if not isinstance(told, Writing) and told.kind == "asked" and await self._is_waiting(id):
                    return
                if self.jobs.runs.ledger.problem:
                    raise self.jobs.runs.ledger.problem

    async def _is_waiting(self, id: str) -> bool:
        return bool((await self._shown(id))["status"] == "waiting_human")

    async def _shown(self, id: str) -> dict[str, Any]:
        return await self.jobs.runs.ledger.read(lambda tx: views.full(tx, tx.find(id)))

    async def _eval(self, trial: Trial | None, emit: Emit) -> Any:
        """With no trial, says what there is to try."""
        return codec.dump(await (self.evaluator.answer(trial, emit) if trial else self.evaluator.survey(emit)))

    async def _sign_in(self) -> str:
        return self.sign_ins.issue()

    async def _status(self) -> dict[str, Any]:
        await self.dispatcher.scheduler.look_again()
        return describe_node(self.local_models, self.mesh.gossip)

    async def _models(self) -> list[dict[str, Any]]:
        await self.dispatcher.scheduler.look_again()
        return Models(self.dispatcher).cards()

    async def _stop(self) -> None:
        asyncio.get_running_loop().call_later(0.05, self.stopping.set)  # after the reply has left

    async def _join(self, invitation: str) -> dict[str, Any]:
        await self.mesh.join(invitation)
        return describe_node(self.local_models, self.mesh.gossip)

    async def _find(self, wanted: str) -> dict[str, Any]:
        member, invited = self.mesh.find(wanted)
        return {"id": member.id, "name": member.name, "invited": [invitee.name for invitee in invited]}
