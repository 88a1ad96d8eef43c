"""The conversation's entries in the ledger, and all that follows from them. It has no other state."""

from dataclasses import dataclass

from edgecoder.conversation.projects import NamedProject
from edgecoder.conversation.rules import Reading
from edgecoder.core import codec
from edgecoder.core.errors import InputError
from edgecoder.jobs.job import Entry, Job
from edgecoder.jobs.transaction import LedgerTransaction
from edgecoder.jobs.transitions import latest_asked
from edgecoder.repo.request import MAX_GOAL_BYTES

ORIGIN = "conversation"  # of the jobs that it starts
DASHBOARD = "dashboard"  # the speaker that every page is. Each terminal is a speaker of its own
REMEMBERED = 500  # entries of each kind


@dataclass(frozen=True)
class Said:
    """A user's message."""

    text: str
    speaker: str
    terminal: NamedProject | None = None  # where its terminal is. It has no name if that is not in a repository

    def __post_init__(self) -> None:
        if not self.text.strip():
            raise InputError("The message is empty. Say what you want.")
        if len(data := self.text.encode(errors="replace")) > MAX_GOAL_BYTES or data.decode() != self.text:
            raise InputError("A message may be up to 100 KB of UTF-8 text. Pass only the part that matters.")


@dataclass(frozen=True)
class Proposed:
    """What will be done if the user's next message is yes."""

    reading: Reading
    text: str


@dataclass(frozen=True)
class ToldReply:
    """Our reply to a message."""

    text: str
    jobs: tuple[str, ...] = ()  # that it started, or set going again
    follows: str | None = None  # the job that the new one continues
    project: NamedProject | None = None  # that the speaker has switched to
    proposed: Proposed | None = None
    waits_for: str | None = None  # a job. When that ends, the message gets a second reply
    wish: str = ""  # what is to be added to that job
    by: str | None = None  # the model, if one wrote the text
    reading: str = ""
    speaker: str = ""
    to: int = 0  # the message's entry


def latest(tx: LedgerTransaction, kind: str, since: int = 0, limit: int = REMEMBERED) -> list[Entry]:
    """The newest comes first."""
    return list(tx.entries("job = '' AND kind = ? AND seq > ? ORDER BY seq DESC LIMIT ?", [kind, since, limit]))


def stop_of(tx: LedgerTransaction, job: Job) -> int | None:
    """Return the number of the entry with which the job ended or asked its question, if it is not going on."""
    if job.status == "waiting_human" and (asked := latest_asked(tx, job)):
        return asked.seq
    return job.last


class RecentTalk:
    """The latest replies, and the jobs that they name."""

    def __init__(self, tx: LedgerTransaction) -> None:
        self._tx = tx
        self.replies = [codec.load(ToldReply, entry.data) for entry in latest(tx, "told")]
        ids = dict.fromkeys(id for told in self.replies for id in told.jobs)
        self.jobs = sorted(filter(None, map(tx.get, ids)), key=lambda job: job.first)

    def project_of(self, speaker: str) -> NamedProject | None:
        return next((told.project for told in self.replies if told.speaker == speaker and told.project), None)

    def proposed_to(self, speaker: str, message: int) -> Proposed | None:
        """A proposal holds only for the next message, so that a later yes cannot start something forgotten."""
        replies = {told.to: told for told in self.replies}
        for said in latest(self._tx, "said"):
            told = replies.get(said.seq)
            if said.seq < message and said.data["speaker"] == speaker and not (told and told.reading == "status"):
                return told.proposed if told else None
        return None

    def plain_talk(self, most: int) -> list[tuple[str, str]]:
        """List the latest messages that a model answered, each with its reply.

        A small model that is shown our words about jobs imitates them, and claims to have paused one.
        """
        said = {entry.seq: entry.data["text"] for entry in latest(self._tx, "said")}
        return [(said[told.to], told.text) for told in self.replies if told.by and told.to in said][:most][::-1]

    def last_sequel_of(self, id: str) -> str:
        sequels = {told.follows: told.jobs[0] for told in reversed(self.replies) if told.follows}
        while id in sequels and (job := self._tx.get(sequels[id])) and job.status != "cancelled":
            id = sequels[id]
        return id

    def asker_of(self, speaker: str) -> Job | None:
        """Return the job that has asked a question, if this speaker has not moved on to other work since."""
        replies = (
            told.to for told in self.replies if told.speaker == speaker and told.reading not in ("status", "talk")
        )
        since = max(replies, default=0)
        waiting = (job for job in reversed(self.jobs) if job.status == "waiting_human")
        return next((job for job in waiting if (stop_of(self._tx, job) or 0) > since), None)

    def waiting_for(self, id: str) -> list[int]:
        """List the messages that are to go on from this job."""
        waits = ((told.to, told.waits_for) for _, told in self.unsettled() if told and told.waits_for)
        return [message for message, first in waits if self.last_sequel_of(first) == id]

    def unsettled(self) -> list[tuple[Entry, ToldReply | None]]:
        """List the messages that have no final reply, the oldest first, each with the reply that put it off."""
        last = {told.to: told for told in reversed(self.replies)}
        # Older messages may have replies that are no longer among those remembered.
        said = reversed(latest(self._tx, "said", limit=REMEMBERED // 2))
        return [(each, last.get(each.seq)) for each in said if each.seq not in last or last[each.seq].waits_for]

    def unreported(self) -> list[tuple[Job, int]]:
        """List the jobs that have stopped, and that the conversation has not been told of."""
        entries = latest(self._tx, "notified")
        known = {entry.data["once"] for entry in entries}
        oldest = entries[-1].seq if len(entries) == REMEMBERED else 0
        stops = ((job, stop_of(self._tx, job)) for job in self.jobs)
        return [(job, stop) for job, stop in stops if stop and stop > oldest and str(stop) not in known]
