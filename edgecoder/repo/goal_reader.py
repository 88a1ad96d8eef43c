"""A capable model reads a goal, in any human language. It does so before the work, since the gates depend on it."""

import asyncio
import textwrap
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import ValidationError

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.roles import acting_as
from edgecoder.models.engines.base import Rejected
from edgecoder.models.structured import ReplySchema, constrained, json_in
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.excerpts import goal_shown
from edgecoder.repo.goal import Goal, is_used_by_tests
from edgecoder.repo.request import Intent
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun

_MOST_LISTED = 40
_MOST_NAMES = 8
_QUESTION_MARKS = frozenset("?\uff1f\u061f\u037e")
_ASKED = """Do not work on this goal. Only classify it, in JSON:
kind:
  fix: mend a bug
  feature: add something, or change how it is meant to behave
  refactor: rename, restructure, speed up or annotate code, which must behave as before
  tests: only add tests
  docs: only documentation, comments or configuration
  question: the user wants an answer, and no change
edits_tests: true only if existing tests must be edited, because the goal renames or removes what they use, changes \
the behaviour that they assert, or says to edit them.
failing: the numbers of the failing tests above that the goal is about. Leave out any that are unrelated.
names: up to 8 functions, classes or English words to search the code for.
question: empty, unless the goal is too vague to act on even after reading the code. Then one question for the \
user, in the goal's language."""


class GoalReply(ReplySchema):
    kind: Literal["fix", "feature", "refactor", "tests", "docs", "question"]
    edits_tests: bool
    failing: list[int]
    names: Annotated[list[str], constrained(maxItems=_MOST_NAMES)]
    question: Annotated[str, constrained(maxLength=300)]


async def read_with_a_model(goal: Goal, baseline: TestRun, index: Index, cascade: RepoCascade) -> Goal:
    """Return the goal as the rules read it, if the model's answer is of no use."""
    groups = _grouped(baseline.failures)

    used = {place.own_name for place in goal.places[:_MOST_NAMES] if is_used_by_tests(place.own_name, index)}

    def prompt(room: int) -> ChatRequest:
        # No word is cut, since the redactor would not know half a secret.
        briefs = (textwrap.shorten(each[0].brief, 150 + room // 100, break_on_hyphens=False) for each in groups)
        lines = (f"{number}. {brief}" for number, brief in enumerate(briefs, 1))
        failing = "These tests fail now:\n" + "\n".join(lines) if groups else "No test fails now."
        if used:
            failing += f"\nExisting tests use: {', '.join(sorted(used))}"
        text = f"{goal_shown(goal.with_story, room)}\n\n{failing}\n\n{_ASKED}"
        messages = (Message("system", "You read a programmer's goal for a repository."), Message("user", text))
        whole = tuple(index.text(path) for path in {each[0].path for each in groups})
        return ChatRequest(messages, 400, 0.0, schema=GoalReply.model_json_schema(), context=whole)

    try:
        with acting_as("planner"):
            read = GoalReply.model_validate(json_in((await cascade.ask(prompt)).text))
    except (ValidationError, Rejected):
        return goal
    names = [name[:100] for name in read.names[:_MOST_NAMES] if name.strip()]
    found = await asyncio.to_thread(lambda: [index.defining(name) for name in names])
    # "fix" is only what the rules fall back on. Any other goal plainly asks for a change, which no answer makes.
    intent: Intent = goal.intent if read.kind == "question" and goal.intent != "fix" else read.kind
    question = " ".join(read.question.split())[:300]
    return replace(
        goal,
        intent=intent,
        edits_tests=read.edits_tests or goal.edits_tests,
        places=goal.places or [place for places in found if len(places) <= 2 for place in places],
        keywords=names,
        failures=[test for number, each in enumerate(groups, 1) if number in read.failing for test in each],
        question=None if _QUESTION_MARKS.isdisjoint(question) else question,  # models write "none" too
    )


def _grouped(failures: list[TestOutcome]) -> list[list[TestOutcome]]:
    """Group a test's cases. If the list would still be too long, group by file."""
    groups: dict[str, list[TestOutcome]] = {}
    for separator in ("[", "::"):
        groups = {}
        for each in failures:
            groups.setdefault(each.test.partition(separator)[0], []).append(each)
        if len(groups) <= _MOST_LISTED:
            break
    return list(groups.values())[:_MOST_LISTED]
