"""Decides which of the project's tests a goal is about, and whether they can judge a change at all."""

import difflib
import re

from edgecoder.core.errors import InputError
from edgecoder.repo.goal import TEST_NAME, Goal
from edgecoder.repo.search.locate import test_code
from edgecoder.repo.search.missing_names import missing_package
from edgecoder.repo.workspace.index import Index, terms_in
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.source import is_product, is_test
from edgecoder.repo.workspace.workspace import Workspace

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
        if not found and not next(index.mentioning(name), None) and goal.intent != "feature":
            known = {each.test.rpartition("::")[2].partition("[")[0] for each in tests}
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {near[0]}?" if near else "Check its name, or give the command with --test-cmd."
            raise InputError(f"No test called {name} ran ({len(tests)} others did). {hint}")
        chosen += found
    titled = [each for each in tests if _is_titled(each.test.rpartition("::")[2], goal.text)]
    files = set(filter(is_test, goal.files))
    chosen = chosen or titled or [each for each in tests if each.path in files]
    return list({each.test: each for each in chosen}.values())


def _is_titled(title: str, text: str) -> bool:
    """Tell whether the text names a test whose title is a phrase, or quotes its title."""
    title, text = title.lower(), text.lower()
    return (" " in title and title in text) or any(f"{quote}{title}{quote}" in text for quote in "'\"`")


def related_failures(goal: Goal, baseline: TestRun, index: Index) -> list[TestOutcome]:
    """Return the failures that a goal is about, when it names no test."""
    if goal.intent == "refactor":
        return []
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


def why_untrusted(run: TestRun, failures: list[TestOutcome], goal: Goal, workspace: Workspace) -> str | None:
    """Return the reason why these tests can say nothing about a change, if there is one."""
    if run.elsewhere:
        return (
            f"The tests import {', '.join(sorted(run.elsewhere))} from an installed copy, not from the repository. "
            "Install it with `pip install -e .`, or pass another --python."
        )
    if failures and (package := missing_package(failures, goal, workspace)):
        return f"The tests need {package}, which is not installed. {workspace.project.language.repo.install_advice}."
    for whole in (each for each in failures if each.is_command and each.status == "failed"):
        is_ours = any(path in workspace.index.paths for path, _ in whole.frames)
        if not is_ours and (not run.lines or workspace.runner.toolchain.is_usage_error(run.exit_code)):
            return f"The tests could not be started: {whole.message[:300]}\nGive the right command with --test-cmd."
    return None
