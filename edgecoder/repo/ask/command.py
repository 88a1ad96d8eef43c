"""`ask`: an answer from excerpts, with citations that are checked to exist."""

import asyncio
import re
from contextlib import suppress
from functools import partial
from typing import Annotated

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.errors import EdgeCoderError
from edgecoder.models.structured import ReplySchema, constrained
from edgecoder.repo.ask.citations import READABLE, read_answer
from edgecoder.repo.cascade import BudgetEnded
from edgecoder.repo.excerpts import shortened, system_message
from edgecoder.repo.goal import read_goal
from edgecoder.repo.job import RepoJob
from edgecoder.repo.left_out import LeftOutFiles
from edgecoder.repo.request import Answer, Citation
from edgecoder.repo.search.definitions import definitions_in
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import is_code, is_test

_MOST_EXCERPTS = 6
_TRIES = 2
_LONGEST_LINE = 300


async def ask(job: RepoJob, question: str) -> Answer:
    index, cascade = job.index, job.cascade
    chain, story = job.order.request.chain, job.earlier.story
    # A further question, such as "Why?", may name nothing itself.
    topic = "\n".join([question, *(link.goal for link in (chain.links[::-1] if chain else ()))])
    places = await asyncio.to_thread(_relevant, topic, index)
    text, citations, wrong = "", list[Citation](), list[str]()
    is_finished = False
    with suppress(BudgetEnded):
        async with job.session.running():
            for turn in range(_TRIES if places else 0):
                reply = await cascade.ask(partial(_request, question, story, places, index, 0.7 if turn else 0.0))
                text, citations, wrong = read_answer(reply.text, index)
                if text and citations:
                    break
            is_finished = True
    if not (is_finished or text):
        raise EdgeCoderError("The budget ran out before there was an answer. Raise it under [jobs].")
    notes = job.record.notes
    if wrong:
        notes.append(f"The model also cited {', '.join(wrong[:5])}, which does not exist.")
    notes += await asyncio.to_thread(lambda: LeftOutFiles(index).that_matter(read_goal(question, index), []))
    if not places:
        notes.append("Nothing in the repository matches those words. Name a function or a file.")
    elif not citations:
        notes.append("The model cited no line that exists, so nothing supports this answer.")
    return Answer(
        job.order.id,
        text,
        citations,
        cascade.last_source,
        job.session.usage,
        notes,
        follows=chain.follows if chain else None,
    )


def _relevant(question: str, index: Index) -> list[Place]:
    goal = read_goal(question, index)
    paths = [path for path in index.paths if is_code(path) or READABLE.search(path)]
    scores = {
        place: score * (0.5 if is_test(place.path) else 1 if is_code(place.path) else 0.8)
        for place, score in index.search(question, paths).items()
    }
    for place in [*goal.places, *(place for path in goal.files for place in index.places(path))]:
        scores[place] = scores.get(place, 0) + (1 if place in goal.places else 0.5)
    for place, worth in definitions_in(question, index, paths).items():
        scores[place] = scores.get(place, 0) + worth
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    readme = [Place(path, "", "statement", 1, 30) for path in paths if re.fullmatch(r"readme(?:\.\w+)?", path, re.I)]
    return ranked[:_MOST_EXCERPTS] or readme[:1]


def _request(
    question: str, story: str, places: list[Place], index: Index, temperature: float, room: int
) -> ChatRequest:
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
    text = "\n\n".join([*excerpts, *filter(None, [shortened(story, room // 2, room)]), form, f"Question: {question}"])

    class CitedAnswer(ReplySchema):
        answer: Annotated[str, constrained(maxLength=1200)]
        sources: Annotated[list[Annotated[str, constrained(enum=labels or [""])]], constrained(minItems=1, maxItems=3)]

    schema = CitedAnswer.model_json_schema()
    system = system_message("You answer questions about a code base.", index, places[0].path, room)
    whole = tuple({place.path: index.text(place.path) for place in places}.values())
    return ChatRequest((system, Message("user", text)), 700, temperature, schema=schema, context=whole)
