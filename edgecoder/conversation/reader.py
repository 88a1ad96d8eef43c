"""A model reads the messages that no rule does."""

import re
from collections.abc import Collection
from typing import Literal

from pydantic import ValidationError

from edgecoder.conversation.rules import Reading, jobs_named_in
from edgecoder.core.chat import ChatRequest, Message
from edgecoder.models.structured import ReplySchema, json_in
from edgecoder.repo.excerpts import shortened

_ROOM = 1500  # characters of the message
# The same for every message, so that the engine reads it once.
_INSTRUCTIONS = """You sort the messages that a programmer sends to a coding assistant. The assistant runs jobs that \
change the programmer's code. Do not answer the message. Reply in JSON with its kind:
job: asks for code to be written, fixed, changed, tested or reviewed, wishes for a feature, or reports something wrong
follow_up: refers to the job that was just asked for, and adds to it
question: asks about the project's code: where something is, how it works, why it is so
status: asks how the jobs are going, whether one has finished, or how it ended
pause: wants the work to stop for a while, and go on later
resume: wants paused work to go on
cancel: wants the work to stop for good
project: wants to switch to another project or repository
talk: anything else: greetings, thanks, remarks, opinions, general knowledge of programming, \
questions about the assistant
unclear: it could be several of these"""
_EXAMPLES = {
    "the export button throws when the list is empty": "job",
    "ugh, I spent all morning on a merge conflict": "talk",
    "who writes to the sessions table?": "question",
    "anything to show me yet?": "status",
    "take a break, my laptop is getting hot": "pause",
    "do you prefer tabs or spaces?": "talk",
    "we need retries round the upload": "job",
    "alright I'm back, get on with it": "resume",
    "forget about that, I did it by hand": "cancel",
    "it should cope with negative numbers too": "follow_up",
    "enough of this one, on to billing-service": "project",
    "deleted users can still log in. not great": "job",
    "heading out to eat, see you later": "talk",
    "wait a moment before you do any more": "pause",
    "how do garbage collectors work, roughly?": "talk",
    "set the mobile app as the current one": "project",
    "il faudrait trier les factures par date": "job",
}
# A small model cannot tell a follow-up from a new job, but these words can.
_ADDS_TO_THE_LAST = re.compile(
    r"\b(?:also|too\W*(?:please\W*)?$|as well|same (?:thing|for|in|with|goes)|while you|forgot|one more|on top of"
    r"|in addition|(?:that|last|previous|same) (?:job|change|fix|one))|^\W*(?:oh\W+)?(?:and|plus)\b",
    re.I,
)


class KindReply(ReplySchema):
    kind: Literal["job", "follow_up", "question", "status", "pause", "resume", "cancel", "project", "talk", "unclear"]


def request_to_read(text: str) -> ChatRequest:
    turns = [Message("system", _INSTRUCTIONS)]
    for said, kind in _EXAMPLES.items():
        turns += [Message("user", said), Message("assistant", f'{{"kind": "{kind}"}}')]
    turns.append(Message("user", shortened(text, _ROOM, _ROOM)))
    return ChatRequest(tuple(turns), 30, 0.0, schema=KindReply.model_json_schema(), context=(text,))


def reading_in(reply: str, text: str, projects: Collection[str], is_capable: bool) -> Reading | None:
    """A small model's word is not enough to start a job or to cancel one, so the user is asked first."""
    try:
        kind = KindReply.model_validate(json_in(reply)).kind
    except ValidationError:
        return None
    if kind == "unclear":
        return None
    if kind == "project":
        return Reading(kind, max((name for name in projects if name in text.lower()), key=len, default=""))
    if kind in ("job", "follow_up") and not is_capable:
        kind = "follow_up" if _ADDS_TO_THE_LAST.search(text[:_ROOM]) else "job"
    return Reading(kind, jobs_named_in(text), is_capable or kind not in ("job", "follow_up", "cancel"))
