"""Decides which of the project's tests a goal is about."""

import difflib
import re

from edgecoder.core.errors import InputError
from edgecoder.repo.goal import TEST_NAME, Goal
from edgecoder.repo.search.locate import test_code
from edgecoder.repo.workspace.index import Index, terms_in
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.source import is_product, is_test

_MOST_NAMES = 50


def named_tests(goal: Goal, baseline: TestRun, index: Index) -> list[TestOutcome]:
    """Return the tests that the goal names. Raises InputError if one of them does not exist."""
    tests, chosen = list(baseline.tests.values()), []
    for name in TEST_NAME.findall(goal.text)[:_MOST_NAMES]:
        pattern = re.compile(rf"(?:^|::|/){re.escape(name)}(?:$|::|\[|\.\w+(?:$|::))", re.I)
        holds = re.compile(rf"\b{re.escape(name.rpartition('::')[2].partition('[')[0])}\b", re.I)
        found = [each for each in tests if pattern.search(each.test)]
        found += [each for each in tests if each.is_group and holds.search(index.text(each.path))]
        # A runner that names no tests may be running it, if there is such a test.
        if not found and any(holds.search(index.text(path)) for path in index.paths if is_test(path)):
            found = [each for each in tests if each.is_command or (each.is_group and each.path not in index.paths)]
        if not found and not next(index.mentioning(name), None) and goal.intent not in ("feature", "tests"):
            known = {each.test.rpartition("::")[2].partition("[")[0] for each in tests}
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {near[0]}?" if near else "Check its name, or give the command with --test-cmd."
            raise InputError(f"No test called {name} ran ({len(tests)} others did). {hint}")
        chosen += found
    titled = [each for each in tests if _is_titled(each.test.rpartition("::")[2], goal.text)]
    # A test with a plain name, such as parses_dates, may share it with a function. So it counts only if it fails.
    spelt = set(re.findall(r"\w+_\w+", goal.text))
    titled += [each for each in baseline.failures if each.test.rpartition("::")[2] in spelt]
    files = set(filter(is_test, goal.files))
    chosen = chosen or titled or [each for each in tests if each.path in files]
    return list({each.test: each for each in chosen}.values())


def unmet_by_skips(named: list[TestOutcome], goal: Goal) -> list[TestOutcome]:
    """Return the named tests that were skipped, unless they are only some cases or some tests of what was named."""
    ran = {each.test.partition("[")[0] for each in named if each.status != "skipped"}
    skipped = [each for each in named if each.status == "skipped"]
    if not any(each.has_failed for each in named):
        return skipped
    spelt = {name.rpartition("::")[2].lower() for name in TEST_NAME.findall(goal.text)}

    def is_named_itself(test: TestOutcome) -> bool:
        title = test.test.rpartition("::")[2]
        is_whole_family = test.test.partition("[")[0] not in ran and title.partition("[")[0].lower() in spelt
        return test.is_group or is_whole_family or title.lower() in spelt or _is_titled(title, goal.text)

    return list(filter(is_named_itself, skipped))


def _is_titled(title: str, text: str) -> bool:
    """Tell whether the text names a test whose title is a phrase, or quotes its title."""
    title, text = title.lower(), text.lower()
    return (" " in title and title in text) or any(f"{quote}{title}{quote}" in text for quote in "'\"`")


def related_failures(goal: Goal, baseline: TestRun, index: Index) -> list[TestOutcome]:
    """Return the failures that a goal is about, when it names no test."""
    if goal.intent in ("refactor", "tests", "docs"):
        return []
    if goal.failures is not None:
        return goal.failures
    names = {place.own_name for place in goal.places} | set(filter(None, [goal.new_name]))
    terms, files = set(goal.substance) | set(terms_in(" ".join(names))), set(filter(is_product, goal.files))

    def is_related(failure: TestOutcome) -> bool:
        if goal.new_name and goal.intent == "feature":
            return goal.new_name in f"{failure.test} {failure.message}"
        if not failure.lines or failure.is_group:  # it never got far enough to show what it runs
            words = set(re.findall(r"[\w$]+", index.text(failure.path)))
            if failure.path not in index.paths or names & words:
                return True
        runs_it = any(any(map(place.holds, failure.lines.get(place.path, ()))) for place in goal.places)
        is_in_file = not files.isdisjoint({*failure.lines, *(path for path, _ in failure.frames)})
        said = f"{failure.test} {failure.message[:300]} {test_code(failure, index)}"
        return runs_it or is_in_file or not terms.isdisjoint(terms_in(said))

    is_general = not (goal.places or files or goal.new_name or goal.substance or goal.intent == "feature")
    return baseline.failures if is_general else list(filter(is_related, baseline.failures))
