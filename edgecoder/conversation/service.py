"""Takes each message at once, reads it, and answers it. A restart goes on with those that had no answer."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from edgecoder.conversation import views
from edgecoder.conversation.history import REMEMBERED, Proposed, RecentTalk, Said, ToldReply
from edgecoder.conversation.model import ConversationModel
from edgecoder.conversation.projects import ProjectList
from edgecoder.conversation.rules import Reading, read_by_rule
from edgecoder.conversation.speaker import Speaker
from edgecoder.conversation.starting import JobStarter, last_job
from edgecoder.conversation.steering import JobSteering, status
from edgecoder.core import codec
from edgecoder.core.errors import EdgeCoderError, InputError
from edgecoder.core.events import Emit, ignore
from edgecoder.core.pacing import cancel_all
from edgecoder.jobs.database import StorageError
from edgecoder.jobs.following import await_change
from edgecoder.jobs.job import ENDED, Entry, Job
from edgecoder.jobs.service import Jobs
from edgecoder.jobs.transaction import LedgerTransaction, now
from edgecoder.jobs.transitions import QueueFull

_MOST_UNANSWERED = 100
_STALE_MILLISECONDS = 600_000
_HELP = (
    'Say what to change, ask about the code, or say "review my changes". Begin with "also" to add to the last job.\n'
    'For jobs, say "status", "pause", "resume", "cancel" or "take it". For a project, say "switch to" and its name.'
)
_EXCHANGES_SHOWN = 5
_FEED_SECONDS = 0.1
_PATIENCE_SECONDS = {"status": 0.2, "pause": 3.0, "cancel": 3.0}
_MAY_BE_AN_ANSWER = ("job", "follow_up", "yes", "no", "pick")


@dataclass(frozen=True)
class ConversationView:
    turns: list[dict[str, Any]]
    activity: dict[str, Any]
    head: int  # the ledger's last entry


@dataclass
class ConversationService:
    jobs: Jobs
    model: ConversationModel
    projects: ProjectList
    emit: Emit = ignore  # in a command with no daemon, this shows a model's download
    _answering: set[asyncio.Task[None]] = field(default_factory=set)
    _in_order: asyncio.Lock = field(default_factory=asyncio.Lock)
    _thinking: int = 0  # requests to a model
    _is_reading: bool = False

    async def say(self, said: Said) -> int:
        """Return the message's number, once it is on disk."""

        def record(tx: LedgerTransaction) -> Entry:
            tx.append("", "said", codec.dump(said))
            return tx.appended[-1][0]

        if len(self._answering) >= _MOST_UNANSWERED:
            raise QueueFull(f"{_MOST_UNANSWERED} messages have no answer yet. Wait for some.")
        entry = await self.jobs.runs.ledger.write(record)
        self._begin(entry, None)
        return entry.seq

    async def recover(self) -> None:
        for entry, put_off in await self.jobs.runs.ledger.read(lambda tx: RecentTalk(tx).unsettled()):
            self._begin(entry, put_off)

    async def aclose(self) -> None:
        await cancel_all(list(self._answering))

    async def look(self, speaker: str, since: int, history: int) -> ConversationView:
        """Return the turns after the entry `since`, or the last `history` if that is 0, and what is being done."""
        runs, limit = self.jobs.runs, REMEMBERED if since else history

        def read(tx: LedgerTransaction) -> ConversationView:
            return ConversationView(
                views.turns(tx, since, limit), views.activity(tx, speaker, self.projects), tx.head()
            )

        view = await runs.ledger.read(read)
        for job in view.activity["jobs"]:
            job["writing"] = codec.dump(run.writing) if (run := runs.active.get(job["id"])) else None
        view.activity["is_thinking"] = self._thinking > 0
        return view

    async def follow(self, speaker: str, since: int, history: int) -> AsyncGenerator[dict[str, Any]]:
        shown = None
        while True:
            change = self.jobs.runs.ledger.next_change()
            view = await self.look(speaker, since, history)
            since, history = view.head, REMEMBERED  # an empty ledger's head is 0
            for turn in view.turns:
                yield {"turn": turn}
            if view.activity != shown:
                yield {"activity": (shown := view.activity), "since": since}
            await asyncio.sleep(_FEED_SECONDS)
            await await_change(change)

    def _begin(self, entry: Entry, put_off: ToldReply | None) -> None:
        task = asyncio.create_task(self._answer(entry, put_off))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer(self, entry: Entry, put_off: ToldReply | None) -> None:
        said, reading = codec.load(Said, entry.data), None
        async with AsyncExitStack() as turn:
            try:
                if put_off is None:
                    if now() > entry.at + _STALE_MILLISECONDS:
                        raise InputError("The node stopped before it read that. If you still want it, say it again.")
                    await self._await_turn(said, turn)
                    reading, text = await self._read(said, entry)
                    if reading and reading.kind == "talk":
                        await turn.aclose()
                    told = await self._act(reading, text, said, entry)
                    if told.waits_for:
                        await self._tell(put_off := told, entry, "follow_up")
                        await turn.aclose()
                if put_off:
                    reading, told = Reading("follow_up"), await self._follow_when_ended(put_off, said, entry)
            except EdgeCoderError as error:
                told = ToldReply(str(error))
            except Exception as error:
                logging.getLogger(__name__).exception("Message %s could not be answered", entry.seq)
                told = ToldReply(f"EdgeCoder failed: {error!r}. The node's log has the details.")
            await self._tell(told, entry, reading.kind if reading else "unclear")

    async def _await_turn(self, said: Said, turn: AsyncExitStack) -> None:
        """Messages are acted on in order. But a model can be slow to read one, and the user must stay in control."""
        kind = (read_by_rule(said.text, ()) or Reading("talk")).kind
        is_next = asyncio.ensure_future(turn.enter_async_context(self._in_order))
        try:
            while not (await asyncio.wait([is_next], timeout=_PATIENCE_SECONDS.get(kind)))[0]:
                if self._is_reading:
                    return
        finally:
            await cancel_all([is_next])

    async def _tell(self, told: ToldReply, message: Entry, reading: str) -> None:
        """If the disk is full, the reply is kept until there is room."""
        text = told.text.encode(errors="replace").decode()
        data = codec.dump(replace(told, text=text, to=message.seq, speaker=message.data["speaker"], reading=reading))
        self.jobs.runs.ledger.write_later(lambda tx: tx.append("", "told", data))
        with suppress(StorageError):
            await self.jobs.runs.ledger.flush()

    async def _speaker(self, said: Said) -> Speaker:
        return await self.jobs.runs.ledger.read(
            lambda tx: Speaker.of(said.speaker, said.terminal, RecentTalk(tx), self.projects)
        )

    async def _read(self, said: Said, entry: Entry) -> tuple[Reading | None, str]:
        """Return what the message is, and its text. After a yes, these are what was proposed."""

        def what_waits(tx: LedgerTransaction) -> tuple[Proposed | None, Job | None, Speaker]:
            talk = RecentTalk(tx)
            speaker = Speaker.of(said.speaker, said.terminal, talk, self.projects)
            return talk.proposed_to(said.speaker, entry.seq), talk.asker_of(said.speaker), speaker

        proposed, asker, speaker = await self.jobs.runs.ledger.read(what_waits)
        names = speaker.names
        reading = read_by_rule(said.text, names)
        if reading and reading.kind == "yes" and proposed:
            return replace(proposed.reading, is_sure=True), proposed.text
        if reading and reading.kind == "no" and proposed:
            return reading, said.text
        if asker and (reading is None or reading.kind in _MAY_BE_AN_ANSWER):
            return Reading("answer", asker.id), said.text
        if reading is None:
            self._is_reading = True
            try:
                with self._as_thinking():
                    reading = await self.model.read(said.text, names, self.emit)
            finally:
                self._is_reading = False
        return reading, said.text

    async def _act(self, reading: Reading | None, text: str, said: Said, entry: Entry) -> ToldReply:
        speaker, ledger = await self._speaker(said), self.jobs.runs.ledger
        starter, steering = self._starter(speaker, entry), JobSteering(self.jobs, speaker)
        if reading is None or not reading.is_sure:
            return _proposal(reading, text, speaker)
        match reading.kind:
            case "job":
                return await starter.start(text)
            case "follow_up":
                if (job := await ledger.read(lambda tx: last_job(tx, speaker))) is None:
                    return _proposal(Reading("job"), text, speaker)
                if job.status in ENDED and not await ledger.read(lambda tx: RecentTalk(tx).waiting_for(job.id)):
                    return await starter.follow(job, text)
                return ToldReply(f"I will do that when job {job.id[:8]} has ended.", waits_for=job.id, wish=text)
            case "question" if speaker.project:
                return await starter.ask(text)
            case "question" | "talk":
                earlier = await ledger.read(lambda tx: RecentTalk(tx).plain_talk(_EXCHANGES_SHOWN))
                with self._as_thinking():
                    return await self.model.talk(text, earlier, self.emit)
            case "status":
                return await ledger.read(lambda tx: status(tx, reading.subject))
            case "pause" | "resume" | "cancel" | "take":
                orders = {"pause": steering.pause, "resume": steering.resume, "cancel": steering.cancel}
                return await orders.get(reading.kind, steering.take)(reading.subject)
            case "answer":
                return await steering.answer(await ledger.read(lambda tx: tx.find(reading.subject)), text)
            case "pick":
                return await starter.pick(int(reading.subject[0]), reading.subject[1:].strip())
            case "project":
                project = await speaker.find(reading.subject)
                return ToldReply(f"The project is now {project.name}, in {project.folder}.", project=project)
            case "help":
                return ToldReply(_HELP)
            case "yes":
                return ToldReply("Nothing is waiting for a yes. Say what you want done.")
            case "no":
                return ToldReply("Then nothing is done.")

    async def _follow_when_ended(self, put_off: ToldReply, said: Said, entry: Entry) -> ToldReply:
        """Several wishes that wait for one job go on from one another, in order."""
        ledger, first = self.jobs.runs.ledger, put_off.waits_for
        assert first

        def due(tx: LedgerTransaction) -> Job | None:
            talk = RecentTalk(tx)
            job = tx.find(talk.last_sequel_of(first))
            return (
                job if job.status in ENDED and min(talk.waiting_for(job.id), default=entry.seq) == entry.seq else None
            )

        while True:
            change = ledger.next_change()
            if job := await ledger.read(due):
                break
            await asyncio.sleep(_FEED_SECONDS)
            await await_change(change)
        if job.status == "cancelled":
            return ToldReply(f"Job {job.id[:8]} was cancelled, so its follow-up is dropped too.")
        return await self._starter(await self._speaker(said), entry).follow(job, put_off.wish)

    def _starter(self, speaker: Speaker, entry: Entry) -> JobStarter:
        return JobStarter(self.jobs, speaker, f"message-{entry.hash}")

    @contextmanager
    def _as_thinking(self) -> Iterator[None]:
        self._thinking += 1
        self.jobs.runs.ledger.announce()
        try:
            yield
        finally:
            self._thinking -= 1


def _proposal(reading: Reading | None, text: str, speaker: Speaker) -> ToldReply:
    job = f"start a job on {speaker.project.name}" if speaker.project else "start a job"
    if reading is None:
        doubt = f"I am not sure what you mean. Shall I {job} with it? Say yes, or put it another way."
        return ToldReply(doubt, proposed=Proposed(Reading("job"), text))
    action = {"cancel": "cancel the work", "follow_up": "add that to the last job"}.get(reading.kind, f"{job} for that")
    return ToldReply(f"Shall I {action}? Say yes or no.", proposed=Proposed(reading, text))
