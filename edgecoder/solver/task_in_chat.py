"""Finds a task in a chat. In doubt it finds none, since a wrong guess would spoil an editor's edit."""

import re

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.errors import InputError
from edgecoder.core.task import Task
from edgecoder.languages.names import NAMES, language_named, languages_mentioned
from edgecoder.languages.solvable import FILE_ENDING, FUNCTION_KEYWORD
from edgecoder.solver.message_parts import MessageParts, parts_of
from edgecoder.solver.parsed_task import ParsedTask, parse_task

_LONGEST_TASK = 20_000
_TURNS_READ = 40
_LONGEST_SYSTEM_PROMPT = 2000  # longer ones are agents', and set a format for the reply

_OUR_LANGUAGE = "|".join(NAMES)
_ASKS_FOR_CODE = re.compile(
    rf"\W*(?:(?:hi|hey|hello|ok|now|please|task|(?:can|could|would) you|in (?:{_OUR_LANGUAGE}|[jt]s))\W+){{0,4}}"
    r"(?:write|implement|create|define|complete|finish|make an?|give me an?|i (?:need|want) an?)\b",
    re.I,
)
_OPENS_WITH_CODE = re.compile(rf"\s*(?:```|from |import |{FUNCTION_KEYWORD} |/\*)")
_IS_OTHER_WORK = re.compile(
    r"""\b(?:this|that|the|my|our|existing|current|selected|attached)\ (?:file|module|repo\w*|project|selection)\b
      | \b(?:the|as|from|like)\ (?:above|earlier|before)\b | \b(?:your|existing|selected)\ (?:code|answer|function)\b
      | \b(?:write|create|me|need|want)\ (?:\w+\ ){0,3}?
        (?:tests?|doc\w+|comments?|readme|e-?mail|message|summary|plan|hint|proof|report|poem|opinion|essay)\b
      | \b(?:explain|describe|why|compare|review|refactor|rewrite|translate|discussed|type\ hints\ to|no\ code)\b
      | \b(?:n.t|not)\ write | (?<!\S)@\w | </\w+>""",
    re.I | re.X,
)
_FILE_NAME = re.compile(rf"(?<![\w./-])[\w/-]++\.{FILE_ENDING}\b", re.I)
_OTHER_LANGUAGE = re.compile(
    rf"""\b(?!{_OUR_LANGUAGE})
         (?:rust|golang|java|kotlin|swift|ruby|php|perl|scala|haskell|lua|bash|sql|dart|elixir|julia|zig
            |powershell|clojure|erlang|ocaml|fortran|cobol|matlab|lisp|scheme|prolog|solidity|groovy|pseudo-?code)\b
      | \b(?:in|an?|use|using)\ (?-i:C|R|Go|Nim)\b | \b(?:in\ go|go\ func\w*)\b | \b[cf](?:\+\+|\#)
      | ```(?!py|[jt]s\b|{_OUR_LANGUAGE}|json|text)\w""",
    re.I | re.X,
)
_NAMES_CODE = re.compile(r"\b(?:function|class|method|generator|implement)\b", re.I)
_SETS_A_FORMAT = re.compile(
    r"\b(?:respond|reply|output|answer|return)\w* (?:with |in )?(?:only|just|nothing but|json)\b"
    r"|\bonly (?:respond|reply|output|return)|SEARCH/REPLACE|file listing|unified diff|\btool use\b|<rewrite_this>",
    re.I,
)


def task_of(chat: ChatRequest) -> MessageParts:
    """Take the last user message as a task, whatever it says."""
    message = next((message for message in reversed(chat.messages) if message.role == "user"), None)
    if message and message.images:
        raise InputError("The loop cannot see images. Describe the task in words, or use the model `edgecoder`.")
    return parts_of(Task(message.content if message else "").text)


def may_be_a_task(chat: ChatRequest) -> bool:
    """This is a quick first test, since every chat passes here."""
    last, system = chat.messages[-1], "".join(m.content for m in chat.messages if m.role == "system")
    return (
        last.role == "user"
        and len(last.content) <= _LONGEST_TASK
        and not (chat.schema or chat.stop or last.images)
        and bool(_ASKS_FOR_CODE.match(last.content) or _OPENS_WITH_CODE.match(last.content))
        and len(system) <= _LONGEST_SYSTEM_PROMPT
        and not _SETS_A_FORMAT.search(system)
        and not any(message.calls for message in chat.messages)
    )


def clear_task_of(chat: ChatRequest) -> MessageParts | None:
    """Return the last message if it asks for new code, needs no other context, and brings its own checks."""
    *earlier, last = chat.messages
    parts = parts_of(last.content)
    said = parts.said
    if _IS_OTHER_WORK.search(said) or _OTHER_LANGUAGE.search(said) or not all(map(language_named, parts.tags)):
        return None
    for word in _FILE_NAME.findall(said):
        if not any(re.fullmatch(naming.mention, word) for naming in NAMES.values()):  # "Node.js" is no file
            return None
    if parts.has_unread_checks or not (_ASKS_FOR_CODE.match(said) if said else parts.code):
        return None
    try:
        parsed = parse_task(parts.task())
    except InputError:
        return None
    wording = parsed.wording
    if not parsed.suite.total or (parts.code and not wording.stub):
        return None
    is_spelt_out = bool(wording.stub) or set(parsed.targets) <= set(wording.signatures)
    if not is_spelt_out and (any(m.role != "system" for m in earlier) or not _NAMES_CODE.search(said)):
        return None
    return None if _depends_on(earlier, parsed, bool(parts.tags or languages_mentioned(said))) else parts


def _depends_on(earlier: list[Message], parsed: ParsedTask, names_its_language: bool) -> bool:
    """Tell whether the task relies on code in the earlier messages, or on a language that they settled."""
    history = "\n".join(message.content[:_LONGEST_TASK] for message in earlier[-_TURNS_READ:])
    defined = set(re.findall(rf"(?:{FUNCTION_KEYWORD}|class) (\w++) ?[(:{{]", history))
    if defined & parsed.wording.words - set(parsed.targets):
        return True
    settled = languages_mentioned(history)
    is_another = _OTHER_LANGUAGE.search(history) or (settled and parsed.task.language not in settled)
    return bool(is_another) and not names_its_language
