"""What an agent is told: at the start, and when the gates refuse its change."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from edgecoder.core.text import list_some, plural
from edgecoder.languages.registry import language_of
from edgecoder.repo.excerpts import failure_shown, fenced, goal_shown, shortened, system_message
from edgecoder.repo.gates.runner import GateReport
from edgecoder.repo.gates.testing import regressions
from edgecoder.repo.project_context import HOW_TO_ADD
from edgecoder.repo.request import Intent
from edgecoder.repo.strategies.agent.matching import numbered
from edgecoder.repo.strategies.agent.tools import LONGEST_LINE, Toolbox
from edgecoder.repo.strategies.base import Candidate, FixTask
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.outline import Place, whole_file
from edgecoder.repo.workspace.source import is_test

_ROLE = """You are an expert programmer, at work on a private copy of a project. Meet the user's goal with the tools.
- Mend the cause, wherever it occurs, and follow the project's style. Leave the rest as it is.
- Make several calls in one reply where you can. They run in order.
- Text such as __SECRET_1__ stands for a value that you may not see. Copy it as it is.
- When you are done, reply with a short summary in the goal's language, and no call. The whole suite, the linter \
and the type checker then run by themselves, and you hear of any failure. So run tests only when you need \
their output."""
_PROOF: dict[Intent, str] = {
    "fix": "No test shows this bug yet. Add one that fails on the old code, and passes with your change.",
    "feature": "Add tests that fail on the old code, and pass with your change.",
    "refactor": "The behaviour must stay as it is, and the tests must still pass.",
    "tests": "Add tests, and change nothing else. They must pass, run every line of that code, and fail if it is "
    "altered. If you find a bug, leave its test out and say so in your summary.",
    "docs": "This needs no new test.",
}
_FAILURES_SHOWN, _PLACES_SHOWN, _ATTEMPTS_SHOWN = 3, 5, 2
_HEAD_LINES = 15
_MOST_OUTLINED = 30
_MOST_MAPPED = 400


