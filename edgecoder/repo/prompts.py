"""What the fixer is asked. What changes least comes first, so that an engine can reuse its work on it."""

import re
from dataclasses import dataclass

from edgecoder.chat import ChatRequest, Message
from edgecoder.repo.excerpts import failure_shown, fenced, shortened, surroundings
from edgecoder.repo.fitting import docstring_span, indent_of
from edgecoder.repo.index import Index
from edgecoder.repo.outcomes import TestOutcome
from edgecoder.repo.outline import Place
from edgecoder.repo.project import guidance_for
from edgecoder.repo.source import Source, language_of, lines_of

NAMES = {"python": "Python", "javascript": "JavaScript"}
_GAP = "<missing line>"
_LINE_TOKENS = 80
_DOCSTRING_LINES = 8


@dataclass(frozen=True)
class Move:
    """One request to the fixer."""

    place: Place
    temperature: float = 0.0
    # Write only this line, without seeing it: a small model copies a bug that it can see.
    gap: int | None = None
    advice: str = ""  # from a gate, the judge or the plan


@dataclass(frozen=True)
class Briefing:
    goal: str
    index: Index
    failure: TestOutcome | None
    begins_reply: bool  # not for a server that cannot continue one
    keeps_header: bool


def system_message(role: str, index: Index, path: str, room: int) -> Message:
    guidance = shortened(guidance_for(index, path), room // 3)
    return Message("system", role + (f"\n\nThe project's AGENTS.md says:\n{guidance}" if guidance else ""))


def fix_request(briefing: Briefing, move: Move, room: int) -> ChatRequest:
    index, place = briefing.index, move.place
    language, source = language_of(place.path), index.source(place.path) or Source(place.path, "")
    lines = lines_of(place.text_in(source))
    docstring, owner = docstring_span(source, place), _owner_line(place, index)
    parts = [f"Goal: {briefing.goal}"]
    if briefing.failure:
        parts.append(failure_shown(briefing.failure, index, room // 2))
    if context := surroundings(place, index, room // 4) if place.kind != "file" else "":
        parts.append(f"{place.path} has:\n{fenced(context, place.path)}")
    shown = list(lines)
    if move.gap:
        shown[move.gap - place.start] = f"{indent_of(lines[move.gap - place.start])}{_GAP}\n"
        shown[docstring.start : docstring.stop] = _abridged(shown[docstring.start : docstring.stop])
    if place.kind == "new":
        kind = f"method {place.own_name} of {place.name.rpartition('.')[0]}" if owner else place.name
        parts.append(f"Write {kind}, which is missing from {place.path}.")
    else:
        parts.append(f"This code from {place.path} must change:\n{fenced(owner + ''.join(shown), place.path)}")
        what = "function" if place.kind == "function" else "file" if place.kind == "file" else "code"
        parts.append("Fill in the missing line." if move.gap else f"Write the corrected {what}. Change only what must.")
    parts += [shortened(move.advice, max(400, room // 3))] if move.advice else []
    role = f"You are an expert {NAMES[language or 'python']} programmer. Reply with one block of correct code."
    messages = (system_message(role, index, place.path, room), Message("user", "\n\n".join(parts)))
    # The redactor knows a secret by where it is set, and that line may not be among those shown.
    whole = (source.text, *(index.text(path) for path in _files_behind(briefing.failure, index)))
    tokens = 400 + len("".join(lines)) // 2
    if not briefing.begins_reply:
        return ChatRequest(messages, tokens + 300, move.temperature, context=whole)
    if move.gap:
        before = [line for at, line in enumerate(lines[: move.gap - place.start]) if at not in docstring]
        # A token holds a word with the space before it.
        begun, stop = owner + "".join(before) + indent_of(lines[move.gap - place.start]).removesuffix(" "), ("\n",)
        tokens = _LINE_TOKENS
    else:
        header = lines[: docstring.start if docstring else place.body - place.start] if briefing.keeps_header else []
        is_begun = place.kind == "function" and len(header) < len(lines)
        begun, stop = (owner + "".join(header)).rstrip("\n") if is_begun else "", ("\n```",)
    opening = f"```{language}\n{begun}" if begun or move.gap else f"```{language}"
    return ChatRequest((*messages, Message("assistant", opening)), tokens, move.temperature, stop, context=whole)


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
