"""Finds a secret whose name is in another text: a command and its output, a prompt and what is typed at it."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from edgecoder.core.chat import Message
from edgecoder.privacy import values
from edgecoder.privacy.names import Strength, has_clue, is_something_else, telling_names
from edgecoder.privacy.positions import MAKES_A_SECRET
from edgecoder.privacy.views import layers, without_gutters

_LONGEST = 1000  # of a question that is read, and of an answer
_SHORT = 200
_WORD = re.compile(r"""(?<![^\s|])["'`]?([^\s|]{6,}?)["'`]?[.,]?(?![^\s|])""")
_PRINTS_A_SECRET = re.compile(
    rf"{MAKES_A_SECRET}|base64 (?:-d|--decode)|\bvault (?:kv get|read)|secrets/\w"
    r"|(?i:(?:api|access|secret|license) key)"
)
_TYPED_FIELDS = ("content", "contents", "file_text", "text", "value", "chars", "input")


def answered_secrets(messages: Sequence[Message]) -> Iterator[str]:
    """Write each as the setting that it is, so that the rules find it. These texts are never sent."""
    calls = {call.id: call for message in messages for call in message.calls}
    for previous, message in pairwise([Message("system", ""), *messages]):
        if asking := calls.get(message.call_id):
            yield from _settings(_short_fields(asking.arguments), message.content)
        elif (previous.role, message.role) == ("assistant", "user"):
            yield from _settings(previous.content[-_SHORT:], message.content)
        prompt = previous.content[-40:] if previous.content[-3:].rstrip().endswith(":") else ""
        for call in message.calls:
            for field in _TYPED_FIELDS:
                if isinstance(typed := call.arguments.get(field), str) and len(typed[:_SHORT].split()) == 1:
                    yield from _settings(f"{prompt} {_short_fields({**call.arguments, field: ''})}", typed)


def _short_fields(arguments: dict[str, object]) -> str:
    return " ".join(str(value)[:_LONGEST] for value in arguments.values())[:_LONGEST]


def _settings(question: str, answer: str) -> Iterator[str]:
    if len(answer) > _LONGEST:
        return
    strengths = [strength for _, strength in telling_names(question)]
    if _PRINTS_A_SECRET.search(question):
        strengths.append(Strength.PASSWORD)
    if not strengths:
        return
    for layer in layers(answer):
        text = without_gutters(layer).text
        for word in _WORD.finditer(text):
            if _is_the_answer(text, word, max(strengths)):
                yield json.dumps({"password": word[1]}, ensure_ascii=False)


def _is_the_answer(text: str, word: re.Match[str], strength: Strength) -> bool:
    value = word[1]
    if "\\n" in value:  # several lines, which the next layer shows as such
        return False
    if values.is_expression(value) or re.match(r"[\w.-]+=[^=]|[{\[(]", value) or is_something_else(text, word.start()):
        return False
    has_own_line = word[0] in map(str.strip, text.split("\n"))
    if not has_own_line:
        is_commit = re.fullmatch(r"[0-9a-f]{7,12}\W*|[0-9a-f]{40}", value)
        is_short = len(text) <= _SHORT and strength > Strength.KEY
        return is_short and not is_commit and values.is_unmistakable(value) and values.is_secret(value, strength)
    if strength is Strength.PASSWORD and not has_clue(value):
        is_all = text.strip() == word[0] and re.fullmatch(r"[a-z][A-Za-z_]{7,}(?<!ed)(?<!ing)", value)
        if is_all or re.fullmatch(r"[A-Za-z]{4,}\d+", value):
            return True
    return values.is_secret(value, min(strength, Strength.TOKEN))