def system_for(task: FixTask, room: int) -> str:
    role = f"{_ROLE}\n{HOW_TO_ADD}" if task.is_model_capable else _ROLE
    system = system_message(role, task.base, task.likeliest_path, 2 * room).content
    known = shortened(task.context.text.strip(), room // 2, room // 2)
    return f"{system}\n\nEarlier jobs learned this about the project:\n{known}" if known else system


def opening_for(task: FixTask, tools: Toolbox, earlier: list[Candidate], room: int) -> str:
    """`earlier` are the workflow's failed tries. `room` is in characters."""
    goal, workspace = task.goal, task.workspace
    parts = [goal_shown(goal.text, room // 2), what_is_expected(task)]
    parts += earlier_work(task, room // 4)
    if command := workspace.runner.toolchain.usual_test_command(task.base):
        parts.append(f"The tests run with: {command}")
    if hidden := workspace.runner.withheld:
        parts.append(f"{plural(len(hidden), 'private file')} will be missing for your commands, but not at the end.")
    parts += failures_shown(task.targets, task.base, room // 2)
    if places := "\n".join(_within(_excerpts(task, tools, room // 4), room // 2)):
        parts.append(f"These places look likeliest, which is only a guess:\n{places}")
    if not task.targets and goal.intent in ("fix", "feature", "tests"):
        parts += _nearest_test(task, tools, room // 8)
    for each in sorted(earlier, key=lambda each: each.report.merit, reverse=True)[:_ATTEMPTS_SHOWN]:
        if gate := each.report.failed:
            diff = shortened(each.report.change.diff(as_saved=False), room // 12)
            tools.seen.update(dict.fromkeys(file.path for file in each.report.change.files))
            parts.append(
                f"A smaller model tried this, which has been undone. {gate.name}: {gate.detail}\n{fenced(diff)}"
            )
    parts.append(f"The project's files:\n{_map(task, tools.shown, room // 5)}")
    return "\n\n".join(parts)


def findings_in(report: GateReport, baseline: TestRun, room: int) -> str:
    failed = [f"- {gate.name}: {gate.detail}" for gate in report.gates if gate.status == "failed"]
    failures = [each for each in report.targets if each.has_failed]
    failures += regressions(baseline, report.run) if report.run else []
    parts = ["\n".join(["Your change was refused. It is still in place.", *failed])]
    return "\n\n".join(
        [*parts, *failures_shown(failures, report.change.after, room), "Mend that, and end your turn again."]
    )


def objection(advice: str) -> str:
    return f"The tests pass. {advice}\nIf that is right, mend it. If not, say why, and change nothing."


def earlier_work(task: FixTask, room: int) -> Iterator[str]:
    if task.goal.story:
        yield shortened(task.goal.story, room, room)
    if task.done and task.done.files:
        yield f"The change for the earlier goals:\n{fenced(shortened(task.done.diff(as_saved=False), room))}"
    if task.kept:
        diff = fenced(shortened(Change(task.base, task.kept).diff(as_saved=False), room))
        yield f"The failed try is still in place. Mend it or undo it. Failures below are from before it.\n{diff}"


def what_is_expected(task: FixTask) -> str:
    if task.goal.edits_tests:
        tests = "Edit existing tests only where the goal makes them wrong."
    elif task.targets or task.goal.intent in ("refactor", "docs"):
        tests = "Do not change the existing tests, their helpers or the test runner's settings."
    else:
        tests = "You may add to a test file, but not change what is in it, or the test runner's settings."
    if task.targets:
        names = list_some(list(dict.fromkeys(each.test.partition("[")[0] for each in task.targets)), 12)
        return f"These tests fail now, and must pass: {names}\n{tests}"
    return f"{_PROOF[task.goal.intent]} {tests}"


def failures_shown(failures: list[TestOutcome], index: Index, room: int) -> list[str]:
    """One case of each test is shown in full."""
    families = {each.test.partition("[")[0]: each for each in reversed(failures)}
    chosen = list(reversed(families.values()))[:_FAILURES_SHOWN]
    shown = []
    for failure in chosen:
        frames = [f"{path}:{line}" for path, line in failure.frames if path in index.paths]
        trace = f"\nTraceback, innermost last: {', '.join(frames[-6:])}" if frames else ""
        shown.append(failure_shown(failure, index, room // len(chosen)) + trace)
    others = list(_within((each.brief for each in failures if each not in chosen), room // 4))
    return [*shown, "These fail too:\n" + "\n".join(others)] if others else shown


def _likely_places(task: FixTask) -> list[Place]:
    """A bug is often in a helper of the function that the goal or the tests name, so those come before weak guesses."""
    index, goal = task.base, task.goal
    suspects = [each.place for each in task.suspects if each.place.kind != "new"]
    definitions = (index.defining(name) for name in goal.keywords)
    first = [*goal.places[:_PLACES_SHOWN], *suspects[:2], *(each[0] for each in definitions if len(each) == 1)]
    helpers = []
    for place in dict.fromkeys(first):
        called = set(re.findall(r"([\w$]+)\(", index.text_of(place)))
        helpers += [each for each in index.places(place.path) if each.own_name in called and each not in first]
    return list(dict.fromkeys([*first, *helpers[:_PLACES_SHOWN], *suspects[:_PLACES_SHOWN]]))


def _excerpts(task: FixTask, tools: Toolbox, room: int) -> Iterator[str]:
    index, goal = task.kept or task.base, task.goal
    named = [whole_file(source) for path in goal.files if (source := index.source(path))]
    places = _likely_places(task)
    if task.kept:  # its lines have moved
        places = [now for was in places for now in index.places(was.path) if was.name and now.name == was.name]
    shown: list[Place] = []
    for place in [*named, *places]:
        if (source := index.source(place.path)) is None or any(_holds(each, place) for each in shown):
            continue
        place = whole_file(source) if len(source.text) < room // 3 else _with_members(place, index)
        text = numbered(source.lines, place.start, place.end)
        if len(text) <= room:
            shown.append(place)
        elif place.kind == "file":
            continue  # the map outlines it
        tools.seen[place.path] = None
        yield f"{tools.shown(place.path)}:\n{shortened(text, room, LONGEST_LINE)}"


def _with_members(place: Place, index: Index) -> Place:
    """A class's own place is only its header."""
    later = (each for each in index.places(place.path) if each.name and each.start > place.end)
    members = list(takewhile(lambda each: each.name.startswith(f"{place.name}."), later))
    return replace(place, end=members[-1].end) if members else place


def _nearest_test(task: FixTask, tools: Toolbox, room: int) -> Iterator[str]:
    """A new test should follow the project's own, so show one with the start of its file."""
    index = task.kept or task.base
    words = " ".join([task.goal.text, *(each.place.own_name for each in task.suspects[:_PLACES_SHOWN])])
    scores = index.search(words, (path for path in index.paths if is_test(path) and language_of(path)))
    if (best := max(scores, key=scores.__getitem__, default=None)) and (source := index.source(best.path)):
        lines = sorted({*range(1, min(best.start, _HEAD_LINES + 1)), *range(best.start, best.end + 1)})
        text = shortened("".join(numbered(source.lines, at, at) for at in lines), room, LONGEST_LINE)
        tools.seen[best.path] = None
        yield f"The nearest test is in {tools.shown(best.path)}, which has {len(source.lines)} lines:\n{text}"


def _holds(outer: Place, inner: Place) -> bool:
    return outer.path == inner.path and outer.holds(inner.start) and outer.holds(inner.end)


def _within(texts: Iterable[str], room: int) -> Iterator[str]:
    for text in texts:
        if len(text) <= room:
            room -= len(text)
            yield text


def _map(task: FixTask, shown: Callable[[str], str], room: int) -> str:
    """The likeliest files with their definitions, and then the rest by folder, the nearest first."""
    index, prefix = task.base, task.workspace.project.path("")
    likely = [*task.goal.files, *(each.place.path for each in task.suspects), *(each.path for each in task.targets)]
    likely = [path for path in dict.fromkeys(likely) if path in index.paths][:_MOST_OUTLINED]

    def outline(path: str) -> str:
        names = [f"{place.name}:{place.start}" for place in index.places(path) if place.name and "." not in place.name]
        return f"{shown(path)}: {list_some(names, 25)}" if names else shown(path)

    folders: dict[str, list[str]] = {}
    for path in (path for path in index.paths if path.startswith(prefix)):
        folders.setdefault(posixpath.dirname(path), []).append(posixpath.basename(path))
    near = Counter(map(posixpath.dirname, likely))
    # Folders of translations or test data can be many, and hold nothing to find one's way by.
    worth = (name for name, files in folders.items() if name.count("/") < 2 or any(map(language_of, files)))
    order = sorted(worth, key=lambda folder: (not near[folder], folder.startswith("."), folder.count("/")))
    listed = (f"{shown(folder or '.')}/: {list_some(folders[folder], 20)}" for folder in order[:_MOST_MAPPED])
    return "\n".join([*_within(map(outline, likely), room // 2), *_within(listed, room // 2)])
