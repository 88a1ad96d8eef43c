"""Tells a model's thinking from its answer, where the engine has left both in one text."""

import re
from collections.abc import Collection

from edgecoder.core.chat import Delta, Thought

THINKING_TOKENS = 16384  # the room that thinking gets beyond a reply's own limit

_END = "</think>"
_TAG = re.compile(r"<think>|(</think>\n)")
# What a reply may begin with, and the mark that then ends the thought. A mark with no end is only dropped.
_MARKS = {
    "<think>": _END,
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis<|message|>": "<|end|>",
    "<|start|>assistant": "",
    "<|channel|>final<|message|>": "",
    "<|channel|>final <|constrain|>json<|message|>": "",
    "<|channel|>final <|constrain|>JSON<|message|>": "",
    _END: "",
}


def partial_mark(text: str, marks: Collection[str]) -> int:
    """Return where the text's end could be the beginning of a mark, or else its length."""
    earliest = max(0, len(text) - max(map(len, marks), default=0))
    starts = (at for at in range(earliest, len(text)) if any(mark.startswith(text[at:]) for mark in marks))
    return next(starts, len(text))


class StrayEndWatcher:
    """Notices a closing tag in an answer, which shows that the template opens a thought and we did not know it."""

    def __init__(self) -> None:
        self.has_seen = False
        self._tail: str | None = ""  # None once a tag has settled the matter

    def read(self, text: str) -> None:
        if self._tail is None:
            return
        text = self._tail + text
        found = _TAG.search(text)
        self._tail = None if found else text[-len(_END) :]
        self.has_seen = bool(found and found[1])


class ThoughtReader:
    """Only a reply's beginning can be thought, so tags in the answer's own code are left alone.

    Some templates write the opening tag into the prompt. `is_opened` says whether this one did, and is None if we do
    not know. The text is then held until a closing tag or the end shows what it was, which sets `is_opened`.
    """

    def __init__(self, is_opened: bool | None) -> None:
        self.is_opened = is_opened
        self.is_answering = False
        self._held = ""
        self._awaited = ""
        self._unsure: list[str] | None = None  # the thought so far, while it may yet prove to be the answer
        self._has_read_mark = self._has_thought = False

    def read(self, text: str) -> list[Thought | Delta]:
        self._held += text
        events: list[Thought | Delta] = []
        while self._held and not self.is_answering:
            if self._awaited:
                events += self._read_thought()
                if self._awaited:
                    return events
            elif not self._read_mark():
                return events
        answer, self._held = self._held, ""
        return [*events, Delta(answer)] if answer else events

    def engine_thinks_apart(self, thought: str) -> None:
        """Some engines leave the blank lines after the closing tag in the answer."""
        self.is_opened = False
        self._has_read_mark |= bool(thought.strip())

    def finish(self, was_cut: bool) -> list[Thought | Delta]:
        held, self._held, self.is_answering = self._held, "", True
        unsure, self._unsure = self._unsure, None
        if unsure is not None and not was_cut:
            self.is_opened = False
            return [Delta("".join([*unsure, held]))]
        if unsure is not None and self.is_opened is None:
            held = "".join([*unsure, held])
        if self._has_read_mark and not held.strip():  # the blank lines after a thought are no answer
            return []
        return [Thought(held) if self._awaited else Delta(held)] if held else []

    def _read_mark(self) -> bool:
        """Return whether there is enough text to tell how the reply goes on."""
        text = self._held.lstrip()
        if mark := next((mark for mark in _MARKS if text.startswith(mark)), None):
            self._held, self._awaited, self._has_read_mark = text.removeprefix(mark), _MARKS[mark], True
        elif any(mark.startswith(text) for mark in _MARKS):
            return False
        elif self._has_read_mark:
            self._held, self.is_answering = self._held.lstrip("\r\n"), True
        elif self.is_opened is False:
            self.is_answering = True
        else:
            self._awaited, self._unsure = _END, []
        return True

    def _read_thought(self) -> list[Thought]:
        thought, end, rest = self._held.partition(self._awaited)
        if not end:
            at = partial_mark(thought, [self._awaited])
            thought, rest = thought[:at], thought[at:]
        self._held = rest
        if self._unsure is not None:
            self._unsure.append(thought)
            if self.is_opened is None:
                thought = "".join(self._unsure) if end else ""
            if end:
                self._unsure, self.is_opened = None, True
        if end:
            self._awaited, self._has_read_mark = "", True
        thought = thought if self._has_thought else thought.lstrip()
        self._has_thought |= bool(thought)
        return [Thought(thought)] if thought else []
