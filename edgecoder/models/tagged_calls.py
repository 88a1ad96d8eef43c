"""Reads tool calls that an engine has left in the text in a family's own markup, which may follow prose."""

import re
from collections.abc import Collection, Sequence

from edgecoder.core.chat import Tool, ToolCall
from edgecoder.models.tagged_arguments import read_arguments, read_gemma_arguments

_DEEPSEEK = "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>"  # noqa: RUF001
# How each spelling begins a call, without white space.
_OPENINGS = {
    "xml": ("<function={}>", "<tool_call><function={}>"),
    "mistral": ("[TOOL_CALLS]{}[", "[TOOL_CALLS]{}{{"),
    "harmony": (
        "<|channel|>commentaryto=functions.{}<",
        "<|channel|>analysisto=functions.{}<",
        "<|channel|>commentaryto=functions.{}json<",
    ),
    "gemma": ("<|tool_call>call:{}{{",),
    "deepseek": (_DEEPSEEK + "function<｜tool▁sep｜>{}", _DEEPSEEK + "{}<"),  # noqa: RUF001
}
_LONGEST_OPENING = 160
# Each group is named after its spelling, and holds the tool's name.
_CALL = re.compile(
    r"(?:<tool_call>\s*+)?<function=\s*+(?P<xml>[\w.:-]++)\s*+>"
    r"|\[TOOL_CALLS\]\s*+(?P<mistral>[\w.:-]++)(?:\[CALL_ID\]\w++)?(?:\[ARGS\])?"
    r"|<\|channel\|>\w++ to=functions\.(?P<harmony>[\w.:-]++)[^{]{0,80}+"
    r"|<\|tool_call>call:(?P<gemma>[\w.:-]++)"
    r"|(?:<.tool▁calls▁begin.>\s*+)?<.tool▁call▁begin.>(?:function<.tool▁sep.>)?(?P<deepseek>[\w.:-]++)[^{]{0,20}+"
)
_CALL_END = re.compile(
    r"\s*+(?:</function>\s*+)?"
    r"(?:</tool_call>|<\|call\|>|<tool_call\|>|(?:```\s*+)?<.tool▁call▁end.>\s*+(?:<.tool▁calls▁end.>)?)?\s*+"
)


class TaggedCallReader:
    """Calls end a model's turn, so from the first one on the text is held, and read at the end."""

    def __init__(self, tools: Sequence[Tool], spellings: Collection[str]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        forms = [form for spelling in spellings for form in _OPENINGS.get(spelling, ())]
        self._openings = tuple(form.format(name) for form in forms for name in self._tools)
        self._held = ""
        self._calls: list[str] | None = None
        self._line = ""  # the start of the current line
        self._in_code = self._in_fence = False

    def read(self, text: str) -> str:
        """Take more of the reply, and return the text that is now known not to be a call."""
        if self._calls is not None:
            self._calls.append(text)
            return ""
        text, self._held, seen = self._held + text, "", 0
        for found in re.finditer(r"[<\[]", text):
            at = found.start()
            self._track_code(text[seen:at])
            seen, opening = at, "".join(text[at : at + _LONGEST_OPENING].split())
            if self._in_code or self._in_fence:
                continue
            if opening.startswith(self._openings):
                self._calls = [text[at:]]
                return text[:at]
            if len(text) - at < _LONGEST_OPENING and any(each.startswith(opening) for each in self._openings):
                self._held = text[at:]
                return text[:at]
        self._track_code(text[seen:])
        return text

    def finish(self, was_cut: bool) -> tuple[str, list[ToolCall]]:
        text, prose, calls, at = "".join(self._calls or [self._held]), [], [], 0
        self._held, self._calls = "", None
        while (found := _CALL.search(text, at)) and (tool := self._tools.get(found[found.lastindex or 0])):
            start = found.end()
            arguments, end = read_gemma_arguments(text, start) if found["gemma"] else read_arguments(text, start, tool)
            closing = _CALL_END.match(text, end)
            assert closing
            if arguments is None or (found["xml"] and was_cut and "</function>" not in closing[0]):
                break
            prose.append(text[at : found.start()])
            calls.append(ToolCall(tool.name, arguments))
            at = closing.end()
        return "".join([*prose, text[at:]]), calls

    def _track_code(self, text: str) -> None:
        """A call that is quoted as code is an example."""
        for part in text.splitlines(keepends=True):
            self._line = (self._line + part).lstrip(" \t")[:3]
            self._in_code ^= part.count("`") % 2 == 1
            if part.endswith("\n"):
                self._in_fence ^= self._line in ("```", "~~~")
                self._line, self._in_code = "", False
