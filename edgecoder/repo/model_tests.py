"""For a goal that no test covers, the model writes tests first. They count only if they fail before the change."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import count

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.events import Notice
from edgecoder.languages.registry import FUNCTION_KEYWORD
from edgecoder.languages.syntax import last_line_of, line_of, statements, text_of
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.excerpts import fenced, goal_shown, shortened, system_message
from edgecoder.repo.goal import Goal
from edgecoder.repo.strategies.workflow.splice import code_blocks
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import SourceFile, is_test
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.solver.escalation import TEST_ATTEMPTS

_TRIES = 4
_TOKENS = 350
_BROKEN = re.compile(r"(?:Syntax|Indentation|Name|Reference)Error|fixture '\w+' not found")


@dataclass(frozen=True)
class ModelTests:
    index: Index
    baseline: TestRun
    failures: list[TestOutcome]


async def write_tests(
    workspace: Workspace, goal: Goal, place: Place, baseline: TestRun, cascade: RepoCascade
) -> ModelTests | None:
    name = place.name.partition(".")[0]
    path = _free_path(workspace, place, re.sub(r"\W", "", place.own_name) or "change")
    header, first = workspace.runner.toolchain.test_opening(path, place.path, place.name, workspace.index)
    for turn in range(_TRIES):
        if turn == TEST_ATTEMPTS:
            cascade.end_stage("no usable test was written")
        reply = await cascade.ask(partial(_request, workspace.index, goal, place, header + first, 0.8 if turn else 0.0))
        blocks = code_blocks(reply.text, reply.opening, SourceFile(path, ""))
        text = _tests_only(SourceFile(path, blocks[0] if blocks else ""), header, name)
        problem = "they assert nothing about it"
        body = text.removeprefix(header)
        if re.search(r"assert|expect\(|raises", body) and place.own_name in body:
            index = workspace.index.with_overlay({path: text.encode()})
            run = await workspace.suite.run("the model's tests, before the change", index, (), None)
            failures = [
                each
                for each in run.failures
                if each.test not in baseline.tests or baseline.tests[each.test].status == "passed"
            ]
            failures = [each for each in failures if each.path == path or each.path not in index.paths]
            broken = next((each.brief for each in failures if _BROKEN.search(each.message + each.text[-300:])), None)
            if failures and not broken:
                cascade.record.emit(Notice(f"{reply.source.model} wrote {path}, which fails before the change."))
                return ModelTests(index, run, failures)
            problem = broken or "they do not fail before the change"
        cascade.record.emit(Notice(f"The tests that {reply.source.model} wrote are of no use: {problem}."))
    return None


def _request(index: Index, goal: Goal, place: Place, opening: str, temperature: float, room: int) -> ChatRequest:
    language = (index.source(place.path) or SourceFile(place.path, "")).language
    now = shortened(index.text_of(place), room // 2)
    parts = [goal_shown(goal.with_story, room), f"The code is now:\n{fenced(now, place.path)}" if now else ""]
    parts.append(f"Write one short test of {place.name}, which passes only once the goal is met. Write nothing else.")
    role = f"You are an expert {language.title} programmer. Reply with one block of test code."
    asked = Message("user", "\n\n".join(filter(None, parts)))
    messages = (
        system_message(role, index, place.path, room),
        asked,
        Message("assistant", f"```{language.name}\n{opening}"),
    )
    return ChatRequest(messages, _TOKENS, temperature, ("\n```",), context=(index.text(place.path),))


def _tests_only(reply: SourceFile, header: str, name: str) -> str:
    """Put the reply under our own imports. Drop what was cut off, or would stand in for the code under test."""
    language = reply.language
    definition = rf"(?:class|{FUNCTION_KEYWORD}|const|let) {re.escape(name)}\b"
    own = re.compile(rf"{definition}|test\w*\(\)$|{language.repo.editing.demo_line}")
    bound = set(re.findall(r"\w+", header)) - {"import", "from", "const", "require", "node"}
    kept = []
    for node in statements(reply.tree):
        text = "".join(reply.lines[line_of(node) - 1 : last_line_of(node)]).rstrip()
        is_import = re.match(language.repo.outlining.importing_line, text_of(node))
        if not (node.has_error or own.match(text) or (is_import and bound & set(re.findall(r"\w+", text)))):
            kept.append(text)
    return header + ("\n" + language.repo.editing.gap).join(kept) + "\n"


def _free_path(workspace: Workspace, place: Place, name: str) -> str:
    project, support = workspace.project, SourceFile(place.path, "").language.repo.editing
    named = [path for path in project.test_files if is_test(os.path.basename(path))] or project.test_files
    folders = Counter(map(os.path.dirname, named))
    folder = folders.most_common(1)[0][0] if folders else project.path(support.test_folder)
    stems = (name if number == 1 else f"{name}_{number}" for number in count(1))
    names = (support.test_name(stem, place.path, named) for stem in stems)
    taken = {os.path.basename(path) for path in workspace.index.snapshot.sizes}  # pytest cannot have two of one name
    return os.path.join(folder, next(each for each in names if each not in taken))
