"""For a goal that no test covers, the model writes tests first. They count only if they fail before the change."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import count

from edgecoder.core.chat import ChatRequest, Message
from edgecoder.core.events import Notice
from edgecoder.languages.syntax import line_of, statements, text_of
from edgecoder.repo.cascade import RepoCascade
from edgecoder.repo.excerpts import fenced, goal_shown, shortened, system_message
from edgecoder.repo.goal import Goal
from edgecoder.repo.strategies.workflow.prompts import NAMES
from edgecoder.repo.strategies.workflow.splice import code_blocks
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.outline import Place, last_line_of, parse
from edgecoder.repo.workspace.project import package_json
from edgecoder.repo.workspace.source import SourceFile, is_test
from edgecoder.repo.workspace.workspace import Workspace
from edgecoder.solve.escalation import TEST_ATTEMPTS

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
    header, first = (_python_opening if workspace.project.language == "python" else _javascript_opening)(
        workspace, place, path
    )
    for turn in range(_TRIES):
        if turn == TEST_ATTEMPTS:
            cascade.end_stage("no usable test was written")
        reply = await cascade.ask(partial(_request, workspace.index, goal, place, header + first, 0.8 if turn else 0.0))
        blocks = code_blocks(reply.text, reply.opening, SourceFile(path, ""))
        text = _tests_only(SourceFile(path, blocks[0] if blocks else ""), header, name)
        problem = "they assert nothing about it"
        if re.search(r"assert|expect\(|raises", text.removeprefix(header)) and place.own_name in text.removeprefix(
            header
        ):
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
    parts = [goal_shown(goal.text, room), f"The code is now:\n{fenced(now, place.path)}" if now else ""]
    parts.append(f"Write one short test of {place.name}, which passes only once the goal is met. Write nothing else.")
    role = f"You are an expert {NAMES[language]} programmer. Reply with one block of test code."
    asked = Message("user", "\n\n".join(filter(None, parts)))
    messages = (system_message(role, index, place.path, room), asked, Message("assistant", f"```{language}\n{opening}"))
    return ChatRequest(messages, _TOKENS, temperature, ("\n```",), context=(index.text(place.path),))


def _tests_only(reply: SourceFile, header: str, name: str) -> str:
    """Under our own imports, with nothing that would stand in for the code under test, or that was cut off."""
    own = re.compile(
        rf"(?:def|class|function|const|let) {re.escape(name)}\b|if __name__|test\w*\(\)$|print\(|console\."
    )
    bound = set(re.findall(r"\w+", header)) - {"import", "from", "const", "require", "node"}
    kept = []
    for node in statements(parse(reply.text, reply.language)):
        text = "".join(reply.lines[line_of(node) - 1 : last_line_of(node)]).rstrip()
        is_import = re.match(r"import |from |.*\brequire\(", text_of(node))
        if not (node.has_error or own.match(text) or (is_import and bound & set(re.findall(r"\w+", text)))):
            kept.append(text)
    return header + ("\n\n\n" if reply.language == "python" else "\n\n").join(kept) + "\n"


def _free_path(workspace: Workspace, place: Place, name: str) -> str:
    is_python = workspace.project.language == "python"
    named = [
        path for path in workspace.project.test_files if is_test(os.path.basename(path))
    ] or workspace.project.test_files
    folders = Counter(map(os.path.dirname, named))
    folder = folders.most_common(1)[0][0] if folders else workspace.project.path("tests" if is_python else "test")
    ending = ".spec" if any(".spec." in path for path in named) else ".test"
    stems = (name if number == 1 else f"{name}_{number}" for number in count(1))
    names = (f"test_{stem}.py" if is_python else stem + ending + os.path.splitext(place.path)[1] for stem in stems)
    taken = {os.path.basename(path) for path in workspace.index.snapshot.sizes}  # pytest cannot have two of one name
    return os.path.join(folder, next(each for each in names if each not in taken))


def _python_opening(workspace: Workspace, place: Place, path: str) -> tuple[str, str]:
    roots = [
        root for root in workspace.runner.toolchain.import_roots if root == "." or place.path.startswith(f"{root}/")
    ]
    module = os.path.relpath(place.path, max(roots, key=len, default=".")).removesuffix(".py").removesuffix("/__init__")
    line = f"from {module.replace('/', '.')} import {place.name.partition('.')[0]}\n\n\n"
    if "unittest" in (workspace.suite.command or ""):
        return f"import unittest\n\n{line}", f"class Test(unittest.TestCase):\n    def test_{place.own_name}(self):"
    return line, f"def test_{place.own_name}():"


def _javascript_opening(workspace: Workspace, place: Place, path: str) -> tuple[str, str]:
    module = os.path.join(".", os.path.relpath(place.path, os.path.dirname(path) or ".")).removeprefix("./../")
    module, name = module if module.startswith(".") else f"../{module}", place.name.partition(".")[0]
    existing = "".join(map(workspace.index.text, workspace.project.test_files[:5]))
    has_globals = existing and "node:test" not in existing and re.search(r"\b(?:it|test)\(", existing)
    wanted = {"assert": "node:assert", **({} if has_globals else {"{ it }": "node:test"}), f"{{ {name} }}": module}
    is_module = path.endswith(".mjs") or (
        package_json(workspace.index, workspace.project).get("type") == "module" and path.endswith(".js")
    )
    form = 'import {} from "{}";\n' if is_module else 'const {} = require("{}");\n'
    return "".join(form.format(*each) for each in wanted.items()) + "\n", f'it("{place.own_name}", () => {{'
