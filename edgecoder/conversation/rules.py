"""Reads the clear messages, with no model. In doubt it reads nothing, since a wrong guess could start or stop a job."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from edgecoder.languages.registry import FILE_ENDING
from edgecoder.repo.goal import TEST_NAME

Order = Literal["status", "pause", "resume", "cancel", "project", "take", "help"]
Response = Literal["yes", "no", "pick", "answer"]  # to something that we have asked
MessageKind = Literal["job", "follow_up", "question", "talk", Order, Response]


@dataclass(frozen=True)
class Reading:
    kind: MessageKind
    subject: str = ""  # a project's name, a job's id, "all", "last" or a choice's number and then its job's id
    is_sure: bool = True  # if not, the user is asked first


def _any(text: str) -> str:
    return f"(?:{'|'.join(word.replace('_', ' ') for word in text.split())})"


_LONGEST_ORDER = 200  # a longer message is no order about jobs, and only its start is read
_FILLER = re.compile(
    rf"(?:{_any('please pls plz kindly ok okay k hey hi yo so well right alright now just actually oh hm+ um+ oops')}"
    r"\b[\s,.!:-]*|(?:can|could|would|will) (?:you|u|we) |i(?: want|'d like| would like| need) (?:you )?to |let'?s "
    r"|go ahead and )*"
)
_TAIL = re.compile(rf"(?:[\s,.!?]|\b{_any('please pls plz thanks thx now for_me')}\b)*$")
_LONG_ID = r"[0-9a-f]{6,32}"
_ID = rf"(?:{_LONG_ID}|(?=[a-f]*\d)[0-9a-f]{{4,5}})"  # a short one needs a digit, since "face" is a word
_WORK = _any("jobs? tasks? fix(?:es)? runs? work ones? requests? queue thing changes?")
_WHICH = _any("the this that my your both all of current running last latest first second queued paused other")
_RUNNING = "what you(?:'re| are) doing|what'?s running"
_THE_WORK = rf"(?:{_any('it that this them everything all working')}|{_RUNNING}|(?:{_WHICH} ){{0,4}}{_WORK})"
_OBJECT = rf"(?: {_THE_WORK})?(?: #?{_ID})?"
_A_WHILE = r"(?: for (?:now|(?:a|a few|\w+) (?:bit|sec(?:ond)?s?|min(?:ute)?s?|moment|while)))?"
_DONE = _any("done finished ready complete running going queued working stuck busy passed ended there")
_ORDERS: dict[MessageKind, str] = {
    "yes": _any("y yes yeah yep yup sure do_it go go_ahead go_for_it start_it yes,?_do_it yes,?_go_ahead"),
    "no": _any("n no nope nah don'?t do_not not not_that"),
    "status": rf"(?:(?:what(?:'?s| is)|give me|show(?: me)?|check|any) )?(?:(?:the|an?|job|your|current) ){{0,2}}"
    rf"(?:status|progress|eta|updates?|news)(?: (?:update|report|check))?(?: (?:of|on){_OBJECT})?(?: yet| so far)?"
    rf"|how(?:'?s| is| are) {_THE_WORK} (?:doing|coming along|getting on|progressing)"
    rf"|how(?:'?s| is| are) (?:{_THE_WORK}|things) going(?: with {_THE_WORK})?"
    rf"|how (?:far along|much longer|far)(?: .{{0,30}})?"
    rf"|(?:(?:is|are|has|have|did) (?:{_THE_WORK}|you|we|anything) )?(?:still )?(?:{_DONE}|finish)(?: on it)? yet"
    rf"|(?:is|are|has|have|did) (?:{_THE_WORK}|we|anything) (?:still )?(?:{_DONE}|finish)"
    rf"|(?:are you )?still (?:running|working|going)(?: on (?:it|that))?|are you (?:done|finished)"
    r"|what(?:'?s| is) (?:still )?(?:running|queued|in the queue|in progress)|what are you (?:working on|doing)"
    r"|(?:(?:list|show)(?: me)? )?(?:the |my |all )?(?:running )?(?:jobs|queue)",
    "pause": rf"(?:pause|suspend|freeze|hold){_OBJECT}{_A_WHILE}|put {_THE_WORK} on hold{_A_WHILE}"
    rf"|hold (?:on|off){_A_WHILE}|stop{_OBJECT} for (?:a (?:bit|sec(?:ond)?|min(?:ute)?|moment|while))",
    "resume": rf"(?:resume|unpause|continue|proceed|carry on|keep going|go on)(?: with)?{_OBJECT}"
    r"|pick (?:it |that )?(?:back )?up(?: again| where (?:you|we) left off)?"
    rf"|take {_THE_WORK} off hold",
    "cancel": rf"(?:cancel|abort|stop){_OBJECT}|(?:kill|scrap|abandon|terminate)(?= ){_OBJECT}",
    "take": rf"(?:take|apply|accept)(?: (?:it|that|this|(?:the|that|this|your) (?:change|fix|patch|diff)))?(?: {_ID})?",
    "help": r"help|commands|what can (?:you|i) (?:do|say)",
    "pick": rf"(?:(?:pick|choose|option|number) )?\[?[1-9]]?(?: for {_ID})?",
}
_PROJECT = re.compile(
    r"(?:(?:switch|change|move|go|jump)(?: over| back)?(?: the)?(?: (?P<a>projects?|repos?|repository))?(?: back)? to"
    r"|work (?:on|in)|use|open|(?P<b>cd|project|repo):?) (?:the |my |our )?(?P<c>(?:project|repo|repository) )?"
    r"(?P<name>[~/.].*?|\S+?)(?P<d> (?:project|repo|repository|codebase))?(?: instead| again| for a (?:bit|while))?",
    re.I,
)
_SMALL_TALK = re.compile(
    rf"(?:{_any('hi hello hey yo thanks? thx ty cheers you there a_lot so_much very_much great cool nice')}\b"
    rf"|{_any('perfect awesome good morning afternoon evening night')}\b"
    rf"|{_any('bye goodbye lol ha(?:ha)+ ok okay job work help got_it')}\b|\W)*"
)
_ALSO = re.compile(r"(?:(?:and|plus|one more thing)[,:]? (?:also,? )?|also,? )")
_PLAINLY_WORK = _any("fix refactor rename implement debug reimplement deduplicate dedupe optimi[sz]e")
_MAY_BE_WORK = _any(
    "add write create make remove delete drop update change replace move extract split merge convert migrate port "
    "handle support document rewrite simplify clean_?up tidy speed_up bump upgrade review get use wrap validate cache "
    "raise return sort log cover inline allow reject"
)
_ABOUT_CODE = re.compile(
    r"`[^`]+`|\b\w+_\w+|\w\(|\b[a-z]+[A-Z]\w|\b[A-Z][a-z]+[A-Z]\w|\b[A-Z]\w+\.[a-z]\w|(?<!\w)--\w|"
    rf"\w\.(?:{FILE_ENDING}|md|toml|json|ya?ml)\b|(?i:\b"
    + _any(
        "features? functions? methods? class(?:es)? modules? tests? bugs? endpoints? flags? docstrings? "
        "type_hints? readme parser exceptions? errors? imports? api cli regex handlers? variables? "
        "logging validation config code(?:base)? "
        "my_(?:changes|diff) typos? crash(?:es)? lint\\w* dependenc(?:y|ies) schema query"
    )
    + r"\b)"
)
_ASKS = re.compile(
    r"(?:where|which|what|why|how|who calls|explain|describe|tell me (?:what|how|where|why|which)|walk me through"
    r"|show me where|does|is there|is anything|are there|do we)\b"
)
_ABOUT_OURS = re.compile(
    r"^where (?:is|are|do|does) .* \w+|^what does \w+ (?:do|return)\b|\b(?:our|this (?:project|repo))\b"
)
# Opinions, the assistant itself, its jobs, and complaints that only look like orders.
_NOT_CLEAR = re.compile(r"\b(?:you|your|think|opinion|should|favou?rite|better|best|joke|poem|haiku|life|lol|jobs?)\b")


def read_by_rule(text: str, projects: Collection[str]) -> Reading | None:
    """`projects` are the names that the user may switch to, in lower case."""
    typed = " ".join(text[: 10 * _LONGEST_ORDER].replace("\u2019", "'").split())
    typed = typed.removeprefix("/") if re.match(r"/[a-z]+(?: |$)", typed) else typed
    start = _FILLER.match(typed.lower())
    said = typed[start.end() if start else 0 :]
    if len(typed) <= _LONGEST_ORDER and (reading := _order_in(said, projects)):
        return reading
    if len(typed) <= _LONGEST_ORDER and _SMALL_TALK.fullmatch(typed.lower()):
        return Reading("talk")
    lower = said.lower()
    if also := _ALSO.match(lower):
        rest = lower[also.end() :]
        rest = rest[filler.end() :] if (filler := _FILLER.match(rest)) else rest
        is_work = re.match(rf"(?:{_PLAINLY_WORK}|{_MAY_BE_WORK}) \S", rest) and not _NOT_CLEAR.search(rest)
        return Reading("follow_up") if is_work else None
    is_clear = not _NOT_CLEAR.search(lower[:_LONGEST_ORDER])
    is_about_code = bool(_ABOUT_CODE.search(said) or TEST_NAME.search(said))
    if re.match(rf"(?:{_PLAINLY_WORK}|{_MAY_BE_WORK}) (?!sure\b|me\b|it$)\S", lower) and is_clear and is_about_code:
        return Reading("job")
    if re.match(rf"{_PLAINLY_WORK} (?:the|an?|this|that|our) \S", lower) and is_clear:
        return Reading("job")
    is_asked = _ASKS.match(lower) and (is_about_code or _ABOUT_OURS.search(lower))
    return Reading("question") if is_asked and is_clear else None


def _order_in(said: str, projects: Collection[str]) -> Reading | None:
    bare = _TAIL.sub("", said, count=1)
    lower = bare.lower()
    for kind, pattern in _ORDERS.items():
        if re.fullmatch(pattern, lower):
            return Reading(
                kind, " ".join(re.findall(rf"\b(?:{_ID}|\d)\b", lower)) if kind == "pick" else jobs_named_in(lower, _ID)
            )
    if (found := _PROJECT.fullmatch(said.rstrip("!? ")) or _PROJECT.fullmatch(bare)) is None:
        return None
    name = found["name"] if found["name"].strip("./") == "" else _TAIL.sub("", found["name"], count=1)
    is_called_one = any(found[group] for group in "abcd")
    return Reading("project", name) if is_called_one or name.lower() in projects or name[:1] in "~/." else None


def jobs_named_in(text: str, id_pattern: str = _LONG_ID) -> str:
    """Return a job's id, "all", "last", or nothing. In free text a short id could be a year or a port."""
    if found := re.search(rf"\b(?=[a-f]*\d){id_pattern}\b", text := text[: 10 * _LONGEST_ORDER].lower()):
        return found[0]
    if re.search(r"\b(?:all|everything|both|them|queue)\b", text):
        return "all"
    return "last" if re.search(r"\b(?:last|latest|second|queued)\b", text) else ""
