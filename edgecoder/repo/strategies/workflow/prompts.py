"""The prompts that ask for a fix. What changes least comes first, so that an engine can reuse its work on it."""

import re
from dataclasses import dataclass

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.languages.registry import COMMENT_STARTS
from edgecoder.repo.excerpts import (
    failure_shown,
    fence_for,
    fenced,
    goal_shown,
    shortened,
    surroundings,
    system_message,
)
from edgecoder.repo.strategies.workflow.fitting import docstring_span
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import SourceFile, indent_of, lines_of

_CALLED = {"function": "function", "file": "file"}
_BLIND_TOKENS = 120
_DOCSTRING_LINES = 12


@dataclass(frozen=True)
class EditRequest:
    """One request to a model, to write or rewrite one place."""

    place: Place
    temperature: float = 0.0
    lines: tuple[int, ...] = ()  # the suspect ones, the likeliest first
    # Write the function from this line on, without seeing the old code: a small model copies a bug that it can see.
    blind_from: int | None = None
    advice: str = ""  # from a gate, the reviewer or the plan


@dataclass(frozen=True)
class Briefing:
    goal: str
    index: Index
    failure: TestOutcome | None
    begins_reply: bool  # not for a server that cannot continue one
    keeps_header: bool
    verbosity: int = 1  # multiplies the tokens allowed


def fix_request(briefing: Briefing, move: EditRequest, room: int) -> ChatRequest:
    index, place = briefing.index, move.place
    source = index.source(place.path) or SourceFile(place.path, "")
    code, owner = place.text_in(source), _owner_line(place, index)
    parts = [goal_shown(briefing.goal, room)]
    if briefing.failure:
        parts.append(failure_shown(briefing.failure, index, room // 2))
    if context := surroundings(place, index, room // 4) if place.kind != "file" else "":
        parts.append(f"{place.path} has:\n{fenced(context, place.path)}")
    if place.kind == "new" or move.blind_from:
        what = f"the method {place.own_name} of {place.name.rpartition('.')[0]}" if owner else place.name
        parts.append(f"Write {what}, for {place.path}.")
    else:
        parts.append(f"This code from {place.path} must change:\n{fenced(owner + code, place.path)}")
        parts.append(f"Write the corrected {_CALLED.get(place.kind, 'code')}. Change only what must change.")
    if move.advice:
        parts.append(shortened(move.advice, 800 + room // 3, 800))
    role = f"You are an expert {source.language.title} programmer. Reply with one block of correct code."
    messages = (system_message(role, index, place.path, room), Message("user", "\n\n".join(parts)))
    # The redactor knows a secret by where it is set, and that line may not be among those shown.
    whole = (source.text, *(index.text(path) for path in _files_behind(briefing.failure, index)))
    tokens = (400 + len(code) // 2) * briefing.verbosity
    if not briefing.begins_reply:
        return ChatRequest(messages, tokens + 300, move.temperature, context=whole)
    # A fence does not stop a whole reply: it may be inside a string, and a helper may follow in another block.
    begun, fence, stop = _beginning(source, move, briefing.keeps_header), fence_for(code), []
    if move.blind_from:
        indent = indent_of(code)
        tokens = min(_BLIND_TOKENS, 30 + sum(map(len, source.lines[move.blind_from - 1 : place.end])) // 2)
        stop = [f"\n{fence}", *(each.format(indent=indent) for each in source.language.repo.editing.function_stops)]
    opening = Message("assistant", f"{fence}{source.language.name}" + (f"\n{owner}{begun}" if begun else ""))
    return ChatRequest((*messages, opening), tokens, move.temperature, tuple(stop), context=whole)


def _beginning(source: SourceFile, move: EditRequest, keeps_header: bool) -> str:
    """Return the start of the function, from which the model goes on."""
    place = move.place
    lines, docstring = lines_of(place.text_in(source)), docstring_span(source, place)
    if move.blind_from:
        before = lines[: move.blind_from - place.start]
        before[docstring.start : docstring.stop] = _abridged(before[docstring.start : docstring.stop])
        # Shown comments, it would write more of them.
        return "".join(line for line in before if not line.lstrip().startswith(COMMENT_STARTS)).rstrip()
    header = lines[: docstring.start if docstring else place.body - place.start]
    return "".join(header).rstrip() if keeps_header and place.kind == "function" and len(header) < len(lines) else ""


def _files_behind(failure: TestOutcome | None, index: Index) -> list[str]:
    paths = dict.fromkeys([failure.path, *(path for path, _ in failure.frames), *failure.lines] if failure else [])
    return [path for path in paths if path in index.paths][:20]


def _abridged(docstring: list[str]) -> list[str]:
    return docstring if len(docstring) <= _DOCSTRING_LINES else [*docstring[: _DOCSTRING_LINES - 1], docstring[-1]]


def _owner_line(place: Place, index: Index) -> str:
    owner = place.name.rpartition(".")[0]
    heads = (index.text_of(each) for each in index.places(place.path) if owner and each.name == owner)
    found = re.search(r"^\s*(?:export )?(?:default )?class .*[:{]\s*?\n", next(heads, ""), re.M)
    return found[0] if found else ""
