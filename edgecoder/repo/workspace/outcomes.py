"""What a run of the tests showed."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from edgecoder.core import codec
from edgecoder.languages.registry import LANGUAGES, language_of
from edgecoder.languages.toolchain import Lines, RepoFiles, Status, Toolchain
from edgecoder.sandbox.obstacles import SandboxDenial

_ENDING = "|".join(ending for language in LANGUAGES.values() for ending in language.endings)
_FRAME = re.compile(
    rf'File "([^"\n]+)", line (\d+)|(?:^|\(|^\s+(?:at|\u276f) )([^\s()][^():\n]{{0,300}}\.(?:{_ENDING})):(\d+)', re.M
)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_ERROR = re.compile(r"^(?:E +)?([\w.]*(?:Error|Exception|TookTooLong)\b.*(?:\n(?! +at ).+){0,8})", re.M)


@dataclass(frozen=True)
class TestOutcome:
    test: str  # path::name
    status: Status
    message: str = ""
    text: str = ""
    frames: list[tuple[str, int]] = field(default_factory=list)  # innermost last
    lines: Lines = field(default_factory=dict)
    is_group: bool = False  # a file or a command that failed before its tests could run
    is_file: bool = False  # a script that names no tests, and is judged by its exit status
    is_command: bool = False  # the test command as a whole
    line: int = 0
    obstacle: SandboxDenial | None = None  # what the sandbox denied it

    @property
    def path(self) -> str:
        return self.test.partition("::")[0]

    @property
    def own_name(self) -> str:
        return self.test.partition("[")[0].rpartition("::")[2]

    @property
    def has_failed(self) -> bool:
        return self.status in ("failed", "timeout")

    @property
    def brief(self) -> str:
        said = " ".join(self.message.split())
        if len(said) > 200:  # no word is cut, since the redactor would not know half a secret
            said = said[:197].rpartition(" ")[0] + " ..."
        return f"{self.test}: {'skipped: ' if said and self.status == 'skipped' else ''}{said or self.status}"


@dataclass(frozen=True)
class TestRun:
    tests: dict[str, TestOutcome]
    lines: Lines  # all that ran, in a test or not
    seconds: float
    exit_code: int | None
    elsewhere: set[str]  # the repository's packages that were imported from an installed copy
    altered: list[str]  # test files that the run itself changed
    built: dict[str, str] = field(default_factory=dict)  # built files that ran in place of their source, and its folder
    flaky: frozenset[str] = frozenset()  # tests that were run again, and gave another result on the same code

    @property
    def failures(self) -> list[TestOutcome]:
        return [outcome for outcome in self.tests.values() if outcome.has_failed]

    @property
    def passes(self) -> list[TestOutcome]:
        return [outcome for outcome in self.tests.values() if outcome.status == "passed"]

    @property
    def skips(self) -> list[TestOutcome]:
        return [outcome for outcome in self.tests.values() if outcome.status == "skipped"]

    def standing_for(self, earlier: TestOutcome, before: "TestRun") -> list[TestOutcome]:
        """Return this run's outcomes for an earlier test. For a file that did not load then, those are its tests."""
        if earlier.test in self.tests or not earlier.is_group:
            gone = TestOutcome(earlier.test, "failed", "it did not run")
            blocker = next((each for each in self.failures if each.is_group and each.test not in before.tests), None)
            return [self.tests.get(earlier.test) or self.tests.get(earlier.path) or blocker or gone]
        new = [outcome for name, outcome in self.tests.items() if name not in before.tests]
        inside = [outcome for outcome in new if outcome.test.startswith(f"{earlier.test}::")] or new
        run = [outcome for outcome in inside if outcome.status != "skipped"]
        return run or [TestOutcome(earlier.test, "failed", "none of its tests ran")]


def merged(*many: Lines) -> Lines:
    whole: Lines = {}
    for lines in many:
        for path, numbers in lines.items():
            whole.setdefault(path, set()).update(numbers)
    return whole


def explained(outcome: TestOutcome) -> TestOutcome:
    """Takes the error and the traceback from the text, for a runner that gave only that."""
    found = list(_FRAME.finditer(outcome.text))
    frames = [(each[1] or each[3], int((each[2] or each[4])[:9])) for each in found]
    languages = filter(None, (language_of(path) for path, _ in frames))
    if not any(language.repo.innermost_frame_last for language in languages):
        frames.reverse()
    errors = _ERROR.findall(outcome.text)
    errors = errors or re.findall(r"^.*\berror: .*", outcome.text, re.M)
    last = errors[-1] if errors else outcome.text.strip().rpartition("\n")[2]
    return replace(outcome, frames=outcome.frames or frames, message=outcome.message or last)


@dataclass(frozen=True)
class _Note:
    began: str = ""
    lines: Lines = field(default_factory=dict)
    elsewhere: set[str] = field(default_factory=set)


@dataclass
class Reports:
    """Collects what the probes and the test runners wrote about a run."""

    tests: dict[str, TestOutcome] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)
    loose_lines: list[Lines] = field(default_factory=list)
    elsewhere: set[str] = field(default_factory=set)

    def read(self, texts: Iterable[str], relative: Callable[[str], str]) -> None:
        for told in _records(texts):
            if isinstance(told, _Note):
                self.unfinished.update(filter(None, [relative(told.began)]))
                self.loose_lines.append(told.lines)
                self.elsewhere |= told.elsewhere
                continue
            told = replace(told, test=relative(told.test), message=relative(told.message), text=relative(told.text))
            self.unfinished.discard(told.test)
            self.add([told])

    def read_runner_report(self, report: str, toolchain: Toolchain, relative: Callable[[str], str]) -> None:
        try:
            outcomes = [
                TestOutcome(relative(name), status, text=relative(text), is_group="::" not in name)
                for name, status, text in toolchain.read_report(report)
            ]
        except _MALFORMED:
            return
        self.add(outcomes)

    def read_log(self, log: str, toolchain: Toolchain, files: RepoFiles) -> None:
        with suppress(*_MALFORMED):
            self.add([TestOutcome(**vars(each)) for each in toolchain.read_log(log, files)])

    def add(self, outcomes: Iterable[TestOutcome]) -> None:
        for outcome in outcomes:
            # Of two tests with one name, the failure counts.
            if outcome.test not in self.tests or not self.tests[outcome.test].has_failed:
                self.tests[outcome.test] = explained(outcome) if outcome.has_failed else outcome


def _records(texts: Iterable[str]) -> Iterator[TestOutcome | _Note]:
    for line in (line for text in texts for line in text.split("\n")):
        try:
            plain = json.loads(line)
            yield codec.load(TestOutcome, plain) if "test" in plain else codec.load(_Note, plain)
        except (ValueError, TypeError, RecursionError):
            continue  # cut off by a limit
