"""The parts of a repository and of its tools' output that a model is shown, cut to the room that there is."""

import re
import textwrap
from collections import deque

from edgecoder.core.chat import Message
from edgecoder.languages.registry import language_of
from edgecoder.repo.search.locate import test_code, test_frame
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.project import guidance_for
from edgecoder.repo.workspace.source import SourceFile, lines_of

_LONGEST_LINE = 300
_ROOMY = 2400  # a small model never gets more than this
_NOISE = re.compile(r"^\s*(?:Use -v to|\.\.\.Full output|\? ).*\n?", re.M)


def fence_for(code: str) -> str:
    """Return a fence that is longer than any in the code."""
    return "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])


def fenced(code: str, path: str = "") -> str:
    language, fence = language_of(path), fence_for(code)
    return f"{fence}{language.name if language else ''}\n{code.strip(chr(10))}\n{fence}"


def shortened(text: str, room: int, longest_line: int = _LONGEST_LINE) -> str:
    """Keep the text's beginning and end. No line is cut, since the redactor would not know half a secret."""
    lines = [line if len(line) <= longest_line else "[a long line]\n" for line in lines_of(text)]
    if sum(map(len, lines)) <= room:
        return "".join(lines)
    head, tail = list[str](), list[str]()
    rest = deque(lines)
    while rest and (room := room - len(rest[-1 if len(tail) < len(head) else 0])) >= 0:
        if len(tail) < len(head):
            tail.append(rest.pop())
        else:
            head.append(rest.popleft())
    return "".join([*head, f"[{len(rest)} lines left out]\n", *reversed(tail)]) if head else ""


def system_message(role: str, index: Index, path: str, room: int) -> Message:
    guidance = shortened(guidance_for(index, path), room // 3, room // 3)
    return Message("system", role + (f"\n\nThe project's AGENTS.md says:\n{guidance}" if guidance else ""))


def goal_shown(goal: str, room: int) -> str:
    """A goal is shortened, since people paste whole logs into one."""
    return f"Goal: {shortened(goal, 1000 + room, 1000 + room) if chr(10) in goal else goal}"


def failure_shown(failure: TestOutcome, index: Index, room: int) -> str:
    lines = lines_of(textwrap.dedent(test_code(failure, index)))
    path, at_fault = test_frame(failure, index) or (failure.path, 0)
    source = index.source(path)
    header = source.language.repo.outlining.after_decorators if source else ""
    start = next((at for at, line in enumerate(lines) if re.match(header, line)), 0)
    if len("".join(lines)) <= room // 2 and room > _ROOMY:
        start = 0  # its decorators may hold its cases, or freeze the clock
    wrong = source.lines[at_fault - 1].strip() if source and 0 < at_fault <= len(source.lines) else ""
    code = shortened("".join(lines[start:]), room // 2)
    title = failure.test.rpartition("::")[2]
    error = shortened(_NOISE.sub("", failure.message), max(_LONGEST_LINE, room // 3)).strip()
    if failure.path not in index.paths:
        return f"`{title}` fails:\n\n{fenced(shortened(failure.text, max(_LONGEST_LINE, room)))}"
    parts = [f"The test {title[:200]} fails.", fenced(code, failure.path) if code else ""]
    parts += [f"At `{wrong}`:" if wrong and len(wrong) < _LONGEST_LINE and len(lines) - start > 2 else "", error]
    return "\n".join(filter(None, parts))


def surroundings(place: Place, index: Index, room: int) -> str:
    """Show what the place uses from its own file: imports, constants, and other functions or their first lines."""
    used = set(re.findall(r"[\w$]+", index.text_of(place)))
    owner, parts = place.name.rpartition(".")[0], []
    rules = SourceFile(place.path, "").language.repo.outlining
    for other in index.places(place.path):
        text = index.text_of(other)
        is_import = not other.name and re.match(rules.importing_line, text)
        is_setup = owner and other.name == f"{owner}.{rules.constructor}"
        is_needed = other.own_name in used or is_setup or (is_import and used & set(re.findall(r"\w+", text)[2:]))
        if other == place or other.name == owner != "" or not (is_needed or place.kind == "new"):
            continue
        if len(text) > room // 3 and other.kind == "function":
            text = next(line for line in lines_of(text) if not line.lstrip().startswith("@")).rstrip() + " ...\n"
        if len(text) <= room:
            room -= len(text)
            parts.append(textwrap.dedent(text))
    return "".join(parts)
