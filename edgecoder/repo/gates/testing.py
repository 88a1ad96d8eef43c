"""What the runs before and after a change say of it."""

from collections.abc import Iterator, Sequence

from edgecoder.core.task import Gate
from edgecoder.languages.syntax import line_of, walk
from edgecoder.repo.gates.reading import verdict
from edgecoder.repo.workspace.change import Change, FileChange
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.outline import is_docstring, last_line_of, parse
from edgecoder.repo.workspace.source import is_test, language_of

_COMPOUND = {"block", "statement_block", "function_definition", "class_definition", "decorated_definition"}
_NOT_RUN = {"global_statement", "nonlocal_statement", "try_statement", "import_statement", "empty_statement"}


def standing(targets: Sequence[TestOutcome], before: TestRun, after: TestRun) -> list[TestOutcome]:
    return list({each.test: each for target in targets for each in after.standing_for(target, before)}.values())


def target_gate(outcomes: list[TestOutcome]) -> Gate:
    problems = [each.brief for each in outcomes if each.status != "passed"]
    return verdict("target tests", problems, f"{len(outcomes)} of {len(outcomes)} pass")


def regressions(before: TestRun, after: TestRun) -> list[TestOutcome]:
    """A test that has only now come to light, in a file that would not load, did not pass before."""
    unloaded = {each.path for each in before.failures if each.is_group}
    was_dark = any(
        each.is_group and (each.is_command or ("/" not in each.path and not language_of(each.path)))
        for each in before.failures
    )
    return [
        each
        for each in after.failures
        if (before.tests[each.test].status == "passed" if each.test in before.tests else each.path not in unloaded)
        and not (was_dark and each.test not in before.tests)
    ]


def lost(before: TestRun, after: TestRun) -> Iterator[str]:
    """Tests that ran before, and now are skipped or gone."""
    is_cut_short = any(each.is_group for each in regressions(before, after))
    for earlier in (each for each in before.tests.values() if each.status != "skipped" and not each.is_group):
        now = after.tests.get(earlier.test)
        if now and now.status == "skipped":
            yield f"{earlier.test} is now skipped"
        elif (
            not now
            and not is_cut_short
            and earlier.status != "timeout"
            and not _is_renamed_case(earlier, before, after)
        ):
            yield f"{earlier.test} no longer runs"
    yield from (f"the run itself changed {path}" for path in after.altered if path not in before.altered)


def _is_renamed_case(earlier: TestOutcome, before: TestRun, after: TestRun) -> bool:
    """A case's name can hold a date or a random number."""
    family, has_cases, _ = earlier.test.partition("[")
    counts = (
        [sum(name.startswith(f"{family}[") for name in run.tests) for run in (before, after)] if has_cases else [1, 0]
    )
    return counts[1] >= counts[0]


def suite_gate(before: TestRun, after: TestRun) -> Gate:
    if not after.tests and not before.tests:
        return Gate("suite", "skipped", "the project has no tests")
    if broken := regressions(before, after):
        return verdict("suite", (each.brief for each in broken))
    still = [
        *after.failures,
        *(each for each in before.failures if each.status == "timeout" and each.test not in after.tests),
    ]
    names = ", ".join(each.test for each in still[:3]) + (", ..." if len(still) > 3 else "")
    if still:
        return Gate("suite", "warning", f"{len(after.passes)} pass; {len(still)} failed before too: {names}")
    return Gate("suite", "passed", f"{len(after.passes)} pass")


def coverage_gate(change: Change, run: TestRun) -> tuple[Gate, float]:
    """Also the share of the changed statements that ran."""
    spans = [(file.path, span) for file in change.code if not is_test(file.path) for span in _changed_statements(file)]
    if not spans:
        is_reached = reaches(change, run) or all(is_test(file.path) for file in change.files)
        return Gate("coverage", "skipped", "no statement is new"), float(is_reached)
    missed = [f"{path}:{span.start}" for path, span in spans if run.lines.get(path, set()).isdisjoint(span)]
    said = f"{len(spans) - len(missed)} of {len(spans)} changed statements ran"
    listed = f"{said}; not {', '.join(missed[:5])}{', ...' * (len(missed) > 5)}"
    return Gate("coverage", "warning" if missed else "passed", listed if missed else said), 1 - len(missed) / len(spans)


def reaches(change: Change, run: TestRun) -> bool:
    """Whether the run entered any of the places that were changed."""
    return any(
        line in run.lines.get(place.path, ())
        for file in change.code
        if not is_test(file.path)
        for place in file.touched
        for line in range(min(place.body, place.end) if place.kind == "function" else place.start, place.end + 1)
    )


def _changed_statements(file: FileChange) -> list[range]:
    """For each changed line, the innermost statement that holds it. Of an `if` or a loop, only the head."""
    owners: dict[int, range] = {}
    for node in walk(parse(file.new.text, file.new.language)):
        is_statement = node.type.endswith(("_statement", "elif_clause", "lexical_declaration", "variable_declaration"))
        if is_statement and node.type not in _NOT_RUN and not is_docstring(node):
            inner = next((child for child in node.named_children if child.type in _COMPOUND), None)
            head_end = (inner.prev_sibling or node) if inner else node
            span = range(line_of(node), max(line_of(node), last_line_of(head_end)) + 1)
            owners.update(dict.fromkeys(span, span))
    return list(dict.fromkeys(owners[line] for line in file.added if line in owners))
