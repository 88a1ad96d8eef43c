"""What the runs before and after a change say of it."""

from collections.abc import Iterable, Iterator, Sequence

from edgecoder.core.task import Gate
from edgecoder.core.text import list_some
from edgecoder.languages.registry import language_of
from edgecoder.languages.syntax import is_docstring, last_line_of, line_of, walk
from edgecoder.languages.toolchain import Lines
from edgecoder.repo.gates.reading import gate_from_problems
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.source import SourceFile, is_product, is_test


def standing(targets: Sequence[TestOutcome], before: TestRun, after: TestRun) -> list[TestOutcome]:
    return list({each.test: each for target in targets for each in after.standing_for(target, before)}.values())


def target_gate(outcomes: list[TestOutcome]) -> Gate:
    problems = [each.brief for each in outcomes if each.status != "passed"]
    return gate_from_problems("target tests", problems, f"{len(outcomes)} of {len(outcomes)} pass")


def regressions(before: TestRun, after: TestRun) -> list[TestOutcome]:
    """Return the new failures. A test in a file that did not load before is not one, since it never passed."""
    unloaded = {each.path for each in before.failures if each.is_group}
    ran_no_tests = any(
        each.is_group and (each.is_command or ("/" not in each.path and not language_of(each.path)))
        for each in before.failures
    )
    return [
        each
        for each in after.failures
        if (before.tests[each.test].status == "passed" if each.test in before.tests else each.path not in unloaded)
        and not (ran_no_tests and each.test not in before.tests)
        and each.test not in after.flaky
    ]


def lost(before: TestRun, after: TestRun, allowed: Change | None = None) -> Iterator[str]:
    """Describe the tests that ran before, and now are skipped or gone.

    A goal may call for tests to be renamed or removed. They may then go from the files that `allowed` changes.
    """
    edited = {file.path for file in allowed.files} if allowed else set()
    skipped_files = [each for each in after.skips if each.is_group]
    is_cut_short = any(each.is_group for each in regressions(before, after))
    for earlier in (each for each in before.tests.values() if each.status != "skipped" and not each.is_group):
        now = after.tests.get(earlier.test) or next((each for each in skipped_files if each.path == earlier.path), None)
        if now and now.status == "skipped":
            yield f"{earlier.test} is now skipped"
        elif (
            not now
            and not is_cut_short
            and earlier.path not in edited
            and earlier.status != "timeout"
            and not _is_renamed_case(earlier, before, after)
        ):
            yield f"{earlier.test} no longer runs"
    yield from (f"the run itself changed {path}" for path in after.altered if path not in before.altered)


def _is_renamed_case(earlier: TestOutcome, before: TestRun, after: TestRun) -> bool:
    """A case's name can hold a date or a random number."""
    family, has_cases, _ = earlier.test.partition("[")
    if not has_cases:
        return False
    was, now = (sum(name.startswith(f"{family}[") for name in run.tests) for run in (before, after))
    return now >= was


def suite_gate(before: TestRun, after: TestRun) -> Gate:
    if not after.tests and not before.tests:
        return Gate("suite", "skipped", "the project has no tests")
    if broken := regressions(before, after):
        return gate_from_problems("suite", (each.brief for each in broken))
    still = [
        *(each for each in after.failures if each.test not in after.flaky),
        *(each for each in before.failures if each.status == "timeout" and each.test not in after.tests),
    ]
    said = [f"{len(after.passes)} pass"]
    if still:
        names = ", ".join(each.test for each in still[:3]) + (", ..." if len(still) > 3 else "")
        said.append(f"{len(still)} failed before too: {names}")
    if after.flaky:
        said.append(f"flaky: {list_some(sorted(after.flaky), 3)}")
    if after.skips:
        said.append(f"{len(after.skips)} skipped")
    return Gate("suite", "warning" if still or after.flaky else "passed", "; ".join(said))


def coverage_gate(change: Change, run: TestRun) -> tuple[Gate, float]:
    """Return the gate, and the share of the changed statements that ran."""
    files = [file for file in change.code if not is_test(file.path)]
    if files and not any(file.new.language.repo.has_coverage for file in files):
        return Gate("coverage", "skipped", f"it is not measured in {files[0].new.language.title}"), 0.0
    if files and files[0].new.language.repo.covers_by_process and not any(map(is_product, run.lines)):  # as in vitest
        return Gate("coverage", "skipped", "the test runner reported no line of the project's code"), 0.0
    spans = [(file.path, span) for file in files for span in statements_at(file.new, file.added)]
    if not spans:
        is_reached = reaches(change, run.lines) or all(is_test(file.path) for file in change.files)
        why = "it is not measured for these files" if change.unparsed else "no statement is new"
        return Gate("coverage", "skipped", why), float(is_reached)
    missed = [f"{path}:{span.start}" for path, span in spans if run.lines.get(path, set()).isdisjoint(span)]
    said = f"{len(spans) - len(missed)} of {len(spans)} changed statements ran"
    listed = f"{said}; not {', '.join(missed[:5])}{', ...' if len(missed) > 5 else ''}"
    return Gate("coverage", "warning" if missed else "passed", listed if missed else said), 1 - len(missed) / len(spans)


def reaches(change: Change, lines: Lines) -> bool:
    """Tell whether a run of these lines entered any of the places that were changed."""
    return any(
        line in lines.get(place.path, ())
        for file in change.code
        if not is_test(file.path)
        for place in file.touched
        for line in range(min(place.body, place.end) if place.kind == "function" else place.start, place.end + 1)
    )


def statements_at(source: SourceFile, lines: Iterable[int]) -> list[range]:
    """Find the innermost statement that holds each line. Of an `if` or a loop, only the head counts."""
    rules = source.language.repo.outlining
    owners: dict[int, range] = {}
    for node in walk(source.tree):
        is_statement = node.type.endswith("_statement") or node.type in rules.other_statements
        if is_statement and node.type not in rules.untraced and not is_docstring(node):
            inner = next((child for child in node.named_children if child.type in rules.bodies), None)
            head_end = (inner.prev_sibling or node) if inner else node
            span = range(line_of(node), max(line_of(node), last_line_of(head_end)) + 1)
            owners.update(dict.fromkeys(span, span))
    return list(dict.fromkeys(owners[line] for line in lines if line in owners))
