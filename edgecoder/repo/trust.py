"""Decides whether a run of the tests can judge a change at all, and says what it leaves unjudged."""

from collections.abc import Collection, Sequence

from edgecoder.core.text import list_some, plural
from edgecoder.languages.other import never_started
from edgecoder.repo.goal import Goal
from edgecoder.repo.left_out import LeftOutFiles
from edgecoder.repo.search.missing_names import missing_package
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.workspace import Workspace

_NAMES_TOLD = 3
_NAME_PROGRAMS = "Of your own programs, the sandbox has only those that --test-cmd names."


class Untrusted(Exception):
    """The tests can say nothing about any change, so the job ends as `unchecked`."""


def why_untrusted(run: TestRun, failures: list[TestOutcome], goal: Goal, workspace: Workspace) -> str | None:
    """Return the reason why these tests can say nothing about a change, if there is one."""
    if run.elsewhere:
        return (
            f"The tests import {', '.join(sorted(run.elsewhere))} from an installed copy, not from the repository. "
            "Install it with `pip install -e .`, or pass another --python."
        )
    for path, source in run.built.items():
        return (
            f"The tests run {path}, which was built earlier, and not the source in {source}. "
            'Put the build in the test command, as in: --test-cmd "BUILD && TEST"'
        )
    left_out, language = _left_out(workspace), workspace.project.language
    if failures and all(missed := [left_out.missed_by(each) for each in failures[:20]]):
        return f"{failures[0].test} needs a file that the copy lacks. {missed[0]}"
    if failures and (package := missing_package(failures, goal, workspace)):
        advice = left_out.wanted_by(failures) or [f"{language.repo.install_advice}." if language else _NAME_PROGRAMS]
        return f"The tests need {package}, which is not installed. {advice[0]}"
    for whole in (each for each in failures if each.is_command and each.status == "failed"):
        if language is None:
            if never_started(run.exit_code, whole.text):
                said = "\n".join(whole.text.strip().split("\n")[-2:])[-300:]
                return f"The tests could not be started: {said}\nCheck the command. {_NAME_PROGRAMS}"
            continue
        names_a_test = any(
            workspace.runner.from_project(path)[2:] in whole.text for path in workspace.project.test_files
        )
        is_ours = any(path in workspace.index.paths for path, _ in whole.frames)
        if not is_ours and (
            not (run.lines or names_a_test) or workspace.runner.toolchain.is_usage_error(run.exit_code)
        ):
            return f"The tests could not be started: {whole.message[:300]}\nGive the right command with --test-cmd."
    return why_blocked(failures)


def why_blocked(failures: Sequence[TestOutcome], certain: bool = True) -> str | None:
    """Return the reason, if all of these failed on something that the sandbox denies."""
    obstacles = [each.obstacle for each in failures if each.obstacle and (each.obstacle.is_certain or not certain)]
    if failures and len(obstacles) == len(failures):
        return f"{failures[0].test} cannot pass here. It needs {obstacles[0].needs}."
    return None


def why_skipped(test: TestOutcome, workspace: Workspace) -> str:
    advice = _left_out(workspace).wanted_by([test]) or ["Remove its mark, or give it what it needs."]
    return f"{_with_reason(test)} is skipped, so it cannot judge a fix. {advice[0]}"


def why_flaky(tests: Collection[str]) -> str:
    return (
        f"{list_some(sorted(tests), _NAMES_TOLD)} is flaky: it both passed and failed on the code as it is. "
        "So it cannot judge a fix. Make it fail every time, or name another test."
    )


def flaky_note(tests: Collection[str]) -> str:
    return f"Flaky, and so not counted: {list_some(sorted(tests), _NAMES_TOLD)}. The same code gave both results."


def notes_on(run: TestRun, workspace: Workspace) -> list[str]:
    """Say which tests had no say, and why."""
    notes = []
    if run.skips:
        skipped = list_some(list(map(_with_reason, run.skips)), _NAMES_TOLD)
        notes.append(f"{plural(len(run.skips), 'test')} did not run: skipped {skipped}.")
    notes += _left_out(workspace).wanted_by([*run.skips, *run.failures])
    blocked: dict[str, list[str]] = {}
    for each in run.failures:
        if each.obstacle:
            blocked.setdefault(each.obstacle.needs, []).append(each.test)
    return notes + [f"{list_some(tests, _NAMES_TOLD)} failed for want of {needs}." for needs, tests in blocked.items()]


def _with_reason(test: TestOutcome) -> str:
    reason = " ".join(test.message.split())[:120]
    return f"{test.test} ({reason})" if reason else test.test


def _left_out(workspace: Workspace) -> LeftOutFiles:
    return LeftOutFiles(workspace.index, workspace.runner.brought)
