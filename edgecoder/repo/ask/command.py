"""`ask`: an answer from excerpts, with citations that are checked to exist."""

import asyncio
import re
from functools import partial

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.errors import EdgeCoderError
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.excerpts import system_message
from edgecoder.repo.goal import read_goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.request import Answer, Citation
from edgecoder.repo.structured import json_in, object_of
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_test, language_of

_MOST_EXCERPTS = 6
_TRIES = 2
_READABLE = re.compile(r"\.(?:md|rst|toml|cfg|tsx?)$|(?:^|/)(?:package\.json|Makefile|Dockerfile|README)$", re.I)
_CITED = re.compile(r"(?<![\w./-])((?:[\w.-]+/)*[\w.-]+\.[A-Za-z]\w*)(?::|,? line )(\d{1,9})(?:-\d+)?")
_LONGEST_LINE = 300


async def ask(job: RepoJob, question: str) -> Answer:
    index, cascade = job.index, job.cascade
    places = await asyncio.to_thread(_relevant, question, index)
    text, citations, wrong = "", list[Citation](), list[str]()
    try:
        async with asyncio.timeout_at(job.deadline):
            for turn in range(_TRIES if places else 0):
                reply = await cascade.ask(partial(_request, question, places, index, 0.7 if turn else 0.0))
                text, citations, wrong = _checked(reply.text, index)
                if text and citations:
                    break
    except (TimeoutError, BudgetEnded):
        if not text:
            raise EdgeCoderError("The budget ran out before there was an answer. Raise it under [jobs].") from None
    notes = cascade.record.notes
    notes += [f"The model also cited {', '.join(wrong[:5])}, which does not exist."] if wrong else []
    if not places:
        notes.append("Nothing in the repository matches those words. Name a function or a file.")
    elif not citations:
        notes.append("The model cited no line that exists, so nothing supports this answer.")
    return Answer(job.order.id, text, citations, cascade.last_source, job.usage, notes)


def _relevant(question: str, index: Index) -> list[Place]:
    goal = read_goal(question, index)
    paths = [path for path in index.paths if language_of(path) or _READABLE.search(path)]
    scores = {
        place: score * (0.5 if is_test(place.path) else 1 if language_of(place.path) else 0.8)
        for place, score in index.search(question, paths).items()
    }
    for place in [*goal.places, *(place for path in goal.files for place in index.places(path))]:
        scores[place] = scores.get(place, 0) + (1 if place in goal.places else 0.5)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    readme = [Place(path, "", "statement", 1, 30) for path in paths if re.fullmatch(r"readme(?:\.\w+)?", path, re.I)]
    return ranked[:_MOST_EXCERPTS] or readme[:1]


def _request(question: str, places: list[Place], index: Index, temperature: float, room: int) -> ChatRequest:
    excerpts, labels, left = [], [], room + 600
    for place in places:
        lines, share = [], min(left, (room + 600) // 2)
        for number, line in enumerate(index.text_of(place).removesuffix("\n").split("\n"), place.start):
            if line.strip() and len(line) <= _LONGEST_LINE:
                if (share := share - len(line) - 5) < 0:
                    break
                lines.append(f"{number}: {line}\n")
                labels.append(f"{place.path}:{number}")
        left -= sum(map(len, lines))
        excerpts += [f"{place.path}\n```\n{''.join(lines)}```"] if lines else []
    # A small model copies an example of the form, so there is none.
    form = "Use these excerpts alone. Reply in JSON, with your `answer`, and as `sources` a list of file:line."
    text = "\n\n".join([*excerpts, form, f"Question: {question}"])
    sources = {"type": "array", "items": {"type": "string", "enum": labels or [""]}, "minItems": 1, "maxItems": 3}
    schema = object_of({"answer": {"type": "string", "maxLength": 1200}, "sources": sources})
    system = system_message("You answer questions about a code base.", index, places[0].path, room)
    whole = tuple({place.path: index.text(place.path) for place in places}.values())
    return ChatRequest((system, Message("user", text)), 700, temperature, schema=schema, context=whole)


def _checked(reply: str, index: Index) -> tuple[str, list[Citation], list[str]]:
    """The answer, the citations that exist, and those that do not."""
    said = json_in(reply)
    text, listed = str(said["answer"]) if "answer" in said else reply, said.get("sources")
    found: dict[tuple[str, int], Citation] = {}
    wrong: dict[str, None] = {}

    def exists(name: str, number: str) -> bool:
        name = name.removeprefix("./")
        paths = [name] if name in index.paths else [path for path in index.paths if path.endswith(f"/{name}")]
        source = index.source(paths[0]) if len(paths) == 1 else None
        if source and number.isascii() and number.isdigit() and 0 < int(number[:9]) <= len(source.lines):
            line = int(number)
            found.setdefault((source.path, line), Citation(source.path, line, source.lines[line - 1].strip()[:200]))
            return True
        wrong[f"{name}:{number}"[:200]] = None
        return False

    for label in listed[:20] if isinstance(listed, list) else []:
        exists(*str(label).rpartition(":")[::2])

    def kept(cited: re.Match[str]) -> str:
        is_a_file = "/" in cited[1] or language_of(cited[1]) or _READABLE.search(cited[1])  # not a host and its port
        return cited[0] if not is_a_file or exists(cited[1], cited[2]) else "[no such line]"

    return _CITED.sub(kept, text[:20_000]).strip(), list(found.values()), list(wrong)
