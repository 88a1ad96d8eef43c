"""Runs tests again when their result is a surprise, to tell a flaky test from the effect of a change."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edgecoder.languages.registry import in_any_language
from edgecoder.repo.gates.testing import regressions
from edgecoder.repo.workspace.change import Change
from edgecoder.repo.workspace.index import Index
from edgecoder.repo.workspace.outcomes import TestOutcome, TestRun
from edgecoder.repo.workspace.suite import ProjectSuite

_CHANCE = re.compile(in_any_language(lambda language: language.repo.chance))
_TIMES_WITH_CHANCE = 6  # a test that fails half the time slips through once in 64
_ENOUGH_SECONDS = 60
_ALONE, _AMONG_ALL = "again, alone", "again, with the whole suite"


@dataclass(frozen=True)
class Reruns:
    suite: ProjectSuite
    seconds: float | None = None  # for each run

    def involve_chance(self, index: Index, tests: Sequence[TestOutcome]) -> bool:
        """Tell whether the tests' files, or the lines that they ran, use the clock, random numbers or threads."""
        if any(_CHANCE.search(index.text(path)) for path in {test.path for test in tests}):
            return True
        ran = {(path, line) for test in tests for path, lines in test.lines.items() for line in lines}
        lines = ("".join(source.lines[line - 1 : line]) for path, line in ran if (source := index.source(path)))
        return any(map(_CHANCE.search, lines))

    async def that_vary(self, index: Index, tests: Sequence[TestOutcome]) -> set[str]:
        """Return the tests that can give another result than they did in a run of the whole suite on these files."""
        if not tests:
            return set()
        varied: set[str] = set()
        first: set[str] | None = None
        deadline = time.monotonic() + _ENOUGH_SECONDS
        for _ in range(_TIMES_WITH_CHANCE if self.involve_chance(index, tests) else 1):
            differing = await self._differing(_ALONE, index, tests, tests)
            if first is not None:
                varied |= differing ^ first
            elif first := differing:  # these may just depend on the tests that run before them
                varied |= await self._differing(_AMONG_ALL, index, tests, ())
            if len(varied) == len(tests) or time.monotonic() > deadline:
                break
        return varied

    async def with_flaky_named(self, change: Change, before: TestRun, after: TestRun) -> TestRun:
        """A new failure is flaky if the old code can fail it too, or if the new code never fails it again."""
        surprises = [each for each in regressions(before, after) if each.test in before.tests]
        if not surprises:
            return after
        earlier = [
            replace(before.tests[each.test], lines=each.lines or before.tests[each.test].lines) for each in surprises
        ]
        flaky = await self.that_vary(change.before, earlier)
        if left := [each for each in surprises if each.test not in flaky]:
            passing = await self._differing(_ALONE, change.after, left, left)
            if passing:
                flaky |= passing & await self._differing(_AMONG_ALL, change.after, left, ())
        return replace(after, flaky=frozenset(flaky))

    async def _differing(
        self, label: str, index: Index, tests: Sequence[TestOutcome], only: Sequence[TestOutcome]
    ) -> set[str]:
        run = await self.suite.run(label, index, only, seconds=self.seconds)
        outcomes = ((test, run.tests.get(test.test)) for test in tests)
        return {
            test.test for test, now in outcomes if now and now.status != "skipped" and now.has_failed != test.has_failed
        }
