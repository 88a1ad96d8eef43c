"""Changes a package's test script so that jest, vitest or mocha reports each test, and reads the report."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edgecoder.languages.toolchain import Status

_CALLS_A_SCRIPT = re.compile(
    r"\b(?:(?:npm|yarn|pnpm|bun) run(?:-script)?|yarn|pnpm|npm(?= test\b)) ([\w:.-]+)(?: --(?= ))?"
)
# The sandbox has no package manager but npm, and has the project's programs on its PATH.
_LAUNCHER = re.compile(r"\b(?:(?:yarn|pnpm)(?: exec| run)?|bunx) +(?=(?:jest|vitest|mocha|tsc|tsx|eslint|prettier)\b)")
_DEEPEST_CALL = 4
# It would take Node's coverage for itself, and hold a narrower run to its threshold.
_COVERAGE_TOOL = re.compile(r"\b(?:c8|nyc)(?: +-\S+)* +(?=node |mocha\b)")
# A second reporter would need a destination of its own.
_OWN_REPORTER = re.compile(r" --test-reporter(?:-destination)?[= ]\S+")
_RUNNER = re.compile(r"(?:^|(?<=[\s&;/(]))(jest|vitest|mocha)(?=\s|$)[^&;|)>]*")
_TYPECHECK = re.compile(r"\bvitest\b[^&;|]* --typecheck(?:\.enabled|\.only)?(?=\s|$)")
_REPORT_FLAGS = {
    "jest": "--json --outputFile={}",
    "vitest": "--run --coverage.enabled=false --reporter=default --reporter=json --outputFile.json={}",
    "mocha": "--reporter json --reporter-option output={}",
}
_TITLE_FLAGS = {"jest": "--testNamePattern", "vitest": "--testNamePattern", "mocha": "--grep"}
_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}


def spelt_out(scripts: object, command: str | None) -> str:
    """Return the test command with the package's scripts written into it, so that it needs no npm."""
    known = {name: str(text) for name, text in scripts.items()} if isinstance(scripts, dict) else {}
    has_own = known.get("test", "").strip() and "no test specified" not in known["test"]
    script = command or ("npm test" if has_own else "node --test")

    def called(call: re.Match[str]) -> str:
        name = call[1]
        return " && ".join(known[each] for each in (f"pre{name}", name) if each in known) if name in known else call[0]

    for _ in range(_DEEPEST_CALL):
        script = _CALLS_A_SCRIPT.sub(called, script)
    return _LAUNCHER.sub("", script)


def script_for(scripts: object, command: str | None, reports: Path, titles: list[str]) -> str:
    """With `titles`, those runners run only the tests that are called so."""
    script = spelt_out(scripts, command)

    def reporting(runner: re.Match[str]) -> str:
        file = shlex.quote(str(reports / f"{runner.start()}.report"))
        pattern = shlex.quote(f"({'|'.join(map(re.escape, titles))})$")
        narrowed = f"{_TITLE_FLAGS[runner[1]]}={pattern} " if titles else ""
        return f"{runner[0].rstrip()} {_REPORT_FLAGS[runner[1]].format(file)} {narrowed}"

    return _RUNNER.sub(reporting, _OWN_REPORTER.sub("", _COVERAGE_TOOL.sub("", script))).strip()


def with_own_checker(script: str, checker: Path) -> str:
    flag = f" --typecheck.checker={shlex.quote(str(checker))}"
    return script if "--typecheck.checker" in script else _TYPECHECK.sub(lambda found: found[0] + flag, script, count=1)


def outcomes_in(report: str) -> Iterator[tuple[str, Status, str]]:
    told = json.loads(report)
    return _from_jest(told) if "testResults" in told else _from_mocha(told)


def _from_jest(told: dict[str, Any]) -> Iterator[tuple[str, Status, str]]:
    """vitest writes jest's format."""
    for file in told["testResults"]:
        if file["status"] == "failed" and all(test["status"] != "failed" for test in file["assertionResults"]):
            yield file["name"], "failed", file["message"]
        for test in file["assertionResults"]:
            name = "::".join([file["name"], *test["ancestorTitles"], test["title"]])
            yield name, _STATUSES.get(test["status"], "skipped"), "\n".join(test["failureMessages"] or ())


def _from_mocha(told: dict[str, Any]) -> Iterator[tuple[str, Status, str]]:
    lists: dict[str, Status] = {"passes": "passed", "pending": "skipped", "failures": "failed"}
    for key, status in lists.items():
        for test in told[key]:
            parts = [test.get("file", ""), test["fullTitle"].removesuffix(test["title"]).strip(), test["title"]]
            yield "::".join(filter(None, parts)), status, test["err"].get("stack", "")
