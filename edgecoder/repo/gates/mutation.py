"""For a goal that only asks for tests: they must run the code that it names, and fail when that code is altered."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from edgecoder.core.task import Gate
from edgecoder.core.text import list_some, plural
from edgecoder.languages.syntax import is_docstring, line_of, text_of, walk
from edgecoder.repo.gates import fail_first
from edgecoder.repo.gates.support import SupportChanges
from edgecoder.repo.gates.testing import statements_at
from edgecoder.repo.goal import Goal
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.outline import Place
from edgecoder.repo.workspace.source import SourceFile, is_product
from edgecoder.repo.workspace.suite import ProjectSuite

NAME = "mutants"
# Some lines cannot be reached, and some mutants behave as the original does.
_LEAST_COVERED, _LEAST_CAUGHT = 0.8, 0.6
_MOST_MUTANTS = 20
_ENOUGH_SECONDS = 180
_MOST_TOLD = 6
_PAIRS = ["== !=", "=== !==", "< >=", "> <=", "+ -", "* /", "+= -=", "and or", "&& ||", "True False", "true false"]
_SWAPS = {old: new for pair in map(str.split, _PAIRS) for old, new in (pair, reversed(pair))} | {"//": "*", "%": "*"}


@dataclass(frozen=True)
class Mutant:
    source: SourceFile
    node: Node
    text: str

    def __str__(self) -> str:
        old = " ".join(text_of(self.node).split())[:40]
        return f"{self.source.path}:{line_of(self.node)} `{old}` to `{self.text[:40]}`"

    def data(self) -> bytes:
        code = self.source.text.encode()
        return self.source.rewritten(
            f"{code[: self.node.start_byte].decode()}{self.text}{code[self.node.end_byte :].decode()}"
        )


async def added_tests_gates(
    support: SupportChanges, goal: Goal, before: TestRun, after: TestRun, suite: ProjectSuite
) -> list[Gate]:
    files = support.change.after
    if changed := support.product_changes:
        return [Gate(fail_first.NAME, "failed", f"only tests were asked for, but {changed[0]} has changed")]
    tests = [each for each in after.passes if each.test not in before.tests or (each.is_file or each.is_command)]
    if not tests or not support.written:
        return [Gate(fail_first.NAME, "failed", "no new test ran")]
    run = await suite.run("the new tests alone", files, tests, None)
    if alone := [each.test for each in tests if each.test in run.tests and run.tests[each.test].has_failed]:
        return [Gate(fail_first.NAME, "failed", f"{alone[0]} fails when only the new tests run")]
    subject = _subject(goal, files, run)
    gates = [Gate(fail_first.NAME, "passed", f"{plural(len(tests), 'test')} added, and they pass")]
    gates.append(_coverage_gate(subject, files, run, bool(goal.places or goal.files)))
    if gates[-1].status != "failed":
        gates.append(await _mutants_gate(subject, files, tests, run, suite))
    if gates[-1].status == "skipped" and not fail_first.asserts(support):
        gates[0] = Gate(fail_first.NAME, "failed", "the new tests assert nothing")
    return gates


def _subject(goal: Goal, files: Index, run: TestRun) -> list[Place]:
    """The functions that the goal names, or else those of the files that it names, or else those that ran."""

    def functions(paths: Iterable[str]) -> list[Place]:
        return [
            place
            for path in dict.fromkeys(paths)
            for place in files.places(path)
            if place.kind == "function" and (source := files.source(path)) and place.start not in source.test_lines
        ]

    paths = list(filter(is_product, goal.files))
    # If the goal names files, a word of it that names code elsewhere does so by chance.
    names = [(place.path, f"{place.name}.") for place in goal.places if not paths or place.path in paths]
    near = functions(path for path, _ in names)
    named = [f for f in near if any(f.path == p and f"{f.name}.".startswith(n) for p, n in names)]
    ran = (f for f in functions(filter(is_product, run.lines)) if not run.lines[f.path].isdisjoint(_body(f)))
    return named or functions(paths) or list(ran)


def _body(place: Place) -> range:
    return range(min(place.body, place.end), place.end + 1)


def _coverage_gate(subject: list[Place], files: Index, run: TestRun, is_named: bool) -> Gate:
    if not run.lines:
        return Gate("coverage", "skipped", "this runner does not say which lines ran")
    spans = [
        (place.path, span)
        for place in subject
        if (source := files.source(place.path))
        for span in statements_at(source, _body(place))
    ]
    if not subject and is_named:
        return Gate("coverage", "skipped", "that code has no functions")
    if not subject:
        return Gate("coverage", "failed", "the new tests run none of the project's functions")
    missed = [f"{path}:{span.start}" for path, span in spans if run.lines.get(path, set()).isdisjoint(span)]
    said = f"the new tests run {len(spans) - len(missed)} of the {plural(len(spans), 'statement')} asked for"
    if not missed:
        return Gate("coverage", "passed", said)
    is_enough = len(spans) - len(missed) >= _LEAST_COVERED * len(spans)
    return Gate("coverage", "warning" if is_enough else "failed", f"{said}; not {list_some(missed, 12)}")


async def _mutants_gate(
    subject: list[Place], files: Index, tests: list[TestOutcome], clean: TestRun, suite: ProjectSuite
) -> Gate:
    mutants = [each for place in subject if (source := files.source(place.path)) for each in _mutants(source, place)]
    count = min(len(mutants), _MOST_MUTANTS)
    deadline, caught, survivors = time.monotonic() + _ENOUGH_SECONDS, 0, list[Mutant]()
    for mutant in (mutants[at * len(mutants) // count] for at in range(count)):
        if time.monotonic() > deadline:
            break
        mutated = files.with_overlay({mutant.source.path: mutant.data()})
        run = await suite.run(f"the mutant {mutant}", mutated, tests, seconds=5 + 3 * clean.seconds)
        # A mutant that does not compile or load says nothing of the tests.
        failures = [each for each in run.failures if not each.is_group or each.is_command or each.status == "timeout"]
        if any(each.test in {test.test for test in tests} or each.is_group for each in failures):
            caught += 1
        elif len(failures) == len(run.failures):
            survivors.append(mutant)
    total = caught + len(survivors)
    if not total:
        return Gate(NAME, "skipped", "that code could not be altered")
    said = f"the new tests caught {caught} of {plural(total, 'mutant')}"
    if not survivors:
        return Gate(NAME, "passed", said)
    missed = list_some(list(map(str, survivors)), _MOST_TOLD)
    return Gate(NAME, "warning" if caught >= _LEAST_CAUGHT * total else "failed", f"{said}; not {missed}")


def _mutants(source: SourceFile, place: Place) -> Iterator[Mutant]:
    lines, strings = _body(place), source.language.repo.outlining.strings
    root = source.tree.descendant_for_point_range((lines.start - 1, 0), (lines.stop - 1, 0)) or source.tree
    for node in walk(root, every=True):
        if line_of(node) not in lines or node.parent is None or _is_prose(node):
            continue
        text, parent = text_of(node), node.parent
        is_operator = any(word in parent.type for word in ("binary", "operator", "assignment"))
        if not node.child_count and text in _SWAPS and (is_operator or text.lower() in ("true", "false")):
            yield Mutant(source, node, _SWAPS[text])
        elif not node.child_count and text.isdecimal() and len(text) < 10 and parent.type not in strings:
            yield Mutant(source, node, str(int(text) + 1))
        elif node.type in strings and text[-1] in "'\"" and text[-3:] != text[-1] * 3:
            yield Mutant(source, node, f"{text[:-1]}X{text[-1]}")
        elif parent.type == "return_statement" and node.is_named and "comment" not in node.type and text != "0":
            yield Mutant(source, node, "0")


def _is_prose(node: Node) -> bool:
    """Tests need not pin a docstring, or the words of an error."""
    parent: Node | None = node
    while parent:
        if is_docstring(parent) or parent.type in ("raise_statement", "throw_statement"):
            return True
        parent = parent.parent
    return False
